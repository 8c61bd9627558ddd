"""A leader is lost in the middle of a statement, and PostgreSQL is not told, so its session keeps its locks."""

import concurrent.futures
import contextlib
import itertools
import socket
import threading

from cluster_case import ClusterTest, main
from harness import wait_until
from node import send
from postgres_server import PASSWORD, address_of

SYNC = b"S\0\0\0\4"  # The message that ends a statement. PostgreSQL has run it by then, but has not committed.
user_numbers = itertools.count()


class Link:
    """A way to PostgreSQL. Once it is cut, it passes each connection's next statement up to its Sync, and no more."""

    def __init__(self, server):
        self._server = server
        self._sockets = [socket.create_server((server.host, 0))]
        self.host, self.port = self._sockets[0].getsockname()
        self.is_cut = False
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while not self.is_cut:
                ends = self._sockets[0].accept()[0], socket.create_connection((self._server.host, self._server.port))
                self._sockets += ends
                for direction in ends, ends[::-1]:
                    threading.Thread(target=self._pass_on, args=direction, daemon=True).start()

    def _pass_on(self, source, sink):
        with contextlib.suppress(OSError):
            while (data := source.recv(1 << 16)) and not self.is_cut:
                sink.sendall(data)
            sink.sendall(data.removesuffix(SYNC))

    def close(self):
        for end in self._sockets:
            with contextlib.suppress(OSError), end:
                end.shutdown(socket.SHUT_RDWR)


class HalfSentStatement(ClusterTest):
    user = "tablecue"

    def use_new_user(self):
        """An ordinary one, for the nodes that are made from now on."""
        self.user = f"user{next(user_numbers)}"
        self.sql(f"CREATE USER {self.user} PASSWORD '{PASSWORD}'", f"GRANT CREATE ON SCHEMA public TO {self.user}")
        self.environment["POSTGRES"] = address_of(self.server, database=self.database, user=self.user)

    def leader_behind_a_link(self, name="a", **keys):
        link = Link(self.server)
        self.addCleanup(link.close)
        leader = self.node(name, **keys)
        leader.environment["POSTGRES"] = address_of(link, database=self.database, user=self.user)
        leader.start().await_lead().commit("orders", 1)
        leader.await_run("copy", "succeeded")
        return leader, link

    def stuck_sessions(self, words):
        return self.sql("SELECT pid FROM pg_stat_activity WHERE datname = current_database()"
                        f" AND backend_xid IS NOT NULL AND wait_event = 'ClientRead' AND query LIKE '%{words}%'")

    def lose_within_a_commit(self, leader, link):
        """Returns the id of the session that it leaves."""
        known = set(self.stuck_sessions("INTO tablecue_log"))
        link.is_cut = True
        with concurrent.futures.ThreadPoolExecutor() as pool:
            reply = pool.submit(send, leader.address, "POST", "/v1/commits", {"table": "orders", "version": 2})
            left, = wait_until("a row is half sent", lambda: set(self.stuck_sessions("INTO tablecue_log")) - known)
            leader.kill()
        self.assertNotEqual(reply.result()[0], 200)
        return left

    def expect_work_to_go_on(self, follower):
        self.assertEqual(follower.await_lead().commit("orders", 2)["accepted"], 1)
        self.assertEqual(follower.await_run("copy", "succeeded", 1)["tables"]["orders"]["from_version"], 1)

    def test_a_row_does_not_keep_a_follower_from_taking_over(self):
        leader, link = self.leader_behind_a_link()
        follower = self.node("b").start().await_row(leader)
        self.lose_within_a_commit(leader, link)
        self.lose(leader)
        self.expect_work_to_go_on(follower)

    def test_nor_does_a_renewal_of_the_lease(self):
        self.use_lease(2)
        leader, link = self.leader_behind_a_link()
        link.is_cut = True
        wait_until("a renewal is half sent", lambda: self.stuck_sessions("UPDATE tablecue_lease"))
        leader.kill()
        self.expect_work_to_go_on(self.node("b").start())

    def test_the_sessions_of_another_instance_are_left_alone(self):
        other = self.lose_within_a_commit(*self.leader_behind_a_link("other", instance="other"))
        self.node("b").start().await_lead()
        self.assertEqual(self.stuck_sessions("INTO tablecue_log"), [other])

    def lose_the_leader_of_another_user(self, *roles):
        """Returns the follower, whose user has these roles, and the session that is left."""
        self.use_new_user()
        leader, link = self.leader_behind_a_link()
        self.use_new_user()
        self.sql(*(f"GRANT {what} TO {self.user}" for what in ("ALL ON ALL TABLES IN SCHEMA public", *roles)))
        follower = self.node("b").start().await_row(leader)
        left = self.lose_within_a_commit(leader, link)
        self.lose(leader)
        return follower, left

    def test_the_session_of_another_user_is_ended_too(self):
        self.expect_work_to_go_on(self.lose_the_leader_of_another_user("pg_signal_backend")[0])

    def test_a_follower_that_may_not_end_it_says_so_and_leads_once_it_is_gone(self):
        follower, left = self.lose_the_leader_of_another_user()
        follower.wait("names the cause", lambda: "pg_signal_backend" in follower.log())
        self.sql(f"SELECT pg_terminate_backend({left})")
        self.expect_work_to_go_on(follower)

    def test_a_user_who_may_end_no_session_still_leads(self):
        self.use_new_user()
        self.sql("REVOKE EXECUTE ON FUNCTION pg_terminate_backend FROM PUBLIC")
        node = self.node("a").start().await_lead()
        self.assertEqual(node.commit("orders", 1)["accepted"], 1)
        self.assertIn("permission denied for function pg_terminate_backend", node.log())


if __name__ == "__main__":
    main()
