"""Servers for the tests of scripts/cloud-test. The namespace is the test's own, so every port is free."""

import contextlib
import pathlib
import socket
import subprocess
import sys
import tempfile
import time

import boto3
import pyarrow
from deltalake import write_deltalake

import lake
from discovery_case import DiscoveryTest
from harness import wait_until

PEERS = pathlib.Path(sys.prefix).parent


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def running(port, *command):
    """A server with a folder of its own, which is its working directory."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        with subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as process:
            try:
                wait_until(f"{command[0]} listens", lambda: process.poll() is not None or is_listening(port))
                assert process.poll() is None, (log.seek(0), log.read())
                yield
            finally:
                process.terminate()


def make_certificate(folder, *names):
    """Returns its file and its key's."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test", "-addext",
                    "subjectAltName=" + ",".join(names), "-out", certificate, "-keyout", key],
                   check=True, capture_output=True)
    return certificate, key


def aws_client(service, endpoint=lake.ENDPOINT, key=lake.WRITER_KEY, secret=lake.WRITER_SECRET):
    return boto3.client(service, endpoint_url=endpoint, region_name=lake.REGION, aws_access_key_id=key,
                        aws_secret_access_key=secret)


def s3_options(endpoint=lake.ENDPOINT):
    return {"AWS_ENDPOINT_URL": endpoint, "AWS_REGION": lake.REGION, "AWS_ALLOW_HTTP": "true",
            "AWS_ACCESS_KEY_ID": lake.WRITER_KEY, "AWS_SECRET_ACCESS_KEY": lake.WRITER_SECRET}


def append_rows(location, options=None):
    write_deltalake(location, pyarrow.table({"day": ["2026-01-01"], "amount": [1]}), mode="append",
                    partition_by=["day"], storage_options=s3_options() if options is None else options)


class MinioTest(DiscoveryTest):
    """The tests of a class share a MinIO with the bucket `lake`."""

    @classmethod
    def setUpClass(cls):
        folder = pathlib.Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.lake = lake.Lake(folder, cls.enterClassContext(contextlib.ExitStack()))
        cls.sts = aws_client("sts", key=lake.READER_KEY, secret=lake.READER_SECRET)

    def setUp(self):
        super().setUp()
        self.issued = []

    def temporary_keys(self):
        """From MinIO's STS. They may only read."""
        self.issued.append(self.sts.assume_role(RoleArn="arn:minio:iam:::role/reader", RoleSessionName="test",
                                                DurationSeconds=900)["Credentials"])
        return self.issued[-1]

    def unity_grant(self, seconds=900):
        keys = self.temporary_keys()
        return {"expiration_time": int((time.time() + seconds) * 1000), "aws_temp_credentials": {
            "access_key_id": keys["AccessKeyId"], "secret_access_key": keys["SecretAccessKey"],
            "session_token": keys["SessionToken"]}}

    def issued_secrets(self):
        return [keys[name] for keys in self.issued for name in ("SecretAccessKey", "SessionToken")]
