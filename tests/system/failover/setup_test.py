"""Mistakes in the way to the database, and what must not go there."""

import ctypes
import shutil
import subprocess

from cluster_case import ClusterTest, job, main
from harness import wait_until
from node import TOKEN, send
from postgres_server import AS_NOBODY, PASSWORD, PROGRAMS, Postgres, address_of


def decompressed(frame):
    zstd, text = ctypes.CDLL("libzstd.so.1"), ctypes.create_string_buffer(1 << 20)
    size = zstd.ZSTD_decompress(text, ctypes.c_size_t(len(text)), frame, ctypes.c_size_t(len(frame)))
    assert size >= 0, "a row is no zstd frame"
    return text.raw[:size]


class Setup(ClusterTest):
    def refuses(self, address, words, commands=(["check", "--connect"], ["serve"])):
        self.environment["POSTGRES"] = address
        node = self.node(f"node{len(list(self.folder.iterdir()))}")
        for command in commands:
            done = node.command(*command)
            self.says(done, 1, words)
            self.assertNotIn("sesame", done.stdout)
        return node

    def test_a_sound_setup_passes_the_check_which_stores_nothing(self):
        self.says(self.node("a").command("check", "--connect"), 0, "")
        self.assertEqual(self.sql("SELECT tablename FROM pg_tables WHERE tablename LIKE 'tablecue%'"), [])

    def test_mistakes_are_named_and_the_password_is_not(self):
        self.sql(f"CREATE USER guest PASSWORD '{PASSWORD}'")
        self.refuses(address_of(self.server, password="shut-sesame"), "password authentication failed")
        self.refuses(address_of(self.server, database="nowhere"), '"nowhere" does not exist')
        self.refuses(address_of(self.server, database=self.database, user="guest"), "needs CREATE on a schema")
        for malformed in address_of(self.server, password="%zz-sesame"), "hots=db password=open-sesame", "open-sesame":
            self.refuses(malformed, "is not a connection string")

    def test_a_bare_sign_in_the_password_does_not_bring_its_rest_into_a_message(self):
        self.refuses(address_of(self.server, password="open@%2Fsesame"), "percent-encoded")
        self.refuses(address_of(self.server, user="localhost", password="sesame/open"), "percent-encoded")

    def test_an_address_that_does_not_answer_is_named_and_waited_for(self):
        nobody = Postgres(self.folder)
        node = self.refuses(address_of(nobody), f"port {nobody.port} failed", [["check", "--connect"]]).start()
        node.wait("tells an operator why", lambda: f"port {nobody.port}" in send(node.address, "GET", "/v1/jobs")[2])
        status, _, text = send(node.address, "GET", "/readyz", headers={"Accept": "*/*"})
        self.assertEqual((status, str(nobody.port) in text), (503, False))
        self.assertNotIn(PASSWORD, node.log())

    def pooler(self, mode):
        pooler = Postgres(self.folder)
        (self.folder / "users").write_text(f'"tablecue" "{PASSWORD}"\n')
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.server.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
            f"listen_port = {pooler.port}\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\n"
            f"pool_mode = {mode}\n")
        program = shutil.which("pgbouncer", path="/usr/sbin:/usr/bin")
        process = self.enterContext(subprocess.Popen([*AS_NOBODY, program, "-q", "pgbouncer.ini"], cwd=self.folder))
        self.addCleanup(process.kill)
        address = address_of(pooler, database=self.database)
        wait_until("PgBouncer listens", lambda: subprocess.call([f"{PROGRAMS}/pg_isready", "-qd", address]) == 0)
        return address

    def test_a_pooler_in_transaction_mode_is_refused(self):
        self.refuses(self.pooler("transaction"), "use pool_mode session")

    def test_a_pooler_in_statement_mode_is_refused(self):
        self.refuses(self.pooler("statement"), "use pool_mode session")

    def test_a_pooler_in_session_mode_works(self):
        self.environment["POSTGRES"] = self.pooler("session")
        first, second = self.pair()
        first.commit("orders", 1)
        first.await_run("copy", "succeeded")
        first.stop()
        self.assertEqual(second.await_lead().commit("orders", 1)["duplicates"], 1)

    def test_no_credential_reaches_the_database_and_its_address_reaches_no_command(self):
        requests = []
        target = self.serve(lambda request: requests.append(request) or (200, {}))
        self.environment |= {"API_KEY": "key-of-the-target", "WAREHOUSE": "key-of-the-warehouse"}
        self.config["jobs"] = {
            "copy": job("orders") | {"run": {"command": "env > ../environment", "env": {"KEY": "${env.WAREHOUSE}"}}},
            "post": job("orders") | {"run": {"http": {"url": target.url, "headers": {"X-Key": "${env.API_KEY}"}}}}}
        node = self.node("a")
        journal = node.config.pop("journal")
        for version in 1, 2:  # The first goes into the snapshot, and the second into rows.
            node.start().await_lead().commit("orders", version)
            for name in self.config["jobs"]:
                node.await_run(name, "succeeded", version - 1)
            node.stop()
            node.config["journal"] = journal
        inherited = (self.folder / "environment").read_text()
        self.assertEqual(requests[-1].headers["x-key"], "key-of-the-target")
        self.assertIn("KEY=key-of-the-warehouse", inherited)
        self.assertNotIn(PASSWORD, inherited)
        for table in "tablecue_log", "tablecue_snapshot":
            rows = self.sql(f"SELECT encode(data, 'hex') FROM {table} WHERE data <> ''")
            stored = b"".join(decompressed(bytes.fromhex(row)) for row in rows)
            self.assertIn(b"API_KEY", stored)
            for secret in "key-of-the", TOKEN, PASSWORD:
                self.assertNotIn(secret.encode(), stored)


if __name__ == "__main__":
    main()
