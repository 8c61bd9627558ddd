"""A command whose node has lost the lease."""

import os
import pathlib
import signal

from cluster_case import HELD_COMMAND, ClusterTest, children_of, job, main
from harness import PROGRAM
from node import send


class ForeignCommands(ClusterTest):
    def setUp(self):
        super().setUp()
        self.config |= {"pools": {"one": {"slots": 1}},
                        "jobs": {"copy": job("orders", HELD_COMMAND, idempotent=True, pool="one"),
                                 "next": job("items", pool="one")}}

    def take_over_from(self, first, second):
        """Leaves `next` waiting for the slot of `copy`."""
        self.lose(first)
        run = second.await_lead().await_run("copy", "unknown")
        self.assertIn("another node", run["message"])
        second.commit("items", 1)
        second.await_run("next", "queued")
        self.assertEqual(second.get("/v1/pools")["pools"][0]["running"], 1)
        return run["key"]

    def leave_a_command(self):
        first, second = self.pair()
        self.hold_command(first)
        return first, second, self.take_over_from(first, second)

    def test_its_node_reports_the_outcome_as_a_follower(self):
        first, second, _ = self.leave_a_command()
        first.start().await_row(second)
        self.assertEqual([second.runs(name)[0]["state"] for name in ("copy", "next")], ["unknown", "queued"])
        self.end_commands(3)
        self.assertEqual(second.await_run("copy", "failed")["exit_code"], 3)
        second.await_run("next", "succeeded")
        self.assertEqual(self.started(), ["copy a"])

    def test_its_node_adopts_it_as_the_leader(self):
        first, second, _ = self.leave_a_command()
        second.stop()
        first.start().await_lead().await_run("copy", "running")
        self.assertEqual(first.runs("next")[0]["state"], "queued")
        self.end_commands()
        self.assertEqual(first.await_run("copy", "succeeded")["attempt"], 1)
        first.await_run("next", "succeeded")
        self.assertEqual(self.started(), ["copy a"])

    def test_an_idempotent_one_runs_again_once_its_node_has_found_it_dead(self):
        first, second = self.pair()
        self.hold_command(first)
        first.await_run("copy", "running")
        shims = children_of(first.process.pid)
        self.take_over_from(first, second)
        for shim in shims:
            os.kill(shim, signal.SIGKILL)
        first.start()
        second.wait("has started it again", lambda: len(self.started()) > 1)
        self.end_commands()
        second.await_run("copy", "succeeded")
        second.await_run("next", "succeeded")
        self.assertEqual(self.started(), ["copy a", "copy b"])

    def test_an_operator_frees_its_slot(self):
        _, second, key = self.leave_a_command()
        self.says(second.command("resolve", key, "succeeded"), 0, "succeeded")
        second.await_run("next", "succeeded")
        self.assertEqual(self.started(), ["copy a"])

    def leave_one_that_never_began(self):
        first = self.node("a")
        first.program = pathlib.Path(PROGRAM).parent / "seams/tablecue"
        first.environment["TABLECUE_CRASH_AT"] = "daemon_took_attempt"
        second = self.node("b")
        first.start().await_lead()
        second.start().await_row(first)
        send(first.address, "POST", "/v1/commits", {"table": "orders", "version": 1})
        first.process.wait(120)
        del first.environment["TABLECUE_CRASH_AT"]
        self.take_over_from(first, second)
        self.assertEqual(self.started(), [])
        self.end_commands()
        return first, second

    def test_one_that_never_began_starts_on_the_leader_once_its_node_says_so(self):
        first, second = self.leave_one_that_never_began()
        first.start()
        self.assertEqual(second.await_run("copy", "succeeded")["attempt"], 1)
        second.await_run("next", "succeeded")
        self.assertEqual(self.started(), ["copy b"])

    def test_one_that_never_began_starts_when_its_node_leads_again(self):
        first, second = self.leave_one_that_never_began()
        second.stop()
        first.start().await_lead().await_run("copy", "succeeded")
        first.await_run("next", "succeeded")
        self.assertEqual(self.started(), ["copy a"])


if __name__ == "__main__":
    main()
