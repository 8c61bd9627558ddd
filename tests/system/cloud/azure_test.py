"""Azurite, written with Azure's own SDK. Entra ID and the managed identity are stand-ins on loopback."""

import base64
import datetime
import json
import os
import pathlib
import secrets
import tempfile
import time
import urllib.parse

from azure.storage.blob import BlobServiceClient, generate_container_sas
from deltalake import DeltaTable

from cloud_case import PEERS, append_rows, make_certificate, running
from company_network import Proxy
from discovery_case import EACH, POLL, DiscoveryTest, job
from harness import exchange
from local_tables import delta_commit, write_whole
from unity import CREDENTIALS, Unity
from workspace import TOKEN

ACCOUNT, KEY = "shop", base64.b64encode(secrets.token_bytes(64)).decode()
STORE = f"abfss://lake@{ACCOUNT}.dfs.core.windows.net"


def sas(seconds=3600, permission="rl"):
    end = datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=seconds)
    return generate_container_sas(ACCOUNT, "lake", KEY, permission=permission, expiry=end)


class Case(DiscoveryTest):
    @classmethod
    def start_azurite(cls, endpoint, *options, **client):
        os.environ["AZURITE_ACCOUNTS"] = f"{ACCOUNT}:{KEY}"
        cls.enterClassContext(running(
            urllib.parse.urlsplit(endpoint).port, PEERS / "node/bin/node",
            PEERS / "azurite/node_modules/.bin/azurite-blob", "--disableTelemetry", "--inMemoryPersistence", "--silent",
            "--skipApiVersionCheck", "--blobPort", str(urllib.parse.urlsplit(endpoint).port), *options))
        cls.store = {"endpoint": endpoint}
        cls.container = BlobServiceClient(endpoint, {"account_name": ACCOUNT, "account_key": KEY},
                                          **client).create_container("lake")

    def declare(self, table=None, **credential):
        table = {"location": f"{STORE}/{self._testMethodName}", "poll_seconds": POLL} | (table or {})
        self.write_config(stores={STORE: self.store | credential}, tables={"t": table}, jobs={"j": job("t")})

    def commit(self, version):
        self.container.upload_blob(f"{self._testMethodName}/_delta_log/{version:020}.json", delta_commit(version))

    def follows(self, is_ready=lambda: True, **credential):
        self.commit(0)
        self.declare(**credential)
        self.assertEqual(self.check(), (0, ""))
        self.start()
        self.table_has("t", version=0)
        self.wait("it has been renewed", is_ready)
        self.commit(1)
        self.assertEqual((self.ranges("j", "t", 1), self.alert_kinds()), ([(-1, 1)], []))


class Keys(Case):
    @classmethod
    def setUpClass(cls):
        cls.start_azurite(f"http://127.0.0.1:10000/{ACCOUNT}")

    def test_through_a_proxy(self):
        proxy = Proxy(self)
        self.follows(sas=self.from_environment(sas()), proxy=proxy.url)
        self.assertTrue(proxy.has_seen(f"GET {self.store['endpoint']}/lake/{self._testMethodName}/_delta_log/"))

    def append(self, path, with_checkpoint=False):
        """On the local disk first, since deltalake cannot read Azurite's listings."""
        table = self.folder / "written" / path.encode().hex()
        before = set(table.rglob("*"))
        append_rows(table, {})
        if with_checkpoint:
            DeltaTable(table).create_checkpoint()
        for file in sorted(filter(pathlib.Path.is_file, set(table.rglob("*")) - before)):
            self.container.upload_blob(f"{path}/{file.relative_to(table)}", file.read_bytes())

    def test_discovery_of_what_deltalake_writes(self):
        self.append("found/sales/old")
        store = self.store | {"account_key": self.from_environment(KEY)}
        self.serve_config(stores={STORE: store}, jobs=EACH, discover=[
            {"under": f"{STORE}/found", "name": "{schema}.{table}", "every_seconds": POLL, "poll_seconds": POLL}])
        self.table_has("sales.old", version=0)
        self.append("found/sales/old")
        self.append("found/sales/new")
        self.assertEqual(self.ranges("j.sales.old", "sales.old", 1), [(-1, 1)])
        self.assertEqual(self.ranges("j.sales.new", "sales.new", 0), [(-1, 0)])
        self.keeps_secret(KEY)

    def test_a_checkpoint_under_an_odd_name(self):
        self.append("größe & co")
        self.append("größe & co", with_checkpoint=True)
        self.container.delete_blob(f"größe & co/_delta_log/{0:020}.json")
        self.declare({"location": f"{STORE}/größe & co"}, account_key=KEY)
        self.start()
        self.assertEqual(self.table_has("t", version=1)["warnings"], [])

    def test_files(self):
        self.container.upload_blob("test_files/old.csv", b"1")
        self.declare({"format": "files"}, account_key=KEY)
        self.start()
        self.wait("it has been read", lambda: self.find("tables", "t")["id"])
        self.container.upload_blob("test_files/folder", b"", metadata={"hdi_isfolder": "true"})
        self.container.upload_blob("test_files/folder/a+b %20.csv", b"123")
        files = self.get(f"/v1/runs/{self.run_in('j', 'succeeded')['key']}")["files"]
        self.assertEqual([(file["path"], file["size"]) for file in files if file["path"] != "old.csv"],
                         [("folder/a+b %20.csv", 3)])

    def test_a_sas(self):
        token = sas()
        self.follows(sas=self.from_environment("?" + token))
        self.keeps_secret(token.partition("sig=")[2])

    def test_a_sas_that_unity_catalog_vends(self):
        unity = Unity()
        unity.add("a.b.c", f"{STORE}/{self._testMethodName}")
        unity.vend = lambda table: {"azure_user_delegation_sas": {"sas_token": sas(3)},
                                    "expiration_time": int(time.time() * 1000) + 1000}
        self.commit(0)
        self.serve_config(stores={STORE: self.store}, jobs={"j": job("a.b.c")},
                          catalogs={"uc": {"kind": "unity", "url": self.serve(unity).url, "token": TOKEN}},
                          tables={"a.b.c": {"catalog": "uc", "poll_seconds": POLL}})
        self.table_has("a.b.c", version=0)
        self.wait("it has been renewed", lambda: len(unity.sent_to(CREDENTIALS)) > 3)
        self.commit(1)
        self.assertEqual(self.ranges("j", "a.b.c", 1), [(-1, 1)])

    def test_a_file_whose_sas_expires(self):
        write_whole(self.folder / "sas", json.dumps(sas()) + "\n")
        self.follows(credentials_file="sas")
        self.kill()
        write_whole(self.folder / "sas", sas(2))
        self.start()
        self.assertIn("403", self.job_is("j", "error"))
        write_whole(self.folder / "sas", sas())
        self.commit(2)
        self.assertEqual(self.ranges("j", "t", 2), [(-1, 1), (1, 2)])

    def test_onelake_is_listed_from_the_start(self):
        """It may answer a listing from a given name with nothing."""
        def onelake(request):
            if "startFrom" in request.path:
                return 200, b"<EnumerationResults><Blobs/></EnumerationResults>"
            return exchange("GET", self.store["endpoint"] + request.path)
        store = "abfss://lake@onelake.dfs.fabric.microsoft.com"
        self.commit(0)
        self.serve_config(stores={store: {"endpoint": self.serve(onelake).url, "sas": sas()}}, jobs={"j": job("t")},
                          tables={"t": {"location": f"{store}/{self._testMethodName}", "poll_seconds": POLL}})
        self.table_has("t", version=0)
        self.commit(1)
        self.assertEqual((self.ranges("j", "t", 1), self.alert_kinds()), ([(-1, 1)], []))

    def test_refusals(self):
        self.declare(account_key=KEY)
        self.check_says(1, 'table "t" is missing')
        self.commit(0)
        for credential in ({}, {"account_key": "d3Jvbmc="}, {"sas": sas(permission="r")}, {"sas": sas(-60)}):
            self.declare(**credential)
            self.assertNotIn("sig=", self.check_says(1, 'table "t" is forbidden'))
        self.write_config(stores={f"abfss://none@{ACCOUNT}": self.store | {"account_key": KEY}},
                          tables={"t": {"location": f"abfss://none@{ACCOUNT}/t"}})
        self.check_says(1, "is missing", "ContainerNotFound")


class Tokens(Case):
    """Azurite takes tokens only over TLS. It checks their issuer, audience and times, and not their signature."""

    @classmethod
    def setUpClass(cls):
        folder = pathlib.Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        certificate, key = make_certificate(folder, "IP:127.0.0.1")
        cls.start_azurite(f"https://127.0.0.1:10443/{ACCOUNT}", "--oauth", "basic", "--cert", certificate, "--key", key,
                          connection_verify=str(certificate))
        cls.store["ca_file"] = str(certificate)

    def follows_tokens(self, is_right, address_key, path="", **credential):
        tokens = []

        def issuer(request):
            fields = dict(urllib.parse.parse_qsl(request.body.decode() or request.path.partition("?")[2]))
            if not is_right(request, fields):
                return 401, {"error": "invalid_client"}
            now = int(time.time())
            claims = {"aud": "https://storage.azure.com", "iss": "https://sts.windows.net/tenant/", "iat": now - 60,
                      "nbf": now - 60, "exp": now + 4, "jti": len(tokens)}
            tokens.append(".".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=")
                                   for part in ({"alg": "RS256", "typ": "JWT"}, claims, "unsigned")))
            return 200, {"access_token": tokens[-1], "expires_in": "2", "token_type": "Bearer"}
        self.follows(lambda: len(tokens) > 6, **credential, **{address_key: self.serve(issuer).url + path})
        self.keeps_secret("client-secret", *tokens)

    def test_a_client_secret(self):
        wanted = {"grant_type": "client_credentials", "client_id": "app", "client_secret": "client-secret~+",
                  "scope": "https://storage.azure.com/.default"}
        self.follows_tokens(lambda _, fields: fields == wanted, "token_url", "/token", tenant_id="tenant",
                            client_id="app", client_secret=self.from_environment("client-secret~+"))

    def test_a_workload_identity(self):
        write_whole(self.folder / "identity", "pod-jwt")
        self.follows_tokens(lambda _, fields: fields["client_assertion"] == "pod-jwt" and "client_secret" not in fields,
                            "token_url", "/token", tenant_id="tenant", client_id="app", web_identity_file="identity")

    def test_a_managed_identity(self):
        wanted = {"api-version": "2018-02-01", "client_id": "app", "resource": "https://storage.azure.com/"}
        self.follows_tokens(lambda request, fields: request.headers["metadata"] == "true" and fields == wanted,
                            "instance_role", client_id="app")
