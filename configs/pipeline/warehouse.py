"""The example's database: shop.db, beside this file."""

import contextlib
import pathlib
import sqlite3
from collections.abc import Iterator

FILE = pathlib.Path(__file__).with_name("shop.db")
LOCK_WAIT_SECONDS = 120

TABLES = [
    "orders (id TEXT PRIMARY KEY, day TEXT, product TEXT, cents INTEGER)",
    "refunds (id TEXT PRIMARY KEY, day TEXT, product TEXT, cents INTEGER)",
    "sales (id TEXT PRIMARY KEY, day TEXT, region TEXT, cents INTEGER)",
    # Numbers each change to a partition of a raw table, as the log of a Delta table would.
    "changes (version INTEGER PRIMARY KEY, raw_table TEXT, partition_json TEXT)",
    "daily_summary (day TEXT, product TEXT, sold_cents INTEGER, refunded_cents INTEGER)",
    "running_total (day TEXT PRIMARY KEY, net_cents INTEGER)",
    "appended_orders (id TEXT, day TEXT, product TEXT, cents INTEGER)",
    "region_sales (day TEXT, region TEXT, cents INTEGER, PRIMARY KEY (day, region))",
    "rolling_sales (day TEXT PRIMARY KEY, cents INTEGER)",
    "weekly_sales (day TEXT PRIMARY KEY, cents INTEGER)",  # The day is the week's Monday.
]


@contextlib.contextmanager
def transaction() -> Iterator[sqlite3.Connection]:
    """Keeps all of the block's writes, or none if it fails or is killed."""
    with contextlib.closing(sqlite3.connect(FILE, timeout=LOCK_WAIT_SECONDS)) as database, database:
        database.execute("BEGIN IMMEDIATE")
        for table in TABLES:
            database.execute(f"CREATE TABLE IF NOT EXISTS {table}")
        yield database
