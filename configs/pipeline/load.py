#!/usr/bin/env python3
"""Merges a CSV file into a raw table, and tells tablecue (at TABLECUE_URL) which partitions have changed."""

import argparse
import csv
import datetime
import json
import os
import sys
import urllib.request

from warehouse import transaction

COLUMNS = {
    "orders": ["id", "day", "product", "cents"],
    "refunds": ["id", "day", "product", "cents"],
    "sales": ["id", "day", "region", "cents"],
}
Row = tuple[str, str, str, int]


def read_rows(path: str, columns: list[str]) -> list[Row]:
    with open(path, encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(file, strict=True)
        lines = ([field.strip() for field in line] for line in reader if "".join(line).strip())
        try:
            if [name.lower() for name in next(lines, [])] != columns:
                raise ValueError(f"the header must be {','.join(columns)}")
            return [(key, datetime.date.fromisoformat(day).isoformat(), label, int(cents))
                    for key, day, label, cents in lines]
        except (ValueError, csv.Error) as error:
            sys.exit(f"{path}:{reader.line_num}: {error}. Nothing was loaded.")


def partition_of(table: str, row: Row) -> str:
    return json.dumps({name: value for name, value in zip(COLUMNS[table], row) if name in ("day", "region")})


def merge(table: str, rows: list[Row]) -> None:
    """The id is the business key: a row that comes again changes nothing, and a corrected one replaces the old."""
    with transaction() as database:
        changed = set()
        for row in rows:
            old = database.execute(f"SELECT * FROM {table} WHERE id = ?", row[:1]).fetchone()
            if old != row:
                database.execute(f"REPLACE INTO {table} VALUES (?, ?, ?, ?)", row)
                # A row that moves changes the partition that it leaves too.
                changed |= {partition_of(table, row), partition_of(table, old or row)}
        database.executemany("INSERT INTO changes VALUES (NULL, ?, ?)", [(table, each) for each in sorted(changed)])


def report(table: str, url: str) -> str:
    """Sends each partition's last change. tablecue drops those that it knows, so this makes up for a lost report."""
    with transaction() as database:
        changes = database.execute(
            "SELECT max(version), partition_json FROM changes WHERE raw_table = ? GROUP BY partition_json", [table])
        commits = [{"table": f"shop.raw.{table}", "version": version, "partitions": [json.loads(partition)]}
                   for version, partition in changes]
    with urllib.request.urlopen(f"{url}/v1/commits", json.dumps(commits).encode(), timeout=30) as reply:
        return "{accepted} new commits, {duplicates} duplicates".format(**json.load(reply))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=list(COLUMNS))
    parser.add_argument("file", help="UTF-8, with the columns id,day,product,cents; sales has region for product")
    options = parser.parse_args()
    url = (os.environ.get("TABLECUE_URL") or "http://127.0.0.1:8470").rstrip("/")
    try:
        merge(options.table, read_rows(options.file, COLUMNS[options.table]))
    except OSError as error:
        sys.exit(str(error))
    try:
        print(report(options.table, url))
    except OSError as error:
        sys.exit(f"The rows are loaded, but tablecue at {url} was not told: {error}. Run this again.")


if __name__ == "__main__":
    main()
