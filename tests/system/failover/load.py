"""The jobs of the campaign, their senders and their HTTP target. They note what they see, and judge nothing."""

import itertools
import json
import random
import threading
import time

from audit import Evidence, Receipt
from harness import Server
from network import BALANCER, HUB
from node import send

SLOTS = 2
QUIET_SECONDS = 2
TARGET_PORT = 8480
SECONDS_BETWEEN_COMMITS = {"orders": 0.05, "items": 0.05, "shards": 0.1, "events": 0.02, "quiet": 2.5}
COMMAND = """echo "began $(date +%s.%N) $NODE $(tr -d '\\n')" >> ../commands; sleep 0.3
echo "ended $(date +%s.%N) $NODE $TABLECUE_RUN_KEY" >> ../commands"""


def definitions():
    def on(*tables, **timers):
        return {"trigger": {"table_update": {"table_names": tables, **timers}}}

    def posts(**keys):
        return {"run": {"http": {"url": f"http://{HUB}:{TARGET_PORT}/", **keys}}}

    # Being idempotent must not get another node's command started again.
    command = {"run": {"command": COMMAND}, "pool": "warehouse", "idempotent": True}
    return {
        "tables": {table: {} for table in SECONDS_BETWEEN_COMMITS},
        "pools": {"warehouse": {"slots": SLOTS}},
        "jobs": {
            "pooled_orders": on("orders") | command,
            "pooled_both": on("orders", "items") | command,
            "pooled_ticks": {"trigger": {"schedule": {"every_seconds": 1}}} | command,
            "pooled_callback": on("items") | posts(wait_for_callback=True) | {"pool": "warehouse"},
            "orders": on("orders", min_time_between_triggers_seconds=0.2) | posts(),
            "shards": on("shards", partition_by="shard") | posts() | {"max_concurrent_runs": 4},
            "quiet": on("quiet", wait_after_last_change_seconds=QUIET_SECONDS) | posts(),
            "ticks": {"trigger": {"schedule": {"every_seconds": 0.5, "catch_up": "each"}}} | posts(),
        }}


def commit_of(table, number):
    """A later version would hide the loss of an earlier one, but each shard needs its run, and each id is kept."""
    if table == "events":
        return {"table": table, "id": f"event-{number}"}
    return {"table": table, "version": number, "partitions": [{"shard": f"s{number}"}] if table == "shards" else None}


def insist(method, path, body=None, headers=None):
    """Sends it through the balancer until a leader answers. Returns the status, the reply and when it was sent."""
    while True:
        sent_at = time.time()
        status, _, text = send(BALANCER, method, path, body, headers, timeout=5)
        if status not in (0, 502, 503, 504):
            return status, json.loads(text), sent_at
        time.sleep(0.05)


class Load:
    def __init__(self, folder):
        self.commands = folder / "commands"
        self.commands.touch()
        self.answers = []  # When each acknowledged request was sent, and answered.
        self.power_cuts = []  # The node and the time.
        self._sent = {table: {} for table in SECONDS_BETWEEN_COMMITS}
        self._requests = []
        self._called_back = {}
        self._refusals = []
        self._stopping = threading.Event()
        self._target = Server(self._receive, TARGET_PORT, host=HUB)
        self._senders = [threading.Thread(target=self._send, args=[table], daemon=True) for table in self._sent]
        for sender in self._senders:
            sender.start()

    def _send(self, table):
        for number in itertools.count(1):
            first_sent_at = time.time()
            status, reply, sent_at = insist("POST", "/v1/commits", commit_of(table, number))
            if status != 200:
                return self._refusals.append(f"a commit got {status} {reply}")
            self.answers.append((sent_at, time.time()))
            self._sent[table][number] = first_sent_at
            if self._stopping.wait(SECONDS_BETWEEN_COMMITS[table] * random.uniform(0.5, 1.5)):
                return

    def _receive(self, request):
        self._requests.append((time.time(), request.json))
        if token := request.headers.get("tablecue-callback-token"):
            threading.Timer(0.3, self._call_back, [request.json["key"], token]).start()
        return 200, {}

    def _call_back(self, key, token):
        self._called_back.setdefault(key, time.time())
        status, reply, _ = insist("POST", f"/v1/runs/{key}/resolve", {"state": "succeeded"},
                                  {"Tablecue-Callback-Token": token})
        if status not in (200, 409):  # It may be a repeat.
            self._refusals.append(f"the callback of {key} got {status} {reply}")

    def stop_sending(self):
        self._stopping.set()
        for sender in self._senders:
            sender.join()

    def count_forgotten_events(self):
        events = [commit_of("events", number) for number in self._sent["events"]]
        return sum(insist("POST", "/v1/commits", events[at:at + 1000])[1]["accepted"]
                   for at in range(0, len(events), 1000))

    def command_receipts(self):
        lines = [line.split(" ", 3) for line in self.commands.read_text().split("\n")[:-1]]
        ends = {key: float(at) for what, at, _, key in lines if what == "ended"}

        def receipt(at, node, document):
            cuts = (cut for host, cut in self.power_cuts if host == node and cut > at)
            return Receipt(document, at, ends.get(document["key"]) or next(cuts, float("inf")), is_command=True)
        # A power cut may leave a command without its input.
        return [receipt(float(at), node, json.loads(text))
                for what, at, node, text in lines if what == "began" and text]

    def evidence(self):
        requests = [Receipt(document, at, self._called_back.get(document["key"], float("inf")))
                    for at, document in list(self._requests)]
        return Evidence(definitions(), self.command_receipts() + requests, self._sent, list(self._refusals))
