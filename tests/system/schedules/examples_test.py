"""The examples in configs/schedules do what their comments say."""

import unittest

from partition_case import ROOT
from schedule_case import ScheduleTest, fields

EXAMPLES = ROOT / "configs/schedules"


def commit(table, version, timestamp, day=None):
    return {"table": table, "version": version, "timestamp": timestamp, "partitions": [{"day": day}] if day else []}


def ranges(runs, table):
    return fields((run["tables"][table] for run in runs), "from_version", "version")


class Case(ScheduleTest):
    def use(self, name):
        (self.folder / "tablecue.yaml").write_text("listen: 127.0.0.1:0\n" + (EXAMPLES / name).read_text())

    def setUp(self):
        super().setUp()
        self.use(self.example)


class All(ScheduleTest):
    def test_each_passes_check_without_a_warning(self):
        found = {file.name: self.check("--config", file) for file in EXAMPLES.glob("*.yaml")}
        names = ("and-or", "deadline", "gate", "pool", "skip", "vacuum")
        self.assertEqual(found, {f"{name}.yaml": (0, "") for name in names})


class Vacuum(Case):
    example = "vacuum.yaml"

    def assert_ticks(self, since, until, before, *ticks):
        runs, _ = self.simulate("--since", since, "--until", until)
        self.assertEqual(runs["rebuild"], [])
        self.assertEqual(fields(runs["vacuum"], "created_at", "scheduled_at", "cause", "window"),
                         [(end, end, "schedule", {"start": start, "end": end})
                          for start, end in zip((before, *ticks), ticks)])

    def test_windows_join_over_the_night_that_has_no_half_past_two(self):
        self.assert_ticks("2026-03-28", "2026-03-31", "2026-03-27T01:30:00Z",
                          "2026-03-28T01:30:00Z", "2026-03-29T01:00:00Z", "2026-03-30T00:30:00Z")

    def test_windows_join_over_the_night_that_has_two(self):
        self.assert_ticks("2026-10-24", "2026-10-27", "2026-10-23T00:30:00Z",
                          "2026-10-24T00:30:00Z", "2026-10-25T00:30:00Z", "2026-10-26T01:30:00Z")

    def test_the_job_without_a_trigger_runs_by_hand(self):
        self.start()
        self.assertEqual(self.runs("rebuild"), [])
        self.tablecue("run", "rebuild", "--wait")
        self.assertEqual(self.rests_after("rebuild", 1), [(None, 1, "manual")])
        self.assertEqual(self.printed("rebuild"), ["rebuilding the indexes, in a one_time run"])


class AndOr(Case):
    example = "and-or.yaml"

    def replay(self, job, until, *commits):
        return self.simulate("--since", "2026-01-05", "--until", until, commits=commits)[0][job]

    def test_a_and_b_or_c(self):
        runs = self.replay("either", "2026-01-06", *(
            commit(table, hour, f"2026-01-05T0{hour}:00:00Z") for hour, table in enumerate("abcacb", 1)))
        self.assertEqual(fields(runs, "created_at", "updated_tables"), [
            ("2026-01-05T02:00:00Z", ["a", "b"]), ("2026-01-05T03:00:00Z", ["c"]),
            ("2026-01-05T05:00:00Z", ["a", "c"])])

    def test_at_six_once_the_data_is_in(self):
        runs = self.replay("morning", "2026-01-09",
                           commit("orders", 1, "2026-01-05T02:00:00Z"), commit("orders", 2, "2026-01-06T14:00:00Z"),
                           commit("orders", 3, "2026-01-08T09:00:00Z"))
        self.assertEqual(fields(runs, "created_at", "window"), [
            ("2026-01-05T05:00:00Z", {"start": "2026-01-04T05:00:00Z", "end": "2026-01-05T05:00:00Z"}),
            ("2026-01-06T14:00:00Z", {"start": "2026-01-05T05:00:00Z", "end": "2026-01-06T05:00:00Z"}),
            ("2026-01-08T09:00:00Z", {"start": "2026-01-06T05:00:00Z", "end": "2026-01-08T05:00:00Z"})])
        self.assertEqual(ranges(runs, "orders"), [(-1, 1), (1, 2), (2, 3)])

    def test_on_a_change_or_every_six_hours(self):
        runs = self.replay("fresh", "2026-01-05T18:00:00Z", commit("prices", 1, "2026-01-05T07:00:00Z"))
        self.assertEqual(fields(runs, "created_at", "cause", "updated_tables"), [
            ("2026-01-05T06:00:00Z", "schedule", []), ("2026-01-05T07:00:00Z", "table_update", ["prices"]),
            ("2026-01-05T12:00:00Z", "schedule", []), ("2026-01-05T18:00:00Z", "schedule", [])])


class Deadline(Case):
    example = "deadline.yaml"

    def replay(self, day, morning, *options, **arrivals):
        """Plays from noon on `day` until the evening after. Each table gets that day at the given hour of `morning`."""
        commits = [commit(table, 1, f"{morning}T{hour:02}:00:00Z", day) for table, hour in arrivals.items()]
        runs, alerts = self.simulate("--since", f"{day}T12:00:00Z", "--until", f"{morning}T20:00:00Z", *options,
                                     commits=commits)
        self.assertEqual({run["partition"] for run in runs["finance"]}, {day})
        return fields(runs["finance"], "created_at", "cause", "revision", "missing"), alerts["finance"]

    def assert_runs_at(self, day, due, missing, **arrivals):
        self.assertEqual(self.replay(day, due[:10], **arrivals), (
            [(due, "deadline", 1, missing)],
            [f"Partition {day} has missed its deadline of {due}. Missing: {', '.join(missing)}. "
             "It runs with what there is."]))

    def test_it_is_nine_in_berlin_on_the_days_around_both_clock_changes(self):
        for day, due in (("2026-03-27", "2026-03-28T08:00:00Z"), ("2026-03-28", "2026-03-29T07:00:00Z"),
                         ("2026-03-29", "2026-03-30T07:00:00Z"), ("2026-10-23", "2026-10-24T07:00:00Z"),
                         ("2026-10-24", "2026-10-25T08:00:00Z"), ("2026-10-25", "2026-10-26T08:00:00Z")):
            with self.subTest(day):
                self.assert_runs_at(day, due, ["costs"], sales=2, refunds=3)

    def test_a_day_on_which_nothing_came_runs_too(self):
        self.start()
        self.assert_runs_at("2026-01-05", "2026-01-06T08:00:00Z", ["costs", "refunds", "sales"])

    def test_what_is_in_early_runs_early_and_pages_nobody(self):
        self.assertEqual(self.replay("2026-01-05", "2026-01-06", sales=2, refunds=3, costs=4),
                         ([("2026-01-06T04:00:00Z", "table_update", 1, [])], []))

    def test_a_run_that_has_not_ended_pages_and_is_not_started_again(self):
        runs, alerts = self.replay("2026-01-05", "2026-01-06", "--run-seconds", "7200", sales=2, refunds=3, costs=7)
        self.assertEqual(runs, [("2026-01-06T07:00:00Z", "table_update", 1, [])])
        self.assertEqual(alerts, [
            "Partition 2026-01-05 has missed its deadline of 2026-01-06T08:00:00Z. Its run is running."])

    def test_late_data_runs_the_day_again_and_pages_no_more(self):
        runs, alerts = self.replay("2026-01-05", "2026-01-06", sales=2, refunds=3, costs=11)
        self.assertEqual(runs, [("2026-01-06T08:00:00Z", "deadline", 1, ["costs"]),
                                ("2026-01-06T11:00:00Z", "late_data", 2, [])])
        self.assertEqual(len(alerts), 1)

    def test_a_run_for_late_data_is_told_what_is_still_missing(self):
        runs, _ = self.replay("2026-01-05", "2026-01-06", sales=2, costs=11)
        self.assertEqual(runs, [("2026-01-06T08:00:00Z", "deadline", 1, ["costs", "refunds"]),
                                ("2026-01-06T11:00:00Z", "late_data", 2, ["refunds"])])


class Pool(Case):
    example = "pool.yaml"

    def starts(self, orders, ledger):
        """When finance starts, and when the four others do, if each takes ten minutes."""
        runs, _ = self.simulate("--run-seconds", "600",
                                commits=[commit("orders", 1, orders), commit("ledger", 1, ledger)])
        starts = {job: only["created_at"] for job, (only,) in runs.items()}
        return starts.pop("finance"), sorted(starts.values())

    def test_three_run_at_once(self):
        self.assertEqual(self.starts("2026-01-05T10:00:00Z", "2026-01-05T10:01:00Z"),
                         ("2026-01-05T10:10:00Z", 3 * ["2026-01-05T10:00:00Z"] + ["2026-01-05T10:10:00Z"]))

    def test_none_starts_on_sunday_night_and_then_finance_goes_first(self):
        self.assertEqual(self.starts("2026-01-11T21:00:00Z", "2026-01-12T04:00:00Z"),
                         ("2026-01-12T05:00:00Z", 2 * ["2026-01-12T05:00:00Z"] + 2 * ["2026-01-12T05:10:00Z"]))

    def test_a_slot_that_comes_free_on_sunday_night_stays_empty(self):
        self.assertEqual(self.starts("2026-01-11T20:59:59Z", "2026-01-11T21:01:00Z"),
                         ("2026-01-12T05:00:00Z", 3 * ["2026-01-11T20:59:59Z"] + ["2026-01-12T05:00:00Z"]))


class Gate(Case):
    example = "gate.yaml"
    commits = [commit("orders", 1, "2026-01-05T10:00:00Z"), commit("orders", 2, "2026-01-05T10:00:30Z")]

    def test_version_1_is_published_while_version_2_is_checked(self):
        runs, _ = self.simulate("--run-seconds", "60", commits=self.commits)
        self.assertEqual(fields(runs["publish"], "created_at"), [("2026-01-05T10:01:00Z",), ("2026-01-05T10:02:00Z",)])
        self.assertEqual(ranges(runs["publish"], "orders"), [(-1, 1), (1, 2)])

    def test_a_check_that_fails_passes_nothing(self):
        runs, _ = self.simulate("--fail", "check", commits=self.commits)
        self.assertEqual((fields(runs["check"], "state"), runs["publish"]), (2 * [("failed",)], []))

    def test_a_rejected_version_is_held_across_a_kill_and_from_a_forced_run(self):
        self.start()
        self.notify("orders", 1)
        self.rests_after("publish", 1)
        self.notify("orders", 2)
        self.run_in("check", "failed")
        self.restart()
        self.says("publish", "Waiting for check to pass the newest changes to orders.")
        self.tablecue("run", "publish", "--wait")
        self.notify("orders", 3)
        self.rests_after("publish", 3)
        self.assertEqual(ranges(self.oldest_first("publish"), "orders"), [(-1, 1), (1, 1), (1, 3)])
        self.assertEqual(self.printed("publish"), [f"publishing orders as of version {n}" for n in (1, 1, 3)])


class Skip(Case):
    example = "skip.yaml"

    def test_a_backlog_is_skipped_and_part_of_it_redone(self):
        self.start()
        self.tablecue("pause", "mail")
        self.notify("orders", 50)
        said = self.tablecue("skip", "mail")
        self.assertEqual(said, f"Skipped orders up to 50 as {self.run_in('mail', 'skipped')['key']}\n")
        self.restart()
        self.assertEqual(self.tablecue("skip", "mail"), "Nothing is pending, so nothing was skipped.\n")
        self.tablecue("resume", "mail")
        self.notify("orders", 51)
        self.rests_after("mail", 2)
        self.assertIn("would leave a gap", self.tablecue("run", "mail", "--from-version", "orders=52", status=1))
        self.tablecue("run", "mail", "--from-version", "orders=40", "--wait")
        self.notify("orders", 52)
        self.rests_after("mail", 4)
        self.assertEqual(self.printed("mail"), [f"mailing the orders after version {start}, up to {end}"
                                                for start, end in ((50, 51), (40, 51), (51, 52))])


if __name__ == "__main__":
    unittest.main()
