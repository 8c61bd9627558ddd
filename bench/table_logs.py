"""What reading a table's own log costs the daemon. Run it through scripts/bench-table-logs. All tables are
model-written."""

import contextlib
import json
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
import uuid
from pathlib import Path
from typing import Any, Callable, Iterator

import pyarrow as pa
import pyarrow.parquet as pq

REPEATS = 3
METADATA = {"id": "a", "partitionColumns": ["day"]}


class Daemon:
    def __init__(self, pid: int, url: str) -> None:
        self._pid, self.url = pid, url

    def wait_for(self, is_read: Callable[[Any], bool]) -> None:
        deadline = time.monotonic() + 300
        while not is_read(json.load(urllib.request.urlopen(self.url + "/v1/tables/t"))):
            if time.monotonic() > deadline:
                sys.exit("the table was not read in five minutes")
            time.sleep(0.05)

    def cpu_seconds(self) -> float:
        return time.clock_gettime((~self._pid << 3) | 2)  # The id of another process's CPU clock on Linux.

    def peak_mib(self) -> float:
        return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{self._pid}/status").read_text())[0]) / 1024


@contextlib.contextmanager
def serving(folder: Path, table_format: str) -> Iterator[Daemon]:
    (folder / "tablecue.yaml").write_text(json.dumps({
        "listen": "127.0.0.1:0", "tables": {"t": {"location": "t", "format": table_format}},
        "jobs": {"j": {"trigger": {"table_update": {"table_names": ["t"], "wait_after_last_change_seconds": 3600}},
                       "run": {"command": ["true"]}}}}))
    log = folder / "daemon.log"
    with log.open("w") as output, subprocess.Popen([sys.argv[1], "serve"], cwd=folder, stderr=output,
                                                   stdout=output) as process:
        try:
            while not (urls := re.findall(r"listening on (\S+)", log.read_text())):
                if process.poll() is not None:
                    sys.exit(log.read_text())
                time.sleep(0.01)
            yield Daemon(process.pid, urls[0])
        finally:
            process.terminate()


def write(path: Path, *lines: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))


def write_delta(table: Path, first: int, last: int) -> Callable[[Any], bool]:
    for version in range(first, last + 1):
        start: list[object] = [] if version else [{"protocol": {"minReaderVersion": 1}}, {"metaData": METADATA}]
        write(table / f"_delta_log/{version:020}.json", *start,
              {"add": {"path": f"{version}", "partitionValues": {"day": f"{version // 10}"}, "dataChange": True}})
    return lambda status: bool(status["version"] == last)


def write_iceberg(table: Path, first: int, last: int) -> Callable[[Any], bool]:
    moves = [{"snapshot-id": number, "timestamp-ms": number} for number in range(1, last + 2)]
    snapshots = [move | {"parent-snapshot-id": number or -1, "sequence-number": number + 1}
                 for number, move in enumerate(moves)]
    write(table / f"metadata/v{first + 1}.metadata.json", {
        "format-version": 2, "table-uuid": "a", "last-updated-ms": last + 1, "current-snapshot-id": last + 1,
        "snapshots": snapshots, "snapshot-log": moves})
    write(table / "metadata/version-hint.text", first + 1)
    return lambda status: bool(status["id"] == f"{last + 1}@{last + 1}")


def write_files(table: Path, first: int, last: int) -> Callable[[Any], bool]:
    for number in range(first, last + 1):
        write(table / f"{number:07}.json")
    time.sleep(1)  # A fresher file is not read yet.
    return lambda status: str(status["id"]).startswith(f"{last:07}")


def catch_up_seconds(table_format: str, count: int) -> float:
    """The daemon's CPU time from its start to the last of the commits that came while it was stopped."""
    write_table = {"delta": write_delta, "iceberg": write_iceberg, "files": write_files}[table_format]
    with tempfile.TemporaryDirectory() as name:
        for first, last in [(0, 0), (1, count)]:
            is_read = write_table(Path(name) / "t", first, last)
            with serving(Path(name), table_format) as daemon:
                daemon.wait_for(is_read)
                seconds = daemon.cpu_seconds()
    return seconds


def read_checkpoint(files: int, partitions: int) -> tuple[float, float]:
    """Peak memory and CPU time, until a commit after the checkpoint has been read too."""
    chance = random.Random(1)
    schema = pa.schema({
        "add": pa.struct({"path": pa.string(), "partitionValues": pa.map_(pa.string(), pa.string()),
                          "stats": pa.string()}),
        "metaData": pa.struct({"id": pa.string(), "partitionColumns": pa.list_(pa.string())}),
        "protocol": pa.struct({"minReaderVersion": pa.int32()})})
    rows: list[object] = [{"metaData": METADATA}, {"protocol": {"minReaderVersion": 1}}]
    for number in range(files):
        day = f"{number % partitions:010}"
        rows.append({"add": {"path": f"day={day}/part-{uuid.UUID(int=chance.getrandbits(128))}.snappy.parquet",
                             "partitionValues": [("day", day)], "stats": json.dumps({"numRecords": number})}})
    with tempfile.TemporaryDirectory() as name:
        table = Path(name) / "t"
        write_delta(table, 10, 10)
        pq.write_table(pa.Table.from_pylist(rows, schema), table / f"_delta_log/{10:020}.checkpoint.parquet")
        with serving(Path(name), "delta") as daemon:
            daemon.wait_for(lambda status: bool(status["version"] == 10))
            is_read = write_delta(table, 11, 11)
            subprocess.run([sys.argv[1], "notify", "t", "--version", "11", "--url", daemon.url], check=True,
                           capture_output=True)
            daemon.wait_for(is_read)
            return daemon.peak_mib(), daemon.cpu_seconds()


def main() -> int:
    results = []

    def report(work: str, figures: str, target: str, holds: bool) -> None:
        results.append(holds)
        print(f"| {work} | {figures} | {target} | {'held' if holds else 'missed'} |", flush=True)

    print("| Work | Measured | Target | Result |\n| --- | --- | --- | --- |")
    for table_format, count, unit in [("delta", 3000, "Delta commits"), ("iceberg", 3000, "Iceberg snapshots"),
                                      ("files", 10_000, "files")]:
        pairs = [(catch_up_seconds(table_format, count), catch_up_seconds(table_format, 10 * count))
                 for _ in range(REPEATS)]
        small, large = (statistics.median(pair[side] for pair in pairs) for side in (0, 1))
        report(f"Catching up on {10 * count:,} {unit}, and on {count:,}",
               f"{large:.2f} and {small:.2f} CPU s: {large / small:.1f} times", "at most 15", large <= 15 * small)
    for partitions in (3650, 1_000_000):
        mib, seconds = read_checkpoint(1_000_000, partitions)
        report(f"A checkpoint of 1,000,000 files in {partitions:,} partitions",
               f"{mib:.0f} MiB at the peak, {seconds:.1f} CPU s", "under 100 MiB", mib < 100)
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
