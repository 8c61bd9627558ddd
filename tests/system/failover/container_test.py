"""What a container asks of the daemon: to drain, and to be its first process."""

import os
import signal
import subprocess

from cluster_case import HELD_COMMAND, ClusterTest, NodesTest, children_of, job, main
from harness import wait_until

AS_FIRST = ["unshare", "--map-root-user", "--pid", "--fork", "--kill-child", "--mount-proc"]


class Drain(NodesTest):
    def draining(self, seconds):
        self.config["jobs"] = {"copy": job("orders", HELD_COMMAND), "next": job("items", HELD_COMMAND)}
        node = self.node("a").start("--drain-seconds", seconds).await_lead()
        self.hold_command(node)
        node.process.terminate()
        wait_until("it drains", lambda: "stopping once" in node.log())
        return node

    def test_it_waits_for_running_commands_and_starts_no_more(self):
        node = self.draining("3600")
        node.commit("items", 1)
        node.await_run("next", "queued")
        self.end_commands()
        self.assertEqual((node.process.wait(120), self.started()), (0, ["copy a"]))
        heir = self.node("b") if "journal" in self.config else node
        self.assertEqual(heir.start().await_lead().runs("copy")[0]["state"], "succeeded")
        heir.await_run("next", "succeeded")

    def leaves_its_command(self, node):
        self.assertEqual(node.process.wait(120), 0)
        self.assertIn("running commands go on", node.log())
        self.end_commands()
        node.start().await_lead().await_run("copy", "succeeded")
        self.assertEqual(self.started(), ["copy a"])

    def test_it_waits_no_longer_than_it_is_told(self):
        self.leaves_its_command(self.draining("1"))

    def test_a_second_signal_ends_the_wait(self):
        node = self.draining("3600")
        node.process.terminate()
        self.leaves_its_command(node)


class DrainOnPostgres(Drain, ClusterTest):
    pass


class FirstProcess(NodesTest):
    def setUp(self):
        super().setUp()
        if subprocess.call([*AS_FIRST, "true"]) != 0:
            self.skipTest("it needs the right to make namespaces")

    def start(self):
        """Returns the node, and the ids here of the first process and of the daemon under it."""
        node = self.node("a", AS_FIRST).start()
        first, = children_of(node.process.pid)
        return node, first, *children_of(first)

    def test_it_reaps_orphans_and_passes_signals_on(self):
        self.config["jobs"]["copy"] = job("orders", f"({HELD_COMMAND}) > /dev/null 2>&1 &")
        node, first, daemon = self.start()
        self.hold_command(node)
        node.await_run("copy", "succeeded")
        node.wait("has been left the orphan", lambda: len(children_of(first)) > 1)
        self.end_commands()
        node.wait("has reaped it", lambda: children_of(first) == [daemon])
        os.kill(first, signal.SIGHUP)
        node.wait("has reloaded", lambda: "reloaded" in node.log())
        os.kill(first, signal.SIGTERM)
        self.assertEqual(node.process.wait(120), 0)

    def test_it_ends_as_the_daemon_does(self):
        node, _, daemon = self.start()
        os.kill(daemon, signal.SIGKILL)
        self.assertEqual(node.process.wait(120), 128 + signal.SIGKILL)
        node.config["data_dir"] = "tablecue.yaml"
        self.assertEqual(node.launch().process.wait(120), 1)


if __name__ == "__main__":
    main()
