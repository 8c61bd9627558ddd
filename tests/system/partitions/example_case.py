"""Runs copies of the example in configs/pipeline."""

import contextlib
import csv
import os
import shutil
import sqlite3
import sys
import unittest.mock

from partition_case import ROOT, PartitionTest

EXAMPLE = ROOT / "configs/pipeline"


class ExampleTest(PartitionTest):
    def start_example(self, name):
        """Each name is a copy of the example, with a database and a daemon of its own."""
        self.kill()
        self.folder = self.top / name
        shutil.copytree(EXAMPLE, self.folder, ignore=shutil.ignore_patterns("data", "shop.db*"))
        config = self.folder / "tablecue.yaml"
        config.write_text("listen: 127.0.0.1:0\n" + config.read_text())
        self.start()
        self.tablecue("pause", "appended_orders")

    def setUp(self):
        super().setUp()
        # The jobs get this Python too. A version manager's wrapper takes longer to start than a job takes to run.
        path = os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]
        self.enterContext(unittest.mock.patch.dict(os.environ, PATH=path))
        self.top = self.folder
        self.start_example("clean")

    def load_file(self, table, file, status=0):
        return self.execute(sys.executable, "load.py", table, file, status=status)

    def load(self, table, rows, status=0):
        with open(self.folder / "rows.csv", "w", newline="") as file:
            writer = csv.DictWriter(file, rows[0].keys())
            writer.writeheader()
            writer.writerows(rows)
        return self.load_file(table, "rows.csv", status)

    def database(self):
        return contextlib.closing(sqlite3.connect(self.folder / "shop.db", timeout=60, isolation_level=None))

    def sql(self, statement):
        with self.database() as database:
            return database.execute(statement).fetchall()
