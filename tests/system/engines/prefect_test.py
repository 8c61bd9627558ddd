"""Prefect's server behind its Basic authentication, and a process that serves three flows."""

import base64
import json
import os
import secrets
import signal
import unittest

from harness import DaemonTest, exchange, wait_until
from real_engine import PEERS, RealEngine

LOGIN = {"username": "admin", "password": secrets.token_hex(8)}
PAIR = ":".join(LOGIN.values())
FLOWS = """
import json, os, pathlib, time
from prefect import flow, serve
from prefect.runtime import flow_run

@flow
def succeed(tablecue_run: dict, limit: int = 0, label: str = ""):
    pathlib.Path(flow_run.name).write_text(json.dumps(tablecue_run | {"arguments": [limit, label]}))

@flow
def fail():
    raise ValueError("out of cheese")

@flow
def hang():
    pathlib.Path(flow_run.name).write_text(str(os.getpid()))
    time.sleep(600)

if __name__ == "__main__":
    serve(*(each.to_deployment("d") for each in (succeed, fail, hang)))
"""


class Prefect(RealEngine, DaemonTest):
    KIND = "prefect"
    URL = "http://127.0.0.1:4200"
    MISSING = 'has no deployment "missing/d"'
    FAILURE = "out of cheese"
    IDLE = 'has no worker that takes runs of the deployment "idle/d"'
    WRONG_CREDENTIAL = {"password": "not-the-password"}

    @classmethod
    def setUpClass(cls):
        cls.make_home()
        settings = {
            "HOME": str(cls.home), "API_URL": cls.URL + "/api", "SERVER_ANALYTICS_ENABLED": "false",
            "CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false", "TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
            "SERVER_API_AUTH_STRING": PAIR, "API_AUTH_STRING": PAIR, "RUNNER_POLL_FREQUENCY": "1",
            "SERVER_SERVICES_LATE_RUNS_AFTER_SECONDS": "PT2S"}
        os.environ.update({"PREFECT_" + name: value for name, value in settings.items()},
                          PATH=f"{PEERS}/prefect/bin:{os.environ['PATH']}")
        cls.spawn("server", "prefect", "server", "start", "--host", "127.0.0.1", "--analytics-off", "--no-ui")
        cls.await_peer("Prefect is ready", lambda: cls.api("GET", "/ready"))
        (cls.home / "flows.py").write_text(FLOWS)
        cls.spawn("flows", "python", "flows.py")
        cls.api("POST", "/deployments/", {"name": "d", "flow_id": cls.api("POST", "/flows/", {"name": "idle"})["id"]})
        cls.await_peer("the flows are served", lambda: cls.api("GET", "/deployments/name/hang/d")["status"] == "READY")

    @classmethod
    def api(cls, method, path, body=None):
        headers = {"Authorization": "Basic " + base64.b64encode(PAIR.encode()).decode()}
        headers["Content-Type"] = "application/json"

        def answered():
            reply = exchange(method, f"{cls.URL}/api{path}", body and json.dumps(body).encode(), headers)
            return reply[0] != 503 and reply

        status, reply = wait_until("Prefect's SQLite is not locked", answered)
        if status // 100 != 2:
            raise ConnectionError(f"{method} {path} answered {status}: {reply!r}")
        return json.loads(reply or "null")

    def keys_for(self, work):
        return {"deployment": work + "/d"} | LOGIN

    def is_start(self, request):
        return request.path.endswith("/create_flow_run")

    def tokens_of(self, work):
        return [run["name"] for run in self.api("POST", "/flow_runs/filter", {"flows": {"name": {"any_": [work]}}})]

    def flow_run(self, token):
        return self.api("POST", "/flow_runs/filter", {"flow_runs": {"idempotency_key": {"any_": [token]}}})[0]

    def document_of(self, token):
        return json.loads((self.home / token).read_text())

    def is_working(self, token):
        return (self.home / token).exists()

    def is_stopped(self, token):
        return self.flow_run(token)["state_type"] == "CANCELLED"

    def remove(self, token):
        self.api("DELETE", "/flow_runs/" + self.flow_run(token)["id"])

    def test_parameters_take_the_types_of_the_flow(self):
        version = "{{job.trigger.table_update.version}}"
        key = self.begin("succeed", {"parameters": {"limit": version, "label": version}}, url=self.URL + "/api/")
        self.ends(key, "succeeded")
        self.assertEqual(self.document_of(key)["arguments"], [1, "1"])

    def set_state(self, token, state):
        """As a worker or a flow proposes it, through the server's rules."""
        reply = self.api("POST", f"/flow_runs/{self.flow_run(token)['id']}/set_state", {"state": {"type": state}})
        self.assertEqual(reply["status"], "ACCEPT")

    def test_a_crashed_run_that_goes_on_is_followed_and_not_retried(self):
        key = self.begin("idle", {"max_retries": 1})
        self.set_state(key, "CRASHED")
        self.shows(key, "The flow may still run")
        for state in "RUNNING", "COMPLETED":
            self.set_state(key, state)
        self.assertEqual(self.ends(key, "succeeded")["attempt"], 1)

    def test_one_that_stays_crashed_is_unknown_unless_the_job_assumes_its_end(self):
        self.start(doubt=self.job("idle", {"max_retries": 1}, settle_seconds=1),
                   sure=self.job("idle", settle_seconds=1, assume_ended=True))
        for job, state in ("doubt", "unknown"), ("sure", "failed"):
            key = self.is_made(self.fire(job))["key"]
            self.set_state(key, "CRASHED")
            self.assertEqual(self.ends(key, state, "as crashed")["attempt"], 1)

    def test_a_served_flow_whose_process_has_died_has_failed(self):
        key = self.begin("hang")
        os.kill(int(wait_until("the work has begun", lambda: self.is_working(key) and (self.home / key).read_text())),
                signal.SIGKILL)
        self.ends(key, "failed", "exited with")

    def test_a_wrong_parameter_is_no_duplicate(self):
        self.start(type=self.job("succeed", {"parameters": {"limit": "many"}}),
                   name=self.job("succeed", {"parameters": {"limits": "1"}}))
        self.ends(self.fire("type"), "failed", "'many' is not of type 'integer'")
        self.assertIn('has no parameter "limits"', self.check("--connect")[1])


if __name__ == "__main__":
    unittest.main()
