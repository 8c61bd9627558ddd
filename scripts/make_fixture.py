"""The work of scripts/make-fixture. Its arguments are the fixture's folder and the daemon's program."""

import json
import os
import re
import shutil
import signal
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

# These follow the clock, or are prose.
UNSTABLE_FIELDS = {"warnings", "why"}


def wait_for(what: str, find: Callable[[], T | None]) -> T:
    deadline = time.monotonic() + 60
    while not (found := find()):
        if time.monotonic() > deadline:
            sys.exit(f"gave up waiting for {what}")
        time.sleep(0.01)
    return found


class Daemon:
    """Killed at the end, which leaves its log unflushed."""

    def __init__(self, program: Path, folder: Path) -> None:
        self.log = folder / "daemon.log"
        with self.log.open("w") as output:
            self.process = subprocess.Popen([program, "serve", "--config", "tablecue.yaml"], cwd=folder, stderr=output)

    def __enter__(self) -> "Daemon":
        def address() -> re.Match[str] | None:
            if self.process.poll() is not None:
                sys.exit(self.log.read_text())
            return re.search(r"listening on (\S+)\n", self.log.read_text())

        self.url = wait_for("the daemon", address)[1]
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def text(self, path: str, body: object = None) -> str:
        with HTTP.open(self.url + path, None if body is None else json.dumps(body).encode()) as reply:
            return str(reply.read(), "utf-8")

    def get(self, path: str) -> Any:
        return json.loads(self.text(path), object_hook=lambda o: {k: o[k] for k in o if k not in UNSTABLE_FIELDS})

    def commit(self, *commits: dict[str, object]) -> None:
        self.text("/v1/commits", commits)

    def wait_for_runs(self, job: str, *expected: tuple[str, int]) -> None:
        """Each is a state and an attempt, newest first."""
        def runs() -> tuple[tuple[str, int], ...]:
            return tuple((run["state"], run["attempt"]) for run in self.get(f"/v1/runs?job={job}")["runs"])

        wait_for(f"the runs of {job}", lambda: runs() == expected)


def write_table_files(daemon: Daemon) -> None:
    daemon.text("/v1/jobs/held/pause", {})
    daemon.commit({"table": "orders", "version": 1, "operation": "WRITE", "timestamp": "2026-01-01T09:00:00Z",
                   "partitions": [{"day": "2026-01-01", "region": None}]})
    daemon.commit({"table": "events", "id": "first"})
    daemon.commit(*({"table": "sparse", "version": version} for version in range(0, 68, 2)))
    daemon.commit({"table": "remade", "version": 5, "table_id": "old"})
    wait_for("the first read", lambda: bool(daemon.get("/v1/tables/local")["version"] == 1))
    daemon.commit({"table": "local", "version": 1, "id": "noticed"})
    daemon.wait_for_runs("reads", ("succeeded", 1))
    daemon.wait_for_runs("succeeds", ("succeeded", 1))
    daemon.wait_for_runs("fails", ("failed", 1))
    daemon.wait_for_runs("retries", ("failed", 2))
    daemon.commit({"table": "days", "id": "both", "partitions": [{"day": "2026-01-01"}, {"day": "2026-01-02"}]})
    daemon.wait_for_runs("daily", ("succeeded", 1))
    wait_for("the announcement", lambda: bool(daemon.get("/v1/tables/sums")["id"]))
    daemon.text("/v1/jobs/daily/runs", {"partitions": {"from": "2026-01-02", "to": "2026-01-02"}, "token": "old"})
    daemon.process.terminate()
    daemon.process.wait()


def write_log(daemon: Daemon) -> None:
    daemon.commit({"table": "orders", "version": 2}, {"table": "remade", "version": 0, "table_id": "new"},
                  {"table": "undeclared", "event": "drop", "id": "gone"})
    file = {"key": f"delta/_delta_log/{0:020}.json", "sequencer": "0B"}
    daemon.text("/v1/feeds/s3", {"Records": [
        {"eventName": "ObjectCreated:Put", "s3": {"bucket": {"name": "lake"}, "object": file}}]})
    daemon.wait_for_runs("succeeds", ("succeeded", 1), ("succeeded", 1))
    daemon.wait_for_runs("vanishes", ("running", 1))
    daemon.text("/v1/jobs/vanishes/runs", {"token": "behind"})  # It stays queued however much time passes.

    # The daemon's one child is then that run's shim, and a run whose shim dies is unknown.
    def only_child() -> int | None:
        children = subprocess.run(["pgrep", "-P", str(daemon.process.pid)], capture_output=True).stdout.split()
        return int(children[0]) if len(children) == 1 else None

    os.kill(wait_for("the shim", only_child), signal.SIGKILL)
    daemon.wait_for_runs("vanishes", ("queued", 1), ("unknown", 1))


def read_replies(daemon: Daemon) -> dict[str, Any]:
    replies = {path: daemon.get(path) for path in ("/v1/tables", "/v1/jobs", "/v1/runs", "/v1/alerts")}
    for table in replies["/v1/tables"]["tables"]:
        path = f"/v1/tables/{table['name']}/commits"
        replies[path] = daemon.get(path)
    replies["/v1/jobs/daily/partitions"] = daemon.get("/v1/jobs/daily/partitions")
    for run in replies["/v1/runs"]["runs"]:
        if run["backfill"]:
            path = f"/v1/backfills/{run['backfill']}"
            replies[path] = daemon.get(path)
        path = f"/v1/runs/{run['key']}/log"
        replies[path] = daemon.text(path)
    return replies


def main(fixture: Path, program: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        shutil.copy(fixture / "tablecue.yaml", folder)
        shutil.copytree(fixture / "lake", folder / "lake")
        with Daemon(program, folder) as daemon:
            write_table_files(daemon)
        with Daemon(program, folder) as daemon:
            write_log(daemon)
            replies = read_replies(daemon)
        shutil.rmtree(fixture / "data", ignore_errors=True)
        # RocksDB's LOG names this machine's paths. It needs none of these to open the database.
        leave_out = shutil.ignore_patterns("LOG*", "LOCK", "OPTIONS-*", "attempts")
        shutil.copytree(folder / "data", fixture / "data", ignore=leave_out)
        for file in (fixture / "data").rglob("*"):
            if file.is_file() and scratch.encode() in file.read_bytes():
                sys.exit(f"{file} names a path of this machine")
    lines = (f"{json.dumps(path)}: {json.dumps(reply)}" for path, reply in replies.items())
    (fixture / "replies.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
