"""A Delta table that the deltalake library writes and reads."""

import pathlib
import random
import shutil

from deltalake import DeltaTable, write_deltalake

from daemon import Daemon
from state import State, state_of
from steps import DAYS, SCHEMA, Row, RowMaker

PROPERTIES = {"delta.logRetentionDuration": "interval 0 seconds", "delta.enableExpiredLogCleanup": "false"}


class Table:
    RANGE = ("from_version", "version")
    TOP_CONFIG: dict[str, object] = {}

    def __init__(self, name: str, folder: pathlib.Path, chance: random.Random) -> None:
        self.name, self.column = name, "day"
        self._path, self._chance, self._rows = folder / name, chance, RowMaker(chance)
        self.config = {"location": str(self._path)}
        self._create()

    def new_commits(self) -> list[int]:
        first, self._newest = self._newest + 1, self._open().version()
        return list(range(first, self._newest + 1))

    def has_commit(self, version: int) -> bool:
        return (self._path / "_delta_log" / f"{version:020}.json").exists()

    def read(self, version: int) -> State:
        if version not in self._loaded:
            table = self._open(version)
            self._loaded[version] = state_of(table.to_pyarrow_table(), table.file_uris())
        return self._loaded[version]

    def load_range(self, first: int, last: int) -> None:
        assert first <= last, "it runs backwards"
        for version in set(range(first + 1, last + 1)) - self._loaded.keys():
            self._open(version)

    def is_read_by(self, daemon: Daemon) -> bool:
        table = daemon.call(f"/v1/tables/{self.name}")
        commits = daemon.call(f"/v1/tables/{self.name}/commits?limit=5")["commits"]
        return (table["state"] == "ok" and (table["life"], self._newest) in
                [(commit["life"], commit["version"]) for commit in commits if commit["source"] == "log"]
                and (table["table_id"] or "") not in self._former_ids)

    def append(self, _row: Row) -> None:
        write_deltalake(self._path, self._rows.new(), mode="append")

    def delete_day(self, row: Row) -> None:
        self._open().delete(f"day = '{row['day']}'")

    def delete_row(self, row: Row) -> None:
        self._open().delete(f"id = {row['id']}")

    def update(self, row: Row) -> None:
        if self._chance.random() < 0.5:
            self._open().update({"amount": "amount + 1000"}, predicate=f"id = {row['id']}")
        else:
            merge = self._open().merge(self._rows.changed(row), "s.id = t.id", source_alias="s", target_alias="t")
            merge.when_matched_update_all().when_not_matched_insert_all().execute()

    def overwrite_day(self, _row: Row) -> None:
        day = self._chance.choice(DAYS)
        write_deltalake(self._path, self._rows.new(day), mode="overwrite", predicate=f"day = '{day}'")

    def overwrite(self, _row: Row) -> None:
        write_deltalake(self._path, self._rows.new(), mode="overwrite")

    def empty(self, _row: Row) -> None:
        write_deltalake(self._path, SCHEMA.empty_table(), mode="append")

    def compact(self, _row: Row) -> None:
        self._open().optimize.compact()

    def replace(self, row: Row) -> None:
        """CREATE OR REPLACE: the log goes on, under a new table id."""
        table = DeltaTable.create(self._path, SCHEMA, "overwrite", self._columns, configuration=PROPERTIES)
        self._oldest_to_restore = table.version()
        self.append(row)

    def recreate(self, _row: Row) -> None:
        former_ids = self._former_ids | self._ids
        shutil.rmtree(self._path.rename(self._path.with_suffix(".dropped")))
        self._create()
        self._former_ids = former_ids

    def rollback(self, _row: Row) -> None:
        versions = [version for version in range(self._oldest_to_restore, self._newest) if self.has_commit(version)]
        if versions:
            self._open().restore(self._chance.choice(versions))

    def property(self, _row: Row) -> None:
        self._open().alter.set_table_properties({"delta.checkpointInterval": str(self._chance.randint(3, 20))})

    def checkpoint(self, _row: Row) -> None:
        self._open().create_checkpoint()

    def cleanup(self, row: Row) -> None:
        if self._chance.random() < 0.8:  # Or else up to an earlier checkpoint.
            self.checkpoint(row)
        self._open().cleanup_metadata()
        self._loaded.clear()

    def vacuum(self, _row: Row) -> None:
        self._oldest_to_restore = self._newest
        self._open().vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False)
        self._loaded.clear()

    def _create(self) -> None:
        self._columns = self._chance.choice([["day"], ["day"], ["day", "region"], ["region", "day"]])
        self._newest, self._oldest_to_restore = -1, 0
        self._loaded: dict[int, State] = {}  # Since the last step that removed files.
        self._ids: set[str] = set()
        self._former_ids: set[str] = set()
        write_deltalake(self._path, self._rows.new(), partition_by=self._columns, configuration=PROPERTIES)

    def _open(self, version: int | None = None) -> DeltaTable:
        table = DeltaTable(self._path, version)
        assert version in (None, table.version()), f"version {version} does not exist"
        self._ids.add(table.metadata().id)
        return table
