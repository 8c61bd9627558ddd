"""Runs the histories of one format. Run it through scripts/history-test.

One daemon serves a batch of histories. When it starts and stops follows from the batch's number, and a history's steps
from its seed, so a history that is replayed alone goes as it did in its batch.
"""

import importlib
import itertools
import pathlib
import random
import shlex
import signal
import sys
import tempfile
import traceback
from typing import Any, Iterator

from daemon import Daemon
from history import COUNTS, History
from lake import require_only_loopback
from steps import WEIGHTS

FORMATS = ["delta", "iceberg"]
SEEDS_IN_BATCH = 20  # Of both formats together.
ROUNDS = 5
ALWAYS_SHOWN = ["histories", "failed", "outages", "gaps", "first reads of a cleaned log", "checks", "changed days",
                "checks of maintenance alone", "old days", "runs checked", "forced runs"]


def schedule(chance: random.Random) -> Iterator[str]:
    yield from ["write"] * chance.randint(1, 4) + ["clean", "start", "check"]
    for has_outage in chance.sample([True, True, False] + [chance.random() < 0.3 for _ in range(ROUNDS - 3)], ROUNDS):
        if has_outage:
            yield from ["write"] * chance.randint(0, 1)  # The stop then finds reads and runs under way.
            yield from [chance.choice(["SIGTERM", "SIGKILL"])] + ["write"] * chance.randint(1, 3)
            yield from ["clean", "start", "check"]
        else:
            yield from ["write", "check"]


def report(history: History, error: Exception, replay: str) -> None:
    is_check = isinstance(error, AssertionError)
    COUNTS.update(["failed", f"failed in {str(error).partition(':')[0] if is_check else type(error).__name__}"])
    steps = "".join(f"    {line}\n" for line in history.story)
    print(f"FAILED: seed {history.seed}: {error if is_check else traceback.format_exc()}\n"
          f"  Its steps (-> a commit [the days of January 2026 that it touches]):\n{steps}"
          f"  Replay: scripts/history-test 1 --seed {history.seed} {replay}\n", flush=True)


def run_batch(histories: list[History], daemon: Daemon, events: Iterator[str], replay: str) -> None:
    for event in events:
        if event == "start":
            daemon.start()
        elif event.startswith("SIG"):
            daemon.stop(signal.Signals[event])
            COUNTS["outages"] += len(histories)
        for history in list(histories):
            try:
                if event in ("write", "clean", "check"):
                    getattr(history, event)()
                else:
                    history.story.append(f"daemon: {event}")
            except Exception as error:
                report(history, error, replay)
                histories.remove(history)
        if daemon.is_running and daemon.has_ended():
            sys.exit(f"FAILED: the daemon has ended by itself:\n{daemon.log.read_text()[-4000:]}")


def main(program: str, format: str, first_seed: str, count: str, left_out: str) -> int:
    require_only_loopback("scripts/history-test")
    without = set(filter(None, left_out.split(",")))
    if not without <= (optional := WEIGHTS.keys() - {"append"}):
        print(f"{format}: --without takes {', '.join(sorted(optional))}", file=sys.stderr)
        return 2
    seeds = [seed for seed in range(int(first_seed), int(first_seed) + int(count)) if FORMATS[seed % 2] == format]
    if not seeds:
        return 0
    table_class: Any = importlib.import_module(f"{format}_table").Table
    replay = shlex.join(["--program", program] + (["--without", left_out] if without else []))
    for number, batch in itertools.groupby(seeds, lambda seed: seed // SEEDS_IN_BATCH):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
            daemon = Daemon(program, folder := pathlib.Path(name))
            histories = [History(seed, table_class, folder, daemon, without) for seed in batch]
            tables, jobs = (dict(item for part in parts for item in part.items())
                            for parts in zip(*[history.config() for history in histories]))
            daemon.configure(table_class.TOP_CONFIG | {"tables": tables, "jobs": jobs})
            COUNTS["histories"] += len(histories)
            try:
                run_batch(histories, daemon, schedule(random.Random(f"{format} {number}")), replay)
            finally:
                daemon.stop()
    steps = [f"step {kind}" for kind in WEIGHTS if hasattr(table_class, kind)]
    names = ALWAYS_SHOWN + sorted(COUNTS.keys() - {*ALWAYS_SHOWN, *steps})
    print(f"{format}: {', '.join(f'{name} {COUNTS[name]}' for name in names)}\n"
          f"{format} steps: {', '.join(f'{name.split()[1]} {COUNTS[name]}' for name in steps)}", flush=True)
    return 1 if COUNTS["failed"] else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
