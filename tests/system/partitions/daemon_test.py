"""Backfills, chains, long days and readable tables, in the built daemon."""

import datetime
import shutil
import unittest

from harness import wait_until
from jobs_case import GATED, JobsTest, job
from partition_case import ROOT

DELTA_LOG = ROOT / "tests/data/delta-orders/_delta_log"
JANUARY = [f"2026-01-{day:02}" for day in range(1, 32)]
FIRST, SECOND, THIRD = JANUARY[:3]


def first_runs(*days):
    return [(day, 1, "table_update") for day in days]


class Backfills(JobsTest):
    def test_one_survives_a_kill_yields_to_live_work_and_is_cancelled(self):
        self.serve_jobs(["a"], j=job(["a"], GATED))
        backfill = self.backfill("j", FIRST, JANUARY[-1])
        self.let_through(FIRST)
        self.has_started("j", [FIRST, SECOND])
        self.restart()
        self.assertEqual(self.backfill("j", "20260101", JANUARY[-1])["id"], backfill["id"])
        self.assertEqual(self.counts(backfill), {"succeeded": 1, "running": 1, "queued": 29})

        self.notify("a", 1, "2026-03-01")
        wait_until("the live day waits", lambda: self.states("j").get("2026-03-01") == "waiting")
        self.let_through(SECOND, "2026-03-01")
        self.has_started("j", [FIRST, SECOND, "2026-03-01", THIRD])

        self.tablecue("cancel", backfill["id"])
        self.restart()
        self.rests_after("j", 32)
        self.assertEqual(self.counts(backfill), {"succeeded": 2, "cancelled": 29})
        self.has_started("j", [FIRST, SECOND, "2026-03-01", THIRD])

    def test_a_year_of_hours_is_taken_and_cancelled(self):
        self.serve_jobs(["a"], j=job(["a"], GATED, {"column": "hour", "period": "hour"}))
        backfill = self.backfill("j", "2025-01-01", "2025-12-31")
        self.assertEqual(len({run["key"] for run in backfill["runs"]}), 8760)
        self.let_through("2025-01-01T00")
        self.has_started("j", ["2025-01-01T00", "2025-01-01T01"])
        self.tablecue("cancel", backfill["id"])
        wait_until("the backfill is done", lambda: self.get(f"/v1/backfills/{backfill['id']}")["done"])
        self.assertEqual(self.counts(backfill), {"succeeded": 1, "cancelled": 8759})


class Chains(JobsTest):
    def serve_diamond(self, foot_partition_by):
        self.serve_jobs(["a", "b", "c"],
                        left=job(["a"], writes=["b"], announce_writes=True),
                        right=job(["a"], GATED, writes=["c"], announce_writes=True),
                        foot=job(["b", "c"], partition_by=foot_partition_by))

    def test_the_foot_of_a_diamond_runs_once_across_a_kill(self):
        self.serve_diamond("day")
        self.notify("a", 1, FIRST)
        self.says("foot", "waits for upstream right")
        self.restart()
        self.says("foot", "waits for upstream right")
        self.let_through(FIRST)
        self.assertEqual(self.rests_after("foot", 1), first_runs(FIRST))
        self.assertEqual(self.runs("foot")[0]["updated_tables"], ["b", "c"])

    def test_a_month_backfilled_upstream_runs_a_whole_table_job_once(self):
        self.serve_diamond(None)
        self.let_through("all")
        last = self.backfill("right", FIRST, JANUARY[-1])["runs"][-1]
        self.rests_after("right", 31)
        self.assertEqual(len(self.rests_after("foot", 1)), 1)
        self.assertEqual(self.runs("foot")[0]["tables"]["c"]["id"], last["key"])

    def test_the_foot_waits_for_a_notice_that_trails_its_run(self):
        self.serve_jobs(["a", "b"], up=job(["a"], writes=["b"]), foot=job(["a", "b"], upstream_grace_seconds=3600))
        self.notify("a", 1, FIRST)
        self.rests_after("up", 1)
        self.says("foot", "waits for upstream up")
        self.notify("b", 1, FIRST)
        self.assertEqual(self.rests_after("foot", 1), first_runs(FIRST))
        self.assertEqual(self.runs("foot")[0]["updated_tables"], ["a", "b"])


class LongDays(JobsTest):
    """Berlin's clocks go back on 26 October 2025."""

    def serve_hourly(self, **table):
        by_day = {"column": "day", "time_zone": "Europe/Berlin", "tables": {"a": {"period": "hour"} | table}}
        self.serve_jobs(["a"], j=job(["a"], partition_by=by_day))

    def assert_ran_once(self):
        self.assertEqual(self.rests_after("j", 1), first_runs("2025-10-26"))
        self.assertEqual(self.runs("j")[0]["window"], {"start": "2025-10-25T22:00:00Z", "end": "2025-10-26T23:00:00Z"})

    def test_24_hours_are_not_enough(self):
        self.serve_hourly(column="hour")
        start = datetime.datetime(2025, 10, 25, 22)
        *most, last = ({"hour": f"{start + datetime.timedelta(hours=hour):%Y-%m-%d-%H}"} for hour in range(25))
        self.commit("a", 1, *most)
        self.restart()
        self.says("j", "which lacks 2025-10-26T22)")
        self.commit("a", 2, last)
        self.assert_ran_once()

    def test_a_local_hour_stands_for_both_of_its_turns(self):
        self.serve_hourly(column=["day", "hour"], hours_in="Europe/Berlin")
        self.commit("a", 1, *({"day": "2025-10-26", "hour": str(hour)} for hour in range(24) if hour != 2))
        self.says("j", "which lacks 2025-10-26T00 to 2025-10-26T01)")
        self.tablecue("notify", "a", "--version", "2", "--partition", "day=2025-10-26", "--partition", "hour=2")
        self.assert_ran_once()


class DeltaTables(JobsTest):
    """In the captured log, version 1 writes the first day, 2 and 3 the second, and 6 the second and the third."""

    def add_versions(self, *versions):
        log = self.folder / "orders/_delta_log"
        log.mkdir(parents=True, exist_ok=True)
        for version in versions:
            shutil.copy(DELTA_LOG / f"{version:020}.json", log)

    def serve_orders(self, last_version, **jobs):
        self.add_versions(*range(last_version + 1))
        self.serve_jobs({"orders": {"location": "orders", "poll_seconds": 0}, "a": {}}, j=job(["orders"]), **jobs)
        wait_until("the history is read", lambda: self.states("j"))

    def test_history_starts_only_what_a_notice_names_and_that_once(self):
        self.serve_orders(11)
        self.assertEqual(self.states("j"), dict.fromkeys([FIRST, SECOND, THIRD], "not_run"))
        self.commit("orders", 6)
        self.assertEqual(self.rests_after("j", 2), first_runs(SECOND, THIRD))
        self.commit("orders", 6)
        self.restart()
        self.commit("orders", 6)
        self.commit("orders", 7)  # An OPTIMIZE.
        self.commit("orders", 1)
        self.assertEqual(self.rests_after("j", 3), first_runs(SECOND, THIRD, FIRST))

    def test_history_serves_a_backfill(self):
        self.serve_orders(3)
        backfill = self.backfill("j", FIRST, THIRD)
        self.says("j", f"The backfill of partition {THIRD} is waiting for orders")
        wait_until("two days have run", lambda: self.counts(backfill) == {"succeeded": 2, "queued": 1})
        self.add_versions(4, 5, 6)
        self.commit("orders", 6)
        self.assertCountEqual(self.rests_after("j", 5), [(day, 1, "backfill") for day in (FIRST, SECOND, THIRD)]
                              + [(day, 2, "late_data") for day in (FIRST, SECOND)])

    def test_a_job_that_writes_it_prompts_a_read(self):
        append = ["cp", str(DELTA_LOG / f"{2:020}.json"), "orders/_delta_log"]
        self.serve_orders(1, writer=job(["a"], append, writes=["orders"]))
        self.notify("a", 1, SECOND)
        self.assertEqual(self.rests_after("j", 1), first_runs(SECOND))
        self.assertEqual(self.runs("j")[0]["tables"]["orders"]["version"], 2)


class FileTables(JobsTest):
    def add_file(self, path):
        file = self.folder / "clicks" / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("a row\n")

    def serve_clicks(self, poll_seconds=0, **jobs):
        self.add_file(f"day={FIRST}/region=eu/old.csv")
        self.add_file("day=20260102/region=eu/old.csv")
        clicks = {"location": "clicks", "format": "files", "poll_seconds": poll_seconds}
        self.serve_jobs({"clicks": clicks, "a": {}}, j=job(["clicks"]), **jobs)
        wait_until("the history is read", lambda: len(self.states("j")) == 2)

    def test_history_starts_only_what_a_notice_names_and_that_once(self):
        self.serve_clicks()
        self.assertEqual(self.states("j"), dict.fromkeys([FIRST, SECOND], "not_run"))
        ids = sorted(commit["id"] for commit in self.get("/v1/tables/clicks/commits")["commits"])
        self.post("/v1/commits", {"table": "clicks", "id": ids[1]})
        self.assertEqual(self.rests_after("j", 1), first_runs(SECOND))
        self.restart()
        self.post("/v1/commits", {"table": "clicks", "id": ids[1]})
        self.post("/v1/commits", {"table": "clicks", "id": ids[0]})
        self.assertEqual(self.rests_after("j", 2), first_runs(SECOND, FIRST))

    def test_history_serves_a_backfill_and_a_new_file_is_late_data(self):
        self.serve_clicks(poll_seconds=0.05)
        self.tablecue("backfill", "j", "--from", FIRST, "--to", SECOND)
        self.assertEqual(self.rests_after("j", 2), [(FIRST, 1, "backfill"), (SECOND, 1, "backfill")])
        self.add_file(f"day={SECOND}/region=us/new.csv")
        self.assertEqual(self.rests_after("j", 3)[2:], [(SECOND, 2, "late_data")])

    def test_a_job_that_writes_it_prompts_a_read(self):
        write = 'mkdir "clicks/day=$TABLECUE_PARTITION" && echo row > "clicks/day=$TABLECUE_PARTITION/new.csv"'
        self.serve_clicks(writer=job(["a"], write, writes=["clicks"]))
        self.notify("a", 1, THIRD)
        self.assertEqual(self.rests_after("j", 1), first_runs(THIRD))


if __name__ == "__main__":
    unittest.main()
