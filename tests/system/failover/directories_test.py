"""How a data directory and a database come together."""

import pathlib
import shutil

from cluster_case import ClusterTest, main

FIXTURE = pathlib.Path(__file__).resolve().parents[2] / "data/format-1"
LAST_ROW = "SELECT max(index) FROM tablecue_log"
DROP_JOURNAL = "DROP TABLE tablecue_lease, tablecue_log, tablecue_snapshot, tablecue_reports"
# A frame of just over 16 MiB that Zstandard skips, so a row that ends with it can still be read.
PADDING = rf"'\x502a4d1801010101'::bytea || repeat('x', {0x01010101})::bytea"


class Directories(ClusterTest):
    def with_a_run(self, node):
        node.start().await_lead().commit("orders", 1)
        node.await_run("copy", "succeeded")
        return node

    def goes_on(self, node):
        self.assertEqual(node.await_lead().commit("orders", 1)["duplicates"], 1)
        node.commit("orders", 2)
        self.assertEqual(node.await_run("copy", "succeeded", 1)["tables"]["orders"]["from_version"], 1)

    def once_embedded(self, name):
        node = self.node(name)
        journal = node.config.pop("journal")
        self.with_a_run(node).stop()
        node.config["journal"] = journal
        return node

    def test_an_embedded_directory_seeds_an_empty_database(self):
        first = self.once_embedded("a").start().await_lead()
        second = self.node("b").start().await_row(first)
        first.stop()
        self.goes_on(second)

    def test_a_directory_of_format_1_does_too(self):
        first, second = self.node("a"), self.node("b")
        shutil.copytree(FIXTURE / "data", first.data)
        for node in first, second:
            shutil.copytree(FIXTURE / "lake", node.folder / "lake")
            node.config["include"] = "jobs.yaml"
            del node.config["tables"], node.config["jobs"]
            text = (FIXTURE / "tablecue.yaml").read_text()
            (node.folder / "jobs.yaml").write_text(text[text.index("tables:"):])
        runs = first.start().await_lead().get("/v1/runs?limit=1000")["runs"]
        old_keys = {log.name.split(".")[0] for log in (FIXTURE / "data/logs").iterdir()}
        self.assertLessEqual(old_keys, {run["key"] for run in runs})
        second.start().await_row(first)
        first.stop()
        self.assertEqual(second.await_lead().get("/v1/runs?limit=1000")["runs"], runs)
        self.assertEqual(second.post("/v1/commits", {"table": "events", "id": "first"})["duplicates"], 1)

    def test_a_directory_with_another_history_is_refused_and_left_as_it_was(self):
        leader = self.node("a").start().await_lead()
        foreign = self.once_embedded("b")
        self.says(foreign.command("serve"), 1, "two different journals")
        self.assertEqual(leader.runs("copy"), [])
        del foreign.config["journal"]
        self.goes_on(foreign.start())

    def test_an_empty_disk_is_built_from_the_database(self):
        node = self.with_a_run(self.node("a"))
        self.lose(node)
        node.wipe()
        self.goes_on(node.start())

    def swell_until_a_snapshot(self, leader, version):
        """One large row makes a snapshot due, as a long load would. Commits `version` and the next."""
        snapshot_row = "SELECT max(index) FROM tablecue_snapshot"
        before = self.sql(snapshot_row)
        leader.commit("items", version)
        self.sql(f"UPDATE tablecue_log SET data = data || {PADDING} WHERE index = ({LAST_ROW})")
        leader.commit("items", version + 1)  # The leader looks at the size only after a new row.
        leader.wait("has written a snapshot", lambda: self.sql(snapshot_row) != before)

    def test_a_follower_whose_next_rows_are_gone_is_built_from_the_snapshot(self):
        first = self.with_a_run(self.node("a"))
        second = self.node("b").start().await_row(first)
        second.stop()
        first.commit("items", 0)
        missed, = self.sql(LAST_ROW)
        # The second snapshot drops the rows before the first, which may be taken at the swollen row itself.
        self.swell_until_a_snapshot(first, 1)
        self.swell_until_a_snapshot(first, 3)
        self.assertEqual(self.sql(f"SELECT index FROM tablecue_log WHERE index = {missed}"), [])
        second.start().await_row(first)
        first.stop()
        self.assertEqual(second.log().count("from the snapshot"), 2)
        self.assertEqual(second.await_lead().commit("items", 4)["duplicates"], 1)
        self.goes_on(second)

    def test_a_damaged_row_is_refused_and_the_last_leader_replaces_the_journal(self):
        first, second = self.with_a_run(self.node("a")), self.node("b")
        self.sql("UPDATE tablecue_log SET data = set_byte(data, length(data) - 1, get_byte(data, length(data) - 1) # 1)"
                 f" WHERE index = ({LAST_ROW})")  # A bit of its checksum.
        self.says(second.command("serve"), 1, "A damaged journal")
        first.stop()
        second.wipe()
        self.sql(DROP_JOURNAL)
        first.start().await_lead()
        second.start().await_row(first)
        first.stop()
        self.assertTrue(self.is_paused_by_restore(second.await_lead()))
        self.says(second.command("resume", "--paused-by", "restore", "*"), 0, "copy")
        self.goes_on(second)

    def test_a_backup_is_restored_into_an_emptied_database(self):
        first = self.with_a_run(self.node("a"))
        self.says(first.command("backup", self.folder / "backup"), 0, "")
        first.commit("items", 1)
        first.stop()
        first.wipe()
        self.sql(DROP_JOURNAL)
        self.says(first.command("restore", self.folder / "backup"), 0, "")
        first.start().await_lead()
        second = self.node("b").start().await_row(first)
        first.stop()
        self.assertTrue(self.is_paused_by_restore(second.await_lead()))
        self.assertEqual(second.commit("items", 1)["accepted"], 1)
        self.says(second.command("resume", "--paused-by", "restore", "*"), 0, "copy")
        self.goes_on(second)

    def test_a_backup_does_not_undo_what_the_database_holds(self):
        node = self.node("a").start().await_lead()
        self.says(node.command("backup", self.folder / "backup"), 0, "")
        node.stop()
        self.with_a_run(node).stop()
        node.wipe()
        self.says(node.command("restore", self.folder / "backup"), 0, "")
        self.goes_on(node.start())

    def test_a_node_that_leaves_for_the_embedded_journal_starts_paused(self):
        node = self.with_a_run(self.node("a"))
        node.stop()
        del node.config["journal"]
        self.assertTrue(self.is_paused_by_restore(node.start()))
        node.post("/v1/jobs/copy/resume")
        self.goes_on(node)

    def test_two_instances_share_a_database_and_nothing_else(self):
        nodes = [self.with_a_run(self.node(name, instance=name)) for name in ("eu", "us")]
        self.assertEqual(len({node.runs("copy")[0]["key"] for node in nodes}), 2)
        self.goes_on(nodes[0])
        nodes[0].stop()
        self.assertEqual(len(nodes[1].runs("copy")), 1)
        self.goes_on(nodes[1])


if __name__ == "__main__":
    main()
