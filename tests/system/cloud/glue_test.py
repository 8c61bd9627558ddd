"""Glue, STS and S3 as moto has them."""

import json
import sys

from cloud_case import append_rows, aws_client, running, s3_options
from discovery_case import EACH, POLL, DiscoveryTest, job
from harness import call
from local_tables import iceberg_metadata, write_whole

MOTO = "http://127.0.0.1:5000"
ROLE = "arn:aws:iam::123456789012:role/reader"


class Glue(DiscoveryTest):
    @classmethod
    def setUpClass(cls):
        cls.enterClassContext(running(5000, sys.executable, "-m", "moto.server", "--host", "127.0.0.1"))
        cls.glue, cls.s3 = aws_client("glue", MOTO), aws_client("s3", MOTO)

    def setUp(self):
        super().setUp()
        call("POST", MOTO + "/moto-api/reset")
        self.s3.create_bucket(Bucket="lake")
        self.glue.create_database(DatabaseInput={"Name": "sales"})

    def declare(self, credential=None, **config):
        credential = credential or {"access_key": "a", "secret_key": "b"}
        self.write_config(catalogs={"glue": {"kind": "glue", "region": "us-east-1", "url": MOTO} | credential},
                          stores={"s3://lake": {"endpoint": MOTO}}, **config)

    def register(self, name, write=None, **fields):
        (write or self.glue.create_table)(DatabaseName="sales", TableInput={"Name": name} | fields)

    def create_delta(self, name):
        """As Spark registers one."""
        append_rows(f"s3://lake/{name}", s3_options(MOTO))
        self.register(name, Parameters={"spark.sql.sources.provider": "delta"}, StorageDescriptor={
            "Location": f"s3://lake/{name}-__PLACEHOLDER__",
            "SerdeInfo": {"Parameters": {"path": f"s3a://lake/{name}"}}})

    def commit_iceberg(self, snapshots):
        key = f"ice/metadata/{snapshots:05}-abc.metadata.json"
        self.s3.put_object(Bucket="lake", Key=key, Body=json.dumps(iceberg_metadata("s3://lake/ice", snapshots)))
        self.register("ice", self.glue.update_table if snapshots > 1 else None,
                      Parameters={"table_type": "ICEBERG", "metadata_location": f"s3://lake/{key}"},
                      StorageDescriptor={"Location": "s3://lake/ice"})

    def test_declared_tables_under_an_assumed_role(self):
        self.declare({"access_key": "a", "secret_key": "b", "role_arn": ROLE, "external_id": "x-1", "token_url": MOTO},
                     tables={f"sales.{name}": {"catalog": "glue", "poll_seconds": POLL} for name in ("ice", "delta")},
                     jobs={"i": job("sales.ice"), "d": job("sales.delta")})
        self.check_says(1, 'table "sales.ice" is missing', 'table "sales.delta" is missing')
        self.create_delta("delta")
        self.commit_iceberg(1)
        self.assertEqual(self.check(), (0, ""))
        self.start()
        self.table_has("sales.ice", id="1@1")
        self.table_has("sales.delta", version=0)
        self.commit_iceberg(2)
        append_rows("s3://lake/delta", s3_options(MOTO))
        self.assertEqual(self.snapshots("i", "sales.ice", 2), [(None, "2")])
        self.assertEqual(self.ranges("d", "sales.delta", 1), [(-1, 1)])
        for name, job_name in (("ice", "i"), ("delta", "d")):
            self.glue.delete_table(DatabaseName="sales", Name=name)
            self.assertIn("dropped", self.job_is(job_name, "error"))

    def test_discovery_under_a_web_identity(self):
        write_whole(self.folder / "identity", "header.claims.signature")
        self.create_delta("old")
        self.register("csv", StorageDescriptor={"Location": "s3://lake/csv"})
        self.register("view", TableType="VIRTUAL_VIEW")
        self.declare({"web_identity_file": "identity", "role_arn": ROLE, "token_url": MOTO}, jobs=EACH,
                     discover=[{"catalog": "glue", "tables": "aws.sales.*", "every_seconds": POLL,
                                "poll_seconds": POLL}])
        self.check_says(0, "neither a Delta nor an Iceberg table")
        self.start()
        self.table_has("aws.sales.old", version=0)
        self.commit_iceberg(1)
        self.assertEqual(self.snapshots("j.aws.sales.ice", "aws.sales.ice", 1), [(None, "1")])
        self.assertEqual(self.names("tables"), ["aws.sales.csv", "aws.sales.ice", "aws.sales.old"])
        self.assertEqual(self.runs("j.aws.sales.old"), [])
        self.glue.delete_database(Name="sales")
        self.table_has("aws.sales.old", state="dropped")
