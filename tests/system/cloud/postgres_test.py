"""The recipe in configs/probes/postgres, on Debian's server."""

import glob
import os
import shutil
import subprocess

from cloud_case import running
from discovery_case import DiscoveryTest
from harness import wait_until
from partition_case import ROOT

SERVER = max(glob.glob("/usr/lib/postgresql/*/bin"))
AS_NOBODY = ["unshare", "--map-user=65534", "--map-group=65534"]  # The server does not run as root.
DATABASE = "postgresql://shop:open-sesame@127.0.0.1/postgres"


def sql(*arguments):
    return subprocess.check_output(["psql", DATABASE, "-XAtq", *arguments], text=True).split()


class Postgres(DiscoveryTest):
    def server(self):
        return running(5432, *AS_NOBODY, f"{SERVER}/postgres", "-D", self.folder / "server", "-k", "", "-F")

    def copies(self, statement, rows):
        count = len(self.runs("copy"))
        sql("-c", statement)
        self.wait("it has run", lambda: len(self.runs("copy")) > count and self.job("copy")["state"] == "idle")
        self.assertEqual(sql("-c", "select id, amount from orders_copy order by id"), rows)

    def test_new_and_edited_rows_are_copied(self):
        shutil.copytree(ROOT / "configs/probes/postgres", self.folder, dirs_exist_ok=True)
        (self.folder / "password").write_text("open-sesame")
        subprocess.run([*AS_NOBODY, f"{SERVER}/initdb", "--no-sync", "-U", "shop", "-A", "scram-sha-256", "--pwfile",
                        self.folder / "password", self.folder / "server"], check=True, stdout=subprocess.DEVNULL)
        os.environ["SHOP_DATABASE"] = DATABASE
        self.options = ["--var", "seconds=0.2"]
        self.check_says(0, "Connection refused")
        with self.server():
            wait_until("the server is ready", lambda: subprocess.call(["pg_isready", "-qh", "127.0.0.1"]) == 0)
            self.check_says(0, 'relation "orders" does not exist')
            sql("-f", self.folder / "schema.sql", "-c", "insert into orders values (1, 10, '2020-01-01')")
            self.assertEqual(self.check(), (0, ""))
            self.start()
            self.wait("it has been read", lambda: self.find("tables", "shop.orders")["id"])
            self.copies("insert into orders values (2, 20)", ["1|10", "2|20"])
            self.copies("delete from orders_copy; update orders set amount = 21, updated_at = now() where id = 2",
                        ["2|21"])
            first, second = (run["tables"]["shop.orders"] for run in self.oldest_first("copy"))
            self.assertEqual((first["from_value"], second["from_value"], second["value"]),
                             (None, first["value"], " ".join(sql("-c", "select max(updated_at) from orders"))))
        self.keeps_secret("open-sesame")
