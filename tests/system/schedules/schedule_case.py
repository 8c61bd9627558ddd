"""What the tests of schedules ask of the program, with and without a daemon."""

import json
import subprocess

from harness import PATIENCE_SECONDS, PROGRAM
from partition_case import PartitionTest


def fields(items, *names):
    return [tuple(item[name] for name in names) for item in items]


class ScheduleTest(PartitionTest):
    def write_config(self, **config):
        (self.folder / "tablecue.yaml").write_text(json.dumps({"listen": "127.0.0.1:0"} | config))

    def simulate(self, *options, commits=()):
        """Returns each job's simulated runs and its missed deadlines, by name.

        With tables and no `commits` the program asks a daemon for theirs, so start one first.
        """
        if commits:
            (self.folder / "commits.jsonl").write_text("\n".join(map(json.dumps, commits)))
            options += ("--commits", "commits.jsonl")
        elif self.daemon:
            options += ("--url", self.url)
        done = subprocess.run([PROGRAM, "simulate", "--json", "--limit", "100000", *options], cwd=self.folder,
                              capture_output=True, text=True, timeout=PATIENCE_SECONDS)
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        jobs = json.loads(done.stdout)["jobs"]
        return ({job["name"]: job["simulated"]["runs"] for job in jobs},
                {job["name"]: job["missed_deadlines"] for job in jobs})

    def notify(self, table, version):
        self.tablecue("notify", table, "--version", str(version))

    def oldest_first(self, job):
        return self.runs(job)[::-1]

    def printed(self, job):
        """What each of the job's succeeded runs has printed, oldest first."""
        return [self.tablecue("logs", run["key"]).strip() for run in self.oldest_first(job)
                if run["state"] == "succeeded"]
