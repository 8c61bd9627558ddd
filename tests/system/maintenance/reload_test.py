"""The unit's ExecReload, run as systemd would run it."""

import json
import pathlib
import re
import shutil
import ssl
import subprocess
import unittest

from harness import PROGRAM, DaemonTest, wait_until

UNIT = pathlib.Path(__file__).resolve().parents[3] / "packaging/tablecue.service.in"


class ReloadTest(DaemonTest):
    def setUp(self):
        super().setUp()
        (self.folder / "files").mkdir()
        self.config = {"listen": "127.0.0.1:0", "tls": {"certificate": "cert.pem", "key": "key.pem"},
                       "auth": {"tokens": [{"token": "a-long-token", "scope": "operate"}]},
                       "tables": {"t": {"location": "files", "format": "files"}}}
        self.write_config()
        self.first_certificate = self.renew()
        with open(self.folder / "daemon.log", "w") as log:
            self.daemon = subprocess.Popen([PROGRAM, "serve"], cwd=self.folder, stderr=log)
        self.port = int(wait_until("it listens", lambda: re.search(r"listening on \S+:(\d+)\n", self.daemon_log()))[1])

    def write_config(self):
        (self.folder / "tablecue.yaml").write_text(json.dumps(self.config))

    def renew(self):
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                        "-subj", "/CN=cue", "-keyout", "key.pem", "-out", "cert.pem"], cwd=self.folder, check=True,
                       capture_output=True)
        return (self.folder / "cert.pem").read_text()

    def served_certificate(self):
        return ssl.get_server_certificate(("127.0.0.1", self.port))

    def systemctl_reload(self):
        (line,) = re.findall(r"^ExecReload=@prefix@/bin/tablecue (.*)$", UNIT.read_text(), re.MULTILINE)
        done = subprocess.run([PROGRAM, *line.replace("$MAINPID", str(self.daemon.pid)).split()], env={},
                              capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    def refused(self, words):
        status, output = self.systemctl_reload()
        self.assertEqual(status, 1, output)
        self.assertIn(words, output)
        self.assertEqual(self.served_certificate(), self.first_certificate)

    def test_a_renewed_certificate_loads_while_a_table_is_dropped(self):
        shutil.rmtree(self.folder / "files")
        self.assertIn('table "t" is missing', self.check()[1])
        renewed = self.renew()
        self.assertEqual(self.systemctl_reload(), (0, "reloaded 1 table and 0 jobs\n"))
        self.assertEqual(self.served_certificate(), renewed)

    def test_a_bad_file_fails(self):
        good = self.config
        for change, words in [({"tabels": {}}, 'unknown key "tabels"'), ({"instance": "new"}, "needs a restart"),
                              ({"tables": {"new": {"location": "absent", "format": "files"}}}, "is missing")]:
            self.config = good | change
            self.write_config()
            self.refused(words)

    def test_a_bad_certificate_fails(self):
        (self.folder / "cert.pem").write_text("half written")
        self.refused("cert.pem")


if __name__ == "__main__":
    unittest.main()
