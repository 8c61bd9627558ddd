"""The built daemon, on a free loopback port and with a folder of its own."""

import json
import os
import re
import subprocess
import tempfile
import time
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
PATIENCE_SECONDS = 60
DISTANT = {"quartz_cron_expression": "0 0 0 1 1 ? 2099"}
CLOSED = [{"cron": "@daily", "for_seconds": 2 * 86400}]  # The closures overlap, so the pool stays closed.


def wait_until(what, condition):
    """Returns the first true value of the condition."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"{PATIENCE_SECONDS} seconds passed before {what}")
        time.sleep(0.05)
    return value


def job(tables, command="true", trigger=None, **keys):
    table_update = {"table_names": tables, **(trigger or {})}
    return {"trigger": {"table_update": table_update}, "run": {"command": command}, **keys}


def scheduled_job(schedule, command="true", **keys):
    return {"trigger": {"schedule": schedule}, "run": {"command": command}, **keys}


class Daemon:
    def __init__(self, config, token=None):
        self._temporary = tempfile.TemporaryDirectory(prefix="tablecue-test.", ignore_cleanup_errors=True)
        self.folder = Path(self._temporary.name)
        self.config = config
        self.token = token
        self.url = "http://127.0.0.1:0"
        self.start()

    def start(self):
        """After a stop, it takes the same port again."""
        file, log = self.folder / "tablecue.yaml", self.folder / "daemon.log"
        file.write_text(json.dumps({"listen": self.url.removeprefix("http://"), **self.config}, indent=1))
        with log.open("w") as output:
            self.process = subprocess.Popen([os.environ["TABLECUE"], "serve", "--config", file], stderr=output)

        def address():
            assert self.process.poll() is None, log.read_text()
            return re.search(r"listening on (\S+)\n", log.read_text())
        self.url = wait_until("the daemon listened", address)[1]

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def close(self):
        self.stop()
        self._temporary.cleanup()

    def send(self, method, path, body=None):
        """Returns the status, the headers and the text of the reply."""
        request = urllib.request.Request(
            self.url + path, method=method, data=None if body is None else json.dumps(body).encode(),
            headers={"Authorization": f"Bearer {self.token}"} if self.token else {})
        try:
            reply = urllib.request.urlopen(request, timeout=PATIENCE_SECONDS)
        except urllib.error.HTTPError as refusal:
            reply = refusal
        with reply:
            return reply.status, reply.headers, reply.read().decode()

    def _json(self, method, path, body=None):
        status, _, text = self.send(method, path, body)
        assert status == 200, f"{method} {path}: {status} {text}"
        return json.loads(text)

    def get(self, path):
        return self._json("GET", path)

    def post(self, path, body=None):
        return self._json("POST", path, body)

    def commit(self, table, version, **fields):
        self.post("/v1/commits", {"table": table, "version": version, **fields})

    def runs(self, job_name, state=""):
        return self.get(f"/v1/runs?job={urllib.parse.quote(job_name)}&state={state}")["runs"]

    def wait_for_runs(self, job_name, state, count=1):
        """Returns the newest."""
        wait_until(f"{job_name} had {count} runs that are {state}", lambda: len(self.runs(job_name, state)) >= count)
        return self.runs(job_name, state)[0]
