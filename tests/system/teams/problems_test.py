"""Problems in the lists, the summary and the metrics. The scenarios in tests/rules say when each begins and ends."""

import unittest

from daemon import job
from team_case import TeamCase

# In the order of worst first. Those with a quiet time wait at the second commit.
WORST_FIRST = {"y_unknown": ["unknown"], "w_failed": ["failed"], "x_failed_paused": ["failed"], "c_late": ["late"],
               "d_retrying": ["retrying"], "e_unprocessed": ["unprocessed"], "b_waiting": [], "a_idle": []}


class ProblemsTest(TeamCase):
    def test_problems_come_first_everywhere_and_survive_a_restart(self):
        hourly = {"min_time_between_triggers_seconds": "1h"}
        daemon = self.start({"tables": {"t": {}, "quiet": {}}, "jobs": {
            "a_idle": job(["quiet"]), "b_waiting": job(["t"], trigger=hourly),
            "c_late": job(["quiet"], expect_every_seconds=0.05),
            "d_retrying": job(["t"], "false", max_retries=1, min_retry_interval_millis=3_600_000),
            "e_unprocessed": job(["t"], trigger={"partition_by": "day"}),
            "w_failed": job(["t"], "false", hourly), "x_failed_paused": job(["t"], "false"),
            "y_unknown": job(["t"], "kill -9 $PPID")}})
        daemon.commit("t", 1)
        for name, problems in WORST_FIRST.items():
            daemon.wait_for_job(name, problems=problems)
        daemon.wait_for_runs("b_waiting", "succeeded")
        daemon.post("/v1/jobs/x_failed_paused/pause")
        daemon.commit("t", 2)
        for _ in range(2):
            self.assertRegex(daemon.wait_for_job("w_failed", state="waiting")["why"], "^Run tc-\\w+ failed.* Holding")
            daemon.wait_for_job("b_waiting", state="waiting")
            jobs = daemon.jobs(order="worst", limit=2)
            self.assertEqual([(name, job["problems"]) for name, job in jobs.items()], list(WORST_FIRST.items()))
            self.assertEqual({job["name"]: job["problems"] for job in daemon.get("/v1/graph")["jobs"]}, WORST_FIRST)
            summary = daemon.get("/v1/summary")
            self.assertEqual((summary["jobs"]["failed"], summary["jobs_with_problems"]), (0, 6))
            self.assertEqual(len(daemon.jobs(problem="any", limit=4)), 6)
            for problem in ("failed", "unknown", "retrying", "late", "unprocessed"):
                names = [name for name in WORST_FIRST if problem in WORST_FIRST[name]]
                self.assertEqual((list(daemon.jobs(problem=problem)), summary["problems"][problem],
                                  daemon.metric(f'job_problems{{problem="{problem}"}}')),
                                 (names, len(names), len(names)))
            daemon.crash()
        self.assertRegex(daemon.run("jobs", "--problem", "late")[1], r"WHY\nc_late +idle +The job is late[^\n]*\n$")


if __name__ == "__main__":
    unittest.main()
