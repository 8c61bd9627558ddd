"""One table's history, and the checks of its jobs' runs against what the library reads."""

import collections
import json
import pathlib
import random
import time
from typing import Any, Callable

from daemon import DELIVERED, TARGET, Daemon
from lake import wait_until
from state import Commit, State, days_with_cause, differing_days
from steps import DAYS, DESTRUCTIVE, MAINTENANCE, WEIGHTS

POLL_SECONDS = 0.1
GRACE_SECONDS = 3  # For what should follow within a poll or two, but has no sign of its own in the API.

COUNTS: collections.Counter[str] = collections.Counter()
Run = dict[str, Any]


def eventually(condition: Callable[[], object]) -> bool:
    deadline = time.monotonic() + GRACE_SECONDS
    while not (holds := bool(condition())) and time.monotonic() < deadline:
        time.sleep(0.05)
    return holds


class History:
    """A check that fails raises AssertionError, whose text starts with the check's name."""

    def __init__(self, seed: int, table_class: Any, folder: pathlib.Path, daemon: Daemon, without: set[str]) -> None:
        self.seed, self.story = seed, ["create"]
        self._chance, self._daemon = random.Random(seed), daemon
        self._table = table_class(f"t{seed}", folder, self._chance)
        self._kinds = [kind for kind in WEIGHTS if hasattr(table_class, kind) and kind not in without]
        self._whole, self._daily, self._joined = (f"{job}{seed}" for job in ("whole", "daily", "joined"))
        self._now = State()
        self._before: State | None = None  # At the last check.
        self._commits: list[Commit] = []  # Since then,
        self._done: set[str] = set()  # and the kinds of steps that made them.
        self._states: dict[int, State] = {}  # By version or snapshot, in this log.
        self._overtaken: dict[int, State] = {}  # The daemon may have made a run of these before they were cleaned up.
        self._processed: State | None = None  # The end of the newest whole-table run.
        self._seen: set[str] = set()
        self._note_commits("append")

    def config(self) -> tuple[dict[str, object], dict[str, object]]:
        """Its tables and its jobs."""
        name, other, by_day = self._table.name, f"other{self.seed}", {"column": self._table.column, "period": "day"}
        join = self._chance.choice([{"table_names": [name, other], "condition": "ALL_UPDATED"},
                                    {"table_names": [other], "requires": [name]}])
        triggers = {self._whole: {"table_names": [name]}, self._daily: {"table_names": [name], "partition_by": by_day},
                    self._joined: join | {"partition_by": by_day}}
        return ({name: self._table.config | {"poll_seconds": POLL_SECONDS}, other: {}},
                {job: {"trigger": {"table_update": trigger}, "run": TARGET} for job, trigger in triggers.items()})

    def write(self) -> None:
        """Takes up to two steps."""
        for _ in range(self._chance.choice([0, 1, 1, 2, 2])):
            # Under a running daemon, only what has been checked is cleaned up.
            spared = DESTRUCTIVE if self._daemon.is_running and self._commits else set()
            kinds = [kind for kind in self._kinds if kind not in spared]
            self._step(self._chance.choices(kinds, [WEIGHTS[kind] for kind in kinds])[0])

    def clean(self) -> None:
        """Just before the daemon starts, a clean-up is likeliest to hide commits."""
        if self._chance.random() < 0.3 and "cleanup" in self._kinds:
            self._step("cleanup")

    def check(self) -> None:
        self.story.append("check")
        wait_until("the daemon has read the table", lambda: self._table.is_read_by(self._daemon))
        has_gap = any(commit.is_hidden for commit in self._commits)
        COUNTS["gaps" if self._before else "first reads of a cleaned log"] += has_gap
        changed = differing_days((self._before or self._now).rows, self._now.rows)
        if "recreate" in self._done:
            changed &= self._now.rows.keys()
        self._settle()
        eventually(lambda: self._warnings() or changed <= self._days(self._daily))
        self._settle()
        days, whole = self._days(self._daily), self._take(self._whole)
        daily = self._take(self._daily)
        assert not (warnings := self._warnings()), f"changed days: a job warns: {warnings[0]}"
        assert changed <= days, f"changed days: {sorted(changed - days)} have other rows, and did not run"
        self._check_causes(days, whole, has_gap)
        for run in daily + whole:
            self._check_range(run)
        assert (self._processed or self._before or self._now).rows == self._now.rows, \
            "ranges: the whole-table job has not been given the present rows"
        if self._before is None:
            self._check_old_days()
        COUNTS.update({"checks": 1, "changed days": len(changed)})
        is_cleaned = bool(self._done & {"cleanup", "vacuum"})
        self._before, self._commits, self._done, self._overtaken = self._now, [], set(), {}
        if self._chance.random() < 0.5 and is_cleaned:
            self._check_forced_run()

    def _step(self, kind: str) -> None:
        self.story.append(kind)
        COUNTS[f"step {kind}"] += 1
        rows = [{"id": id, "day": day} for day, rows in sorted(self._now.rows.items()) for id, _ in rows]
        getattr(self._table, kind)(self._chance.choice(rows or [{"id": 0, "day": DAYS[0]}]))
        self._note_commits(kind)

    def _note_commits(self, kind: str) -> None:
        self._done.add(kind)
        if kind in DESTRUCTIVE:
            self._overtaken |= {commit.id: commit.state for commit in self._commits if commit.is_exposed}
        if kind == "recreate":
            self._states = {}
        elif kind == "cleanup" and "recreate" not in self._done:
            for commit in self._commits:
                commit.is_hidden = not self._table.has_commit(commit.id)
        for id in self._table.new_commits():
            state = self._states[id] = self._table.read(id)
            assert kind not in MAINTENANCE or state.rows == self._now.rows, f"library: {kind} has changed rows"
            touched = set() if kind in MAINTENANCE else differing_days(self._now.files, state.files)
            self._commits.append(Commit(id, state, touched, self._daemon.is_running))
            self._now = state
            self.story[-1] += f" -> {id} [{' '.join(sorted(day[-2:] for day in touched))}]"

    def _job(self, job: str) -> Any:
        return self._daemon.call(f"/v1/jobs/{job}")

    def _settle(self) -> None:
        wait_until("the jobs are idle", lambda: {self._job(self._whole)["state"], self._job(self._daily)["state"]}
                   == {"idle"})

    def _warnings(self) -> list[str]:
        jobs = (self._whole, self._daily, self._joined)
        alerts = self._daemon.call("/v1/alerts?limit=1000")["alerts"]
        return ([text for job in jobs for text in self._job(job)["warnings"] if "starts nothing" in text] +
                [alert["message"] for alert in alerts if alert["event"] == "no_partition" and alert["job"] in jobs])

    def _new_runs(self, job: str) -> list[Run]:
        delivered = list(DELIVERED[job].items())
        for key, bodies in delivered:
            assert len(bodies) == 1, f"causes: {key} came with different bodies: {bodies}"
        return [json.loads(min(bodies)) for key, bodies in delivered if key not in self._seen]

    def _days(self, job: str) -> set[str]:
        return {run["partition"] for run in self._new_runs(job)}

    def _take(self, job: str) -> list[Run]:
        runs = self._new_runs(job)
        self._seen.update(run["key"] for run in runs)
        for run in runs:
            ends = [run["tables"].get(self._table.name, {}).get(field) for field in self._table.RANGE]
            self.story.append(f"    {job} runs {run['partition'] or 'the table'}, from {ends[0]} to {ends[1]}")
        return runs

    def _check_causes(self, days: set[str], whole: list[Run], has_gap: bool) -> None:
        if self._before is None:
            assert not days and not whole, "causes: what the first read found has started a run"
            return
        allowed = days_with_cause(self._before, self._commits)
        assert days <= allowed, f"causes: {sorted(days - allowed)} ran, though their files did not change"
        may_run = allowed or has_gap or "recreate" in self._done
        assert may_run or not whole, "causes: the whole-table job ran, though no commit changed data"
        COUNTS["checks of maintenance alone"] += bool(self._done) and not may_run

    def _check_range(self, run: Run) -> None:
        first, last = (run["tables"][self._table.name][field] for field in self._table.RANGE)
        try:
            state = self._table.read(int(last))
            assert state.rows == self._states[int(last)].rows, "its rows are not those that were committed"
            if first not in (-1, None):
                self._table.load_range(int(first), int(last))
                if run["job"] == self._whole:
                    assert self._processed and self._states[int(first)].rows == self._processed.rows, \
                        "it does not start where the run before it ended"
            COUNTS["runs checked"] += 1
        except Exception as error:  # The libraries have no common type for what does not load.
            if last is None or int(last) not in self._overtaken:
                raise AssertionError(f"ranges: {run['job']} ran from {first} to {last}: {error}") from None
            state = self._overtaken[int(last)]
            COUNTS["runs overtaken by a clean-up"] += 1
        if run["job"] == self._whole:
            self._processed = state

    def _check_old_days(self) -> None:
        days = set(self._now.rows)
        partitions = [{self._table.column: day} for day in sorted(days)]
        if days:
            self._daemon.call("/v1/commits", {"table": f"other{self.seed}", "version": 0, "partitions": partitions})
        eventually(lambda: days <= self._days(self._joined))
        wait_until("the joined job has no run left", lambda: not self._job(self._joined)["unfinished_runs"])
        missing = days - self._days(self._joined)
        assert not missing, f"old days: {sorted(missing)} hold rows, and did not run: {self._job(self._joined)['why']}"
        for run in self._take(self._joined):
            if self._table.name in run["tables"]:
                self._check_range(run)
        self._daemon.call(f"/v1/jobs/{self._joined}/pause", {})
        COUNTS["old days"] += len(days)

    def _check_forced_run(self) -> None:
        day = self._chance.choice(sorted(self._now.rows) or DAYS)
        job, request = self._chance.choice([(self._whole, {}), (self._whole, {"full": True}),
                                            (self._daily, {"partitions": {"from": day, "to": day}, "force": True})])
        self.story.append(f"force {job} {json.dumps(request)}")
        errors = []

        # A clean-up of a Delta log is no commit, so nothing shows when the daemon has noticed it.
        def names_what_loads() -> bool:
            key = self._daemon.call(f"/v1/jobs/{job}/runs", request)["runs"][0]["key"]
            wait_until("the forced run is delivered", lambda: key in DELIVERED[job])
            self._settle()
            length = len(self.story)
            try:
                self._check_range(*self._take(job))
            except AssertionError as error:
                errors.append(error)
                del self.story[length:]
                if job == self._whole:
                    self._processed = self._now  # The next try starts where this one ended.
                return False
            return True

        assert eventually(names_what_loads), f"forced {errors[-1]}"
        COUNTS.update({"forced runs": 1, "forced runs repeated": len(errors)})
