"""The work of scripts/make-fixture. Its arguments are the fixture's folder and the daemon's program."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))

# The daemon stores the paths of its configuration and of a backup. This names its folder wherever that is.
HERE = "/proc/self/cwd"

PRODUCTS = ("data", "backup", "lake", "replies.json")

SCHEMA = Path(__file__).resolve().parents[1] / "storage/records/records.proto"

# The time of every file in lake/. A file is known by its time, which git does not keep, so the test sets it again.
WRITTEN_AT = 1767258000

# The job of each readable table.
READERS = {"local": "reads", "found.clicks": "compact.clicks", "iceberg": "snapshots", "landing": "imports",
           "probed": "copies"}

# These follow the clock, belong to one process, or are prose that is not stored.
UNSTABLE_FIELDS = {"due_at", "failing_recipients", "next_tick", "waiting_for_jobs", "warnings", "why"}


def wait_for(what: str, find: Callable[[], T | None]) -> T:
    deadline = time.monotonic() + 60
    while not (found := find()):
        if time.monotonic() > deadline:
            sys.exit(f"gave up waiting for {what}")
        time.sleep(0.01)
    return found


def stable_part(reply: dict[str, Any]) -> dict[str, Any]:
    unstable = UNSTABLE_FIELDS | ({"message"} if reply.get("state") == "queued" else set())
    return {field: value for field, value in reply.items() if field not in unstable}


class Daemon:
    """Killed at the end, which leaves its log unflushed."""

    def __init__(self, program: Path, folder: Path, receiver: str, *options: str) -> None:
        self.folder = folder
        self.log = folder / "daemon.log"
        variables = {"LAKE": str(folder / "lake"), "STARTS": str(folder / "starts"), "RECEIVER": receiver}
        with self.log.open("w") as output:
            self.process = subprocess.Popen([program, "serve", "--config", f"{HERE}/tablecue.yaml", *options],
                                            cwd=folder, env=os.environ | variables, stderr=output)

    def __enter__(self) -> "Daemon":
        def address() -> re.Match[str] | None:
            if self.process.poll() is not None:
                sys.exit(self.log.read_text())
            return re.search(r"listening on (\S+)\n", self.log.read_text())

        try:
            self.url = wait_for("the daemon", address)[1]
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def text(self, path: str, body: object = None) -> str:
        with HTTP.open(self.url + path, None if body is None else json.dumps(body).encode()) as reply:
            return str(reply.read(), "utf-8")

    def get(self, path: str) -> Any:
        return json.loads(self.text(path), object_hook=stable_part)

    def post(self, path: str, **body: object) -> Any:
        return json.loads(self.text(path, body))

    def commit(self, table: str, **fields: object) -> None:
        self.post("/v1/commits", table=table, **fields)

    def backfill(self, job: str, first: str, last: str, **fields: object) -> str:
        return "/v1/backfills/" + str(
            self.post(f"/v1/jobs/{job}/runs", partitions={"from": first, "to": last}, **fields)["id"])

    def report_object(self, key: str) -> None:
        file = {"key": key, "size": 5, "eTag": "e1", "sequencer": "0B"}
        self.post("/v1/feeds/s3",
                  Records=[{"eventName": "ObjectCreated:Put", "s3": {"bucket": {"name": "lake"}, "object": file}}])

    def runs(self, job: str) -> Any:
        return self.get(f"/v1/runs?job={job}")["runs"]

    def wait_for_runs(self, job: str, *states: str) -> None:
        """Oldest first."""
        wait_for(f"the runs of {job}", lambda: tuple(run["state"] for run in reversed(self.runs(job))) == states)


def write_file(path: Path, text: str) -> None:
    """No reader sees a part of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(".draft")
    draft.write_text(text)
    os.utime(draft, (WRITTEN_AT, WRITTEN_AT))
    draft.rename(path)


def write_delta(table: Path, version: int, day: str) -> None:
    actions: list[object] = [{"commitInfo": {"timestamp": 1000 * (WRITTEN_AT + version), "operation": "WRITE"}}]
    if version == 0:
        actions.append({"metaData": {"id": f"id-of-{table.name}", "partitionColumns": ["day"]}})
    actions.append({"add": {"path": f"{version}.parquet", "partitionValues": {"day": day}, "dataChange": True}})
    write_file(table / f"_delta_log/{version:020}.json", "".join(json.dumps(action) + "\n" for action in actions))


def write_iceberg(table: Path, version: int) -> None:
    moves = [{"snapshot-id": number, "timestamp-ms": 1000 * (WRITTEN_AT + number)} for number in range(1, version + 1)]
    snapshots = [move | {"parent-snapshot-id": number or -1, "sequence-number": number + 1}
                 for number, move in enumerate(moves)]
    write_file(table / f"metadata/v{version}.metadata.json", json.dumps({
        "format-version": 2, "table-uuid": "id-of-iceberg", "location": f"{HERE}/lake/iceberg",
        "last-updated-ms": moves[-1]["timestamp-ms"], "current-snapshot-id": version, "snapshot-log": moves,
        "snapshots": snapshots}) + "\n")
    write_file(table / "metadata/version-hint.text", str(version))


def write_history(lake: Path) -> None:
    write_delta(lake / "local", 0, "2026-01-01")
    write_delta(lake / "found/clicks", 0, "2026-01-01")
    write_iceberg(lake / "iceberg", 1)
    write_file(lake / "landing/1.csv", "1\n")
    write_file(lake / "watermark", "1\n")


def days(*numbers: int, **dimensions: str | None) -> list[dict[str, str | None]]:
    return [{"day": f"2026-01-{number:02}"} | dimensions for number in numbers]


def take_ticks(daemon: Daemon) -> None:
    wait_for("a tick", lambda: bool(daemon.runs("ticks")))
    daemon.post("/v1/jobs/ticks/pause")
    wait_for("a deadline", lambda: bool(daemon.runs("late")))
    daemon.backfill("yearly", "2021-01-01", "2022-01-01")
    daemon.wait_for_runs("yearly", "succeeded", "succeeded")


def change_readable_tables(daemon: Daemon) -> None:
    def are_read() -> bool:
        return READERS.keys() <= {table["name"] for table in daemon.get("/v1/tables")["tables"]
                                  if table["commit_timestamp"]}

    wait_for("the first reads", are_read)
    lake = daemon.folder / "lake"
    write_delta(lake / "local", 1, "2026-01-02")
    write_delta(lake / "found/clicks", 1, "2026-01-02")
    write_iceberg(lake / "iceberg", 2)
    write_file(lake / "landing/2.csv", "2\n")
    write_file(lake / "watermark", "2\n")
    for table, job in READERS.items():
        daemon.commit(table, id="noticed")
        daemon.wait_for_runs(job, "succeeded")


def finish_work(daemon: Daemon) -> None:
    """While the pool is open."""
    daemon.post("/v1/jobs/held/pause", reason="for the next release")
    daemon.commit("orders", version=1, operation="WRITE", timestamp="2026-01-01T09:00:00Z",
                  partitions=days(1, region=None))
    daemon.commit("events", id="first")
    daemon.text("/v1/commits", [{"table": "sparse", "version": version} for version in range(0, 68, 2)])
    daemon.commit("remade", version=5, table_id="old")
    daemon.commit("checked", version=1)
    daemon.commit("days", id="three", partitions=days(1, 2, 3))
    daemon.report_object("inbox/first.csv")
    daemon.wait_for_runs("loads", "succeeded")
    daemon.commit("regions", version=1, partitions=days(1, region="eu") + days(4, region="us"))
    for job in ("succeeds", "sales.report", "sales.removed", "publish", "daily", "totals", "regional"):
        daemon.wait_for_runs(job, "succeeded")
    daemon.wait_for_runs("fails", "failed")
    daemon.wait_for_runs("retries", "running")
    chain = daemon.backfill("daily", "2026-01-01", "2026-01-01", downstream=True, token="chain")
    wait_for("the backfill", lambda: bool(daemon.get(chain)["done"]))
    daemon.wait_for_runs("totals", "succeeded", "succeeded")


def leave_work(daemon: Daemon) -> None:
    """While the pool is closed."""
    (daemon.folder / "starts.fail").touch()
    daemon.wait_for_runs("retries", "queued")
    daemon.post("/v1/jobs/posts/runs", token="posted")
    daemon.commit("checked", version=2)
    daemon.wait_for_runs("check", "succeeded", "queued")
    daemon.post(daemon.backfill("daily", "2025-12-31", "2025-12-31") + "/cancel")
    daemon.commit("orders", version=2, partitions=days(2))
    daemon.wait_for_runs("daily", "succeeded", "succeeded", "cancelled", "queued")
    daemon.backfill("daily", "2026-01-03", "2026-01-03", token="waiting")  # Held, since orders lacks that day.
    for job in ("succeeds", "sales.report"):
        daemon.wait_for_runs(job, "succeeded", "succeeded")
    daemon.commit("remade", version=0, table_id="new")
    daemon.commit("undeclared", event="drop", id="gone")
    daemon.post("/api/v1/lineage", eventType="START", eventTime="2026-01-01T09:00:00Z", run={"runId": "r1"},
                job={"namespace": "etl", "name": "load"}, outputs=[{"namespace": "hive", "name": "traced"}])
    daemon.report_object(f"delta/_delta_log/{0:020}.json")
    daemon.wait_for_runs("vanishes", "unknown")
    next_tick = int(time.time()) + 1
    wait_for("a tick to skip", lambda: time.time() > next_tick)
    daemon.post("/v1/jobs/ticks/skip")


def read_replies(daemon: Daemon) -> dict[str, Any]:
    replies: dict[str, Any] = {}

    def ask(path: str) -> Any:
        replies[path] = daemon.text(path) if path.endswith(("/log", "/files")) else daemon.get(path)
        return replies[path]

    for path in ("/v1/alerts", "/v1/audit", "/v1/teams"):
        ask(path)
    for table in ask("/v1/tables")["tables"]:
        ask(f"/v1/tables/{table['name']}/commits")
    for job in ask("/v1/jobs")["jobs"]:
        if job["partitioned"]:
            ask(f"/v1/jobs/{job['name']}/partitions")
    for run in ask("/v1/runs")["runs"]:
        if run["backfill"]:
            ask(f"/v1/backfills/{run['backfill']}")
        if run["job"] in ("loads", "imports"):
            ask(f"/v1/runs/{run['key']}/files")
        if run["started_at"]:
            ask(f"/v1/runs/{run['key']}/log")
    return replies


def write_folder(program: Path, folder: Path, receiver: str) -> None:
    """What the first daemon stores ends up in a table file, and what the second stores stays in RocksDB's log."""
    write_history(folder / "lake")
    removed = folder / "sales/removed.yaml"
    removed.write_text(json.dumps({"jobs": {"sales.removed": {
        "trigger": {"table_update": {"table_names": ["events"]}}, "run": {"command": "true", "working_dir": "/"}}}}))
    with Daemon(program, folder, receiver, "--var", "slots=4", "--var", "deadline=* * * * * ?") as daemon:
        take_ticks(daemon)
        change_readable_tables(daemon)
        finish_work(daemon)
        removed.write_text("mistake: true\n")
        daemon.post("/v1/reload")
        removed.unlink()
        daemon.process.terminate()
        daemon.process.wait()
    with Daemon(program, folder, receiver) as daemon:
        leave_work(daemon)
        for job in ("ticks", "late"):
            wait_for(f"the runs of {job}", lambda: not daemon.get(f"/v1/jobs/{job}")["unfinished_runs"])
        lines = [f"{json.dumps(path)}: {json.dumps(reply)}" for path, reply in read_replies(daemon).items()]
    (folder / "replies.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def back_up(program: Path, folder: Path, receiver: str) -> None:
    with Daemon(program, folder, receiver) as daemon:
        daemon.post("/v1/backup", directory=f"{HERE}/backup")


def main(fixture: Path, program: Path) -> None:
    for name in PRODUCTS:
        if (fixture / name).exists():
            sys.exit(f"{fixture / name} exists, and a fixture is never made again")
    with tempfile.TemporaryDirectory() as scratch, socket.socket() as receiver:
        receiver.bind(("127.0.0.1", 0))  # It never listens, so alerts stay unsent.
        folder = shutil.copytree(fixture, Path(scratch, "work"))
        address = f"http://127.0.0.1:{receiver.getsockname()[1]}"
        write_folder(program, folder, address)
        # RocksDB's LOG names this machine's paths. It needs none of these to open the database.
        leave_out = shutil.ignore_patterns("LOG*", "LOCK", "OPTIONS-*", "attempts", "daemon.log", "starts*")
        made = shutil.copytree(folder, Path(scratch, "made"), ignore=leave_out)
        back_up(program, folder, address)  # After that copy, since it flushes the log.
        shutil.copytree(folder / "backup", made / "backup", ignore=leave_out)
        for file in made.rglob("*"):
            if file.is_file() and scratch.encode() in file.read_bytes():
                sys.exit(f"{file.relative_to(made)} names a path of this machine")
        for name in PRODUCTS:
            shutil.move(made / name, fixture)
    shutil.copy(SCHEMA, fixture)


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
