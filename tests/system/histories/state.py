"""What a library reads at one commit, day by day."""

import collections
import dataclasses
import re
from typing import Any, Iterable

import pyarrow


@dataclasses.dataclass
class State:
    rows: dict[str, list[tuple[int, int]]] = dataclasses.field(default_factory=dict)
    files: dict[str, set[str]] = dataclasses.field(default_factory=dict)


def state_of(table: pyarrow.Table, paths: Iterable[str]) -> State:
    rows, files = collections.defaultdict(list), collections.defaultdict(set)
    for row in table.sort_by("id").to_pylist():
        rows[row["day"]].append((row["id"], row["amount"]))
    for path in paths:
        files[re.findall(r"(?:day|hour)=(\d{4}-\d\d-\d\d)", path)[-1]].add(path)
    return State(dict(rows), dict(files))


def differing_days(one: dict[str, Any], other: dict[str, Any]) -> set[str]:
    return {day for day in one.keys() | other.keys() if one.get(day) != other.get(day)}


@dataclasses.dataclass
class Commit:
    id: int  # A version, or the snapshot that main moved to.
    state: State
    touched: set[str]  # The days whose files it changed, unless it is maintenance.
    is_exposed: bool  # The daemon was running, and so may have read it before any clean-up.
    is_hidden: bool = False  # A clean-up took it before the daemon was known to have read it.


def days_with_cause(before: State, commits: list[Commit]) -> set[str]:
    """Those that a readable commit touched, and those whose files differ across a gap."""
    days: set[str] = set()
    follows_gap = False
    for commit in commits:
        if commit.is_exposed or not commit.is_hidden:
            days |= commit.touched
            if follows_gap or commit.is_hidden:
                days |= differing_days(before.files, commit.state.files)
            before = commit.state
        follows_gap = commit.is_hidden
    return days
