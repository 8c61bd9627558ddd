"""Backups in a real MinIO. For gs://, MinIO stands in for Google's XML API."""

import contextlib
import json
import os
import pathlib
import re
import secrets
import subprocess
import tempfile
import unittest.mock

import lake
from cloud_case import aws_client, running
from harness import PROGRAM, DaemonTest, exchange, lose, wait_until

PART_BYTES = 8 << 20


class BackupCase(DaemonTest):
    def start_with(self, stores, secret):
        self.configure(j={"run": {"command": "true"}})
        file = self.folder / "tablecue.yaml"
        unrelated = {"s3://unrelated": {"endpoint": lake.ENDPOINT, "access_key": "k", "secret_key": "${env.OTHER}"}}
        file.write_text(json.dumps(json.loads(file.read_text()) | {"stores": stores | unrelated}))
        self.secret = secret
        os.environ.update(STORE_SECRET=secret, OTHER="other-secret")
        self.start()
        self.key = self.ends(self.fire("j"), "succeeded")["key"]

    def tablecue(self, *words):
        done = subprocess.run([PROGRAM, *words], cwd=self.folder, capture_output=True, text=True,
                              env={"TABLECUE_URL": self.url, "STORE_SECRET": self.secret})
        return done.returncode, done.stdout + done.stderr

    def fails(self, command, address, words):
        status, output = self.tablecue(command, address)
        self.assertEqual((status, words in output, self.secret in output), (1, True, False), output)

    def lose_data(self):
        self.kill()
        lose(self.folder / "data")

    def back_up(self, address):
        self.assertEqual(self.tablecue("backup", address), (0, f"backed up to {address}\n"))
        self.assertFalse((self.folder / "data/backup.tmp").exists())

    def restores(self, address):
        self.back_up(address)
        self.fails("backup", address, "nothing is ever overwritten")
        self.kill()
        self.fails("restore", address, "nothing is ever overwritten")
        self.lose_data()
        status, output = self.tablecue("restore", address)
        self.assertEqual(status, 0, output)
        self.start()
        self.assertEqual(([run["key"] for run in self.runs("j")], self.get("/v1/jobs/j")["state"]),
                         ([self.key], "paused"))


class Google(BackupCase):
    def test_gs(self):
        """This MinIO has no region, so it takes the one that requests to Google are signed for."""
        endpoint = "http://127.0.0.1:9100"
        self.enterContext(unittest.mock.patch.dict(
            os.environ, MINIO_UPDATE="off", MINIO_BROWSER="off", MINIO_CALLHOME_ENABLE="off",
            MINIO_ROOT_USER=lake.WRITER_KEY, MINIO_ROOT_PASSWORD=lake.WRITER_SECRET))
        self.enterContext(running(9100, "minio", "server", "--address", "127.0.0.1:9100", "data"))
        wait_until("MinIO is ready", lambda: exchange("GET", endpoint + "/minio/health/cluster")[0] == 200)
        aws_client("s3", endpoint).create_bucket(Bucket="lake")
        store = {"endpoint": endpoint, "access_key": lake.WRITER_KEY, "secret_key": "${env.STORE_SECRET}"}
        self.start_with({"gs://lake": store}, lake.WRITER_SECRET)
        self.restores("gs://lake/b")


class S3(BackupCase):
    @classmethod
    def setUpClass(cls):
        folder = pathlib.Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        lake.Lake(folder, cls.enterClassContext(contextlib.ExitStack()))

    def setUp(self):
        super().setUp()
        self.s3 = aws_client("s3")
        self.prefix = self._testMethodName
        self.address = f"s3://lake/{self.prefix}"
        writer = {"endpoint": lake.ENDPOINT, "access_key": lake.WRITER_KEY, "secret_key": "${env.STORE_SECRET}"}
        reader = {"endpoint": lake.ENDPOINT, "access_key": lake.READER_KEY, "secret_key": lake.READER_SECRET}
        flaky = writer | {"endpoint": self.serve(self.fail_third_upload).url}
        self.uploads = 0
        self.start_with({"s3://lake": writer, "s3://lake/read-only": reader, "s3://lake/cut": flaky},
                        lake.WRITER_SECRET)

    def fail_third_upload(self, request):
        self.uploads += request.method == "PUT"
        if request.method == "PUT" and self.uploads >= 3:
            return 400, b"<Error><Code>QuotaExceeded</Code></Error>"
        return exchange(request.method, lake.ENDPOINT + request.path, request.body or None, request.headers)

    def manifest(self):
        return json.load(self.s3.get_object(Bucket="lake", Key=f"{self.prefix}/manifest.json")["Body"])

    def put(self, name, body):
        self.s3.put_object(Bucket="lake", Key=f"{self.prefix}/{name}", Body=body)

    def peak_memory(self):
        with open(f"/proc/{self.daemon.pid}/status") as status:
            return int(re.search(r"VmHWM:\s*(\d+)", status.read())[1]) << 10

    def test_s3(self):
        self.restores(self.address + "/größe & co")

    def test_a_large_one_goes_in_parts(self):
        self.post("/v1/jobs/j/pause")
        for batch in range(150):
            self.post("/v1/commits", [
                {"table": "j", "version": 2 + 100 * batch + number,
                 "partitions": [{"p": secrets.token_urlsafe(150)} for _ in range(40)]} for number in range(100)])
        self.restart()
        before = self.peak_memory()
        self.back_up(self.address)
        sizes = [part["size"] for file in self.manifest()["files"] for part in file["parts"]]
        self.assertEqual(max(sizes), PART_BYTES)
        self.assertGreater(sum(sizes), 10 * PART_BYTES)
        self.assertLess(self.peak_memory() - before, 7 * PART_BYTES)
        self.lose_data()
        self.assertEqual(self.tablecue("restore", self.address)[0], 0)
        self.start()
        self.assertEqual(self.get("/v1/tables/j")["version"], 15001)

    def test_one_that_is_cut_short_never_restores(self):
        self.fails("backup", "s3://lake/cut/b", "QuotaExceeded")
        self.assertEqual(self.s3.list_objects_v2(Bucket="lake", Prefix="cut/b/")["KeyCount"], 2)
        self.assertFalse((self.folder / "data/backup.tmp").exists())
        self.fails("backup", "s3://lake/cut/b", "not empty")
        self.lose_data()
        self.fails("restore", "s3://lake/cut/b", "cut short")

    def test_damage_is_refused_and_leaves_nothing(self):
        self.back_up(self.address)
        self.lose_data()
        manifest = self.manifest()
        part = [part for file in manifest["files"] for part in file["parts"]][-1]
        self.put(part["object"], b"x" * part["size"])
        self.fails("restore", self.address, "does not match its checksum")
        self.s3.delete_object(Bucket="lake", Key=f"{self.prefix}/{part['object']}")
        self.fails("restore", self.address, "is missing")
        outside = manifest | {"files": [*manifest["files"], {"name": "db/../../outside", "parts": []}]}
        for text, words in [("{", "is damaged"), (json.dumps(outside), "is damaged"),
                            (json.dumps({"tablecue_data_format": 99}), "a newer tablecue")]:
            self.put("manifest.json", text)
            self.fails("restore", self.address, words)
        self.assertEqual(list((self.folder / "data").iterdir()), [])

    def test_a_store_that_may_only_be_read(self):
        self.fails("backup", "s3://lake/read-only/b", "AccessDenied")
