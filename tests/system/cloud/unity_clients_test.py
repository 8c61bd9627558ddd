"""Clients that are not ours read through the stand-in for Unity Catalog, and so does the daemon."""

import contextlib
import os
import subprocess
import sys

import boto3
from databricks.sdk import WorkspaceClient, errors
from databricks.sdk.service import catalog

import lake
from cloud_case import MinioTest, append_rows
from discovery_case import POLL, job
from unity import READABLE, Unity
from workspace import TOKEN


class Clients(MinioTest):
    def setUp(self):
        super().setUp()
        self.unity = Unity()
        self.unity.vend = lambda table: self.unity_grant()
        self.address = self.serve(self.unity).url
        self.location = f"s3://lake/{self._testMethodName}"
        append_rows(self.location)
        self.unity.add("main.sales.orders", self.location)

    def test_databricks_sdk(self):
        self.unity.add_view("main.sales.facts", ["main.sales.orders"], ["main.sales.rate"])
        self.unity.functions["main.sales.rate"] = ["main.sales.rates"]
        self.unity.page_size, self.unity.has_empty_pages = 1, True
        client = WorkspaceClient(host=self.address, token=TOKEN, auth_type="pat")

        self.assertEqual([item.name for item in client.catalogs.list()], ["main"])
        self.assertEqual([item.name for item in client.schemas.list("main")], ["sales"])
        self.assertEqual([(item.name, item.table_type) for item in client.tables.list("main", "sales")],
                         [("facts", catalog.TableType.VIEW), ("orders", catalog.TableType.MANAGED)])
        below, function = client.tables.get("main.sales.facts").view_dependencies.dependencies
        (read,) = client.functions.get(function.function.function_full_name).routine_dependencies.dependencies
        self.assertEqual(read.table.table_full_name, "main.sales.rates")
        table = client.tables.get(below.table.table_full_name, include_manifest_capabilities=True)
        self.assertEqual((table.storage_location, table.data_source_format, table.securable_kind_manifest.capabilities),
                         (self.location, catalog.DataSourceFormat.DELTA, [READABLE]))

        keys = client.temporary_table_credentials.generate_temporary_table_credentials(
            operation=catalog.TableOperation.READ, table_id=table.table_id).aws_temp_credentials
        s3 = boto3.client("s3", lake.REGION, endpoint_url=lake.ENDPOINT, aws_access_key_id=keys.access_key_id,
                          aws_secret_access_key=keys.secret_access_key, aws_session_token=keys.session_token)
        self.assertEqual(s3.list_objects_v2(Bucket="lake", Prefix="test_databricks_sdk/_delta_log/")["KeyCount"], 1)

        self.assertRaises(errors.NotFound, client.tables.get, "main.sales.none")
        self.unity.forbidden.add("main.sales.orders")
        self.assertRaises(errors.PermissionDenied, client.tables.get, "main.sales.orders")

    def test_deltalake(self):
        settings = {"DATABRICKS_WORKSPACE_URL": self.address, "DATABRICKS_ACCESS_TOKEN": TOKEN,
                    "UNITY_ALLOW_HTTP_URL": "true", "AWS_ENDPOINT_URL": lake.ENDPOINT, "AWS_ALLOW_HTTP": "true",
                    "AWS_REGION": lake.REGION}
        # In a process of its own, since it holds Python's lock while it waits for the stand-in.
        script = "import deltalake; print(len(deltalake.DeltaTable('uc://main.sales.orders').file_uris()))"
        printed = None
        for seconds in range(5, 15):  # About one time in three, it hangs once it has had the credential.
            with contextlib.suppress(subprocess.TimeoutExpired):
                printed = subprocess.check_output([sys.executable, "-c", script], env=os.environ | settings,
                                                  timeout=seconds)
                break
        self.assertEqual(printed, b"1\n")
        self.assertTrue(self.issued)

    def test_the_daemon_renews_what_is_vended(self):
        self.unity.vend = lambda table: self.unity_grant(seconds=1)
        self.unity.vends_at = {"2.0"}
        self.serve_config(catalogs={"uc": {"kind": "unity", "url": self.address,
                                           "token": self.from_environment(TOKEN)}},
                          stores={"s3://lake": {"endpoint": lake.ENDPOINT}},
                          tables={"main.sales.orders": {"catalog": "uc", "poll_seconds": POLL}},
                          jobs={"j": job("main.sales.orders")})
        self.table_has("main.sales.orders", version=0)
        self.wait("it has been renewed", lambda: len(self.issued) >= 4)
        append_rows(self.location)
        self.assertEqual(self.ranges("j", "main.sales.orders", 1), [(-1, 1)])
        self.assertEqual(self.alert_kinds(), [])

        refusal = 400, {"error_code": "INVALID_PARAMETER_VALUE", "message": "The table has a row filter."}
        self.unity.meddle = lambda request, answer: refusal if request.method == "POST" else answer()
        self.assertIn("row filter", self.job_is("j", "error"))
        self.keeps_secret(TOKEN, *self.issued_secrets())
