"""PyIceberg writes a table to MinIO. A stand-in REST catalog shows the daemon what PyIceberg's SQL catalog holds.

Run it through scripts/live-test.
"""

import json
from typing import Any

import pyarrow
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.exceptions import NoSuchTableError
from pyiceberg.types import StringType

from lake import ENDPOINT, REGION, WRITER_KEY, WRITER_SECRET, Lake, expect, open_lake, serve

NAME = "sales.customers"
LOCATION = "s3://lake/warehouse/sales/customers"
SCHEMA = pyarrow.schema([("day", pyarrow.string()), ("amount", pyarrow.int64())])


class Warehouse:
    def __init__(self, lake: Lake) -> None:
        self.catalog = SqlCatalog("live", uri=f"sqlite:///{lake.folder}/catalog.db", **{
            "warehouse": "s3://lake/warehouse", "s3.endpoint": ENDPOINT, "s3.region": REGION,
            "s3.resolve-region": "false", "s3.access-key-id": WRITER_KEY, "s3.secret-access-key": WRITER_SECRET})
        self.catalog.create_namespace("sales")
        self.is_open = True
        self.url = serve(self._answer)

    def give_access(self, is_given: bool) -> None:
        self.is_open = is_given

    def table(self) -> Any:
        return self.catalog.load_table(NAME)

    def create(self) -> None:
        with self.catalog.create_table(NAME, SCHEMA, location=LOCATION).update_spec() as spec:
            spec.add_identity("day")

    def append(self, day: str = "2026-01-01", branch: str = "main") -> str:
        """Returns the head of main."""
        table = self.table()
        table.append(pyarrow.table({"day": [day], "amount": [1]}, SCHEMA), branch=branch)
        return str(table.current_snapshot().snapshot_id)

    def _answer(self, path: str, _body: bytes) -> tuple[int, bytes]:
        def error(status: int, kind: str) -> tuple[int, bytes]:
            return status, json.dumps({"error": {"message": kind, "type": kind, "code": status}}).encode()

        route = path.split("?")[0]
        if not self.is_open:
            return error(403, "ForbiddenException")
        if route == "/v1/config":
            return 200, b'{"defaults": {}, "overrides": {}}'
        if route != "/v1/namespaces/sales/tables/customers":
            return error(400, "BadRequestException")
        try:
            table = self.table()
        except NoSuchTableError:
            return error(404, "NoSuchTableException")
        with table.io.new_input(table.metadata_location).open() as file:
            return 200, json.dumps({"metadata-location": table.metadata_location, "metadata": json.load(file)}).encode()


class Story:
    """The ranges that the job's runs must have."""

    def __init__(self, lake: Lake) -> None:
        self.lake = lake
        self.head: str | None = None
        self.expected: list[tuple[object, object]] = []

    def expect_run(self, what: str, head: str, operation: str = "append") -> None:
        self.lake.wait_for_commit(lambda commit: (commit["id"].split("@")[0], commit["operation"]) == (head, operation))
        self.expected.append((self.head, head))
        self.head = head
        expect(what, self.lake.ranges("from_snapshot_id", "snapshot_id"), self.expected)


def test(lake: Lake) -> None:
    warehouse = Warehouse(lake)
    lake.configure({"location": LOCATION, "catalog": "rest", "name_in_catalog": NAME},
                   {"catalogs": {"rest": {"url": warehouse.url}}})
    status, errors = lake.check()
    expect("check names the missing table", (status, 'table "t" is missing' in errors), (1, True))
    lake.start_daemon()
    lake.wait_for_job("error")

    story = Story(lake)
    warehouse.create()
    first = warehouse.append()
    story.expect_run("the first append starts a run", first)
    with warehouse.table().update_schema() as schema:
        schema.add_column("note", StringType())
    warehouse.table().manage_snapshots().create_tag(int(first), "kept").create_branch(int(first), "audit").commit()
    warehouse.append(branch="audit")
    story.expect_run("a new column, a tag and a branch's write start none", warehouse.append("2026-01-02"))
    key = lake.call("/v1/runs?job=j")["runs"][0]["key"]
    partitions = [commit["partitions"] for commit in lake.call(f"/v1/runs/{key}/commits")["commits"]]
    expect("partitions come from the manifests", partitions, [[{"day": "2026-01-02"}]])
    warehouse.table().manage_snapshots().rollback_to_snapshot(int(first)).commit()
    story.head = None  # The last range's end is no ancestor of the new one's.
    story.expect_run("a rollback starts a run over the whole table", first, "rollback")

    lake.set_polling(0.5)  # A catalog's drop touches no file, so no event tells of it.
    warehouse.catalog.drop_table(NAME)
    expect("a drop marks the job", "is dropped" in lake.wait_for_job("error"), True)
    warehouse.create()
    story.head = None
    story.expect_run("a table that is made again starts afresh", warehouse.append())

    lake.is_cut_off = True
    for _ in range(2):
        story.expect_run("the poller finds a commit whose event is lost", warehouse.append())
    lake.reconnect()
    story.expect_run("no run doubles once the webhook is back", warehouse.append())

    with lake.without_access(warehouse.give_access):
        warehouse.append()
        head = warehouse.append()
    story.expect_run("access that is given back releases what gathered", head)
    lake.expect_each_run_started_once()


if __name__ == "__main__":
    with open_lake() as opened:
        test(opened)
