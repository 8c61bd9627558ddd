"""Dimensions, weeks and zones, and backfills of them and through chains, by the command line of the built daemon."""

import itertools
import json
import os
import re
import subprocess
import unittest

from harness import PATIENCE_SECONDS, PROGRAM, wait_until
from jobs_case import JobsTest, job

DAYS = [f"2026-01-{day:02}" for day in range(1, 6)]
FIRST, SECOND, THIRD, FOURTH, FIFTH = DAYS
TODAY = "2026-03-01"
BY_REGION = ["region", "day"]

# Notes its partition, and ends once its job is let through, or the test's folder is gone.
HELD = ('echo "$TABLECUE_PARTITION" >> "$TABLECUE_JOB.started"; '
        'while [ -e tablecue.yaml ] && [ ! -e "open-$TABLECUE_JOB" ]; do sleep 0.02; done')
FAILS_SECOND = f'[ "$TABLECUE_PARTITION" != {SECOND} ]'


def eu(day):
    return f"region=eu/day={day}"


def us(day):
    return f"region=us/day={day}"


def window(start, end):
    return {"start": f"{start}T00:00:00Z", "end": f"{end}T00:00:00Z"}


class Case(JobsTest):
    def setUp(self):
        super().setUp()
        self.versions = itertools.count(1)

    def send(self, table, *partitions):
        """One commit. A partition is a day, or is written as `region=eu/day=2026-01-01`."""
        columns = [column if "=" in column else f"day={column}" for each in partitions for column in each.split("/")]
        self.tablecue("notify", table, "--version", str(next(self.versions)),
                      *(word for column in columns for word in ("--partition", column)))

    def fill(self, name, first, last, *options, status=0):
        """Returns the last line that the backfill prints."""
        return self.tablecue("backfill", name, "--from", first, "--to", last, *options, status=status).splitlines()[-1]

    def begin_fill(self, name, first, last, *options):
        return {"id": re.search(r"bf-\w+", self.tablecue(
            "backfill", name, "--from", first, "--to", last, "--no-wait", *options)).group()}

    def plan(self, name, first, last, *options):
        return [run["partition"] for run in json.loads(self.fill(name, first, last, "--dry-run", "--json", *options))[
            "runs"]]

    def progress(self, backfill):
        return self.get(f"/v1/backfills/{backfill['id']}")

    def is_done(self, backfill):
        wait_until("the backfill is done", lambda: self.progress(backfill)["done"])
        return self.counts(backfill)

    def reaches(self, name, states):
        """Waits until these are all the job's partitions."""
        wait_until(f"{name} has {states}", lambda: self.states(name) == states)

    def ran(self, name):
        return [run["partition"] for run in reversed(self.runs(name))]

    def ran_at_rest(self, name, count):
        self.rests_after(name, count)
        return self.ran(name)

    def skipped(self, name):
        return {item["partition"]: item["skipped_changes"]
                for item in self.get(f"/v1/jobs/{name}/partitions")["partitions"] if item["skipped_changes"]}


class Columns(Case):
    def test_a_store_is_no_hour(self):
        self.serve_jobs(["a"], j=job(["a"], partition_by=["day", "store_id"]))
        self.send("a", f"day={FIRST}/store_id=5", f"day={FIRST}/store_id=42")
        self.rests_after("j", 2)
        self.assertCountEqual([(run["partition"], run["dimensions"], run["window"]) for run in self.runs("j")],
                              [(f"day={FIRST}/store_id={store}", {"store_id": store}, window(FIRST, SECOND))
                               for store in ("5", "42")])

    def test_a_week_is_no_month(self):
        self.serve_jobs(["a"], j=job(["a"], partition_by=["year", "week"]))
        self.send("a", "year=2026/week=3", "year=2026/week=53")
        self.rests_after("j", 2)
        self.assertCountEqual([(run["partition"], run["window"]) for run in self.runs("j")],
                              [("2026-W03", window("2026-01-12", "2026-01-19")),
                               ("2026-W53", window("2026-12-28", "2027-01-04"))])

    def test_an_hour_in_india_is_backfilled_by_its_printed_name(self):
        days, hours = {"time_zone": "Asia/Kolkata"}, {"hours_in": "Asia/Kolkata"}
        zones = {"days": days, "hours": hours, "both": days | hours}
        self.serve_jobs(["a"], **{name: job(["a"], partition_by={"column": ["day", "hour"]} | keys)
                                  for name, keys in zones.items()})
        self.send("a", f"day={FIRST}/hour=11")
        off_the_hour = (f"{FIRST}T05:30:00Z", {"start": f"{FIRST}T05:30:00Z", "end": f"{FIRST}T06:30:00Z"})
        on_the_hour = (f"{FIRST}T11", {"start": f"{FIRST}T11:00:00Z", "end": f"{FIRST}T12:00:00Z"})
        for name, (hour, hour_window) in {"days": on_the_hour, "hours": off_the_hour, "both": off_the_hour}.items():
            with self.subTest(name):
                printed, = self.ran_at_rest(name, 1)
                self.assertIn(printed, self.tablecue("partitions", name).split())
                self.assertEqual(self.plan(name, printed, printed), [printed])
                self.fill(name, printed, printed)
                self.assertEqual(self.history(name), [(hour, 1, "table_update"), (hour, 2, "backfill")])
                self.assertEqual([run["window"] for run in self.runs(name)], [hour_window] * 2)


class Dimensions(Case):
    def serve_regions(self, command="true", **partition_by):
        by_region = {"column": BY_REGION} | partition_by
        self.serve_jobs(["a"], j=job(["a"], command, by_region))

    def test_a_run_is_told_its_window_and_its_region(self):
        self.serve_regions(["echo", "{{job.dimensions.region}}", "{{job.window.start}}", "{{job.window.end}}"])
        self.tablecue("notify", "a", "--version", "1", "--partition", "region=eu/west", "--partition", "day=20260101")
        self.assertEqual(self.ran_at_rest("j", 1), [f"region=eu%2Fwest/day={FIRST}"])
        run, = self.runs("j")
        self.assertEqual((run["window"], run["tables"]["a"]["window"]), (window(FIRST, SECOND),) * 2)
        self.assertEqual(self.tablecue("logs", run["key"]), f"eu/west {FIRST}T00:00:00Z {SECOND}T00:00:00Z\n")

    def test_start_skips_the_days_before_it(self):
        self.serve_regions(start=SECOND)
        self.send("a", eu(FIRST), eu(SECOND))
        self.assertEqual(self.ran_at_rest("j", 1), [eu(SECOND)])
        self.assertEqual(self.skipped("j"), {eu(FIRST): 1})

    def test_a_day_is_held_until_it_is_complete(self):
        self.serve_regions(complete_after_seconds=3600)
        self.send("a", eu("2999-01-01"), eu("2020-01-01"))
        self.reaches("j", {eu("2999-01-01"): "waiting", eu("2020-01-01"): "succeeded"})
        self.assertIn("2999-01-02T01:00:00", self.tablecue("why", "j"))

    def test_a_backfill_runs_each_known_region(self):
        self.serve_regions()
        self.send("a", eu(THIRD), us(THIRD))
        self.rests_after("j", 2)
        self.assertEqual(self.fill("j", FIRST, SECOND), "4/4: 4 succeeded")
        self.assertEqual(self.ran("j")[2:], [eu(FIRST), us(FIRST), eu(SECOND), us(SECOND)])
        self.assertEqual(self.plan("j", us(FIRST), us(SECOND)), [us(FIRST), us(SECOND)])

    def test_a_backfill_refuses_what_is_no_date_and_invents_no_region(self):
        self.serve_regions()
        self.assertIn("region", self.fill("j", FIRST, SECOND, status=1))
        self.send("a", eu(FIRST))
        self.rests_after("j", 1)
        self.assertIn("banana", self.fill("j", "banana", "banana", status=1))
        self.assertEqual(self.ran("j"), [eu(FIRST)])

    def test_where_chooses_regions(self):
        self.serve_regions()
        self.send("a", eu(FIRST), us(FIRST), f"region=jp/day={FIRST}")
        self.rests_after("j", 3)
        self.assertEqual(self.plan("j", FIRST, FIRST, "--where", "region=us", "--where", "region=eu"),
                         [eu(FIRST), us(FIRST)])
        self.assertIn("mars", self.fill("j", FIRST, FIRST, "--where", "region=mars", status=1))
        self.assertIn("colour", self.fill("j", FIRST, FIRST, "--where", "colour=red", status=1))
        self.fill("j", FIRST, FIRST, "--where", "region=us")
        self.fill("j", FIRST, FIRST, "--where", "region=mars", "--force")
        self.assertEqual(self.history("j")[3:],
                         [(us(FIRST), 2, "backfill"), (f"region=mars/day={FIRST}", 1, "backfill")])

    def test_a_table_without_the_dimension_counts_for_every_region(self):
        self.serve_jobs(["a", "rates"], j=job(["a", "rates"], partition_by=BY_REGION, condition="ALL_UPDATED"))
        self.send("a", eu(FIRST))
        self.says("j", "waits for rates")
        self.send("rates", FIRST)
        self.rests_after("j", 1)
        self.send("a", us(FIRST))
        self.assertEqual(self.ran_at_rest("j", 2), [eu(FIRST), us(FIRST)])
        self.send("rates", FIRST)
        self.assertCountEqual(self.rests_after("j", 4)[2:], [(eu(FIRST), 2, "late_data"), (us(FIRST), 2, "late_data")])

    def test_depends_on_past_holds_within_each_region(self):
        self.serve_jobs(["a"], j=job(["a"], partition_by={"column": BY_REGION, "start": FIRST}, depends_on_past=True))
        self.send("a", eu(SECOND), us(SECOND), us(FIRST))
        self.reaches("j", {eu(SECOND): "waiting", us(FIRST): "succeeded", us(SECOND): "succeeded"})
        self.assertIn(f"depends on {eu(FIRST)}", self.tablecue("why", "j"))
        self.send("a", eu(FIRST))
        self.rests_after("j", 4)
        self.send("a", us(FIRST))
        self.assertEqual(self.ran_at_rest("j", 6), [region(day) for region in (us, eu, us) for day in (FIRST, SECOND)])

    def test_moving_start_back_runs_the_days_that_have_data(self):
        self.serve_regions(start=FIFTH)
        self.send("a", eu(FIRST), eu(SECOND), us(FOURTH), eu(FIFTH))
        self.rests_after("j", 1)
        self.write_jobs(["a"], j=job(["a"], partition_by={"column": BY_REGION, "start": SECOND}))
        self.tablecue("reload")
        self.assertCountEqual(self.ran_at_rest("j", 3)[1:], [eu(SECOND), us(FOURTH)])
        self.write_jobs(["a"], j=job(["a"], partition_by=BY_REGION))
        self.restart()
        self.assertEqual(self.ran_at_rest("j", 4)[3:], [eu(FIRST)])


class WaitingBackfills(Case):
    def setUp(self):
        """Leaves a backfill whose three days wait for data."""
        super().setUp()
        self.serve_jobs(["a"], j=job(["a"]))
        self.send("a", FIRST)
        self.rests_after("j", 1)
        self.waiting = self.begin_fill("j", SECOND, FOURTH)
        self.assertEqual(self.progress(self.waiting)["held"], 3)

    def test_force_runs_each_waiting_day_once(self):
        self.assertEqual(self.fill("j", SECOND, FOURTH, "--force"), "3/3: 3 succeeded")
        self.assertEqual(self.is_done(self.waiting), {"succeeded": 3})
        self.assertEqual(self.ran_at_rest("j", 4), DAYS[:4])

    def test_an_overlapping_range_runs_each_day_once(self):
        other = self.begin_fill("j", THIRD, FIFTH)
        self.send("a", *DAYS[1:])
        self.assertEqual([self.is_done(self.waiting), self.is_done(other)], [{"succeeded": 3}] * 2)
        self.assertEqual(self.ran_at_rest("j", 5), DAYS)

    def test_cancelling_one_of_two_leaves_the_run_to_the_other(self):
        other = self.begin_fill("j", THIRD, FIFTH)
        self.tablecue("cancel", self.waiting["id"])
        self.send("a", *DAYS[2:])
        self.assertEqual(self.is_done(other), {"succeeded": 3})
        self.rests_after("j", 5)
        self.assertCountEqual([run["partition"] for run in self.runs("j") if run["started_at"]], [FIRST] + DAYS[2:])


class DroppedTables(Case):
    def setUp(self):
        super().setUp()
        self.serve_jobs(["a"], j=job(["a"]))
        self.send("a", FIRST)
        self.rests_after("j", 1)
        self.tablecue("notify", "a", "--event", "drop", "--id", "dropped")
        wait_until("the job knows", lambda: self.job("j")["state"] == "error")
        self.waiting = self.begin_fill("j", FIRST, FIRST)

    def test_a_backfill_waits_until_the_table_is_back(self):
        self.restart()
        self.assertEqual(self.counts(self.waiting), {"queued": 1})
        self.tablecue("notify", "a", "--event", "create", "--id", "new", "--version", "0", f"--partition=day={FIRST}")
        self.assertEqual(self.is_done(self.waiting), {"succeeded": 1})
        self.assertEqual(self.rests_after("j", 2), [(FIRST, 1, "table_update"), (FIRST, 2, "backfill")])

    def test_the_backfill_says_that_it_waits(self):
        self.assertEqual(self.progress(self.waiting)["held"], 1)
        self.assertIn("dropped", self.runs("j")[0]["message"] or "")


class Downstream(Case):
    def serve_chain(self, below, **up):
        self.serve_jobs(["a", "b"], up=job(["a"], writes=["b"], **(up or {"announce_writes": True})), below=below)

    def backfill_until_below_is_held(self):
        self.serve_chain(job(["b"], HELD))
        backfill = self.begin_fill("up", FIRST, FIFTH)
        self.reaches("below", dict.fromkeys(DAYS, "waiting") | {FIRST: "running"})
        self.send("a", TODAY)
        wait_until("today waits below", lambda: TODAY in self.states("below"))
        return backfill

    def test_today_goes_before_the_old_days(self):
        backfill = self.backfill_until_below_is_held()
        self.let_through("below")
        self.rests_after("below", 6)
        self.assertEqual([(run["partition"], run["cause"], run["backfill"]) for run in reversed(self.runs("below"))],
                         [(day, "table_update", None if day == TODAY else backfill["id"])
                          for day in [FIRST, TODAY] + DAYS[1:]])

    def test_the_cancel_reaches_the_old_days_and_spares_today(self):
        self.tablecue("cancel", self.backfill_until_below_is_held()["id"])
        self.has_started("below", [FIRST, TODAY])
        self.let_through("below")
        self.reaches("below", dict.fromkeys(DAYS, "not_run") | {FIRST: "cancelled", TODAY: "succeeded"})
        self.assertEqual(self.skipped("below"), dict.fromkeys(DAYS[1:], 1))

    def test_the_command_waits_for_the_job_below_across_a_kill(self):
        self.serve_chain(job(["b"], HELD))
        config = self.folder / "tablecue.yaml"
        config.write_text(config.read_text().replace("127.0.0.1:0", self.url.removeprefix("http://")))
        command = self.enterContext(subprocess.Popen(
            [PROGRAM, "backfill", "up", "--from", FIRST, "--to", THIRD, "--downstream", "--url", self.url],
            env=os.environ | {"no_proxy": "127.0.0.1"}, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True))
        self.addCleanup(command.kill)
        self.reaches("below", {FIRST: "running", SECOND: "waiting", THIRD: "waiting"})
        self.restart()
        progress = self.get(f"/v1/backfills/{self.runs('up')[0]['backfill']}")
        self.assertEqual((progress["done"], progress["total"], progress["waiting"]), (False, 4, 2))
        self.assertIsNone(command.poll())
        self.let_through("below")
        printed, _ = command.communicate(timeout=PATIENCE_SECONDS)
        self.assertEqual((command.returncode, printed.splitlines()[-1]), (0, "6/6: 6 succeeded"))

    def test_only_downstream_overrides_ignored_late_data(self):
        below = job(["b"])
        below["trigger"]["table_update"]["late_data"] = "ignore"
        self.serve_chain(below)
        self.send("a", FIRST, SECOND)
        self.rests_after("below", 2)
        self.assertEqual(self.fill("up", FIRST, SECOND), "2/2: 2 succeeded")
        wait_until("both days are skipped", lambda: self.skipped("below") == {FIRST: 1, SECOND: 1})
        self.assertEqual(self.fill("up", FIRST, SECOND, "--downstream"), "4/4: 4 succeeded")
        self.assertEqual(self.history("below")[2:], [(FIRST, 2, "late_data"), (SECOND, 2, "late_data")])

    def test_a_failure_below_fails_the_command(self):
        self.serve_chain(job(["b"], FAILS_SECOND))
        printed = self.tablecue("backfill", "up", "--from", FIRST, "--to", THIRD, "--downstream", status=1)
        self.assertIn("6/6: 5 succeeded, 1 failed\n", printed)
        self.assertEqual(self.states("below"), {FIRST: "succeeded", SECOND: "failed", THIRD: "succeeded"})

    def test_the_command_ends_when_a_failure_blocks_a_cumulative_job_below(self):
        self.serve_chain(job(["b"], FAILS_SECOND, {"column": "day", "start": FIRST}, depends_on_past=True))
        self.fill("up", FIRST, THIRD, "--downstream", status=1)
        self.assertEqual(self.states("below"), {FIRST: "succeeded", SECOND: "failed", THIRD: "waiting"})

    def test_the_command_ends_when_a_cumulative_job_below_lacks_a_day(self):
        self.serve_chain(job(["b"], partition_by={"column": "day", "start": FIRST}, depends_on_past=True),
                         command=FAILS_SECOND, announce_writes=True)
        self.fill("up", FIRST, THIRD, "--downstream", status=1)
        self.assertEqual(self.states("below"), {FIRST: "succeeded", THIRD: "waiting"})

    def test_a_job_below_without_partitions_runs_once_and_is_counted(self):
        self.serve_chain(job(["b"], partition_by=None))
        self.assertEqual(self.fill("up", FIRST, THIRD, "--downstream"), "4/4: 4 succeeded")
        self.assertEqual([(run["state"], run["backfill"]) for run in self.runs("below")],
                         [("succeeded", self.runs("up")[0]["backfill"])])

    def test_a_writer_that_sends_its_own_notices_is_followed(self):
        notify = (f'no_proxy=127.0.0.1 "{PROGRAM}" notify b --url "$(cat url)" --id "$TABLECUE_PARTITION" '
                  '--partition "day=$TABLECUE_PARTITION"')
        self.serve_chain(job(["b"]), command=notify)
        (self.folder / "url").write_text(self.url)
        self.assertEqual(self.fill("up", FIRST, THIRD, "--downstream"), "6/6: 6 succeeded")
        self.assertEqual([(run["partition"], run["state"], run["backfill"]) for run in reversed(self.runs("below"))],
                         [(day, "succeeded", self.runs("up")[0]["backfill"]) for day in DAYS[:3]])

    def test_a_required_table_is_waited_for_while_it_is_rebuilt(self):
        below = job(["c"])
        below["trigger"]["table_update"]["requires"] = ["b"]
        self.serve_jobs(["a", "b", "c"], up=job(["a"], HELD, writes=["b"], announce_writes=True), below=below)
        self.send("b", FIRST, SECOND)
        self.begin_fill("up", FIRST, FIRST)
        self.has_started("up", [FIRST])
        self.send("c", FIRST, SECOND)
        self.reaches("below", {FIRST: "waiting", SECOND: "succeeded"})
        self.assertEqual(self.job("below")["waiting_for_jobs"], ["up"])
        self.let_through("up")
        self.assertEqual(self.ran_at_rest("below", 2), [SECOND, FIRST])


if __name__ == "__main__":
    unittest.main()
