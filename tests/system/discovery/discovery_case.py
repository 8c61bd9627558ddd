"""What the tests of catalogs, stores and discovery ask of the program."""

import os
import time
import urllib.parse
from unittest import mock

from harness import exchange, wait_until
from schedule_case import ScheduleTest

POLL = 0.1  # Seconds.
EACH = {"j.${each}": {"for_each": {"tables": "*"}, "trigger": {"table_update": {"table_names": ["${each}"]}},
                      "run": {"command": ["true"]}}}


def job(*tables, command=("true",), **keys):
    return {"trigger": {"table_update": {"table_names": tables} | keys}, "run": {"command": command}}


class DiscoveryTest(ScheduleTest):
    def serve_config(self, **config):
        self.write_config(**config)
        self.start()

    def from_environment(self, secret):
        name = f"SECRET_{len(os.environ)}"
        self.enterContext(mock.patch.dict(os.environ, {name: secret}))
        return f"${{env.{name}}}"

    def wait(self, what, condition, patience=40):
        """Fails with what the daemon has to say."""
        deadline = time.monotonic() + patience

        def holds():
            if time.monotonic() > deadline:
                self.fail(f"gave up waiting until {what}\n{self.daemon_log()[-3000:]}\n{self.get('/v1/tables?limit=5')}"
                          f"\n{self.get('/v1/jobs?limit=5')}\n{self.get('/v1/discovery')}")
            return condition()
        return wait_until(what, holds)

    def find(self, kind, name):
        """A table or a job, or an empty dict."""
        path = f"/v1/{kind}/{urllib.parse.quote(name, safe='')}"
        return self.get(path) if exchange("GET", self.url + path)[0] == 200 else {}

    def names(self, kind):
        return sorted(item["name"] for item in self.get(f"/v1/{kind}?limit=1000")[kind])

    def table_has(self, name, **fields):
        self.wait(f"{name} has {fields}", lambda: fields.items() <= self.find("tables", name).items())
        return self.find("tables", name)

    def job_is(self, name, state):
        """Returns its `why`."""
        return self.wait(f"{name} is {state}",
                         lambda: (found := self.find("jobs", name)).get("state") == state and found)["why"]

    def ranges(self, name, table, end, keys=("from_version", "version")):
        """Each run's range of the table, oldest first, once a run has reached `end` and the job rests."""
        def now():
            runs = self.oldest_first(urllib.parse.quote(name)) if self.find("jobs", name) else []
            return [tuple(run["tables"][table][key] for key in keys) for run in runs if table in run["tables"]]
        self.wait(f"{name} has run {table} up to {end}", lambda: end in [last for _, last in now()])
        self.job_is(name, "idle")
        return now()

    def snapshots(self, name, table, end):
        return self.ranges(name, table, str(end), ("from_snapshot_id", "snapshot_id"))

    def pattern(self):
        return self.get("/v1/discovery")["patterns"][0]

    def lists_again(self):
        """Returns once a listing that began after the call has been applied."""
        for _ in range(2):
            before = self.pattern()["listed_at"]
            self.wait("it has listed again", lambda: self.pattern()["listed_at"] != before)

    def alert_kinds(self):
        return [alert["event"] for alert in reversed(self.get("/v1/alerts")["alerts"])]

    def check_says(self, status, *phrases):
        found, errors = self.check()
        self.assertEqual(found, status, errors)
        for phrase in phrases:
            self.assertIn(phrase, errors)
        return errors

    def keeps_secret(self, *secrets):
        """Looks in the log, the API's replies and the data directory."""
        texts = {path: exchange("GET", self.url + path)[1]
                 for path in ("/v1/tables", "/v1/jobs", "/v1/alerts", "/v1/discovery", "/metrics")}
        self.kill()
        stored = [path for path in (self.folder / "data").rglob("*") if path.is_file()]
        self.assertTrue(stored)
        texts |= {path: path.read_bytes() for path in [self.folder / "daemon.log", *stored]}
        self.assertEqual([(place, secret) for place, text in texts.items() for secret in secrets
                          if secret.encode() in text], [])
