"""The example in configs/pipeline gives the same tables however its week goes."""

import csv
import sys
import unittest

from example_case import EXAMPLE, ExampleTest
from harness import wait_until

WEEK = [f"2026-01-{day:02}" for day in range(5, 12)]
MONDAY, TUESDAY, WEDNESDAY, THURSDAY, FRIDAY, SATURDAY, SUNDAY = WEEK
MARTS = ("daily_summary", "running_total")


def sample(table, *days):
    with open(EXAMPLE / f"samples/{table}.csv", newline="") as file:
        return [row for row in csv.DictReader(file) if row["day"] in days]


def net_cents_until(last):
    days = [day for day in WEEK if day <= last]
    return sum(sign * int(row["cents"]) for table, sign in (("orders", 1), ("refunds", -1))
               for row in sample(table, *days))


class Pipeline(ExampleTest):
    def load_days(self, *days):
        for table in ("orders", "refunds"):
            self.load(table, sample(table, *days))

    def checksums(self):
        return [self.execute(sys.executable, "jobs.py", "fingerprint", table) for table in MARTS]

    def has_caught_up(self, job):
        """Idle alone may mean that the job has yet to hear of a commit, or to announce its own."""
        runs = self.runs(job)
        if not runs or self.job(job)["state"] != "idle":
            return False
        for name in runs[0]["tables"]:
            table = self.get(f"/v1/tables/{name}")
            position = "id" if table["version"] == -1 else "version"
            if all(run["tables"][name][position] != table[position] for run in runs):
                return False
        announced = {commit["id"] for commit in self.get(f"/v1/tables/shop.mart.{job}/commits?limit=1000")["commits"]}
        return announced == {run["key"] for run in self.runs(job) if run["state"] == "succeeded"}

    def settle(self):
        for job in MARTS:
            wait_until(f"{job} has caught up", lambda: self.has_caught_up(job))

    def clean_week(self):
        """Returns its checksums."""
        self.load_file("orders", "samples/orders.csv")
        self.load_file("refunds", "samples/refunds.csv")
        self.settle()
        for job in MARTS:
            self.assertEqual(self.history(job), [(day, 1, "table_update") for day in WEEK])
        self.assertEqual(self.sql("SELECT * FROM running_total ORDER BY day"),
                         [(day, net_cents_until(day)) for day in WEEK])
        return self.checksums()

    def test_a_rough_week_ends_as_a_clean_one(self):
        clean = self.clean_week()
        self.start_example("rough")

        # Monday lacks an order, and Tuesday has one of Wednesday's at a wrong price.
        late, *on_time = sample("orders", MONDAY, TUESDAY)
        misplaced, *wednesday = sample("orders", WEDNESDAY)
        self.load("orders", on_time + [misplaced | {"day": TUESDAY, "cents": 1}] + wednesday)
        self.says("daily_summary", "waits for shop.raw.refunds")
        self.load("refunds", sample("refunds", MONDAY, TUESDAY, WEDNESDAY))
        self.settle()

        # Rows and notices come twice.
        self.assertIn("0 new commits, 3 duplicates", self.load("orders", on_time + on_time))

        # Friday comes before Thursday, whose run then fails.
        self.load_days(FRIDAY)
        self.says("running_total", f"Partition {FRIDAY} depends on {THURSDAY}")
        self.sql("CREATE TRIGGER fault BEFORE INSERT ON daily_summary BEGIN SELECT raise(ABORT, 'disk on fire'); END")
        self.load_days(THURSDAY)
        failed = self.run_in("daily_summary", "failed")
        self.assertEqual(failed["partition"], THURSDAY)
        self.assertIn("disk on fire", self.tablecue("logs", failed["key"]))
        self.sql("DROP TRIGGER fault")
        self.tablecue("retry", failed["key"])
        self.settle()

        # The daemon is killed while Saturday runs, which the database's lock holds up.
        self.tablecue("pause", "daily_summary")
        self.load_days(SATURDAY)
        with self.database() as database:
            database.execute("BEGIN IMMEDIATE")
            self.tablecue("resume", "daily_summary")
            interrupted = self.run_in("daily_summary", "running")
            self.kill()
        self.start()
        self.assertEqual(self.ends(interrupted["key"], "succeeded")["attempt"], 1)

        # Sunday's rows are loaded, but their notice finds no daemon.
        self.load("refunds", sample("refunds", SUNDAY))
        self.kill()
        self.assertIn("was not told", self.load("orders", sample("orders", SUNDAY), status=1))
        self.start()
        self.load("orders", sample("orders", SUNDAY))
        self.settle()
        for before, after in zip(self.checksums(), clean):
            self.assertNotEqual(before, after)

        # The corrections come, and the daemon is killed again while they are carried forward.
        self.load("orders", [late, misplaced])
        wait_until("Monday's total is corrected", lambda: (MONDAY, 2, "late_data") in self.history("running_total"))
        self.restart()
        self.settle()

        self.assertEqual(self.checksums(), clean)
        first_runs = [(day, 1, "table_update") for day in WEEK]
        self.assertCountEqual(self.history("daily_summary"), first_runs + [(day, 2, "late_data") for day in WEEK[:3]])
        self.assertEqual(self.history("running_total"), first_runs + [(day, 2, "late_data") for day in WEEK])

    def test_a_backfill_rebuilds_the_week(self):
        clean = self.clean_week()
        self.sql("UPDATE daily_summary SET product = 'wrong', sold_cents = 0")
        self.sql("UPDATE running_total SET net_cents = 0")

        self.tablecue("backfill", "daily_summary", "--from", MONDAY, "--to", SUNDAY)
        self.rests_after("daily_summary", 14)
        self.settle()

        self.assertEqual(self.checksums(), clean)
        self.assertEqual(self.history("daily_summary")[7:], [(day, 2, "backfill") for day in WEEK])
        self.assertEqual(self.history("running_total")[7:], [(day, 2, "late_data") for day in WEEK])

    def test_verify_fails_only_the_job_that_appends(self):
        self.load_days(MONDAY)
        self.settle()
        before = self.checksums()
        for job in MARTS:
            fingerprint = self.execute(sys.executable, "jobs.py", "fingerprint", job, MONDAY).strip()
            self.assertIn(fingerprint, self.tablecue("verify", job))
            self.settle()
        self.assertEqual(self.checksums(), before)

        self.tablecue("resume", "appended_orders")
        self.rests_after("appended_orders", 1)
        verdict = self.tablecue("verify", "appended_orders", status=1)
        self.assertIn("6 rows", verdict)
        self.assertIn("9 rows", verdict)

    def test_the_loader_takes_a_file_whole_or_not_at_all(self):
        (self.folder / "bad.csv").write_text("id,day,product,cents\no-1,2026-01-05,mug,850\no-2,05/01/2026,mug,850\n")
        self.assertRegex(self.load_file("orders", "bad.csv", status=1), "bad.csv:3: .*05/01/2026")
        (self.folder / "saved.csv").write_bytes(b"\xef\xbb\xbfID,Day,Product,Cents\r\no-3,2026-01-05,mug,850\r\n\r\n")
        self.load_file("orders", "saved.csv")
        self.assertEqual(self.sql("SELECT * FROM orders"), [("o-3", MONDAY, "mug", 850)])


if __name__ == "__main__":
    unittest.main()
