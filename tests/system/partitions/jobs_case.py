"""Runs a daemon on jobs that a test writes out, and holds their runs until the test lets them through."""

import json

from harness import wait_until
from partition_case import PartitionTest

# Notes its partition, and ends once that is let through, or the test's folder is gone.
GATED = ('echo "$TABLECUE_PARTITION" >> "$TABLECUE_JOB.started"; '
         'while [ -e tablecue.yaml ] && [ ! -e "open-$TABLECUE_PARTITION" ] && [ ! -e open-all ]; do sleep 0.02; done')


def job(tables, command="true", partition_by="day", condition="ANY_UPDATED", **keys):
    update = {"table_names": tables, "condition": condition} | ({"partition_by": partition_by} if partition_by else {})
    return {"trigger": {"table_update": update}, "run": {"command": command}} | keys


class JobsTest(PartitionTest):
    def write_jobs(self, tables, **jobs):
        tables = tables if isinstance(tables, dict) else {name: {} for name in tables}
        config = {"listen": "127.0.0.1:0", "tables": tables, "jobs": jobs}
        (self.folder / "tablecue.yaml").write_text(json.dumps(config))

    def serve_jobs(self, tables, **jobs):
        self.write_jobs(tables, **jobs)
        self.start()

    def commit(self, table, version, *partitions):
        self.post("/v1/commits", {"table": table, "version": version, "partitions": partitions})

    def notify(self, table, version, day):
        self.tablecue("notify", table, "--version", str(version), "--partition", f"day={day}")

    def backfill(self, name, first, last):
        return self.post(f"/v1/jobs/{name}/runs", {"partitions": {"from": first, "to": last}})

    def counts(self, backfill):
        counts = self.get(f"/v1/backfills/{backfill['id']}")["counts"]
        return {state: count for state, count in counts.items() if count}

    def let_through(self, *partitions):
        for partition in partitions:
            (self.folder / f"open-{partition}").touch()

    def has_started(self, name, partitions):
        file = self.folder / f"{name}.started"
        wait_until(f"{name} has started {partitions}",
                   lambda: file.exists() and len(file.read_text().split()) >= len(partitions))
        self.assertEqual(file.read_text().split(), partitions)

    def states(self, name):
        return {item["partition"]: item["state"] for item in self.get(f"/v1/jobs/{name}/partitions")["partitions"]}
