"""The built daemon with jobs that fail on demand, and a webhook that keeps what it gets."""

import json
import re

from harness import DaemonTest, call, exchange, wait_until


class AlertTest(DaemonTest):
    def setUp(self):
        super().setUp()
        self.top = {}
        self.requests = []
        self.answer = (200, b"ok")
        self.hook = self.serve(self.receive).url
        self.version = 0

    def receive(self, request):
        answer = self.answer
        self.requests.append(request)
        return answer

    def configure(self, **jobs):
        """Each job fails until the file `mended` is there."""
        super().configure(**{name: {"run": {"command": "test -e mended"}} | job for name, job in jobs.items()})
        file = self.folder / "tablecue.yaml"
        file.write_text(json.dumps(json.loads(file.read_text()) | self.top))

    def run_job(self, job="j", state="failed"):
        self.version += 1
        return self.ends(self.fire(job, self.version), state)["key"]

    def table_event(self, event, table="j"):
        self.version += 1
        call("POST", self.url + "/v1/commits", {"table": table, "event": event, "id": f"e{self.version}"})

    def bodies(self, count):
        wait_until(f"{count} requests have come", lambda: len(self.requests) >= count)
        return [request.json for request in self.requests]

    def metric(self, series):
        text = exchange("GET", self.url + "/metrics")[1].decode()
        return float(re.search(rf"^tablecue_{re.escape(series)} (\S+)$", text, re.MULTILINE)[1])

    def wait_until_delivered(self):
        wait_until("no alert waits", lambda: self.metric("alerts_waiting") == 0)

    def failure(self, words):
        """Waits for a recipient that fails with these words."""
        return wait_until(f"a recipient fails with {words!r}", lambda: [
            recipient for recipient in self.get("/v1/alerts")["failing_recipients"] if words in recipient["error"]])[0]


def on_failure(*webhooks, **keys):
    return {"webhook_notifications": {"on_failure": list(webhooks), **keys}}
