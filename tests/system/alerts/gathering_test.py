"""gather_seconds: the first alert goes at once, and its repeats as one."""

import unittest

from alert_case import AlertTest, on_failure
from harness import wait_until


class GatheringTest(AlertTest):
    def test_repeats_go_as_one_when_the_time_is_over(self):
        self.start(j=on_failure(self.hook, gather_seconds=3))
        self.run_job()
        self.bodies(1)
        keys = [self.run_job() for _ in range(10)]
        self.wait_until_delivered()
        bodies = self.bodies(2)
        self.assertEqual((bodies[0]["count"], sum(body["count"] for body in bodies)), (1, 11))
        self.assertLess(len(bodies), 6)
        self.assertEqual(bodies[-1]["run"], keys[-1])
        self.assertIn(f"latest of {bodies[1]['count']} alerts", bodies[1]["text"])

    def test_held_repeats_hold_up_nothing_and_outlast_a_restart(self):
        notifications = on_failure(self.hook, gather_seconds=3600)
        self.start(j=notifications, other=notifications)
        self.run_job()
        self.bodies(1)
        keys = [self.run_job() for _ in range(4)]
        self.run_job("other")
        self.table_event("access_lost")
        self.assertEqual([(body["job"], body["kind"]) for body in self.bodies(3)],
                         [("j", "run_failed"), ("other", "run_failed"), ("j", "trigger_error")])
        self.restart()
        self.wait_until_delivered()
        self.assertEqual([(body["count"], body["run"]) for body in self.bodies(4) if body["count"] > 1],
                         [(4, keys[-1])])

    def test_the_last_word_on_a_table_is_true(self):
        self.start(j=on_failure(self.hook, gather_seconds=3600))
        self.table_event("access_lost")
        self.bodies(1)
        for event in ["access_restored", "access_lost"] * 200:
            self.table_event(event)
        wait_until("all are held", lambda: self.metric("alerts_waiting") == 400)
        self.configure(j=on_failure(self.hook, gather_seconds=1800))  # Another time releases what is held.
        self.post("/v1/reload")
        self.wait_until_delivered()
        self.assertEqual([(body["kind"], body["count"]) for body in self.bodies(2)],
                         [("trigger_error", 1), ("trigger_error", 400)])


if __name__ == "__main__":
    unittest.main()
