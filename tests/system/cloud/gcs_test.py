"""Stand-ins for Google's XML API, token service and metadata server. The store refuses a token that has expired."""

import base64
import json
import time
import urllib.parse

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from discovery_case import POLL, DiscoveryTest, job
from local_tables import delta_commit, write_whole
from unity import Unity
from workspace import TOKEN

KEY = rsa.generate_private_key(65537, 2048)
PEM = KEY.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8,
                        serialization.NoEncryption()).decode()


def decoded(part):
    return base64.urlsafe_b64decode(part + "==")


class Gcs(DiscoveryTest):
    def setUp(self):
        super().setUp()
        self.objects, self.tokens = {}, {}
        self.endpoint = self.serve(self.store).url
        self.commit(0)

    def commit(self, version):
        self.objects[f"t/_delta_log/{version:020}.json"] = delta_commit(version).encode()

    def store(self, request):
        if self.tokens.get(request.headers.get("authorization", "").removeprefix("Bearer "), 0) < time.time():
            return 401, b"<Error><Code>AuthenticationRequired</Code></Error>"
        path, _, query = request.path.partition("?")
        if key := urllib.parse.unquote(path.removeprefix("/lake/")):
            return (200, self.objects[key]) if key in self.objects else (404, b"<Error><Code>NoSuchKey</Code></Error>")
        asked = dict(urllib.parse.parse_qsl(query))
        contents = "".join(
            f"<Contents><Key>{key}</Key><Generation>1</Generation><LastModified>2026-01-01T00:00:00.000Z</LastModified>"
            f'<ETag>"{len(body)}"</ETag><Size>{len(body)}</Size></Contents>'
            for key, body in sorted(self.objects.items())
            if key.startswith(asked["prefix"]) and key > asked.get("start-after", ""))
        return 200, f"<ListBucketResult><IsTruncated>false</IsTruncated>{contents}</ListBucketResult>".encode()

    def grant(self):
        token = f"ya29.token-{len(self.tokens)}"
        self.tokens[token] = time.time() + 2
        return {"access_token": token, "expires_in": 1, "token_type": "Bearer"}

    def issuer(self, is_right):
        return self.serve(lambda request: (200, self.grant()) if is_right(
            request, dict(urllib.parse.parse_qsl(request.body.decode()))) else (400, {"error": "invalid_grant"})).url

    def follows(self, table=None, catalogs=None, **credential):
        self.write_config(stores={"gs://lake": {"endpoint": self.endpoint} | credential}, catalogs=catalogs or {},
                          tables={"a.b.t": (table or {"location": "gs://lake/t"}) | {"poll_seconds": POLL}},
                          jobs={"j": job("a.b.t")})
        self.assertEqual(self.check(), (0, ""))
        self.start()
        self.table_has("a.b.t", version=0)
        self.wait("several have expired", lambda: sum(end < time.time() for end in list(self.tokens.values())) > 3)
        self.commit(1)
        self.assertEqual((self.ranges("j", "a.b.t", 1), self.alert_kinds()), ([(-1, 1)], []))
        self.keeps_secret("ya29.", PEM.splitlines()[1])

    def test_a_service_account(self):
        def is_right(request, fields):
            text, _, signature = fields["assertion"].rpartition(".")
            KEY.public_key().verify(decoded(signature), text.encode(), padding.PKCS1v15(), hashes.SHA256())
            header, claims = (json.loads(decoded(part)) for part in text.split("."))
            return ((header["alg"], header["kid"], claims["iss"], claims["aud"], fields["grant_type"])
                    == ("RS256", "key-1", "robot@example.com", url, "urn:ietf:params:oauth:grant-type:jwt-bearer")
                    and claims["iat"] <= time.time() + 1 < claims["exp"] <= claims["iat"] + 3600)
        url = self.issuer(is_right) + "/token"
        write_whole(self.folder / "key.json", json.dumps({
            "type": "service_account", "private_key_id": "key-1", "private_key": PEM,
            "client_email": "robot@example.com", "token_uri": url}, indent=2))
        self.follows(service_account_file="key.json")

    def test_federation(self):
        write_whole(self.folder / "identity", "pod-jwt")
        audience = "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/p/providers/k"
        self.follows(web_identity_file="identity", audience=audience, token_url=self.issuer(
            lambda _, fields: (fields["subject_token"], fields["audience"]) == ("pod-jwt", audience)))

    def test_the_machines_account(self):
        self.follows(instance_role=self.issuer(lambda request, _: request.headers["metadata-flavor"] == "Google"
                                               and request.path.endswith("/service-accounts/default/token")))

    def test_a_command_that_prints_a_bare_token(self):
        source = self.serve(lambda request: (200, self.grant()["access_token"].encode() + b"\n"))
        self.follows(credentials_command=["curl", "-s", source.url])

    def test_a_token_that_unity_catalog_vends(self):
        unity = Unity()
        unity.add("a.b.t", "gs://lake/t")
        unity.vend = lambda table: {"gcp_oauth_token": {"oauth_token": self.grant()["access_token"]},
                                    "expiration_time": int(time.time() * 1000) + 1000}
        self.follows({"catalog": "uc"}, {"uc": {"kind": "unity", "url": self.serve(unity).url, "token": TOKEN}})
