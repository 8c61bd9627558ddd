"""Ticks, pools and deadlines in the built daemon, on the real clock."""

import datetime
import json
import re
import time
import unittest

from harness import exchange, wait_until
from schedule_case import ScheduleTest, fields

FAR_OFF = {"quartz_cron_expression": "0 0 6 1 1 ? 2100", "time_zone": "Europe/Berlin"}

# Notes its job, and ends once that is let through, or the test's folder is gone.
GATED = ('echo "$TABLECUE_JOB" >> started; '
         'while [ -e tablecue.yaml ] && [ ! -e "open-$TABLECUE_JOB" ]; do sleep 0.02; done')
NOTES_DOCUMENT = '{ cat; echo; } >> "$TABLECUE_JOB.documents"'


def job(command="true", trigger=None, **keys):
    return {"run": {"command": command}} | ({"trigger": trigger} if trigger else {}) | keys


def update(*tables, **keys):
    return {"table_update": {"table_names": tables, "condition": "ALL_UPDATED"} | keys}


def millis(text):
    return round(datetime.datetime.fromisoformat(text).timestamp() * 1000)


class Case(ScheduleTest):
    def serve_config(self, **config):
        self.write_config(**config)
        self.start()

    def lines(self, name):
        """The file's lines that are whole and not empty."""
        file = self.folder / name
        return list(filter(None, file.read_text().split("\n")[:-1])) if file.exists() else []

    def documents(self, name):
        return [json.loads(line) for line in self.lines(f"{name}.documents")]

    def metrics(self, pattern):
        text = exchange("GET", self.url + "/metrics")[1].decode()
        return {name: float(value) for name, value in re.findall(rf"^tablecue_({pattern}) (\S+)$", text, re.M)}

    def rows(self, *arguments):
        return [re.split(r" {2,}", line.strip()) for line in self.tablecue(*arguments).splitlines()]


class Ticks(Case):
    PERIOD = 200  # Milliseconds.

    def windows_across_kills(self, catch_up):
        """Returns the windows that the command was told, having checked that they join and that none ran twice."""
        schedule = {"every_seconds": self.PERIOD / 1000, "catch_up": catch_up}
        self.serve_config(jobs={"j": job(NOTES_DOCUMENT, {"schedule": schedule})})

        def passes(moment):
            wait_until("a later tick has run", lambda: any(
                millis(document["scheduled_at"]) > moment * 1000 for document in self.documents("j")))

        for phase in (0, 0.005, 0.1, 0.195):  # Seconds after a tick: in its write, in its launch, and between two.
            passes(time.time())
            time.sleep((phase - time.time()) % (self.PERIOD / 1000))
            self.kill()
            time.sleep(2 * self.PERIOD / 1000)
            self.start()
        passes(time.time())
        self.tablecue("pause", "j")
        wait_until("the last run has ended", lambda: not self.job("j")["unfinished_runs"])

        documents = self.documents("j")
        self.assertEqual(fields(self.oldest_first("j"), "key", "state"),
                         [(document["key"], "succeeded") for document in documents])
        self.assertEqual(fields(documents, "cause", "attempt", "scheduled_at"),
                         [("schedule", 1, document["window"]["end"]) for document in documents])
        starts, ends = ([millis(document["window"][side]) for document in documents] for side in ("start", "end"))
        self.assertEqual(starts[1:], ends[:-1])
        self.assertEqual({end % self.PERIOD for end in ends}, {0})
        return [(end - start) / self.PERIOD for start, end in zip(starts, ends)]

    def test_each_tick_has_one_run(self):
        self.assertEqual(set(self.windows_across_kills("each")), {1})

    def test_the_ticks_of_an_outage_merge(self):
        lengths = self.windows_across_kills("merge")
        self.assertGreaterEqual(min(lengths), 1)
        self.assertGreaterEqual(sum(length >= 2 for length in lengths), 4)

    def test_a_backfill_runs_each_tick_of_its_local_days(self):
        schedule = {"quartz_cron_expression": "0 30 0 * * ? 2025", "time_zone": "Europe/Berlin",
                    "except": ["2025-03-31"]}
        self.serve_config(jobs={"j": job(NOTES_DOCUMENT, {"schedule": schedule})})
        backfill = ("backfill", "j", "--from", "2025-03-30", "--to", "2025-04-01")
        self.assertIn("This would make 2 runs.", self.tablecue(*backfill, "--dry-run"))
        self.assertEqual(self.runs("j"), [])
        self.assertEqual(self.tablecue(*backfill).splitlines()[-1], "2/2: 2 succeeded")
        self.assertEqual(fields(self.documents("j"), "cause", "scheduled_at", "window"), [
            ("backfill", end, {"start": start, "end": end}) for start, end in (
                ("2025-03-28T23:30:00Z", "2025-03-29T23:30:00Z"), ("2025-03-29T23:30:00Z", "2025-03-31T22:30:00Z"))])
        self.assertIn("has had no tick", self.tablecue("backfill", "j", "--from", "2100-01-01", "--to", "2100-01-02",
                                                       status=1))


class Pools(Case):
    def configure_pool(self, slots, **jobs):
        self.jobs = jobs or self.jobs
        self.write_config(pools={"p": {"slots": slots}}, jobs={
            name: job(GATED, pool="p") | keys for name, keys in self.jobs.items()})

    def force(self, *names):
        return [self.post(f"/v1/jobs/{name}/runs")["runs"][0]["key"] for name in names]

    def let_through(self, name):
        (self.folder / f"open-{name}").touch()
        self.run_in(name, "succeeded")

    def stands(self, started, running, waiting):
        """`started` has a letter for each command that has begun so far, in the order of the alphabet."""
        wait_until(f"{running} run and {waiting} wait", lambda: len(self.lines("started")) >= len(started) and fields(
            self.get("/v1/pools")["pools"], "running", "waiting") == [(running, waiting)])
        self.assertEqual("".join(sorted(self.lines("started"))), started)

    def test_slots_hold_across_a_kill(self):
        self.configure_pool(2, a={}, b={}, c={}, d={})
        self.start()
        self.force("c", "d")
        self.stands("cd", 2, 0)
        self.force("b")
        self.stands("cd", 2, 1)
        self.force("a")
        for _ in range(2):
            self.restart()
            self.stands("cd", 2, 2)
        self.let_through("c")
        self.stands("bcd", 2, 1)
        self.kill()
        (self.folder / "open-d").touch()
        self.start()
        self.stands("abcd", 2, 0)

    def test_a_reload_adds_slots_and_takes_them_without_ending_an_attempt(self):
        self.configure_pool(1, a={}, b={}, c={})
        self.start()
        self.force("a", "b", "c")
        self.stands("a", 1, 2)
        for slots in (2, 1):
            self.configure_pool(slots)
            self.tablecue("reload")
            self.stands("ab", 2, 1)
        self.let_through("a")
        self.stands("ab", 1, 1)
        self.let_through("b")
        self.stands("abc", 1, 0)

    def test_a_command_and_an_http_job_share_a_slot(self):
        requests = []
        server = self.serve(lambda request: requests.append(request) or (202, {}))
        self.configure_pool(1, a={}, b={}, web={"run": {"http": {"url": server.url, "wait_for_callback": True}}})
        self.start()
        _, web, _ = self.force("a", "web", "b")
        self.stands("a", 1, 2)
        self.assertEqual(requests, [])
        self.let_through("a")
        wait_until("the request has come", lambda: requests)
        self.restart()
        self.stands("a", 1, 1)
        self.post(f"/v1/runs/{web}/resolve", {"state": "succeeded"})
        self.stands("ab", 1, 0)
        self.assertEqual({request.json["key"] for request in requests}, {web})

    def test_priority_goes_before_the_longest_wait(self):
        self.configure_pool(1, a={}, b={"priority": -1}, c={}, d={}, e={"priority": 5})
        self.start()
        for waiting, name in enumerate("abdce"):
            self.force(name)
            self.stands("a", 1, waiting)
        self.restart()
        self.stands("a", 1, 4)
        for name in "bcdea":
            (self.folder / f"open-{name}").touch()
        self.stands("abcde", 0, 0)
        self.assertEqual(self.lines("started"), list("aedcb"))


class Deadlines(Case):
    def test_each_missed_one_pages_once_and_its_run_is_told_what_is_missing(self):
        pages = []
        server = self.serve(lambda request: pages.append(request.json) or (200, {}))
        finance = job(NOTES_DOCUMENT, update("a", "b"), webhook_notifications={"on_late": [{"url": server.url}]})
        tables = {"a": {}, "b": {}}
        self.serve_config(tables=tables, jobs={"j": finance})
        self.notify("a", 1)
        self.says("j", "Waiting for a change to b")
        self.write_config(tables=tables, jobs={"j": finance | {"deadline": {"every_seconds": 0.5, "then": "run"}}})
        self.tablecue("reload")
        wait_until("two deadlines have run", lambda: len(self.documents("j")) >= 2)
        self.write_config(tables=tables, jobs={"j": finance})
        self.tablecue("reload")

        self.assertEqual(fields(self.documents("j")[:2], "cause", "updated_tables", "missing"),
                         [("deadline", ["a"], ["b"]), ("deadline", [], ["a", "b"])])
        alerts = self.get("/v1/alerts")["alerts"][::-1]
        wait_until("every alert is sent", lambda: len(pages) >= len(alerts))
        self.assertEqual(fields(pages, "id", "event", "kind", "job", "message"),
                         [(alert["id"], "on_late", "deadline_missed", "j", alert["message"]) for alert in alerts])
        deadlines = [re.search(r"deadline of (\S+Z)", page["message"]).group(1) for page in pages]
        self.assertEqual(len(set(deadlines)), len(pages))
        self.assertEqual(pages[0]["message"], f"No run has succeeded by the deadline of {deadlines[0]}. Missing: b. "
                                              "It runs with what there is.")
        self.assertEqual(self.metrics("deadlines_missed_total"), {"deadlines_missed_total": len(alerts)})


class Reports(Case):
    def test_why_and_jobs_name_ticks_deadlines_and_nodes(self):
        tree = {"all_of": [{"schedule": FAR_OFF}, {"any_of": [update("a", "b"), update("c")]}]}
        self.serve_config(tables={"a": {}, "b": {}, "c": {}}, jobs={
            "due": job(trigger=update("b"), deadline=FAR_OFF), "tick": job(trigger={"schedule": FAR_OFF}),
            "tree": job(trigger=tree)})
        self.notify("a", 1)
        self.says("tree", "(a change to b or")
        waits = "Waiting for the tick at 2100-01-01T05:00:00Z (0 0 6 1 1 ? 2100 in Europe/Berlin)"
        self.assertEqual(self.rows("jobs")[1:], [
            ["due", "idle", "No table has changed since the job last ran or was added. "
                            "The next deadline is at 2100-01-01T05:00:00Z."],
            ["tick", "idle", "The next tick is at 2100-01-01T05:00:00Z."],
            ["tree", "waiting", f"{waits} and (a change to b or a change to c)."]])
        self.assertEqual(fields(self.get("/v1/jobs")["jobs"], "next_tick", "next_deadline"),
                         [(None, "2100-01-01T05:00:00Z")] + 2 * [("2100-01-01T05:00:00Z", None)])
        self.notify("c", 1)
        wait_until("the tables hold", lambda: "a change" not in self.job("tree")["why"])
        self.assertEqual(self.tablecue("why", "tree"), f"tree: waiting. {waits}.\n")

    def test_why_pools_and_metrics_name_a_full_pool_and_a_closed_one(self):
        self.serve_config(
            pools={"full": {"slots": 1, "closed": [FAR_OFF | {"for_seconds": 60}]},
                   "shut": {"slots": 2, "closed": [{"cron": "@yearly", "for_seconds": 366 * 86400 + 1}]}},
            jobs={"a": job(GATED, pool="full"), "b": job(pool="full"), "c": job(pool="shut")})
        _, b, _ = (self.post(f"/v1/jobs/{name}/runs")["runs"][0]["key"] for name in "abc")
        self.says("b", "pool")
        self.says("c", 'It waits for a slot under the pool "shut", which is closed')
        self.assertEqual(self.tablecue("why", "b"),
                         f'b: running. Run {b} is queued. It waits for a slot under the pool "full".\n')
        head, full, shut = self.rows("pools")
        self.assertEqual((head, full, shut[:4]), (
            ["POOL", "SLOTS", "RUNNING", "WAITING", "OPENS", "CLOSES"],
            ["full", "1", "1", "1", "-", "2100-01-01T05:00:00Z"], ["shut", "2", "0", "1"]))
        self.assertEqual(self.metrics(r"pool_\S+"), {
            f'pool_{name}{{pool="{pool}"}}': value
            for pool, values in (("full", (1, 1, 1, 0)), ("shut", (2, 0, 1, 1)))
            for name, value in zip(("slots", "running", "waiting", "closed"), values)})

    def test_trace_names_a_gate_and_a_skip(self):
        self.serve_config(tables={"a": {}, "b": {}}, jobs={
            "check": job("false", update("a")), "publish": job(trigger=update("a", passed=["check"])),
            "skipper": job(trigger=update("a", "b"))})
        self.notify("a", 1)
        failed = self.run_in("check", "failed")["key"]
        self.tablecue("skip", "skipper")
        self.assertEqual(self.rows("trace", "a", "1")[-3:], [
            ["check", failed, "failed", "-"],
            ["publish", "-", "-", "-",
             "It waits for the job's next run. Waiting for check to pass the newest changes to a."],
            ["skipper", self.run_in("skipper", "skipped")["key"], "skipped", "-"]])
        self.assertEqual(self.metrics(r"\w+_runs_total"), {"scheduled_runs_total": 0, "skipped_runs_total": 1})

    def test_metrics_count_the_ticks_that_ran_and_those_that_were_skipped(self):
        self.serve_config(jobs={"j": job("sleep 0.25", {"schedule": {"every_seconds": 0.1, "catch_up": "skip"}})})
        wait_until("ticks have run and been skipped", lambda: len(self.runs("j")) >= 4)
        self.tablecue("pause", "j")
        wait_until("the last run has ended", lambda: not self.job("j")["unfinished_runs"])
        runs = self.oldest_first("j")
        states = [run["state"] for run in runs]
        self.assertEqual(set(states), {"succeeded", "skipped"})
        self.assertEqual([run["window"]["start"] for run in runs[1:]], [run["window"]["end"] for run in runs[:-1]])
        self.assertEqual(self.metrics(r"\w+_runs_total"), {
            "scheduled_runs_total": states.count("succeeded"), "skipped_runs_total": states.count("skipped")})


if __name__ == "__main__":
    unittest.main()
