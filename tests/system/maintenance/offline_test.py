"""`check --offline` needs no secret and no network, and still finds mistakes."""

import json
import pathlib
import subprocess
import unittest

from harness import PROGRAM, DaemonTest

ROOT = pathlib.Path(__file__).resolve().parents[3]


class OfflineTest(DaemonTest):
    def setUp(self):
        super().setUp()
        self.requests = []
        server = self.serve(self.requests.append).url
        self.job = {
            "trigger": {"table_update": {"table_names": ["${env.CATALOG}.s.t", "listed", "probed"]}},
            "run": {"http": {"url": "${env.TARGET}/run", "headers": {"Authorization": "Bearer ${var.secret}"}}},
            "max_retries": "${env.RETRIES}",
            "idempotent": "${var.flag}",
            "email_notifications": {"on_failure": ["${env.OPS}"]},
            "webhook_notifications": {"on_failure": ["${env.HOOK}",
                                                     {"format": "pagerduty", "routing_key": "${env.PD}"}]},
        }
        self.config = {
            "variables": {"secret": {"description": "No default"}, "flag": "${env.FLAG}"},
            "listen": "0.0.0.0:${env.PORT}",
            "auth": {"tokens": [{"token": "${env.ONE}", "scope": "read"}, {"token": "${env.TWO}", "scope": "operate"}]},
            "tls": {"certificate": "absent.pem", "key": "absent.key"},
            "outbound": {"proxy": "${env.PROXY}", "no_proxy": "127.0.0.1"},
            "smtp": {"url": "${env.SMTP}", "from": "a@x.test", "username": "u", "password": "${env.PASSWORD}",
                     "ca_file": "absent.pem"},
            "stores": {"s3://lake": {"endpoint": server, "access_key": "${env.KEY}", "secret_key": "${env.SECRET}"},
                       "s3://other": {"endpoint": server, "credentials_command": "touch ran"}},
            "catalogs": {"uc": {"kind": "unity", "url": server, "token": "${env.UC}"}},
            "discover": [{"catalog": "uc", "tables": ["main.sales.*"]}],
            "tables": {"${env.CATALOG}.s.t": {"location": "s3://lake/t"}, "listed": {"location": "s3://other/t"},
                       "probed": {"probe": "touch ran"}, "main.hr.people": {"catalog": "uc"}},
            "jobs": {"j": self.job},
        }

    def check_offline(self, file="tablecue.yaml"):
        (self.folder / "tablecue.yaml").write_text(json.dumps(self.config, indent=1))
        done = subprocess.run([PROGRAM, "check", "--offline", "--config", file], cwd=self.folder, env={},
                              capture_output=True, text=True)
        return done.returncode, done.stderr

    def test_it_needs_nothing_and_touches_nothing(self):
        self.assertEqual(self.check_offline(), (0, ""))
        self.assertEqual((self.requests, [path.name for path in self.folder.iterdir()]), ([], ["tablecue.yaml"]))
        self.assertIn('the environment variable "ONE" is not set', self.check()[1])

    def test_it_lists_the_other_mistakes_and_only_those(self):
        self.job |= {"timeout_secs": 5, "pool": "none", "parameters": {"p": "${var.undeclared}"}}
        self.job["trigger"]["table_update"]["table_names"].append("main.other.t")
        status, errors = self.check_offline()
        self.assertEqual((status, len(errors.splitlines())), (1, 4), errors)
        for words in ("timeout_secs", "Declare it under pools", '"undeclared" is not declared', "not a declared table"):
            self.assertIn(words, errors)

    def test_a_value_that_it_cannot_judge_is_a_warning(self):
        self.config["pools"] = {"etl-prod": {"slots": 1}}
        self.job["pool"] = "etl-${env.STAGE}"
        status, errors = self.check_offline()
        self.assertEqual(status, 0, errors)
        self.assertRegex(errors,
                         r"^warning: tablecue.yaml:\d+:\d+: .*etl-\$\{env.STAGE\}.* STAGE has no value here.\n$")

    def test_every_example_passes(self):
        examples = [*ROOT.glob("configs/*.yaml"), *ROOT.glob("configs/*/tablecue.yaml")]
        self.assertGreater(len(examples), 10)
        for example in examples:
            status, errors = self.check_offline(example)
            self.assertEqual((status, "has no value here" in errors), (0, False), errors)

    def test_it_does_not_go_with_connect(self):
        self.assertIn("does not go with --connect", self.check("--offline", "--connect")[1])


if __name__ == "__main__":
    unittest.main()
