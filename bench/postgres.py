"""What the journal in PostgreSQL costs. Run it through scripts/bench-postgres.

The load and its audit are those of `tablecue-bench run`. PostgreSQL has Debian's settings, so it syncs every commit.
"""

import contextlib
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Callable, Iterator

from harness import PROGRAM
from node import TOKEN, Node
from postgres_server import Postgres, address_of

BENCH = Path(PROGRAM).with_name("tablecue-bench")
REPEATS = 5
RATE_SECONDS = 2
SIZE_SECONDS = 400
MIB = 1 << 20


class Scheduler:
    """The nodes of one scheduler, with the usual 1,000 tables and jobs. With no server, its journal is embedded."""

    numbers = itertools.count()

    def __init__(self, stack: contextlib.ExitStack, server: Any, **keys: Any) -> None:
        self.stack, self.server, self.database = stack, server, f"bench{next(self.numbers)}"
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.workload = ["--quiet", str(RATE_SECONDS), "--max-wait", "10"]  # History waits for its jobs.
        (self.folder / "jobs.yaml").write_bytes(subprocess.check_output([BENCH, "config", *self.workload]))
        self.config = {"include": "../jobs.yaml"} | keys
        if server:
            server.sql(f"CREATE DATABASE {self.database}", "CHECKPOINT")
            self.config["journal"] = {"postgres": address_of(server, database=self.database)}
        self.leader = self.add_node().await_lead()

    def add_node(self) -> Any:
        node = Node(self.folder / f"node{next(self.numbers)}", self.config, {})
        self.stack.callback(node.kill)
        return node.start()

    def load(self, *options: object, meanwhile: Callable[[], object] = lambda: None) -> Any:
        """Calls `meanwhile` four times a second."""
        words = [str(word) for word in (BENCH, "run", "--url", f"http://{self.leader.address}", *self.workload,
                                        "--json", self.folder / "load.json", *options)]
        with subprocess.Popen(words, env=os.environ | {"TABLECUE_TOKEN": TOKEN}, stdout=subprocess.DEVNULL) as bench:
            while bench.poll() is None:
                time.sleep(0.25)
                meanwhile()
        if bench.returncode != 0:
            sys.exit(f"the load or its audit failed:\n{self.leader.log()}")
        return json.loads((self.folder / "load.json").read_text())

    def number(self, query: str) -> float:
        return float(self.server.sql(query, database=self.database)[0])

    def mebibytes(self) -> float:
        return self.number("SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables") / MIB


@contextlib.contextmanager
def scheduler(server: Any, **keys: Any) -> Iterator[Scheduler]:
    with contextlib.ExitStack() as stack:
        yield Scheduler(stack, server, **keys)


def rate(server: Any) -> None:
    lags: list[float] = []

    def measure(journal: Any, has_follower: bool) -> float:
        with scheduler(journal) as it:
            followers = [it.add_node().await_row(it.leader)] if has_follower else []
            return float(it.load("--seconds", RATE_SECONDS, meanwhile=lambda: lags.extend(
                node.metrics()["journal_lag_seconds"] for node in followers))["commits_per_second"])

    sides = {"embedded": (None, False), "PostgreSQL": (server, False), "PostgreSQL and a follower": (server, True)}
    repeats = [[measure(*side) for side in sides.values()] for _ in range(REPEATS)]
    print(f"One commit a request, medians of {REPEATS} interleaved repeats. The target for the ratio is 0.6.")
    for index, name in enumerate(sides):
        ratios = [rates[index] / rates[0] for rates in repeats]
        print(f"  {name}: {statistics.median(rates[index] for rates in repeats):,.0f} commits/s, "
              f"ratio {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})")
    print(f"  the follower's longest lag: {max(lags):.2f} s")


def join(server: Any) -> None:
    with scheduler(server) as it:
        stored = it.load("--batch", 10, "--mixed", "--rate", 5000, "--seconds", 5)["audit"]["acknowledged"]
        while stored < 1_000_000:
            stored += it.load("--batch", 10, "--mixed", "--rate", 5000, "--seconds", 8)["audit"]["acknowledged"]
        size, took = it.mebibytes(), list[float]()

        def join_once() -> None:
            if not took:
                began = time.monotonic()
                it.add_node().await_row(it.leader)
                took.append(time.monotonic() - began)
        load = it.load("--rate", 2000, "--seconds", 20, meanwhile=join_once)
        print(f"An empty node joined {stored:,} commits ({size:.0f} MiB in PostgreSQL) in {took[0]:.1f} s.\n"
              f"  The leader took {load['commits_per_second']:,.0f} commits/s for those 20 s, refused "
              f"{load['refused']}, and answered with a p99 of {load['reply_ms']['p99']:.0f} ms.")


def size(server: Any) -> None:
    with scheduler(server, retention_days=5 / 86400) as it:
        sizes: list[float] = []
        load = it.load("--batch", 20, "--mixed", "--rate", 1000, "--seconds", SIZE_SECONDS,
                       meanwhile=lambda: sizes.append(it.mebibytes()))
        peaks = [max(sizes[len(sizes) * part // 10:len(sizes) * (part + 1) // 10]) for part in range(10)]
        print(f"{load['audit']['acknowledged']:,} commits in {SIZE_SECONDS} s, under a retention of 5 s.\n"
              f"  The tables' peak in each tenth, in MiB: {', '.join(f'{peak:.0f}' for peak in peaks)}")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(Path(folder) / "postgres").create()
        try:
            for part in sys.argv[1:]:
                {"rate": rate, "join": join, "size": size}[part](server)
                sys.stdout.flush()
        finally:
            server.crash()


if __name__ == "__main__":
    main()
