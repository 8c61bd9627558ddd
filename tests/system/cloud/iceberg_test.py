"""A stand-in REST catalog. PyIceberg writes its partitioned table to MinIO, and botocore checks signatures."""

import json
import re
import subprocess
import time
import urllib.parse

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

import lake
from cloud_case import PEERS, MinioTest
from discovery_case import EACH, POLL, job
from local_tables import iceberg_metadata
from rest_catalog import RestCatalog

BUCKET_ARN = "arn:aws:s3tables:us-east-1:111122223333:bucket/analytics"
# Prints the metadata after each of two appends.
WRITER = """
import json, sys, pyarrow
from pyiceberg.catalog.sql import SqlCatalog
catalog = SqlCatalog("test", uri="sqlite:///:memory:", **json.loads(sys.argv[1]))
catalog.create_namespace("sales")
rows = pyarrow.table({"day": ["2026-01-01"]})
table = catalog.create_table("sales.t", rows.schema)
with table.update_spec() as spec:
    spec.add_identity("day")
for day in ("2026-01-01", "2026-01-02"):
    table.append(pyarrow.table({"day": [day]}))
    print(table.metadata.model_dump_json())
"""


def is_signed(request, service, keys):
    found = re.search(r"SignedHeaders=(\S+), ?Signature=(\w+)", request.headers.get("authorization", ""))
    same = AWSRequest(request.method, f"http://{request.headers['host']}{request.path}", data=request.body,
                      headers={name: request.headers[name] for name in found[1].split(";")})
    same.context["timestamp"] = request.headers["x-amz-date"]
    signer = SigV4Auth(keys, service, lake.REGION)
    return signer.signature(signer.string_to_sign(same, signer.canonical_request(same)), same) == found[2]


class Rest(MinioTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        settings = {"warehouse": "s3://lake/warehouse", "s3.endpoint": lake.ENDPOINT, "s3.region": lake.REGION,
                    "s3.resolve-region": "false", "s3.access-key-id": lake.WRITER_KEY,
                    "s3.secret-access-key": lake.WRITER_SECRET}
        printed = subprocess.check_output([PEERS / "iceberg/bin/python", "-c", WRITER, json.dumps(settings)])
        cls.before, cls.after = map(json.loads, printed.splitlines())

    def setUp(self):
        super().setUp()
        self.catalog = RestCatalog()
        self.catalog.tables["sales.t"] = self.before
        self.address = self.serve(self.catalog).url

    def begin(self, stores=None, **catalog):
        self.write_config(catalogs={"c": {"url": self.address} | catalog}, stores=stores or {},
                          tables={"sales.t": {"catalog": "c", "poll_seconds": POLL}},
                          jobs={"j": job("sales.t", partition_by="day")})
        self.assertEqual(self.check(), (0, ""))
        self.start()
        self.wait("it has been read", lambda: self.find("tables", "sales.t")["id"])

    def runs_the_new_day(self):
        """Only the manifests in the store tell the day."""
        self.catalog.tables["sales.t"] = self.after
        self.wait("it runs", lambda: self.runs("j"))
        self.assertEqual([run["partition"] for run in self.runs("j")], ["2026-01-02"])

    def grant(self, seconds):
        keys = self.temporary_keys()
        return {"s3.access-key-id": keys["AccessKeyId"], "s3.secret-access-key": keys["SecretAccessKey"],
                "s3.session-token": keys["SessionToken"],
                "s3.session-token-expires-at-ms": str(int((time.time() + seconds) * 1000))}

    def test_vended_credentials_are_renewed_and_headers_sent(self):
        self.catalog.admits = lambda request: (request.headers.get("polaris-realm"),
                                               request.headers.get("authorization")) == ("eu", "Bearer token-1")
        self.catalog.vend = lambda: {"config": {"s3.endpoint": lake.ENDPOINT + "/"}, "storage-credentials": [
            {"prefix": "s3://lake/warehouse", "config": self.grant(1)},
            {"prefix": "s3://lake", "config": {"s3.access-key-id": "shorter"}},
            {"prefix": "s3://lake/warehouse/of/another/table", "config": {"s3.access-key-id": "other"}}]}
        self.begin(token=self.from_environment("token-1"), headers={"Polaris-Realm": "eu"})
        issued = len(self.issued)
        time.sleep(1)  # Until the last one has expired.
        self.runs_the_new_day()
        self.assertGreater(len(self.issued), issued)
        self.keeps_secret("token-1", *self.issued_secrets())

    def test_a_refused_credential_is_replaced(self):
        self.catalog.vend = lambda: {"config": self.grant(900) | (
            {"s3.secret-access-key": "revoked"} if len(self.issued) == 1 else {})}
        self.begin({"s3://lake": {"endpoint": lake.ENDPOINT}})
        self.runs_the_new_day()

    def test_a_credential_goes_to_no_other_bucket(self):
        asked = []
        other = self.serve(lambda request: asked.append(request) or (403, b""))
        self.catalog.vend = lambda: {"config": self.grant(900)}
        self.begin({"s3://lake": {"endpoint": lake.ENDPOINT}, "s3://other": {"endpoint": other.url}})
        self.catalog.tables["sales.t"] = json.loads(re.sub(r'("manifest-list": "s3://)lake', r"\1other",
                                                           json.dumps(self.after)))
        self.wait("the other bucket is asked", lambda: asked)
        self.assertNotIn("authorization", asked[0].headers)

    def test_sigv4_with_an_arn_for_a_prefix(self):
        self.catalog.prefix = urllib.parse.quote(BUCKET_ARN, safe="")
        keys = self.temporary_keys()
        signer = Credentials(keys["AccessKeyId"], keys["SecretAccessKey"])
        self.catalog.admits = lambda request: is_signed(request, "s3tables", signer)
        catalog = {"warehouse": BUCKET_ARN, "signing_name": "s3tables", "region": lake.REGION,
                   "access_key": signer.access_key, "session_token": keys["SessionToken"]}
        self.catalog.tables["sales.eu.größe 1"] = iceberg_metadata("s3://lake/other", 1)
        for secret, status in (("mistyped", 1), (signer.secret_key, 0)):
            self.write_config(catalogs={"c": catalog | {"url": self.address, "secret_key": secret}},
                              stores={"s3://lake": {"endpoint": lake.ENDPOINT}}, discover=[{"catalog": "c"}])
            self.assertEqual("403" in self.check_says(status), bool(status))
        self.begin({"s3://lake": {"endpoint": lake.ENDPOINT}}, secret_key=signer.secret_key, **catalog)
        self.runs_the_new_day()

    def test_discovery_through_nested_namespaces(self):
        def create(name):
            self.catalog.tables[name] = iceberg_metadata(self.folder / name, 1)
        self.catalog.tables.clear()
        for name in ("sales.a", "sales.b", "sales.eu.c", "other.d"):
            create(name)
        self.serve_config(catalogs={"c": {"url": self.address}}, jobs=EACH, discover=[
            {"catalog": "c", "tables": "prod.sales.*", "every_seconds": POLL, "poll_seconds": POLL}])
        self.table_has("prod.sales.eu.c", id="1@1")
        self.assertEqual(self.names("tables"), ["prod.sales.a", "prod.sales.b", "prod.sales.eu.c"])
        create("sales.us.e")
        self.assertEqual(self.snapshots("j.prod.sales.us.e", "prod.sales.us.e", 1), [(None, "1")])
        del self.catalog.tables["sales.a"]
        self.table_has("prod.sales.a", state="dropped")
