"""The jobs of the upgrade test, what their commands and targets received, and the senders of commits."""

import dataclasses
import fcntl
import http.client
import json
import random
import threading
import time

from harness import Server, call

DAYS = [f"2026-01-{day:02}" for day in range(1, 9)]
HOURS = [f"2025-06-01T{hour:02}" for hour in range(24)]
# The commands that are running at the kill, with their exit codes. They take all of limits.max_running_commands.
SURVIVORS = {"removed": 0, "ends_meanwhile": 5, "succeeds_later": 0, "fails_later": 7}
MOST_COMMITS = 2000  # To one table.


@dataclasses.dataclass
class Receipt:
    """One start of a command, or one request to the target."""

    body: bytes
    succeeded: bool
    exit_code: int | None = None
    idempotency_key: str | None = None

    def __post_init__(self):
        self.run = json.loads(self.body)


class Load:
    def __init__(self, folder, seed):
        self.folder = folder
        self.seed = seed
        self.requests = []
        self.sent = {"a": [], "b": [], "days": []}
        self.acknowledged = []
        self.may_answer = threading.Event()
        self.target = Server(self.respond)
        (folder / "receipts").mkdir(parents=True)
        # A command waits for the lock on its gate, so none outlives this process.
        self.gates = {name: open(folder / name, "w") for name in ("first_gate", "second_gate")}
        for gate in self.gates.values():
            fcntl.flock(gate, fcntl.LOCK_EX)
        self.jobs = self.define_jobs()
        self.triggers = {name: job["trigger"]["table_update"] for name, job in self.jobs.items()}
        self.tables = {table: {} for trigger in self.triggers.values() for table in trigger["table_names"]}

    def define_jobs(self):
        def job(tables, run, settings=None, **trigger):
            return {"trigger": {"table_update": {"table_names": tables, **trigger}}, "run": run, **(settings or {})}

        def command(exit_code=0, gate=None):
            script = f'code={exit_code}; cat >"receipts/$TABLECUE_RUN_KEY.$$.$code"; '
            if gate:
                script += f'flock -s {gate} touch "$TABLECUE_JOB.ended"; '
            return {"command": script + "exit $code"}

        target = {"http": {"url": self.target.url}}
        return {
            "plain": job(["a"], command()),
            "any": job(["a", "b"], target),
            "all": job(["a", "b"], target, condition="ALL_UPDATED"),
            "quiet": job(["b"], target, wait_after_last_change_seconds=0.5),
            "flaky": job(["b"], target, {"max_retries": 1, "min_retry_interval_millis": 300}),
            "paused": job(["a", "once"], target),
            "daily": job(["days"], target, {"writes": ["sums"], "announce_writes": True}, partition_by="day"),
            "report": job(["sums"], command(), partition_by="day"),
            "pairs": job(["days", "late"], target, condition="ALL_UPDATED", partition_by="day"),
            "history": job(["hours"], target, partition_by={"column": "hour", "period": "hour"}),
            "long_quiet": job(["once"], target, wait_after_last_change_seconds=3600),
            "long_retry": job(["once"], command(4), {"max_retries": 1, "min_retry_interval_millis": 3600_000}),
            "broken": job(["once"], command("$(test -e mended; echo $?)")),
            "lacks_permit": job(["lacks_permit"], command()),
        } | {name: job([name], command(code, "first_gate" if name == "ends_meanwhile" else "second_gate"))
             for name, code in SURVIVORS.items()}

    def configure(self, without=None):
        (self.folder / "tablecue.yaml").write_text(json.dumps({
            "listen": "127.0.0.1:0", "limits": {"max_running_commands": len(SURVIVORS)}, "tables": self.tables,
            "jobs": {name: job for name, job in self.jobs.items() if name != without}}))

    def respond(self, request):
        if not request.body or len(request.body) < int(request.headers["content-length"]):
            return None  # Cut short by a kill.
        job, attempt = request.json["job"], request.json["attempt"]
        succeeds = (job, attempt) != ("flaky", 1)
        self.requests.append(Receipt(request.body, succeeds, idempotency_key=request.headers["idempotency-key"]))
        if job == "history":
            self.may_answer.wait()
        return (200 if succeeds else 400), {}

    def receipts(self):
        # A command that has only just started has yet to write its own.
        files = [(file.read_bytes(), int(file.suffix[1:])) for file in (self.folder / "receipts").iterdir()]
        return self.requests + [Receipt(body, code == 0, exit_code=code) for body, code in files if body]

    def commit(self, url, *commits):
        call("POST", url + "/v1/commits", commits)
        self.acknowledged += commits

    def start_senders(self, url):
        """Each sends until the daemon is gone. Returns their threads."""
        def send(table, sent):
            chance = random.Random(f"{self.seed} {table}")
            try:
                for version in range(MOST_COMMITS):
                    sent.append({"table": table, "version": version, "partitions": [{"day": chance.choice(DAYS)}]})
                    self.commit(url, sent[-1])
                    time.sleep(chance.uniform(0, 0.02))
            except (OSError, http.client.HTTPException):
                pass

        threads = [threading.Thread(target=send, args=item, daemon=True) for item in self.sent.items()]
        for thread in threads:
            thread.start()
        return threads

    def let_all_end(self):
        self.may_answer.set()
        for gate in self.gates.values():
            gate.close()
