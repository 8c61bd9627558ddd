"""The first start on tests/data/format-1 may be killed at any step."""

import json
import pathlib
import unittest

from harness import exchange
from migration_case import MigrationTest

FIXTURE = pathlib.Path(__file__).resolve().parents[2] / "data/format-1"
PATHS = list(json.loads((FIXTURE / "replies.json").read_text()))
# What no reply shows: an id, an archived version and a retired table id.
REPEATS = [{"table": "events", "id": "first"}, {"table": "sparse", "version": 2},
           {"table": "remade", "version": 9, "table_id": "old"}]


class FixtureTest(MigrationTest):
    def answers(self):
        replies = {path: exchange("GET", self.url + path) for path in PATHS}
        self.assertEqual({status for status, _ in replies.values()}, {200})
        self.assertEqual(self.post("/v1/commits", REPEATS)["duplicates"], len(REPEATS))
        return replies | {"/v1/alerts": self.get("/v1/alerts")["alerts"]}  # Failing recipients are of this process.

    def test_a_kill_at_any_step_changes_no_answer(self):
        print(f"killed at {self.kill_at_each_step(FIXTURE, self.answers)} steps")


if __name__ == "__main__":
    unittest.main()
