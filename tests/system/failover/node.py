"""One daemon of a scheduler, with its own folder and a fixed address."""

import contextlib
import http.client
import json
import os
import re
import subprocess

from harness import PROGRAM, lose, reserve_port, wait_until

TOKEN = "token-of-the-operator"


def send(address, method, path, body=None, headers=None, timeout=60):
    """Returns the status, the headers and the text of the reply. The status is 0 if there was none."""
    try:
        with contextlib.closing(http.client.HTTPConnection(address, timeout=timeout)) as connection:
            connection.request(method, path, None if body is None else json.dumps(body),
                               headers or {"Authorization": f"Bearer {TOKEN}"})
            reply = connection.getresponse()
            return reply.status, reply.headers, reply.read().decode()
    except (OSError, http.client.HTTPException) as error:
        return 0, {}, repr(error)


class Node:
    def __init__(self, folder, config, environment, host="127.0.0.1", prefix=()):
        """`prefix` stands before the daemon's command."""
        self.folder, self.config, self.prefix = folder, dict(config), prefix
        self.environment = {"PATH": os.environ["PATH"], "OPERATOR": TOKEN, "NODE": folder.name} | environment
        self.address = f"{host}:{reserve_port()}"
        self.data = folder / "data"
        self.program, self.process = PROGRAM, None
        folder.mkdir()

    def write_config(self):
        own = {"listen": self.address, "auth": {"tokens": [{"token": "${env.OPERATOR}", "scope": "operate"}]}}
        (self.folder / "tablecue.yaml").write_text(json.dumps(own | self.config))

    def launch(self, *options):
        self.write_config()
        with (self.folder / "daemon.log").open("a") as log:
            self.process = subprocess.Popen([*self.prefix, self.program, "serve", *options], cwd=self.folder,
                                            env=self.environment, stdout=log, stderr=log)
        return self

    def start(self, *options):
        self.launch(*options).wait("answers", lambda: self.status_of("/healthz") == 200)
        return self

    def require_alive(self):
        assert self.process.poll() is None, f"{self.folder.name} has ended:\n{self.log()[-3000:]}"

    def wait(self, what, condition):
        return wait_until(f"{self.folder.name} {what}", lambda: self.require_alive() or condition())

    def await_lead(self):
        self.wait("leads", self.leads)
        return self

    def command(self, *words):
        """Runs the command line in its folder."""
        self.write_config()
        environment = self.environment | {"TABLECUE_URL": self.address, "TABLECUE_TOKEN": TOKEN}
        return subprocess.run([PROGRAM, *words], cwd=self.folder, env=environment, text=True, timeout=120,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT)

    def stop(self):
        self.process.terminate()
        assert self.process.wait(120) == 0, self.log()

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def wipe(self):
        lose(self.data)

    def log(self):
        return (self.folder / "daemon.log").read_text()

    def status_of(self, path):
        return send(self.address, "GET", path, timeout=2)[0]

    def leads(self):
        return self.status_of("/readyz") == 200

    def metrics(self):
        """Those without labels."""
        text = send(self.address, "GET", "/metrics", timeout=2)[2]
        return {name: float(value) for name, value in re.findall(r"^tablecue_(\w+) (\S+)$", text, re.MULTILINE)}

    def await_row(self, leader):
        """Until it has all that the leader has now."""
        row = leader.wait("tells its last row", lambda: leader.metrics().get("journal_last_row"))
        self.wait(f"has row {row}", lambda: self.metrics().get("journal_last_row", 0) >= row)
        return self

    def call(self, method, path, body=None):
        status, _, text = send(self.address, method, path, body)
        assert status == 200, f"{method} {path}: {status} {text}\n{self.log()[-3000:]}"
        return json.loads(text)

    def get(self, path):
        return self.call("GET", path)

    def post(self, path, body=None):
        return self.call("POST", path, body or {})

    def commit(self, table, version):
        return self.post("/v1/commits", {"table": table, "version": version})

    def runs(self, job):
        """Oldest first."""
        return self.get(f"/v1/runs?job={job}&limit=1000")["runs"][::-1]

    def await_run(self, job, state, index=0):
        return self.wait(f"has run {index} of {job} {state}", lambda: [
            run for run in self.runs(job)[index:index + 1] if run["state"] == state])[0]
