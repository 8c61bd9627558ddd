"""From a Databricks bundle to a run and a mail, with the imported file as it is.

Unity Catalog names no S3 endpoint, so in this process's own mount namespace the bucket's names at Amazon lead to MinIO.
"""

import contextlib
import json
import os
import pathlib
import socket
import socketserver
import ssl
import subprocess
import threading
from unittest import mock

import lake
from cloud_case import MinioTest, append_rows, make_certificate, running
from harness import PROGRAM
from unity import Unity
from workspace import JOB_ID, START, TOKEN

DOMAINS = ["s3.us-east-1.amazonaws.com", "s3.eu-west-1.amazonaws.com"]
HOSTS = [f"lake.{domain}" for domain in DOMAINS]
MAIL_SERVER = pathlib.Path(__file__).resolve().parents[1] / "alerts/mail_server.py"
BUNDLE = """\
bundle: {name: shop}
workspace: {host: "%s"}
resources:
  jobs:
    revenue:
      name: Revenue
      trigger:
        pause_status: UNPAUSED
        table_update:
          table_names: [main.sales.order_facts]
          condition: ALL_UPDATED
      parameters:
        - {name: changed, default: "{{job.trigger.table_update.updated_tables}}"}
      email_notifications:
        on_failure: [data-team@example.com]
      tasks:
        - {task_key: report, notebook_task: {notebook_path: ./report.py}}
"""

os.unshare(os.CLONE_NEWNS)
subprocess.run(["mount", "--make-rprivate", "/"], check=True)


def pump(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


class ToMinio(socketserver.BaseRequestHandler):
    def handle(self):
        with self.server.tls.wrap_socket(self.request, server_side=True) as client, \
                socket.create_connection(("127.0.0.1", 9000)) as minio:
            threading.Thread(target=pump, args=(minio, client), daemon=True).start()
            pump(client, minio)


class Bundle(MinioTest):
    @classmethod
    def setUpClass(cls):
        os.environ["MINIO_DOMAIN"] = ",".join(DOMAINS)
        cls.enterClassContext(mock.patch.object(lake, "REGION", "eu-west-1"))
        super().setUpClass()

    def stand_in_for_amazon(self):
        """Returns the list of the host names that clients ask for."""
        certificate, key = make_certificate(self.folder, *(f"DNS:{host}" for host in HOSTS))
        hosts = self.folder / "hosts"
        hosts.write_text(f"127.0.0.1 localhost {' '.join(HOSTS)}\n")
        for own, usual in ((hosts, "/etc/hosts"), (certificate, "/etc/ssl/certs/ca-certificates.crt")):
            subprocess.run(["mount", "--bind", own, usual], check=True)
            self.addCleanup(subprocess.run, ["umount", usual])
        asked = []
        relay = self.enterContext(socketserver.ThreadingTCPServer(("127.0.0.1", 443), ToMinio))
        relay.daemon_threads = True
        relay.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        relay.tls.load_cert_chain(certificate, key)
        relay.tls.sni_callback = lambda _socket, name, _context: asked.append(name)
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        self.addCleanup(relay.shutdown)
        return asked

    def mails(self):
        file = self.folder / "mails"
        return [json.loads(line) for line in file.read_text().split("\n")[:-1]] if file.exists() else []

    def test_a_view_over_two_managed_tables(self):
        asked = self.stand_in_for_amazon()
        self.enterContext(running(2525, "/usr/bin/python3", MAIL_SERVER, self.folder, "none", "2525"))
        unity = Unity()
        unity.vend = lambda table: self.unity_grant()
        (self.folder / "databricks.yml").write_text(BUNDLE % self.serve(unity).url)
        with open(self.folder / "tablecue.yaml", "w") as imported:
            subprocess.run([PROGRAM, "import-bundle", self.folder], stdout=imported, check=True)
        os.environ["DATABRICKS_TOKEN"] = TOKEN
        self.options = ["--var", f"revenue_job_id={JOB_ID}", "--var", "smtp_url=smtp://127.0.0.1:2525",
                        "--var", "smtp_from=tablecue@example.com"]

        self.check_says(1, 'table "main.sales.order_facts" is missing')
        unity.add_view("main.sales.order_facts", ["main.sales.orders", "main.sales.customers"])
        append_rows("s3://lake/managed/1")
        unity.add("main.sales.orders", "s3://lake/managed/1")
        self.check_says(1, 'table "main.sales.customers" is missing')
        append_rows("s3://lake/managed/2")
        unity.add("main.sales.customers", "s3://lake/managed/2")
        unity.forbidden.add("main.sales.customers")
        self.check_says(1, 'table "main.sales.customers" is forbidden', "does not have SELECT")
        unity.forbidden.clear()
        self.assertEqual(self.check("--connect"), (0, ""))
        self.assertEqual((asked[0], asked[-1]), tuple(HOSTS), "the bucket's region is learnt")

        self.start()
        for table in ("main.sales.orders", "main.sales.customers"):
            self.table_has(table, version=0)
        self.assertEqual(self.runs("revenue"), [])

        # The file polls each minute. This waits for one poll, and a notice brings the next read forward.
        append_rows("s3://lake/managed/1")
        self.wait("the poll starts a run", lambda: unity.runs, patience=90)
        (token,) = {request.json["idempotency_token"] for request in unity.sent_to(START)}
        self.assertIn({"name": "changed", "value": '["main.sales.orders"]'}, unity.run_of(token)["job_parameters"])
        unity.end(token, "SUCCESS")

        del unity.tables["main.sales.orders"]
        self.tablecue("notify", "main.sales.orders", "--version", "1")
        self.wait("the job is marked", lambda: self.job("revenue")["state"] == "error", patience=90)
        self.assertIn("main.sales.orders is dropped", self.job("revenue")["why"])
        self.wait("a mail arrives", self.mails)
        self.assertEqual(self.alert_kinds(), ["trigger_error"])
        self.assertEqual([(mail["recipients"], "main.sales.orders" in mail["headers"]["Subject"])
                          for mail in self.mails()], [("data-team@example.com", True)])
        self.assertEqual((len(unity.runs), len(self.runs("revenue"))), (1, 1))
        self.keeps_secret(TOKEN, *self.issued_secrets())
