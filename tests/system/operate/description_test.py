"""Checks /openapi.json against the real replies of every route, and /metrics with promtool."""

import json
import re
import subprocess
import unittest
import urllib.parse

from jsonschema import Draft202012Validator
from openapi_spec_validator import validate

from daemon import CLOSED, DISTANT, ROOT, Daemon, job, scheduled_job, wait_until

CONFIG = {
    "tables": {"t": {}, "u": {}, "days": {}, "late": {},
               "inbox": {"format": "files", "location": "inbox", "poll_seconds": 1},
               "clock": {"probe": ["date", "+%s"], "poll_seconds": 1}},
    "discover": [{"under": ".", "name": "found.{table}"}],
    "pools": {"shut": {"slots": 1, "closed": CLOSED}, "wide": {"slots": 9, "closed": [{**DISTANT, "for_seconds": 1}]}},
    "jobs": {
        "fine": job(["t"], "echo done", writes=["u"], parameters={"colour": "blue"}),
        # Nothing listens on this port inside the test's namespace, so the alert stays undelivered.
        "fails": job(["t"], "false", webhook_notifications={"on_failure": [{"url": "http://127.0.0.1:9/"}]}),
        "slow": job(["t"], "sleep 60"),
        "daily": job(["days"], trigger={"partition_by": "day"}),
        "loads": job(["inbox"]),
        "probed": job(["clock"]),
        "monthly": scheduled_job({"cron": "@monthly"}, deadline=DISTANT, pool="wide"),
        "ticks": scheduled_job({"every_seconds": 1}),
        "due": job(["late"], deadline={"every_seconds": 1, "then": "run"}),
    },
}


def closed(schema):
    """The published schemas leave room for new fields. Here, a field that is not described is a mistake."""
    if isinstance(schema, list):
        return [closed(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {key: closed(value) for key, value in schema.items()} | (
        {"additionalProperties": False} if "properties" in schema else {})


class DescriptionTest(unittest.TestCase):
    def setUp(self):
        self.daemon = Daemon(CONFIG)
        self.addCleanup(self.daemon.close)
        self.description = self.daemon.get("/openapi.json")
        self.called = set()

    def check(self, value, schema):
        Draft202012Validator(closed({**schema, "components": self.description["components"]})).validate(value)

    def call(self, route, body=None, query=None, status=200, **names):
        """Calls a route as the description has it, and checks the request and the reply against that."""
        method, path = route.split()
        operation = self.description["paths"][path][method.lower()]
        if body is not None:
            self.check(body, operation["requestBody"]["content"]["application/json"]["schema"])
        described = {item.get("name") or item["$ref"].split("/")[-1] for item in operation.get("parameters", [])}
        self.assertLessEqual(set(query or {}), described)

        found, headers, text = self.daemon.send(
            method, f"{path.format(**names)}?{urllib.parse.urlencode(query or {})}", body)
        self.assertEqual(found, status, f"{route}: {text}")
        self.called.add(route)
        response = operation["responses"].get(str(status), self.description["components"]["responses"]["Error"])
        for name in response.get("headers", {}):
            self.assertIn(name, headers)
        kind = headers.get_content_type()
        value = json.loads(text) if kind == "application/json" else text
        if content := response.get("content"):
            self.check(value, (content.get("*/*") or content[kind])["schema"])
        return value

    def call_list(self, route, **arguments):
        items = self.call(route, **arguments)[route.split("/")[-1]]
        self.assertTrue(items, f"{route} has no item to check")
        return items

    def call_intake(self):
        self.call("POST /v1/commits", {"table": "t", "version": 1, "operation": "WRITE", "timestamp": 1767225600000})
        self.call("POST /v1/commits", [{"table": "days", "id": "a", "partitions": [{"day": "2026-01-01"}]}])
        self.call("POST /v1/commits", {"table": "t"}, status=400)
        self.call("POST /v1/feeds/{feed}", {"nonsense": True}, feed="s3")
        self.call("GET /v1/feeds/{feed}", feed="s3")
        self.call("OPTIONS /v1/feeds/{feed}", feed="cloudevents")
        self.call("POST /api/v1/lineage", {})
        self.call("POST /api/v1/lineage/batch", [{}])
        self.call_list("GET /v1/feeds")

    def call_runs(self):
        fine = self.daemon.wait_for_runs("fine", "succeeded")["key"]
        failed = self.daemon.wait_for_runs("fails", "failed")["key"]
        self.call_list("GET /v1/runs", query={"limit": 3})
        self.call("GET /v1/runs/{run}", run=fine)
        self.call("GET /v1/runs/{run}", run="tc-0", status=404)
        self.call("GET /v1/runs/{run}/log", run=fine, query={"attempt": 1, "offset": 1, "tail": 2})
        self.call_list("GET /v1/runs/{run}/commits", run=fine)
        self.call("POST /v1/runs/{run}/cancel", run=self.daemon.wait_for_runs("slow", "running")["key"])
        self.call("POST /v1/runs/{run}/retry", run=failed)
        self.daemon.wait_for_runs("fails", "failed")
        self.call("POST /v1/runs/{run}/resolve", {"state": "succeeded", "message": "done elsewhere"}, run=failed)
        self.call_list("GET /v1/alerts")

    def call_files(self):
        (self.daemon.folder / "inbox").mkdir()
        (self.daemon.folder / "inbox/a.csv").touch()
        key = self.daemon.wait_for_runs("loads", "succeeded")["key"]
        run = self.call("GET /v1/runs/{run}", run=key)
        self.assertEqual(([file["path"] for file in run["files"]], run["files_truncated"]), (["a.csv"], False))
        self.assertEqual([json.loads(self.call("GET /v1/runs/{run}/files", run=key))], run["files"])

    def call_schedules(self):
        monthly = self.call("GET /v1/jobs/{job}", job="monthly")
        self.assertTrue(monthly["next_tick"] and monthly["next_deadline"] and monthly["pool"])
        pools = self.call_list("GET /v1/pools")
        self.assertEqual([(pool["closed"], bool(pool["opens_at"]), bool(pool["closes_at"])) for pool in pools],
                         [(True, True, False), (False, False, True)])
        tick = self.call("GET /v1/runs/{run}", run=self.daemon.wait_for_runs("ticks", "succeeded")["key"])
        self.assertEqual((tick["cause"], tick["scheduled_at"]), ("schedule", tick["window"]["end"]))
        due = self.call("GET /v1/runs/{run}", run=self.daemon.wait_for_runs("due", "succeeded")["key"])
        self.assertEqual((due["cause"], due["missing"]), ("deadline", ["late"]))
        self.assertIn("deadline_missed", [alert["event"] for alert in self.call_list("GET /v1/alerts")])
        request = {"partitions": {"from": "2024-01-01", "to": "2024-02-01T00:00:00Z"}}
        backfill = self.call("POST /v1/jobs/{job}/runs", request, job="monthly")
        self.assertEqual(self.call("GET /v1/backfills/{backfill}", backfill=backfill["id"])["total"], 2)

    def call_skips(self):
        redone = self.call("POST /v1/jobs/{job}/runs", {"from_versions": {"t": 0}}, job="fine")["runs"][0]
        self.assertEqual(redone["tables"]["t"]["from_version"], 0)
        self.assertEqual(self.call("POST /v1/jobs/{job}/skip", job="fine")["total"], 0)
        self.daemon.post("/v1/jobs/daily/pause")
        self.daemon.commit("days", None, id="b", partitions=[{"day": "2026-02-01"}])
        self.assertEqual([run["state"] for run in self.call("POST /v1/jobs/{job}/skip", job="daily")["runs"]],
                         ["skipped"])
        self.call_list("GET /v1/runs", query={"state": "skipped"})
        self.assertEqual(self.call_list("GET /v1/jobs/{job}/partitions", job="daily")[0]["state"], "skipped")

    def call_simulate(self):
        jobs = {name: spec for name, spec in CONFIG["jobs"].items() if name not in ("ticks", "due")}
        jobs["monthly"] = {**jobs["monthly"], "deadline": {"cron": "@monthly"}}
        config = json.dumps({**CONFIG, "jobs": jobs})
        self.assertTrue(self.call("POST /v1/simulate", {"config": config, "limit": 2})["jobs"])
        request = {"since": "2024-01-15", "until": "2024-03-01", "fail": ["monthly"], "job": "monthly"}
        [monthly] = self.call("POST /v1/simulate", {"config": config, **request})["jobs"]
        self.assertEqual([(run["scheduled_at"][:10], run["state"]) for run in monthly["simulated"]["runs"]],
                         [("2024-02-01", "failed"), ("2024-03-01", "failed")])
        self.assertTrue(monthly["missed_deadlines"])

    def call_jobs(self):
        self.call_list("GET /v1/jobs", query={"order": "worst", "search": "f"})
        self.call("GET /v1/jobs/{job}", job="daily")
        self.call("POST /v1/jobs/{job}/pause", {"reason": "a test"}, job="fine")
        self.call("POST /v1/jobs/{job}/resume", query={"reason": "done"}, job="fine")
        self.call("POST /v1/pause", {"jobs": ["fi*"]})
        self.assertTrue(self.call("POST /v1/resume", {"jobs": "fi*", "paused_by": "restore"})["left_alone"])
        self.assertTrue(self.call("POST /v1/resume", {"jobs": "fi*"})["jobs"])
        request = {"partitions": {"from": "2026-01-01", "to": "2026-01-03"}}
        self.call("POST /v1/jobs/{job}/runs", {**request, "dry_run": True}, job="daily")
        backfill = self.call("POST /v1/jobs/{job}/runs", request, job="daily")["id"]
        self.call("GET /v1/backfills/{backfill}", backfill=backfill)
        self.call("POST /v1/backfills/{backfill}/cancel", backfill=backfill)
        self.call_list("GET /v1/jobs/{job}/partitions", job="daily", query={"from": "2026-01-01"})
        self.call_list("GET /v1/jobs/{job}/backfills", job="daily")
        self.call_list("GET /v1/runs", query={"backfill": backfill, "search": "01-02"})
        self.assertTrue(self.call("GET /v1/jobs/{job}/calendar", job="daily", query={"until": "2026-01-31"})["rows"])
        self.call("GET /v1/jobs/{job}/calendar", job="daily", query={"until": "soon"}, status=400)
        self.assertIsNone(self.call("GET /v1/jobs/{job}/calendar", job="fine")["period"])
        self.call("GET /v1/jobs/{job}/wait", job="daily", query={"partition": "2026-01-02"})

    def call_tables(self):
        self.call_list("GET /v1/tables", query={"search": "T", "state": "ok"})
        self.call("GET /v1/tables", query={"state": "fine"}, status=400)
        self.call("GET /v1/tables/{table}", table="t")
        self.call_list("GET /v1/tables/{table}/commits", table="days", query={"search": "01-01", "kind": "change"})
        self.assertTrue(self.call("GET /v1/tables/{table}/trace", table="t", query={"version": 1})["jobs"])
        self.call("POST /v1/tables/{table}/reset", table="u")
        self.assertTrue(self.call("GET /v1/discovery")["patterns"])
        probed = self.call("GET /v1/runs/{run}", run=self.daemon.wait_for_runs("probed", "succeeded")["key"])
        self.assertTrue(probed["tables"]["clock"]["value"])

    def call_the_rest(self):
        for path in ("/v1/summary", "/v1/graph", "/v1/teams", "/healthz", "/readyz", "/metrics", "/openapi.json", "/"):
            self.call(f"GET {path}")
        self.call("GET /static/{file}", file="main.js")
        self.call("POST /v1/reload")
        self.call("POST /v1/backup", {"directory": str(self.daemon.folder / "backup")})
        self.assertTrue(self.call("GET /v1/audit")["entries"])

    def test_the_description_is_valid_and_fits_every_reply(self):
        validate(self.description)
        self.call_intake()
        self.call_runs()
        self.call_jobs()
        self.call_files()
        self.call_schedules()
        self.call_skips()
        self.call_simulate()
        self.call_tables()
        self.call_the_rest()
        paths = self.description["paths"]
        self.assertEqual(self.called, {f"{method.upper()} {path}" for path in paths for method in paths[path]})

    def test_metrics_pass_promtool_and_have_what_the_rules_and_the_manual_name(self):
        def metrics():
            return self.daemon.send("GET", "/metrics")[2]
        self.assertIn("\ntablecue_alerts_waiting 0\n", metrics())
        self.daemon.commit("t", 1)
        wait_until("an alert waited", lambda: "\ntablecue_alerts_waiting 1\n" in metrics())
        subprocess.run(["promtool", "check", "metrics"], input=metrics(), text=True, check=True)

        def named_in(file):
            return set(re.findall(r"\btablecue_\w+", (ROOT / file).read_text()))
        served = set(re.findall(r"# TYPE (\w+)", metrics()))
        # Only a node whose journal is in PostgreSQL has these.
        served |= {f"tablecue_{name}" for name in ("journal_reachable", "lease_seconds_left", "journal_last_row",
                                                   "journal_lag_rows", "journal_lag_seconds")}
        self.assertLessEqual(named_in("configs/prometheus/alerts.yml"), served)
        self.assertEqual(named_in("docs/monitoring.md"), served)


if __name__ == "__main__":
    unittest.main()
