"""What the tests of partitions ask of a running daemon."""

import os
import pathlib
import subprocess

from harness import PATIENCE_SECONDS, PROGRAM, DaemonTest, wait_until

ROOT = pathlib.Path(__file__).resolve().parents[3]


class PartitionTest(DaemonTest):
    def execute(self, *command, status=0):
        """Runs a program that talks to the daemon, and returns all that it prints."""
        done = subprocess.run(
            command, cwd=self.folder, env=os.environ | {"TABLECUE_URL": self.url, "no_proxy": "127.0.0.1"}, text=True,
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=PATIENCE_SECONDS)
        self.assertEqual(done.returncode, status, done.stdout)
        return done.stdout

    def tablecue(self, *arguments, status=0):
        return self.execute(PROGRAM, *arguments, status=status)

    def job(self, name):
        return self.get(f"/v1/jobs/{name}")

    def says(self, job, words):
        wait_until(f"{job} says {words!r}", lambda: words in self.job(job)["why"])

    def run_in(self, job, state):
        return wait_until(f"a run of {job} is {state}",
                          lambda: self.get(f"/v1/runs?job={job}&state={state}")["runs"])[0]

    def history(self, job):
        """Each run's partition, revision and cause, oldest first."""
        return [(run["partition"], run["revision"], run["cause"]) for run in reversed(self.runs(job))]

    def rests_after(self, job, count):
        """Returns the job's history once it has at least `count` runs and nothing left to do."""
        wait_until(f"{job} rests after {count} runs",
                   lambda: len(self.runs(job)) >= count and self.job(job)["state"] == "idle")
        return self.history(job)
