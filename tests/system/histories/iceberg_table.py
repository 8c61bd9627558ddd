"""An Iceberg table that PyIceberg writes and reads, and a stand-in REST catalog that shows it to the daemon."""

import pathlib
import random
import warnings

import pyarrow
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.io.pyarrow import _dataframe_to_data_files
from pyiceberg.table.snapshots import Operation, Summary, ancestors_of
from pyiceberg.transforms import DayTransform, HourTransform

from daemon import Daemon
from lake import serve
from state import State, state_of
from steps import DAYS, SCHEMA, Row, RowMaker

warnings.filterwarnings("ignore", "Delete operation did not match any records")

# To write such partitions PyIceberg wants pyiceberg-core, which is not on conda-forge. Its scalar transforms stand in.
DayTransform.pyarrow_transform = HourTransform.pyarrow_transform = lambda self, source: lambda times: pyarrow.array(
    map(self.transform(source), times.cast(pyarrow.int64()).to_pylist()), pyarrow.int32())

TABLES: dict[str, "Table"] = {}


def answer(path: str, _body: bytes) -> tuple[int, bytes]:
    route = path.split("?")[0]
    if route == "/v1/config":
        return 200, b'{"defaults": {}, "overrides": {}}'
    table = TABLES[route.rpartition("/")[2]]
    served = table.served
    served["loads"] += 1
    return 200, served["body"]


class Table:
    RANGE = ("from_snapshot_id", "snapshot_id")
    TOP_CONFIG = {"catalogs": {"rest": {"url": serve(answer)}}}

    def __init__(self, name: str, folder: pathlib.Path, chance: random.Random) -> None:
        self.name, self.column = name, chance.choice(["day", "ts_day"])
        self._path, self._chance, self._rows = folder / name, chance, RowMaker(chance)
        self.config = {"location": str(self._path), "catalog": "rest", "name_in_catalog": f"lake.{name}"}
        self._catalog = SqlCatalog(name, uri="sqlite:///:memory:")
        self._catalog.create_namespace("lake")
        self._create()
        TABLES[name] = self

    def new_commits(self) -> list[int]:
        """Also shows them to the daemon."""
        location = self._table.metadata_location
        metadata = pathlib.Path(location.removeprefix("file://")).read_text()
        self.served = {"body": f'{{"metadata-location": "{location}", "metadata": {metadata}}}'.encode(), "loads": 0}
        known, self._moves = self._moves, self._table.history()
        return [move.snapshot_id for move in self._moves if move not in known]

    def has_commit(self, snapshot: int) -> bool:
        return self._table.snapshot_by_id(snapshot) is not None

    def read(self, snapshot: int) -> State:
        assert self.has_commit(snapshot), f"snapshot {snapshot} does not exist"
        if snapshot not in self._states:  # An expiry deletes no file, so a snapshot that exists scans as it did.
            scan = self._table.scan(snapshot_id=snapshot)
            self._states[snapshot] = state_of(scan.to_arrow(), [task.file.file_path for task in scan.plan_files()])
        return self._states[snapshot]

    def load_range(self, first: int, last: int) -> None:
        assert self.has_commit(first), f"snapshot {first} does not exist"
        ancestors = ancestors_of(self._table.snapshot_by_id(last), self._table.metadata)
        assert first in [snapshot.snapshot_id for snapshot in ancestors], "its start is no ancestor of its end"

    def is_read_by(self, daemon: Daemon) -> bool:
        # A table has one read at a time, so a second load by this daemon shows that the first has been taken in.
        if self.served.get("starts") != daemon.starts:
            self.served.update(starts=daemon.starts, loads=0)
        return bool(self.served["loads"] >= 2)

    def append(self, _row: Row) -> None:
        self._table.append(self._rows.new())

    def delete_day(self, row: Row) -> None:
        self._table.delete(f"day = '{row['day']}'")

    def delete_row(self, row: Row) -> None:
        self._table.delete(f"id = {row['id']}")

    def update(self, row: Row) -> None:
        self._table.upsert(self._rows.changed(row), join_cols=["id"])

    def overwrite_day(self, _row: Row) -> None:
        day = self._chance.choice(DAYS)
        self._table.overwrite(self._rows.new(day), f"day = '{day}'")

    def overwrite(self, _row: Row) -> None:
        self._table.overwrite(self._rows.new())

    def empty(self, _row: Row) -> None:
        self._table.append(SCHEMA.empty_table())

    def compact(self, row: Row) -> None:
        """PyIceberg has no compaction. This rewrites one day's files, and labels the snapshot as an engine does."""
        scan = self._table.scan(f"day = '{row['day']}'")
        if not (tasks := list(scan.plan_files())):
            return
        with self._table.transaction() as transaction, transaction.update_snapshot().overwrite() as rewrite:
            for task in tasks:
                rewrite.delete_data_file(task.file)
            for file in _dataframe_to_data_files(self._table.metadata, scan.to_arrow(), self._table.io):
                rewrite.append_data_file(file)
            summary = Summary(Operation.REPLACE, **rewrite._summary().additional_properties)
            rewrite._summary = lambda _properties: summary

    def replace(self, row: Row) -> None:
        """As REPLACE TABLE does it: the id and the old snapshots stay, and main starts again without a parent."""
        self._table.manage_snapshots().remove_branch("main").commit()
        self.append(row)

    def recreate(self, _row: Row) -> None:
        self._catalog.purge_table(f"lake.{self.name}")
        self._create()

    def rollback(self, _row: Row) -> None:
        """To an ancestor, or to a snapshot that an earlier rollback left behind."""
        head = self._table.current_snapshot()
        if others := [snapshot for snapshot in self._table.snapshots() if snapshot != head]:
            self._table.manage_snapshots().set_current_snapshot(self._chance.choice(others).snapshot_id).commit()

    def spec(self, _row: Row) -> None:
        fields = [field.name for field in self._table.spec().fields]
        with self._table.update_spec() as spec:
            if "ts_day" in fields and self._chance.random() < 0.5:
                spec.remove_field("ts_day").add_field("ts", HourTransform(), "ts_hour")
            elif "region" in fields:
                spec.remove_field("region")
            else:
                spec.add_identity("region")

    def property(self, _row: Row) -> None:
        """This one makes later appends merge their manifests, or stop doing so."""
        self._table.transaction().set_properties({"commit.manifest-merge.enabled": self._chance.choice(
            ["true", "false"]), "commit.manifest.min-count-to-merge": "2"}).commit_transaction()

    def cleanup(self, _row: Row) -> None:
        head = self._table.current_snapshot()
        others = [snapshot.snapshot_id for snapshot in self._table.snapshots() if snapshot != head]
        if expired := others[:len(others) - self._chance.choice([0, 0, 1, 2])]:
            self._table.maintenance.expire_snapshots().by_ids(expired).commit()

    def _create(self) -> None:
        self._table = self._catalog.create_table(f"lake.{self.name}", SCHEMA, location=f"file://{self._path}")
        with self._table.update_spec() as spec:
            if self.column == "day":
                spec.add_identity("day")
            else:
                spec.add_field("ts", DayTransform(), "ts_day")
            if self._chance.random() < 0.3:
                spec.add_identity("region")
        self._moves: list[object] = []
        self._states: dict[int, State] = {}
        self._table.append(self._rows.new())
