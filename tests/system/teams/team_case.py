"""A daemon with named tokens and teams' files."""

import contextlib
import json
import os
import re
import subprocess
import unittest
import urllib.parse

from daemon import Daemon, wait_until


def secret_of(name):
    return f"secret-of-{name}"


def tokens(**others):
    """The token admin, and one more for each name, with those keys."""
    return {"tokens": [{"name": name, "token": secret_of(name), "scope": "operate", **keys}
                       for name, keys in {"admin": {}, **others}.items()]}


def teams(*names):
    return {name: {"include": [f"{name}/*.yaml"], "jobs": [f"{name}.*"]} for name in names}


class TeamDaemon(Daemon):
    def __init__(self, config, files):
        self._first_files = dict(files)
        super().__init__(config, secret_of("admin") if "auth" in config else None)

    def start(self):
        while self._first_files:
            self.write(*self._first_files.popitem())
        super().start()

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content, indent=1))

    def reload(self):
        """With the present `config`. Returns the status and the message."""
        self.write("tablecue.yaml", {**json.loads((self.folder / "tablecue.yaml").read_text()), **self.config})
        status, _, text = self.send("POST", "/v1/reload")
        reply = json.loads(text)
        return status, reply.get("error", reply)["message"]

    def crash(self):
        self.process.kill()
        self.process.wait()
        self.start()

    @contextlib.contextmanager
    def called_by(self, name):
        before, self.token = self.token, secret_of(name)
        try:
            yield
        finally:
            self.token = before

    def run(self, *words):
        """The command line. Returns its status and all that it printed."""
        done = subprocess.run([os.environ["TABLECUE"], *words], cwd=self.folder, text=True, capture_output=True,
                              env={**os.environ, "TABLECUE_URL": self.url, "TABLECUE_TOKEN": self.token or ""})
        return done.returncode, done.stdout + done.stderr

    def items(self, path, name, **query):
        """From every page."""
        found, token = [], ""
        while token is not None:
            page = self.get(f"{path}?{urllib.parse.urlencode({**query, 'page_token': token})}")
            found += page[name]
            token = page["next_page_token"]
        return found

    def jobs(self, **query):
        return {job["name"]: job for job in self.items("/v1/jobs", "jobs", **query)}

    def wait_for_job(self, name, **fields):
        def job():
            found = self.get(f"/v1/jobs/{name}")
            return found if fields.items() <= found.items() else None
        return wait_until(f"{name} had {fields}", job)

    def metric(self, series):
        return float(re.search(rf"^tablecue_{re.escape(series)} (.*)$", self.send("GET", "/metrics")[2], re.M)[1])


class TeamCase(unittest.TestCase):
    maxDiff = None

    def start(self, config, files=()):
        self.daemon = TeamDaemon(config, files)
        self.addCleanup(self.daemon.close)
        return self.daemon
