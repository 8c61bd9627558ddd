#!/usr/bin/env python3
"""Builds one day of a table, prints a table's row count and checksum, or shows its rows."""

import argparse
import datetime
import hashlib

from warehouse import transaction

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
}


def build(table: str, day: str) -> None:
    with transaction() as database:
        for statement in STATEMENTS[table]:
            database.execute(statement, {"day": day})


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
    options = parser.parse_args()
    day = options.day and options.day.isoformat()
    if options.action == "build":
        build(options.table, day or parser.error("build needs a day"))
    elif options.action == "fingerprint":
        lines = lines_of(options.table, day)
        print(len(lines), "rows, checksum", hashlib.sha256("".join(lines).encode()).hexdigest()[:16])
    else:
        print(*lines_of(options.table, day), sep="", end="")


if __name__ == "__main__":
    main()
