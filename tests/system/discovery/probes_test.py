"""Tables that a command tells of."""

import pathlib
import shutil
import unittest

from discovery_case import POLL, DiscoveryTest, job
from local_tables import write_whole
from partition_case import ROOT

VALUES = ("from_value", "value")
ECHO = ["echo", "{{job.trigger.table_update.from_value}}..{{job.trigger.table_update.value}}"]


def has_ended(pid):
    try:
        return pathlib.Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except (FileNotFoundError, ProcessLookupError):
        return True


class Probes(DiscoveryTest):
    def probe(self, command, poll=POLL):
        self.write_config(tables={"t": {"probe": command, "poll_seconds": poll}}, jobs={"j": job("t", command=ECHO)},
                          limits={"max_read_failure_seconds": 1})

    def begin(self, text, poll=POLL):
        write_whole(self.folder / "mark", text)
        self.probe(["cat", "mark"], poll)
        self.start()
        self.wait("it has been read", lambda: self.find("tables", "t")["id"])

    def change(self, text, value):
        count = len(self.runs("j"))
        write_whole(self.folder / "mark", text)
        self.wait("it runs", lambda: len(self.runs("j")) > count)
        return self.ranges("j", "t", value, VALUES)

    def test_each_new_output_is_a_change(self):
        self.begin("a\n")
        self.change(" b@1\t2 \r\n", "b@1\t2")
        self.restart()
        self.change("\n", "")
        self.assertEqual(self.change("a", "a"), [(None, "b@1\t2"), ("b@1\t2", ""), ("", "a")])
        self.assertEqual(self.printed("j"), ["..b@1\t2", "b@1\t2..", "..a"])

    def test_a_table_that_is_empty_at_first(self):
        self.probe("cat mark; echo >> tries")
        write_whole(self.folder / "mark", "\n")
        self.start()
        self.wait("it has run twice", lambda: (self.folder / "tries").exists()
                  and len((self.folder / "tries").read_text()) > 1)
        self.assertEqual(self.change("a", "a"), [(None, "a")])

    def test_a_failure_marks_the_job_until_it_passes(self):
        self.begin("a")
        (self.folder / "mark").unlink()
        self.assertIn("No such file", self.job_is("j", "error"))
        self.assertEqual(self.change("b", "b"), [(None, "b")])
        self.assertEqual(self.alert_kinds(), ["trigger_error", "trigger_recovered"])

    def test_a_notice_has_it_run_at_once(self):
        self.begin("a", poll=0)
        write_whole(self.folder / "mark", "b")
        self.post("/v1/commits", {"table": "t", "id": "anything"})
        self.assertEqual(self.ranges("j", "t", "b", VALUES), [(None, "b")])

    def test_check_says_what_is_wrong(self):
        for command, phrase in [("echo a; echo b", "not one line"), ("printf %01001d 1", "at most 1000 bytes"),
                                ("yes", "printed more than"), ("echo no such table >&2; exit 3", "no such table"),
                                (["./absent"], "absent"), ({"command": "sleep 60", "timeout_seconds": 0.2}, "time")]:
            with self.subTest(command):
                self.probe(command)
                self.check_says(0, 'table "t" cannot be read', phrase)

    def test_its_settings_and_what_it_leaves_running(self):
        (self.folder / "below").mkdir()
        self.probe({"command": 'sleep 60 & echo $! > "$NAME"', "env": {"NAME": "pid"}, "working_dir": "below"})
        self.assertEqual(self.check(), (0, ""))
        left = int((self.folder / "below/pid").read_text())
        self.wait("it has ended", lambda: has_ended(left), patience=30)  # Left alone, it would sleep for 60 s.

    def test_probes_that_keep_failing_hold_up_no_other(self):
        stuck = {f"s{number}": {"probe": f"[ -e tried{number} ] && sleep 60; touch tried{number}; false",
                                "poll_seconds": POLL} for number in range(14)}
        write_whole(self.folder / "mark", "a")
        self.write_config(tables=stuck | {"t": {"probe": "cat mark", "poll_seconds": POLL}}, jobs={"j": job("t")})
        self.start()
        self.wait("each has failed", lambda: len(list(self.folder.glob("tried*"))) == 14)
        self.wait("it has been read", lambda: self.find("tables", "t")["id"])
        self.assertEqual(self.change("b", "b"), [(None, "b")])
        self.daemon.terminate()
        self.daemon.wait()


class Recipe(DiscoveryTest):
    def test_dbt_builds_what_follows_the_updated_tables(self):
        shutil.copytree(ROOT / "configs/probes/dbt", self.folder, dirs_exist_ok=True)
        self.options = ["--var", "listen=127.0.0.1:0", "--var", "seconds=0.1", "--var", "dbt=echo",
                        "--var", "psql=./psql"]
        write_whole(self.folder / "psql", '#!/bin/sh\nfor query; do :; done\ncat "${query##* }"\n')
        (self.folder / "psql").chmod(0o755)
        for name in ("orders", "customers", "refunds"):
            write_whole(self.folder / name, "1")
        self.start()
        self.wait("all are read", lambda: all(table["id"] for table in self.get("/v1/tables")["tables"]))
        self.tablecue("pause", "build")
        for name in ("orders", "refunds"):
            write_whole(self.folder / name, "2")
        self.wait("both have changed", lambda: len(self.job("build")["pending_tables"]) == 2)
        self.tablecue("resume", "build")
        self.assertEqual(self.run_in("build", "succeeded")["updated_tables"], ["shop.orders", "shop.refunds"])
        self.assertEqual(self.printed("build"), ["build --select source:shop.orders+ source:shop.refunds+"])


if __name__ == "__main__":
    unittest.main()
