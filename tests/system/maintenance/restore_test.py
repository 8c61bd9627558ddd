"""The manual's restore command without the daemon's secrets, and addresses that are no place for a backup."""

import json
import os
import pathlib
import re
import shutil
import subprocess
import unittest
import unittest.mock

from harness import PROGRAM, DaemonTest, exchange

MANUAL = pathlib.Path(__file__).resolve().parents[3] / "docs/operating.md"


class RestoreTest(DaemonTest):
    def setUp(self):
        super().setUp()
        self.enterContext(unittest.mock.patch.dict(os.environ, SECRET="a-long-secret", HOOK="http://127.0.0.1:1"))
        job = {"trigger": {"table_update": {"table_names": ["j"]}}, "run": {"command": "true"},
               "webhook_notifications": {"on_failure": ["${env.HOOK}"]}}
        (self.folder / "more.yaml").write_text(json.dumps({"variables": {"state": "kept"}, "jobs": {"j": job}}))
        self.config = {
            "listen": "127.0.0.1:0", "include": "more.yaml", "data_dir": "${var.state}", "tables": {"j": {}},
            "variables": {"password": "${env.SECRET}"}, "outbound": {"proxy": "${env.HOOK}"},
            "smtp": {"url": "smtp://127.0.0.1:1", "from": "a@x.test", "username": "u", "password": "${var.password}"},
            "stores": {"s3://lake": {"endpoint": "http://127.0.0.1:1", "access_key": "k",
                                     "secret_key": "${env.SECRET}"}},
        }
        (self.folder / "tablecue.yaml").write_text(json.dumps(self.config))
        self.start()

    def tablecue(self, *words):
        """With no variables, as under sudo."""
        done = subprocess.run([PROGRAM, *words], cwd=self.folder, env={"TABLECUE_URL": self.url}, capture_output=True,
                              text=True)
        return done.returncode, done.stdout + done.stderr

    def test_the_manuals_command_restores(self):
        key = self.ends(self.fire("j"), "succeeded")["key"]
        self.assertEqual(self.tablecue("backup", "backups/LATEST")[0], 0)
        self.kill()
        self.assertIn("is healthy", self.tablecue("repair")[1])
        shutil.rmtree(self.folder / "kept")
        (command,) = re.findall(r"^sudo -u tablecue tablecue (restore .*)$", MANUAL.read_text(), re.MULTILINE)
        status, output = self.tablecue(*command.replace("/var/backups/tablecue", "backups")
                                       .replace("/etc/tablecue", str(self.folder)).split())
        self.assertEqual(status, 0, output)
        self.start()
        self.assertEqual(([run["key"] for run in self.runs("j")], self.get("/v1/jobs/j")["state"]), ([key], "paused"))

    def test_what_a_restore_does_need_is_named(self):
        self.assertIn('"HOOK" is not set', self.tablecue("restore", "s3://lake/b")[1])
        (self.folder / "tablecue.yaml").write_text(json.dumps(self.config | {"data_dir": "${env.STATE}"}))
        self.assertIn('"STATE" is not set', self.tablecue("restore", "b")[1])

    def test_check_warns_of_an_address_for_data_dir(self):
        (self.folder / "tablecue.yaml").write_text(json.dumps(self.config | {"data_dir": "s3://lake/data"}))
        self.assertIn("names a folder on this machine", self.check()[1])

    def test_no_address_becomes_a_folder(self):
        before = set(self.folder.iterdir())
        self.assertIn("lies in no configured store", self.tablecue("backup", "s3://other/b")[1])
        for address in ("hdfs://nn/b", "file:///b", "s3:/lake/b", "s3:lake", "dbfs:/b", "host:/b", "s3://",
                        "http://127.0.0.1:1/b?sig=secret", "abfss://c@a/b?sig=secret"):
            for command in ("backup", "restore"):
                status, output = self.tablecue(command, address)
                self.assertEqual((status, "must be a folder" in output, "secret" in output), (1, True, False), output)
        self.assertIn("must be a folder", self.tablecue("repair", "--into", "s3://lake/b")[1])
        # As the first release's command line sends it.
        body = json.dumps({"directory": f"{self.folder}/s3://lake/b"}).encode()
        self.assertEqual(exchange("POST", self.url + "/v1/backup", body)[0], 400)
        self.assertEqual(set(self.folder.iterdir()), before)
        self.assertEqual(self.tablecue("backup", "monday-09:30")[0], 0)


if __name__ == "__main__":
    unittest.main()
