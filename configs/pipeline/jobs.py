#!/usr/bin/env python3
"""Builds one partition of a table, prints a table's row count and checksum, or shows its rows."""

import argparse
import datetime
import hashlib

from warehouse import transaction

SUM_OF_WINDOW = "SELECT :day, sum(cents) FROM region_sales WHERE day >= :start AND day < :end"

# Each job is told its day. None reads the clock, or looks for the latest day.
STATEMENTS = {
    # Replaces the partition, so a product that has left the day leaves its summary too.
    "daily_summary": [
        "DELETE FROM daily_summary WHERE day = :day",
        """INSERT INTO daily_summary
           SELECT :day, product, sum(sold), sum(refunded)
           FROM (SELECT product, cents AS sold, 0 AS refunded FROM orders WHERE day = :day
                 UNION ALL
                 SELECT product, 0, cents FROM refunds WHERE day = :day)
           GROUP BY product""",
    ],
    # Merges on the day. It starts from the total of the day before, never from its own earlier result.
    "running_total": [
        """INSERT INTO running_total
           VALUES (:day, coalesce((SELECT net_cents FROM running_total WHERE day = date(:day, '-1 day')), 0)
                       + coalesce((SELECT sum(sold_cents - refunded_cents) FROM daily_summary WHERE day = :day), 0))
           ON CONFLICT (day) DO UPDATE SET net_cents = excluded.net_cents""",
    ],
    # Not safe to rerun.
    "appended_orders": ["INSERT INTO appended_orders SELECT * FROM orders WHERE day = :day"],
    # Owns one region's day, and leaves the other regions' rows alone.
    "region_sales": [
        """REPLACE INTO region_sales
           SELECT :day, :region, coalesce(sum(cents), 0) FROM sales WHERE day = :day AND region = :region""",
    ],
    # These two differ only in the window that they are told to read.
    "rolling_sales": [f"REPLACE INTO rolling_sales {SUM_OF_WINDOW}"],
    "weekly_sales": [f"REPLACE INTO weekly_sales {SUM_OF_WINDOW}"],
}


def build(table: str, values: dict[str, str]) -> None:
    with transaction() as database:
        for statement in STATEMENTS[table]:
            database.execute(statement, values)


def lines_of(table: str, day: str | None) -> list[str]:
    """Sorted, so that a checksum does not depend on the order in which rows were written."""
    with transaction() as database:
        rows = database.execute(f"SELECT * FROM {table} WHERE :day IS NULL OR day = :day", {"day": day})
        return sorted("\t".join(map(str, row)) + "\n" for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["build", "fingerprint", "show"])
    parser.add_argument("table", choices=list(STATEMENTS))
    parser.add_argument("day", nargs="?", type=datetime.date.fromisoformat, help="YYYY-MM-DD; default: every day")
    parser.add_argument("--region", help="for region_sales")
    parser.add_argument("--start", help="for rolling_sales and weekly_sales: the first day to read")
    parser.add_argument("--end", help="the day after the last")
    options = parser.parse_args()
    day = options.day and options.day.isoformat()
    if options.action == "build":
        values = {"day": day, "region": options.region, "start": options.start, "end": options.end}
        for name, value in values.items():
            if not value and f":{name}" in "".join(STATEMENTS[options.table]):
                parser.error(f"to build {options.table}, give its {name}")
        build(options.table, values)
    elif options.action == "fingerprint":
        lines = lines_of(options.table, day)
        print(len(lines), "rows, checksum", hashlib.sha256("".join(lines).encode()).hexdigest()[:16])
    else:
        print(*lines_of(options.table, day), sep="", end="")


if __name__ == "__main__":
    main()
