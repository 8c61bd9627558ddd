"""The kinds of steps, and the rows that they write. Each format's table has a method for each kind that it knows."""

import datetime
import itertools
import random
from typing import Any

import pyarrow

WEIGHTS = {"append": 6, "delete_day": 2, "delete_row": 2, "update": 2, "overwrite_day": 2, "overwrite": 1, "empty": 1,
           "compact": 3, "replace": 1, "recreate": 0.5, "rollback": 2, "spec": 2, "property": 1, "checkpoint": 1,
           "cleanup": 4, "vacuum": 1}
MAINTENANCE = {"empty", "compact", "spec", "property", "checkpoint", "cleanup", "vacuum"}  # These change no row.
DESTRUCTIVE = {"cleanup", "vacuum", "recreate"}  # After these, what loaded before may no longer load.

DAYS = [f"2026-01-{day:02}" for day in range(1, 7)]
SCHEMA = pyarrow.schema([("id", pyarrow.int64()), ("day", pyarrow.string()), ("ts", pyarrow.timestamp("us", "UTC")),
                         ("region", pyarrow.string()), ("amount", pyarrow.int64())])

Row = dict[str, Any]


class RowMaker:
    """No id or amount is used twice, so every write makes a difference."""

    def __init__(self, chance: random.Random) -> None:
        self._chance = chance
        self._numbers = itertools.count(1)

    def new(self, day: str | None = None) -> pyarrow.Table:
        days = [day] if day else self._chance.sample(DAYS, self._chance.randint(1, 3))
        return pyarrow.Table.from_pylist([self._row(day) for day in days for _ in range(self._chance.randint(1, 2))],
                                         SCHEMA)

    def changed(self, row: Row) -> pyarrow.Table:
        """The row with another amount, and now and then on another day."""
        day = self._chance.choice(DAYS) if self._chance.random() < 0.3 else row["day"]
        return pyarrow.Table.from_pylist([self._row(day) | {"id": row["id"]}], SCHEMA)

    def _row(self, day: str) -> Row:
        number = next(self._numbers)
        time = datetime.datetime.fromisoformat(f"{day}T{self._chance.choice(['00', '23'])}:30:00+00:00")
        return {"id": number, "day": day, "ts": time, "region": self._chance.choice(["eu", "us"]), "amount": number}
