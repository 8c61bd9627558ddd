"""Temporal's development server, with a worker from its TypeScript SDK."""

import base64
import json
import os
import pathlib
import subprocess
import unittest

from company_network import Authority, Proxy
from harness import DaemonTest, call, exchange, wait_until
from real_engine import PEERS, RealEngine

TEMPORAL = str(PEERS / "temporal/bin/temporal")


class Temporal(RealEngine, DaemonTest):
    KIND = "temporal"
    URL = "http://127.0.0.1:7243"
    API = URL + "/api/v1/namespaces/default"
    MISSING = 'has no namespace "nowhere"'
    FAILURE = "as failed: out of cheese"
    IDLE = 'has no worker that takes from the task queue "idle"'

    @classmethod
    def setUpClass(cls):
        cls.make_home()
        os.environ.update(TEMPORAL_VERSION_CHECK_DISABLED="1", NODE_PATH=str(PEERS / "temporal-worker/node_modules"))
        cls.spawn("server", TEMPORAL, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--http-port", "7243",
                  "--dynamic-config-value", "frontend.enableServerVersionCheck=false",
                  # A deletion waits for these.
                  "--dynamic-config-value", 'history.transferProcessorUpdateAckInterval="1s"',
                  "--dynamic-config-value", 'history.visibilityProcessorUpdateAckInterval="1s"')
        cls.await_peer("Temporal is ready", lambda: call("GET", cls.API))
        # The bundler looks for the SDK beside the workflows.
        here = pathlib.Path(__file__).parent
        (cls.home / "node_modules").symlink_to(os.environ["NODE_PATH"])
        (cls.home / "workflows.js").write_text((here / "temporal_workflows.js").read_text())
        cls.spawn("worker", "node", "-e", """require("@temporalio/worker").Worker
            .create({taskQueue: "work", workflowsPath: process.cwd() + "/workflows.js", activities: {
                async work(key) {
                    const fs = require("fs"), context = require("@temporalio/activity").Context.current();
                    fs.writeFileSync(key, "");
                    try {
                        for (;; await context.sleep(100)) if (context.info.heartbeatTimeoutMs) context.heartbeat();
                    } finally {
                        fs.unlinkSync(key);
                    }
                }}}).then(w => w.run())""")
        cls.await_peer("the worker polls", lambda: call("GET", cls.API + "/task-queues/work").get("pollers"))

    def keys_for(self, work):
        return {"namespace": "nowhere" if work == "missing" else "default", "workflow_type": work,
                "task_queue": "idle" if work == "idle" else "work"}

    def is_start(self, request):
        return b"workflowType" in request.body

    def tokens_of(self, work):
        executions = call("GET", self.API + "/workflows?pageSize=1000").get("executions", [])
        return [each["execution"]["workflowId"] for each in executions if each["type"]["name"] == work]

    def history(self, token):
        return call("GET", f"{self.API}/workflows/{token}/history?noPayloadShorthand")["history"]["events"]

    def status(self, token):
        return call("GET", f"{self.API}/workflows/{token}")["workflowExecutionInfo"]["status"].split("STATUS_")[1]

    def document_of(self, token):
        events = self.history(token)
        result = events[-1]["workflowExecutionCompletedEventAttributes"]["result"]["payloads"][0]
        self.assertEqual(json.loads(base64.b64decode(result["data"])), token)
        return json.loads(base64.b64decode(
            events[0]["workflowExecutionStartedEventAttributes"]["input"]["payloads"][0]["data"]))

    def is_working(self, token):
        return any(event["eventType"] == "EVENT_TYPE_TIMER_STARTED" for event in self.history(token))

    def is_stopped(self, token):
        return self.status(token) == ("CANCELED" if self.is_working(token) else "TERMINATED")

    def remove(self, token):
        call("POST", f"{self.API}/workflows/{token}/terminate", {})
        subprocess.run([TEMPORAL, "workflow", "delete", "--workflow-id", token], input=b"y\n", check=True,
                       stdout=subprocess.DEVNULL)
        wait_until("it is gone", lambda: exchange("GET", f"{self.API}/workflows/{token}")[0] == 404
                   and token not in self.tokens_of("idle"))

    def test_a_workflow_that_ignores_a_cancel_is_terminated(self):
        key = self.begin("stubborn", terminate_after_seconds=1)
        wait_until("the work has begun", lambda: self.is_working(key))
        self.cancel(key)
        self.ends(key, "cancelled", "terminated")

    def cancel_activity(self, work, state, words="", **keys):
        """Returns whether the activity works on at the run's end."""
        key = self.begin(work, **keys)
        wait_until("the activity has begun", (self.home / key).exists)
        self.cancel(key)
        self.ends(key, state, words)
        return (self.home / key).exists()

    def test_a_cancel_waits_for_an_activity_to_hear_of_it(self):
        self.assertFalse(self.cancel_activity("beats", "cancelled"))

    def test_an_activity_without_heartbeats_makes_the_run_unknown(self):
        self.assertTrue(self.cancel_activity("deaf", "unknown", 'The activity "work" may still run'))

    def test_unless_the_job_assumes_its_end(self):
        self.cancel_activity("deaf", "cancelled", assume_ended=True)

    def test_mutual_tls_through_a_proxy(self):
        """The development server has no TLS, so a relay in front of it does."""
        authority, proxy = Authority(self.folder), Proxy(self)
        url = self.relay(lambda forward: forward(), authority.mutual_tls())
        self.top_level = {"outbound": {"proxy": proxy.url, "ca_file": authority.ca_file}}
        self.start(known=self.job("succeed", url=url, **authority.client_keys()),
                   stranger=self.job("succeed", {"timeout_seconds": 2}, url=url))
        self.ends(self.fire("known"), "succeeded")
        self.ends(self.fire("stranger"), "failed", "made no run")
        self.assertTrue(proxy.has_seen("CONNECT " + url.removeprefix("https://")))

    def test_continue_as_new_is_followed(self):
        self.ends(self.begin("continues"), "failed", self.FAILURE)

    def test_a_wrong_workflow_type_or_task_queue_is_shown(self):
        key = self.begin("misspelt")
        self.shows(key, 'may not know the type "misspelt"')
        call("POST", f"{self.API}/workflows/{key}/terminate", {})
        self.ends(key, "cancelled", "terminated")
        self.configure(j=self.job("idle"))
        self.assertEqual(self.check("--connect"), (0, f'warning: job "j": Temporal {self.IDLE}.\n'))


if __name__ == "__main__":
    unittest.main()
