"""Each kind of S3 credential, as MinIO takes it. The platforms' roles are stand-ins on loopback."""

import datetime
import json
import socket
import urllib.parse

import lake
from cloud_case import MinioTest, append_rows, aws_client
from discovery_case import EACH, POLL, job
from local_tables import delta_commit, write_whole

ROLE = "arn:aws:iam::111122223333:role/reader"


class Credentials(MinioTest):
    def setUp(self):
        super().setUp()
        self.location = f"s3://lake/{self._testMethodName}"
        append_rows(self.location)

    def declare(self, **credential):
        self.write_config(stores={"s3://lake": {"endpoint": lake.ENDPOINT} | credential},
                          tables={"t": {"location": self.location, "poll_seconds": POLL}}, jobs={"j": job("t")})

    def follows(self, renewals=0, **credential):
        self.declare(**credential)
        self.assertEqual(self.check(), (0, ""))
        self.start()
        self.table_has("t", version=0)
        enough = len(self.issued) + renewals
        self.wait("it has been renewed", lambda: len(self.issued) >= enough)
        append_rows(self.location)
        self.assertEqual((self.ranges("j", "t", 1), self.alert_kinds()), ([(-1, 1)], []))
        self.keeps_secret(lake.READER_SECRET, *self.issued_secrets())

    def short_keys(self, token_key="SessionToken", seconds=1):
        keys = self.temporary_keys()
        end = datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=seconds)
        return {"AccessKeyId": keys["AccessKeyId"], "SecretAccessKey": keys["SecretAccessKey"],
                token_key: keys["SessionToken"], "Expiration": end.isoformat()}

    def sts_reply(self, seconds=1):
        keys = "".join(f"<{name}>{text}</{name}>" for name, text in self.short_keys(seconds=seconds).items())
        return 200, f"<Response><Result><Credentials>{keys}</Credentials></Result></Response>".encode()

    def test_a_role_from_minios_own_sts(self):
        keys = {"access_key": lake.READER_KEY, "role_arn": ROLE, "token_url": lake.ENDPOINT}
        self.declare(secret_key="mistyped", **keys)
        self.assertNotIn("mistyped", self.check_says(1, "is forbidden", "to a request for a token"))
        self.follows(secret_key=self.from_environment(lake.READER_SECRET), **keys)

    def test_a_web_identity_whose_file_is_rotated(self):
        def sts(request):
            fields = dict(urllib.parse.parse_qsl(request.body.decode(), keep_blank_values=True))
            if fields != {"Action": "AssumeRoleWithWebIdentity", "Version": "2011-06-15", "RoleArn": ROLE,
                          "RoleSessionName": "tablecue", "WebIdentityToken": f"jwt-{len(self.issued)}"}:
                return 400, b"<ErrorResponse><Error><Code>InvalidIdentityToken</Code></Error></ErrorResponse>"
            write_whole(self.folder / "identity", f"jwt-{len(self.issued) + 1}\n")
            return self.sts_reply()
        write_whole(self.folder / "identity", "jwt-0\n")
        self.follows(3, web_identity_file="identity", role_arn=ROLE, token_url=self.serve(sts).url)

    def test_a_profile(self):
        keys = self.temporary_keys()
        write_whole(self.folder / "keys", f"# Mine\n[default]\naws_access_key_id = other\n\n[lake]\n"
                    f"aws_access_key_id = {keys['AccessKeyId']}\naws_secret_access_key={keys['SecretAccessKey']}\n"
                    f"aws_session_token = {keys['SessionToken']}\n")
        self.declare(credentials_file="keys", profile="lak")
        self.check_says(0, 'the profile "lak" holds no access key')
        self.follows(credentials_file="keys", profile="lake")

    def test_files_as_people_write_them(self):
        self.declare(credentials_file="keys", profile="p")
        profile = f"[profile p]\r\nAWS_ACCESS_KEY_ID=%s\r\nAWS_SECRET_ACCESS_KEY={lake.READER_SECRET}\r\n"
        write_whole(self.folder / "keys", "\ufeff" + profile % lake.READER_KEY)
        self.assertEqual(self.check(), (0, ""))
        for text, phrase in [(profile % '"reader"', "has quotes"), (profile % "reader  # mine", "stray signs"),
                             ('{"AccessKeyId": "a", "SecretAccessKey": "b",}', "is not valid JSON")]:
            write_whole(self.folder / "keys", text)
            self.assertNotIn(lake.READER_SECRET, self.check_says(0, phrase))

    def test_a_file_is_read_again_once_the_store_refuses_it(self):
        write_whole(self.folder / "keys", json.dumps({"AccessKeyId": "revoked", "SecretAccessKey": "revoked"}))
        self.declare(credentials_file="keys")
        self.start()
        self.assertIn("InvalidAccessKeyId", self.job_is("j", "error"))
        write_whole(self.folder / "keys", json.dumps({"Credentials": self.short_keys(seconds=900)}, indent=4))
        self.table_has("t", state="ok", version=0)

    def test_a_command(self):
        source = self.serve(lambda request: (200, {"Version": 1} | self.short_keys()))
        self.follows(3, credentials_command=["curl", "-s", source.url])

    def test_an_instances_role(self):
        def metadata(request):
            if request.method == "PUT" and "x-aws-ec2-metadata-token-ttl-seconds" in request.headers:
                return 200, b"session"
            if request.headers.get("x-aws-ec2-metadata-token") != "session":
                return 401, b""
            role = request.path.removeprefix("/latest/meta-data/iam/security-credentials/")
            return {"": lambda: (200, b"reader"), "reader": lambda: (200, self.short_keys("Token"))}[role]()
        self.follows(3, instance_role=self.serve(metadata).url)

    def test_a_containers_role(self):
        write_whole(self.folder / "pod", "pod-token")
        agent = self.serve(lambda request: (200, self.short_keys("Token")) if (
            request.path, request.headers.get("authorization")) == ("/v1/credentials", "pod-token") else (401, b""))
        self.follows(3, container_role=agent.url + "/v1/credentials", container_token_file="pod")

    def test_many_discovered_tables_share_one_request(self):
        s3 = aws_client("s3")
        for number in range(100):
            s3.put_object(Bucket="lake", Key=f"many/t{number}/_delta_log/{0:020}.json", Body=delta_commit(0))
        write_whole(self.folder / "identity", "jwt")
        store = {"endpoint": lake.ENDPOINT, "web_identity_file": "identity", "role_arn": ROLE,
                 "token_url": self.serve(lambda request: self.sts_reply(900)).url}
        self.serve_config(stores={"s3://lake": store}, jobs=EACH,
                          discover=[{"under": "s3://lake/many/", "every_seconds": 0.5}])
        self.wait("all are read", lambda: [table["version"] for table in self.get("/v1/tables?limit=1000")["tables"]]
                  == [0] * 100)
        append_rows("s3://lake/many/new")
        self.assertEqual((self.ranges("j.new", "new", 0), len(self.issued)), ([(-1, 0)], 1))

    def test_the_old_credential_serves_while_a_renewal_fails(self):
        asked = []

        def sts(request):
            asked.append(request)
            return self.sts_reply(16) if len(asked) == 1 else (503, b"")
        write_whole(self.folder / "identity", "jwt")
        self.declare(web_identity_file="identity", role_arn=ROLE, token_url=self.serve(sts).url)
        self.start()
        self.wait("a renewal has failed", lambda: len(asked) > 1)
        append_rows(self.location)
        self.assertEqual(self.ranges("j", "t", 1), [(-1, 1)])

    def test_a_silent_store_marks_a_thousand_tables(self):
        """Their turns would take over half an hour, so that they are marked at all shows that none waits for its."""
        silent = self.enterContext(socket.create_server(("127.0.0.1", 0), backlog=256))
        tables = {f"s{number}": {"location": f"s3://silent/{number}"} for number in range(1000)}
        self.serve_config(
            stores={"s3://silent": {"endpoint": f"http://127.0.0.1:{silent.getsockname()[1]}"}, "s3://lake": {
                "endpoint": lake.ENDPOINT, "access_key": lake.READER_KEY, "secret_key": lake.READER_SECRET}},
            tables=tables | {"t": {"location": self.location, "poll_seconds": POLL}}, jobs={"j": job("t")},
            limits={"max_read_failure_seconds": 2})
        self.wait("all are marked", lambda: {table["state"] for table in self.get("/v1/tables?limit=1000")["tables"]}
                  == {"unreachable"})
        self.assertIn("no answer from", self.find("tables", "s999")["cause"])
        self.table_has("t", version=0)
        append_rows(self.location)
        self.assertEqual(self.ranges("j", "t", 1), [(-1, 1)])
