"""Debian's PostgreSQL, in a folder and on a port of its own."""

import glob
import os
import shutil
import signal
import subprocess

from harness import reserve_port, wait_until

PROGRAMS = max(glob.glob("/usr/lib/postgresql/*/bin"), default="/usr/bin")
AS_NOBODY = ["unshare", "--map-user=65534", "--map-group=65534"] if os.geteuid() == 0 else []  # It refuses root.
PASSWORD = "open-sesame"


def address_of(*servers, database="postgres", user="tablecue", password=PASSWORD):
    return f"postgresql://{user}:{password}@{','.join(f'{it.host}:{it.port}' for it in servers)}/{database}"


class Postgres:
    def __init__(self, folder, host="127.0.0.1", settings=()):
        self.folder, self.host, self.port, self.settings = folder, host, reserve_port(), settings
        self.process = None

    def _run(self, program, *arguments):
        subprocess.run([*AS_NOBODY, f"{PROGRAMS}/{program}", *arguments], check=True, stdout=subprocess.DEVNULL)

    def create(self):
        password = self.folder.with_suffix(".password")
        password.write_text(PASSWORD)
        self._run("initdb", "--no-sync", "--no-locale", "-E", "UTF8", "-U", "tablecue", "--pwfile", password, "-A",
                  "scram-sha-256", self.folder)
        (self.folder / "pg_hba.conf").write_text("host all,replication all samenet scram-sha-256\n")
        return self.start()

    def copy_from(self, primary):
        """Starts as its standby."""
        shutil.rmtree(self.folder, ignore_errors=True)
        self._run("pg_basebackup", "-d", address_of(primary), "-D", self.folder, "-R", "--no-sync", "-c", "fast")
        return self.start()

    def start(self):
        with self.folder.with_suffix(".log").open("a") as log:
            self.process = subprocess.Popen(
                [*AS_NOBODY, f"{PROGRAMS}/postgres", "-D", self.folder, "-k", "", "-h", self.host, "-p", str(self.port),
                 "--wal_retrieve_retry_interval=100ms", "--wal_keep_size=256MB", *self.settings], stderr=log)

        def is_ready():
            assert self.process.poll() is None, self.folder.with_suffix(".log").read_text()
            return subprocess.call([f"{PROGRAMS}/pg_isready", "-qd", address_of(self)]) == 0
        wait_until("PostgreSQL is ready", is_ready)
        return self

    def crash(self):
        if self.process:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait()

    def sql(self, *statements, database="postgres"):
        """Returns the lines of the output."""
        options = [word for statement in statements for word in ("-c", statement)]
        return subprocess.check_output([f"{PROGRAMS}/psql", address_of(self, database=database), "-XAtq", "-v",
                                        "ON_ERROR_STOP=1", *options], text=True).splitlines()

    def wait_for_standby(self, names="*"):
        """From now on each commit waits for one of these; with "", for none."""
        self.sql(f"ALTER SYSTEM SET synchronous_standby_names = '{names}'", "SELECT pg_reload_conf()")
        wait_until("the setting is in force", lambda: self.sql("SHOW synchronous_standby_names") == [names])

    def await_synchronous_standby(self):
        written, = self.sql("SELECT pg_current_wal_flush_lsn()")
        wait_until("the standby has caught up", lambda: self.sql(
            f"SELECT 1 FROM pg_stat_replication WHERE sync_state = 'sync' AND flush_lsn >= '{written}'"))

    def promote(self):
        """It has no standby of its own yet."""
        self.wait_for_standby("")
        assert self.sql("SELECT pg_promote()") == ["t"]
