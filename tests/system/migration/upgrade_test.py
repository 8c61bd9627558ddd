"""The program under test takes over from the released one, which is killed under load. See scripts/upgrade-test."""

import contextlib
import datetime
import json
import os
import random
import shutil
import subprocess
import unittest

import audit
from harness import PROGRAM, wait_until
from migration_case import MigrationTest
from mixed_load import DAYS, HOURS, SURVIVORS, Load

RELEASED = os.environ["TABLECUE_RELEASED"]
FIRST_SEED = int(os.environ.get("TABLECUE_UPGRADE_SEED", 1))
ROUNDS = int(os.environ.get("TABLECUE_UPGRADE_ROUNDS", 5))


def picked(item, fields):
    return {field: item[field] for field in fields.split()}


def time_of(text):
    return datetime.datetime.fromisoformat(text).timestamp()


class UpgradeTest(MigrationTest):
    def states(self, job):
        return [run["state"] for run in self.runs(job)]

    def reaches(self, job, state):
        wait_until(f"a run of {job} is {state}", lambda: state in self.states(job))

    def backfill(self, job, partitions):
        request = {"partitions": {"from": partitions[0], "to": partitions[-1]}}
        return "/v1/backfills/" + self.post(f"/v1/jobs/{job}/runs", request)["id"]

    def commit(self, table, version, days=()):
        self.load.commit(self.url, {"table": table, "version": version, "partitions": [{"day": day} for day in days]})

    def await_commits(self, count):
        total = len(self.load.acknowledged) + count
        wait_until(f"{total} commits are acknowledged", lambda: len(self.load.acknowledged) >= total)

    def load_and_kill(self, seed):
        """Leaves the released program's folder with its commands running, a copy of that, and an earlier backup."""
        chance = random.Random(seed)
        self.load = load = Load(self.folder / f"{seed}-live", seed)
        self.addCleanup(load.target.close)
        self.addCleanup(load.let_all_end)
        load.configure()
        self.open(RELEASED, load.folder)

        self.commit("once", 0)
        self.reaches("broken", "failed")
        self.reaches("paused", "succeeded")
        wait_until("a retry waits", lambda: any(run["retry_at"] for run in self.runs("long_retry")))
        self.post("/v1/jobs/paused/pause")
        self.commit("late", 0, DAYS[:1])
        self.held_backfill = self.backfill("pairs", DAYS[1:4])
        self.assertEqual(self.get(self.held_backfill)["held"], 3)
        self.queued_backfill = self.backfill("history", HOURS)
        senders = load.start_senders(self.url)
        self.await_commits(chance.randrange(50, 300))

        self.backup, self.backed_up = self.folder / f"{seed}-backup", list(load.acknowledged)
        self.post("/v1/backup", {"directory": str(self.backup)})
        for job in SURVIVORS:
            self.commit(job, 0)
            self.reaches(job, "running")
        self.commit("lacks_permit", 0)
        self.reaches("lacks_permit", "queued")
        load.configure(without="removed")
        self.post("/v1/reload")
        self.due_at = time_of(self.get("/v1/jobs/long_quiet")["due_at"])
        self.await_commits(chance.randrange(1, 100))

        self.kill()
        for sender in senders:
            sender.join()
        self.killed_at = datetime.datetime.now().timestamp()
        return shutil.copytree(load.folder, self.folder / f"{seed}-killed")

    def stored_facts(self):
        """What the API tells of the time before the kill, less all that may change as the daemon goes on."""
        def is_old(time):
            return time and time_of(time) < self.killed_at

        facts = {}
        for run in self.listed("/v1/runs"):
            if is_old(run["created_at"]):
                facts[run["key"]] = picked(run, "job partition created_at backfill")
            if is_old(run["ended_at"]):
                facts[run["key"]] |= picked(run, "cause tables revision window state attempt exit_code ended_at")
            if run["job"] == "long_retry":
                facts[run["key"]] |= picked(run, "tables state attempt retry_at")
        for table in self.load.tables:
            facts[table] = [picked(commit, "version id partitions received_at")
                            for commit in self.listed(f"/v1/tables/{table}/commits") if is_old(commit["received_at"])]
        for job in ("paused", "long_quiet", "long_retry", "broken"):
            facts[f"job {job}"] = picked(self.get(f"/v1/jobs/{job}"), "state paused pending_tables unfinished_runs")
        facts["alerts"] = [picked(alert, "id event job run") for alert in self.listed("/v1/alerts")
                           if is_old(alert["raised_at"])]
        facts["waiting partitions"] = [picked(partition, "partition state") for partition in
                                       self.listed("/v1/jobs/pairs/partitions") if partition["partition"] != DAYS[0]]
        facts["held backfill"] = picked(self.get(self.held_backfill), "total held counts")
        facts["queued backfill"] = self.get(self.queued_backfill)["total"]
        return facts

    def assert_knows(self, commits):
        self.assertEqual(self.post("/v1/commits", commits)["duplicates"], len(commits))

    def take_over(self):
        """Starts the program under test, and lets all work end."""
        load = self.load
        load.gates["first_gate"].close()
        wait_until("a command ends with no daemon", (load.folder / "ends_meanwhile.ended").exists)
        self.open(PROGRAM, load.folder)
        self.assert_knows(load.acknowledged)
        self.assertAlmostEqual(time_of(self.get("/v1/jobs/long_quiet")["due_at"]), self.due_at, delta=1)
        self.assertTrue(self.get("/v1/jobs/paused")["paused"])
        self.assertEqual(self.get(self.held_backfill)["held"], 3)
        for job in SURVIVORS.keys() - {"ends_meanwhile"}:
            self.assertEqual(self.states(job), ["running"], job)

        load.let_all_end()
        (load.folder / "mended").touch()
        load.commit(self.url, *(sent[-1] for sent in load.sent.values()))  # These may have had no answer.
        load.commit(self.url, *({"table": table, "version": len(load.sent[table])} for table in "ab"))
        self.commit("late", 1, DAYS)
        self.commit("days", len(load.sent["days"]), DAYS)
        self.commit("once", 1)
        self.post("/v1/jobs/paused/resume")
        self.post("/v1/jobs/long_quiet/runs")
        self.post("/v1/jobs/long_retry/pause")
        self.cancel(self.runs("long_retry")[0]["key"])

    def faults(self):
        busy = [job["why"] for job in self.listed("/v1/jobs") if job["state"] not in ("idle", "failed", "paused")]
        busy += [path for path in (self.held_backfill, self.queued_backfill) if not self.get(path)["done"]]
        announced = [commit["id"] for commit in reversed(self.listed("/v1/tables/sums/commits"))]
        return busy or list(audit.faults(self.load, self.listed("/v1/runs"), announced))

    def test_all_work_is_done_once(self):
        for seed in range(FIRST_SEED, FIRST_SEED + ROUNDS):
            self.load_and_kill(seed)
            self.take_over()
            with contextlib.suppress(TimeoutError):
                wait_until("all work is done", lambda: not self.faults())
            self.assertEqual(self.faults(), [], f"seed {seed}")
            self.stop()
            print(f"seed {seed}: {len(self.load.acknowledged)} commits, {len(self.load.receipts())} starts, no fault")

    def leave_loaded_folder(self):
        killed = self.load_and_kill(FIRST_SEED)
        self.load.let_all_end()  # A daemon on a copy would find their locks free, and end them.
        self.stop()
        return killed

    def test_both_programs_tell_the_same_though_the_first_start_is_killed(self):
        killed = self.leave_loaded_folder()
        with self.copy_of(killed) as copy:
            self.open(RELEASED, copy)
            expected = self.stored_facts()
        with self.copy_of(killed) as copy:
            self.open(PROGRAM, copy)
            self.assert_same(self.stored_facts(), expected, "beside the released program")
        print(f"killed at {self.kill_at_each_step(killed, self.stored_facts)} steps")

    def test_a_backup_by_the_released_program_restores(self):
        killed = self.leave_loaded_folder()

        def restored_by(program):
            with self.copy_of(killed) as copy:
                shutil.rmtree(copy / "data")
                subprocess.run([program, "restore", self.backup], cwd=copy, check=True, stdout=subprocess.DEVNULL)
                self.open(program, copy)
                self.assert_knows(self.backed_up)
                self.assertTrue(all(job["paused"] for job in self.listed("/v1/jobs")))
                self.assertEqual(self.states("history"), ["unknown"] * len(HOURS))
                return self.stored_facts()

        self.assert_same(restored_by(PROGRAM), restored_by(RELEASED), "beside the released program")

    def test_stored_partitions_keep_their_names_and_revisions(self):
        columns = {"regions": ["region", "day"], "stores": ["day", "store"], "weeks": ["year", "week"],
                   "months": "month"}
        values = {"region": "eu/west", "day": "20260113", "store": 5, "year": 2026, "week": 3, "month": "2026-02"}
        (self.folder / "tablecue.yaml").write_text(json.dumps({"listen": "127.0.0.1:0", "tables": {"t": {}}, "jobs": {
            name: {"trigger": {"table_update": {"table_names": ["t"], "partition_by": by}}, "run": {"command": "true"}}
            for name, by in columns.items()}}))
        for version, program in enumerate((RELEASED, PROGRAM)):
            self.stop()
            self.open(program, self.folder)
            self.post("/v1/commits", {"table": "t", "version": version, "partitions": [values]})
            wait_until("each job has run", lambda: all(self.states(job) == ["succeeded"] * (version + 1)
                                                       for job in columns))

        stored = {job: [(item["partition"], item["revision"]) for item in self.listed(f"/v1/jobs/{job}/partitions")]
                  for job in columns}
        self.assertEqual(stored, {"regions": [("region=eu%2Fwest/day=2026-01-13", 2)], "months": [("2026-02", 2)],
                                  "stores": [("day=2026-01-13/store=5", 1), ("2026-01-13T05", 1)],
                                  "weeks": [("2026-W03", 1), ("2026-03", 1)]})
        self.assertEqual(self.runs("regions")[0]["window"]["start"], "2026-01-13T00:00:00Z")
        warned = [job for job in columns if "read another way" in "".join(self.get(f"/v1/jobs/{job}")["warnings"])]
        self.assertEqual(warned, ["stores", "weeks"])


if __name__ == "__main__":
    unittest.main()
