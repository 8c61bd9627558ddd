"""The database goes away, stops answering, or comes back without its last writes."""

import concurrent.futures
import pathlib
import socket
import threading

from cluster_case import HELD_COMMAND, UNSYNCED, ClusterTest, children_of, job, main
from harness import wait_until
from node import send
from postgres_server import Postgres, address_of


def descriptors_of(node):
    return len(list(pathlib.Path(f"/proc/{node.process.pid}/fd").iterdir()))


class Outage(ClusterTest):
    def setUp(self):
        super().setUp()
        self.use_lease(2)

    def test_senders_get_503_and_work_resumes_with_nothing_left_behind(self):
        self.config["jobs"] |= {"held": job("items", HELD_COMMAND)}
        node = self.node("a").start().await_lead()
        node.commit("orders", 1)
        node.await_run("copy", "succeeded")
        descriptors = descriptors_of(node)
        self.hold_command(node, "items")
        answers, is_over = [], threading.Event()

        def keep_sending():
            while not is_over.wait(0.002):
                answers.append(send(node.address, "POST", "/v1/commits", {"table": "orders", "version": 1}))
        sender = threading.Thread(target=keep_sending)
        sender.start()
        self.addCleanup(is_over.set)
        self.server.crash()
        try:
            node.wait("names the cause", lambda: answers and "cannot use the journal" in answers[-1][2])
            self.assertEqual((node.status_of("/healthz"), node.status_of("/readyz")), (200, 503))
            self.assertEqual(node.metrics()["journal_reachable"], 0)
        finally:
            self.server.start()
        node.wait("acknowledges again", lambda: answers[-1][0] == 200)
        is_over.set()
        sender.join()
        self.assertEqual([text for status, _, text in answers if status not in (200, 503)], [])
        self.assertTrue(all("Retry-After" in headers for status, headers, _ in answers if status == 503))
        self.assertIn("starts afresh", node.log())
        self.end_commands()
        node.await_run("held", "succeeded")
        self.assertEqual(self.started(), ["held a"])
        node.wait("has reaped the shim of its former self", lambda: not children_of(node.process.pid))
        node.wait("has no more descriptors than before", lambda: descriptors_of(node) <= descriptors + 2)

    def test_requests_in_flight_learn_what_is_safe_to_do(self):
        node = self.node("a").start().await_lead()
        self.server.wait_for_standby("absent")
        self.addCleanup(self.server.wait_for_standby, "")
        with concurrent.futures.ThreadPoolExecutor() as pool:
            pause = pool.submit(send, node.address, "POST", "/v1/jobs/copy/pause", {})
            commit = pool.submit(send, node.address, "POST", "/v1/commits", {"table": "orders", "version": 1})
        self.assertEqual((pause.result()[0], commit.result()[0]), (504, 503))
        self.assertIn("may or may not", pause.result()[2])

    def test_a_commit_whose_wait_for_the_standby_is_cancelled_is_not_acknowledged(self):
        self.use_lease(3600)
        node = self.node("a").start().await_lead()
        waiting = "FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND query LIKE '%INTO tablecue_log%'"
        self.server.wait_for_standby("absent")
        with concurrent.futures.ThreadPoolExecutor() as pool:
            try:
                commit = pool.submit(node.commit, "orders", 1)
                first, = node.wait("waits for the standby", lambda: self.sql(f"SELECT pid {waiting}"))
                self.sql(f"SELECT pg_cancel_backend({first})")
                node.wait("waits again", lambda: self.sql(f"SELECT 1 {waiting} AND pid <> {first}"))
                self.assertFalse(commit.done())
            finally:
                self.server.wait_for_standby("")
        self.assertEqual(commit.result()["accepted"], 1)

    def test_a_silent_host_before_the_primary_does_not_use_up_every_lease(self):
        silent = Postgres(self.folder)
        self.enterContext(socket.create_server((silent.host, silent.port)))
        self.environment["POSTGRES"] = address_of(silent, self.server, database=self.database)
        node = self.node("a").start().await_lead()
        for _ in range(2):
            end, = self.sql("SELECT expires_at FROM tablecue_lease")
            node.wait("renews its lease", lambda: self.sql(f"SELECT 1 FROM tablecue_lease WHERE expires_at > '{end}'"))
        self.assertNotIn("leads no longer", node.log())


class LostWrites(ClusterTest):
    """The standby has version 1, and only the node has version 2."""

    def setUp(self):
        super().setUp()
        self.use_lease(2)
        self.config["jobs"]["copy"] = job("orders", 'echo "$TABLECUE_RUN_KEY" >> ../started')
        self.standby = Postgres(self.folder / "standby", settings=UNSYNCED)
        self.addCleanup(self.standby.crash)
        self.environment["POSTGRES"] = address_of(self.server, self.standby, database=self.database)
        self.ahead = self.node("a").start().await_lead()
        self.ahead.commit("orders", 1)
        self.ahead.await_run("copy", "succeeded")
        self.standby.copy_from(self.server).crash()
        self.ahead.commit("orders", 2)
        self.ahead.await_run("copy", "succeeded", 1)

    def promote(self):
        self.server.crash()
        self.addCleanup(self.server.start)
        self.standby.start().promote()

    def await_restore(self, *nodes):
        wait_until("the leader has paused the job", lambda: any(
            '"paused_by":"restore"' in send(node.address, "GET", "/v1/jobs/copy")[2] for node in nodes))
        wait_until("each has said why", lambda: all("has lost writes" in node.log() for node in nodes))

    def test_the_node_that_is_ahead_puts_them_back(self):
        self.promote()
        self.await_restore(self.ahead)
        self.assertEqual(self.ahead.commit("orders", 2)["duplicates"], 1)
        self.ahead.commit("orders", 3)
        joined = self.node("b").start().await_row(self.ahead)
        self.ahead.stop()
        self.assertEqual(len(joined.await_lead().runs("copy")), 2)
        self.says(joined.command("resume", "--paused-by", "restore", "*"), 0, "copy")
        self.assertEqual(joined.await_run("copy", "succeeded", 2)["tables"]["orders"]["from_version"], 2)
        self.assertEqual(len(self.started()), 3)

    def test_a_node_that_comes_late_tells_the_leader_and_keeps_its_copy(self):
        self.ahead.kill()
        self.promote()
        unaware = self.node("b").start().await_lead()
        self.assertEqual((len(unaware.runs("copy")), unaware.get("/v1/jobs/copy")["paused"]), (1, False))
        self.ahead.start()
        kept, = wait_until("it has kept its copy", lambda: "is kept as a backup" in self.ahead.log()
                           and list(self.ahead.data.glob("lost-writes-*")))
        self.await_restore(unaware, self.ahead)
        del self.config["journal"]
        copy = self.node("copy")
        self.says(copy.command("restore", kept), 0, "")
        self.assertEqual(len(copy.start().runs("copy")), 2)


if __name__ == "__main__":
    main()
