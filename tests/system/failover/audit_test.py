"""The audit passes a sound record, and finds each broken promise that is put into it."""

import copy
import unittest

from audit import Evidence, Receipt, audit

CONFIG = {"pools": {"one": {"slots": 1}}, "jobs": {
    "ranges": {"trigger": {"table_update": {"table_names": ["t"], "wait_after_last_change_seconds": 2}}, "pool": "one"},
    "shards": {"trigger": {"table_update": {"table_names": ["s"], "partition_by": "shard"}}},
    "ticks": {"trigger": {"schedule": {}}}}}


def ranged(after, through, began):
    return Receipt({"key": f"r{through}", "job": "ranges", "updated_tables": ["t"],
                    "tables": {"t": {"from_version": after, "version": through}}}, began, began + 1, is_command=True)


def tick(second):
    window = {"start": f"1970-01-01T00:00:0{second - 1}Z", "end": f"1970-01-01T00:00:0{second}Z"}
    return Receipt({"key": f"t{second}", "job": "ticks", "window": window}, second, second)


class Audit(unittest.TestCase):
    def setUp(self):
        shard = Receipt({"key": "s1", "job": "shards", "partition": "s1"}, 1, 1)
        self.runs = [ranged(-1, 1, 12), ranged(1, 2, 22), ranged(2, 3, 32), tick(1), tick(2), tick(3), shard, shard]
        self.evidence = Evidence(CONFIG, self.runs, {"t": {1: 10, 2: 20, 3: 30}, "s": {1: 0}}, ticks_due_until=3)
        self.assertEqual(audit(self.evidence), [])

    def finds(self, kind):
        self.assertEqual([finding.split(":")[0] for finding in audit(self.evidence)], [kind])

    def test_a_commit_that_no_run_covers(self):
        del self.runs[2]
        self.finds("lost")

    def test_a_shard_that_never_ran(self):
        self.evidence.acknowledged["s"][2] = 0
        self.finds("lost")

    def test_a_forgotten_event(self):
        self.evidence.forgotten_events = 1
        self.finds("lost")

    def test_a_command_that_starts_twice(self):
        self.runs.append(ranged(1, 2, 40))
        self.finds("twice")

    def test_a_request_that_comes_again_with_another_body(self):
        self.runs.append(copy.deepcopy(self.runs[3]))
        self.runs[-1].document["attempt"] = 2
        self.finds("twice")

    def test_work_that_is_done_again_under_another_key(self):
        self.runs[2] = ranged(1, 3, 32)
        self.finds("twice")

    def test_a_gap_in_the_ranges(self):
        del self.runs[1]
        self.finds("gap")

    def test_a_gap_in_the_windows(self):
        del self.runs[4]
        self.finds("gap")

    def test_ticks_that_stop(self):
        del self.runs[5]
        self.finds("gap")

    def test_a_short_quiet_period(self):
        self.runs[1].began = 21.9
        self.finds("early")

    def test_an_early_tick(self):
        self.runs[4].began = 1.9
        self.finds("early")

    def test_a_pool_over_its_slots(self):
        self.runs[0].ended = 23
        self.finds("pool")


if __name__ == "__main__":
    unittest.main()
