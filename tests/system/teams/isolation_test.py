"""A token that is limited to some jobs learns nothing of the others, through any operation in /openapi.json."""

import json
import unittest
import urllib.parse

from daemon import job, wait_until
from team_case import TeamCase, teams, tokens

DAILY = {"partition_by": "day"}
DAYS = {"partitions": {"from": "2026-01-01", "to": "2026-01-02"}}
HOOK = {"on_failure": [{"url": "http://127.0.0.1:9/"}]}
HANGS = "while [ -e tablecue.yaml ]; do sleep 0.2; done"  # Until the test's folder goes.
TABLES = ["shared", "days", "derived", "slowly", "checked", "own", "handed", "ledger"]

FINANCE = {
    "finance.fails": job(["shared"], "echo finance-log; false", webhook_notifications=HOOK, owner="finance-owner",
                         tags=["finance-tag"], description="finance-description"),
    "finance.retries": job(["shared"], "false", max_retries=1, min_retry_interval_millis=3_600_000),
    "finance.hangs": job(["shared"], HANGS, writes=["slowly"], pool="one"),
    "finance.gate": job(["checked"], "false"),
    "finance.daily": job(["days"], trigger=DAILY, writes=["derived"], announce_writes=True),
    "finance.below": job(["handed"], trigger=DAILY),
    "finance.paused": job(["shared"]),
    "finance.late": job(["ledger"], expect_every_seconds=0.1),
    "finance.${each}": {**job(["ledger"]), "for_each": ["eu", "us"]},
    "finance.none.${each}": {**job(["${each}"]), "for_each": {"tables": "nothing.*"}},
}
SALES = {
    "sales.fine": job(["shared", "own"], "echo fine"),
    "sales.fails": job(["shared"], "false", webhook_notifications=HOOK),
    "sales.hangs": job(["shared"], HANGS),
    "sales.after": job(["slowly"], expect_every_seconds=1),
    "sales.gated": job(["checked"], trigger={"passed": ["finance.gate"]}, deadline={"every_seconds": 1}),
    "sales.gated_daily": job(["checked"], trigger={"passed": ["finance.gate"], **DAILY}),
    "sales.pooled": job(["own"], pool="one"),
    "sales.derived": job(["derived"], trigger=DAILY),
    "sales.above": job(["days"], trigger=DAILY, writes=["handed"], announce_writes=True),
}

FOR_ALL_JOBS = {"reload", "backUp", "resetTable", "simulate", "getMetrics"}
# For each operation that needs one. The first must succeed.
BODIES = {
    "postCommits": [{"table": "own", "version": 9}, {"table": "ledger", "version": 9},
                    {"table": "shared", "event": "drop", "id": "x"}],
    "postToFeed": [{}], "postLineage": [{}], "postLineageBatch": [[]],
    "resolveRun": [{"state": "succeeded"}],
    "pauseJobs": [{"jobs": "*"}, {"jobs": "finance.*"}, {"jobs": "finance.fails"}],
    "resumeJobs": [{"jobs": "*"}, {"jobs": "*", "paused_by": "finance-bot"}, {"jobs": "finance.paused"}],
    "backUp": [{"directory": "/nowhere"}], "simulate": [{"config": "jobs: {}"}],
}


class IsolationTest(TeamCase):
    def setUp(self):
        at_first = {"finance.removed": job(["shared"], "false"), "finance.old": job(["shared"], "false")}
        daemon = self.start(
            {"auth": tokens(**{"sales-bot": {"jobs": ["sales.*"]}, "finance-bot": {"jobs": ["finance.*"]},
                               "viewer": {"jobs": ["sales.*"], "scope": "read"}}),
             "tables": dict.fromkeys(TABLES, {}), "pools": {"one": {"slots": 1}}, "teams": teams("sales", "finance"),
             "jobs": {"sales.given": job(["shared"], "false"), "salesxfine": job(["shared"])}},
            {"sales/a.yaml": {"jobs": SALES | {"sales.after": job(["slowly"])}},
             "finance/a.yaml": {"jobs": FINANCE | at_first}})
        self.description = daemon.get("/openapi.json")
        self.make_history()
        daemon.config["jobs"] = {"taken.over": job(["shared"], renamed_from="sales.given"),
                                 "salesxfine": job(["shared"])}
        daemon.write("finance/a.yaml", {"jobs": FINANCE | {"finance.new": job(["shared"], renamed_from="finance.old")}})
        # Only now may sales.after be late, so that its alert names the job that it waits for.
        daemon.write("sales/a.yaml", {"jobs": SALES})
        self.assertEqual(daemon.reload()[0], 200)
        daemon.wait_for_job("sales.after", problems=["late"])
        daemon.write("finance/b.yaml", {"jobs": {"finance.typo": {}}})
        daemon.write("sales/b.yaml", {"jobs": {"sales.typo": job(["checked"], trigger={"passed": ["finance.gat"]})}})
        self.assertIn('Did you mean "finance.gate"', daemon.reload()[1])
        self.name_subjects()

    def make_history(self):
        daemon = self.daemon
        with daemon.called_by("finance-bot"):
            daemon.post("/v1/jobs/finance.paused/pause", {"reason": "finance-reason"})
            self.backfill = daemon.post("/v1/jobs/finance.daily/runs", DAYS)["id"]
        daemon.commit("shared", 1)
        daemon.commit("checked", 1, partitions=[{"day": "2026-01-01"}])
        daemon.wait_for_runs("finance.hangs", "running")
        daemon.commit("slowly", 1)
        daemon.commit("own", 1)
        self.reaching = daemon.post("/v1/jobs/sales.above/runs", {**DAYS, "downstream": True, "token": "a"})["id"]
        for name in ("finance.fails", "finance.gate", "finance.removed", "finance.old", "sales.fails", "sales.given"):
            daemon.wait_for_runs(name, "failed")
        for name, count in (("finance.below", 2), ("sales.derived", 2), ("sales.above", 2), ("salesxfine", 1),
                            ("sales.fine", 1)):
            daemon.wait_for_runs(name, "succeeded", count)
        daemon.wait_for_job("finance.retries", problems=["retrying"])
        daemon.post("/v1/jobs/finance.below/pause")  # The token's own runs would start it, as any writer's do.
        self.own_backfill = daemon.post("/v1/jobs/sales.above/runs", {**DAYS, "token": "b"})["id"]
        daemon.wait_for_runs("sales.above", "succeeded", 4)
        for name in ("sales.gated", "finance.late"):
            daemon.wait_for_job(name, problems=["late"])
        wait_until("a webhook failed", lambda: daemon.get("/v1/alerts")["failing_recipients"])

    def name_subjects(self):
        jobs = self.daemon.jobs()
        foreign = [name for name in jobs if name not in SALES] + ["finance.removed", "finance.old", "finance.typo"]
        runs = self.daemon.items("/v1/runs", "runs")
        self.own = {"job": list(SALES), "run": [run["key"] for run in runs if run["job"] in SALES],
                    "backfill": [self.own_backfill, self.reaching], "table": TABLES,
                    "feed": ["s3", "cloudevents"], "file": ["main.js"]}
        self.foreign = {"job": foreign, "run": [run["key"] for run in runs if run["job"] not in SALES]}
        self.foreign["backfill"] = [self.backfill, self.foreign["run"][0]]
        self.secrets = {*foreign, *self.foreign["run"], self.backfill, "finance"}
        # The id of a commit that a job announces is its run's key, and belongs to the table.
        self.announced = [run["key"] for run in runs if run["job"] == "finance.daily"]
        self.foreign["job"] += ["finance.fail", "finance.missing"]
        self.missing = ["sales.xfine", "sales.fin", "sales.given", "tc-0", "bf-0"]

    def state_of_others(self):
        daemon = self.daemon
        return ({name: (job["state"], job["paused_by"], job["problems"])
                 for name, job in daemon.jobs().items() if name not in SALES},
                [run | {"retry_at": None} for run in daemon.items("/v1/runs", "runs") if run["job"] not in SALES],
                [entry for entry in daemon.items("/v1/audit", "entries") if entry["job"] not in SALES])

    def resolved(self, part):
        while "$ref" in part:
            _, _, kind, name = part["$ref"].split("/")
            part = self.description["components"][kind][name]
        return part

    def values_for(self, parameter):
        schema = self.resolved(parameter["schema"])
        if "enum" in schema:
            return schema["enum"]
        subjects = {"integer": [0, 1, 2], "boolean": ["true", "false"]}.get(schema["type"])
        return subjects or [*self.missing, "fin", "finance-owner", "finance-tag", "2026-01-01", *self.announced,
                            *(name for kind in (self.own, self.foreign) for names in kind.values()
                              for name in names[:3 if parameter["name"] != "job" else None])]

    def leaks_in(self, request, reply):
        for key in self.announced:
            reply = reply.replace(f'"id":"{key}"', "").replace(f'"from_id":"{key}"', "")
        return {secret for secret in self.secrets if secret in reply and secret not in request}

    def call(self, method, path, query=None, body=None):
        """Looks for leaks, on every page. Returns the status."""
        query = dict(query or {})
        while True:
            target = f"{path}?{urllib.parse.urlencode(query)}"
            status, headers, text = self.daemon.send(method, target, body)
            self.assertLess(status, 500, f"{method} {target}: {text}")
            reply = json.loads(text) if text.startswith("{") and headers.get_content_type().endswith("json") else {}
            query["page_token"] = reply.get("next_page_token")
            if not path.startswith("/static/") and path not in ("/", "/openapi.json"):
                leaks = self.leaks_in(f"{target} {body}", f"{headers} {text}")
                leaks |= {secret for secret in self.secrets if secret.encode().hex() in text}
                self.assertFalse(leaks, f"{method} {target} {body}: {text}")
            if not query["page_token"]:
                return status

    def bodies_for(self, operation):
        if operation["operationId"] == "forceRuns":
            return [{}, {**DAYS, "dry_run": True}, DAYS, {"repeat": self.foreign["run"][0]},
                    {"fingerprint": self.foreign["run"][0]}]
        return BODIES[operation["operationId"]] if operation.get("requestBody", {}).get("required") else [None]

    def call_in_every_way(self, method, path, operation):
        """Returns the statuses for the token's own subjects. A parameter or body that it cannot fill in is an error."""
        parameters = [self.resolved(item) for item in operation.get("parameters", [])]
        (kind,) = [item["name"] for item in parameters if item["in"] == "path"] or [None]
        queries = [{item["name"]: value} for item in parameters if item["in"] == "query" and item["name"] != "reason"
                   for value in self.values_for(item)]
        bodies = self.bodies_for(operation)

        def call(subject, query=None, body=bodies[0]):
            return self.call(method, path.format(**{kind or "": subject}), query, body)
        for subject in self.foreign.get(kind, []):
            self.assertEqual(call(subject), 403, subject)
        for subject in self.missing if kind else []:
            self.assertNotEqual(call(subject), 200, subject)
        statuses = set()
        for number, subject in enumerate(self.own[kind] if kind else [None]):
            statuses |= {call(subject, body=body) for body in bodies}
            for query in queries if kind != "run" or number < 3 else []:
                statuses.add(status := call(subject, query))
                if query.get("job") in self.foreign["job"]:
                    self.assertEqual(status, 403, query)
        return statuses

    def test_no_operation_shows_or_changes_another_teams_jobs(self):
        daemon = self.daemon
        # The search does find them, in what a token without limits gets.
        for path in ("/v1/jobs/sales.after", "/v1/jobs/sales.gated", "/v1/runs?job=sales.derived",
                     "/v1/alerts?job=sales.after", "/v1/alerts?job=sales.given", "/v1/teams", "/v1/discovery"):
            self.assertTrue(self.leaks_in("", daemon.send("GET", path)[2]), path)
        self.assertEqual(daemon.get(f"/v1/backfills/{self.reaching}")["total"], 4)
        before = self.state_of_others()
        operations = [(method.upper(), path, operation) for path, methods in self.description["paths"].items()
                      for method, operation in methods.items()]
        # Reads first, and a retry before a forced run covers the failure.
        operations.sort(key=lambda item: (item[0] != "GET", "{run}" not in item[1]))
        with daemon.called_by("sales-bot"):
            self.assertEqual(set(daemon.jobs()), set(SALES))
            self.assertEqual(sum(daemon.get("/v1/summary")["jobs"].values()), len(SALES))
            self.assertEqual([(team["name"], bool(team["error"])) for team in daemon.get("/v1/teams")["teams"]],
                             [("sales", True)])
            self.assertEqual({run["backfill"] for run in daemon.runs("sales.derived")}, {None})
            self.assertEqual(daemon.get(f"/v1/backfills/{self.reaching}")["total"], 2)
            self.assertIn(self.own_backfill, [run["backfill"] for run in daemon.runs("sales.above")])
            self.assertEqual(self.call("POST", "/v1/jobs/sales.above/runs", body={**DAYS, "downstream": True}), 403)
            for method, path, operation in operations:
                with self.subTest(f"{method} {path}"):
                    statuses = self.call_in_every_way(method, path, operation)
                    if operation["operationId"] in FOR_ALL_JOBS:
                        self.assertEqual(statuses, {403})
                    else:
                        self.assertIn(200, statuses)
        with daemon.called_by("viewer"):
            self.assertEqual(set(daemon.jobs(order="worst", limit=2)), set(SALES))
            self.assertEqual([self.call("POST", "/v1/jobs/sales.fine/pause"), self.call("GET", "/v1/jobs/finance.eu"),
                              self.call("GET", "/metrics")], [403] * 3)
        self.assertEqual(self.state_of_others(), before)


if __name__ == "__main__":
    unittest.main()
