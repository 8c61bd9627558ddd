"""Tests that share one PostgreSQL, and have a database and nodes of their own."""

import contextlib
import itertools
import pathlib
import subprocess
import sys
import tempfile
import unittest

from harness import Server, wait_until
from node import Node
from postgres_server import AS_NOBODY, PROGRAMS, Postgres, address_of

# It notes its start, and ends with the status in the file `go`. It ends too if the test's folder is removed.
HELD_COMMAND = 'echo "$TABLECUE_JOB $NODE" >> ../started; while [ -e ../started ]; do ' \
               '[ -s ../go ] && exit "$(cat ../go)"; sleep 0.05; done'
UNSYNCED = ["-F"]  # No test cuts the power.
database_numbers = itertools.count()


def job(table, command="true", timers=None, **keys):
    return {"trigger": {"table_update": {"table_names": [table], **(timers or {})}}, "run": {"command": command}} | keys


def children_of(parent):
    """Zombies too, but not the living ones that only wait for the next command."""
    children = []
    for stat in pathlib.Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            name, _, fields = stat.read_text().rpartition(")")
            state, of = fields.split()[:2]
            if int(of) == parent and (state == "Z" or not name.endswith("tablecue-idle")):
                children.append(int(stat.parent.name))
    return children


class NodesTest(unittest.TestCase):
    def setUp(self):
        self.folder = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        self.config = {"tables": {"orders": {}, "items": {}}, "jobs": {"copy": job("orders")}}
        self.environment = {}

    def node(self, name, prefix=(), **keys):
        node = Node(self.folder / name, self.config | keys, self.environment, prefix=prefix)
        self.addCleanup(node.kill)
        return node

    def serve(self, respond):
        server = Server(respond)
        self.addCleanup(server.close)
        return server

    def started(self):
        with contextlib.suppress(FileNotFoundError):
            return (self.folder / "started").read_text().splitlines()
        return []

    def hold_command(self, node, table="orders"):
        """Commits, and waits for a HELD_COMMAND to start."""
        count = len(self.started())
        node.commit(table, 1)
        wait_until("the command has started", lambda: len(self.started()) > count)

    def end_commands(self, status=0):
        (self.folder / "go").write_text(str(status))

    def says(self, done, status, words):
        self.assertEqual(done.returncode, status, done.stdout)
        self.assertIn(words, done.stdout)


class ClusterTest(NodesTest):
    """The lease is so long that it ends only when a test says so."""

    @classmethod
    def setUpClass(cls):
        cls.server = Postgres(pathlib.Path(cls.enterClassContext(tempfile.TemporaryDirectory())) / "postgres",
                              settings=UNSYNCED)
        cls.addClassCleanup(cls.server.crash)
        cls.server.create()

    def setUp(self):
        super().setUp()
        self.use_lease(3600)
        self.use_new_database()

    def use_lease(self, seconds):
        self.config["journal"] = {"postgres": "${env.POSTGRES}", "lease_seconds": seconds}

    def use_new_database(self):
        self.database = f"test{next(database_numbers)}"
        self.server.sql(f"CREATE DATABASE {self.database} STRATEGY file_copy")
        self.environment["POSTGRES"] = address_of(self.server, database=self.database)

    def sql(self, *statements):
        return self.server.sql(*statements, database=self.database)

    def pair(self, **keys_of_follower):
        leader = self.node("a").start().await_lead()
        return leader, self.node("b", **keys_of_follower).start().await_row(leader)

    def lose(self, leader):
        leader.kill()
        self.sql("UPDATE tablecue_lease SET expires_at = now()")

    def is_paused_by_restore(self, node, name="copy"):
        return "restore" in (node.get(f"/v1/jobs/{name}")["paused_by"] or "")


def main():
    if not pathlib.Path(PROGRAMS, "postgres").exists():
        sys.exit("PostgreSQL is missing: run `scripts/install-packages postgres`")
    if subprocess.call([*AS_NOBODY, "true"]) != 0:
        print("skipped: as root it needs the right to make a user namespace")
        sys.exit(77)
    unittest.main()
