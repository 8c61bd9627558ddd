"""A real MinIO whose webhooks reach the built daemon through a relay that can be cut off."""

import contextlib
import http.server
import json
import os
import pathlib
import re
import secrets
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.error
import urllib.request
from typing import Any, Callable, Iterator

ENDPOINT = "http://127.0.0.1:9000"  # The namespace is the test's own, so the port is free.
REGION = "us-east-1"
WRITER_KEY, WRITER_SECRET = "writer", secrets.token_hex(16)
READER_KEY, READER_SECRET = "reader", secrets.token_hex(16)
PATIENCE_SECONDS = 60

READ_POLICY = {
    "Version": "2012-10-17",
    "Statement": [{"Effect": "Allow", "Action": ["s3:GetObject", "s3:ListBucket"],
                   "Resource": ["arn:aws:s3:::lake", "arn:aws:s3:::lake/*"]}],
}

# Takes a request's path and body, and gives the reply's status and body.
Responder = Callable[[str, bytes], tuple[int, bytes]]


def require_only_loopback(script: str) -> None:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit(f"run this through {script}, which gives it a network with only loopback")


def wait_until(what: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting until {what}")
        time.sleep(0.05)


def expect(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise AssertionError(f"{what}: found {found!r}, expected {expected!r}")
    print(f"ok: {what}", flush=True)


def serve(respond: Responder) -> str:
    """Starts an HTTP server that lasts as long as the process, and returns its address."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def answer(self) -> None:
            status, body = respond(self.path, self.rfile.read(int(self.headers.get("Content-Length", 0))))
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST = do_HEAD = answer

        def log_message(self, format: str, *arguments: Any) -> None:
            pass

    class Server(http.server.ThreadingHTTPServer):
        request_queue_size = 128  # Past it, a client waits a second before it tries again.

        def handle_error(self, request: Any, client_address: Any) -> None:
            if not isinstance(sys.exc_info()[1], ConnectionError):  # A client may be killed at any time.
                super().handle_error(request, client_address)

    server = Server(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


class Lake:
    """The daemon has the table `t` and the job `j`, which watches it."""

    def __init__(self, folder: pathlib.Path, stack: contextlib.ExitStack) -> None:
        self.folder = folder
        self.is_cut_off = False
        self.refused: set[bytes] = set()  # Events that MinIO still has to deliver.
        self._stack = stack
        self._url = ""
        self._table: dict[str, object] = {}
        self._top: dict[str, object] = {}
        self._start_minio()

    def mc(self, *arguments: str) -> None:
        environment = {"MC_HOST_live": f"http://{WRITER_KEY}:{WRITER_SECRET}@127.0.0.1:9000", "MC_UPDATE": "off"}
        subprocess.run(["mc", "--config-dir", str(self.folder / "mc"), *arguments], env=os.environ | environment,
                       check=True, stdout=subprocess.DEVNULL)

    def give_access(self, is_given: bool) -> None:
        self.mc("admin", "policy", "attach" if is_given else "detach", "live", "read-lake", "--user", READER_KEY)

    def configure(self, table: dict[str, object], top: dict[str, object]) -> None:
        self._table, self._top = table, top
        self._write_config(poll_seconds=0)

    def check(self) -> tuple[int, str]:
        done = subprocess.run([sys.argv[1], "check"], cwd=self.folder, capture_output=True, text=True)
        return done.returncode, done.stderr

    def start_daemon(self) -> None:
        """With no polling, so that only webhooks bring news."""
        self._spawn("daemon", [sys.argv[1], "serve"], {})

        def listens() -> bool:
            found = re.search(r"listening on (\S+)\n", (self.folder / "daemon.log").read_text())
            self._url = found.group(1) if found else ""
            return bool(found)

        wait_until("the daemon listens", listens)

    def set_polling(self, seconds: float) -> None:
        self._write_config(seconds)
        self.call("/v1/reload", b"")

    def call(self, path: str, body: bytes | None = None) -> Any:
        with urllib.request.urlopen(self._url + path, body) as reply:
            return json.load(reply)

    def wait_for_job(self, state: str) -> str:
        """Returns its `why`."""
        wait_until(f"the job is {state}", lambda: self.call("/v1/jobs/j")["state"] == state)
        return str(self.call("/v1/jobs/j")["why"])

    def wait_for_commit(self, matches: Callable[[Any], bool]) -> None:
        def is_read() -> bool:
            life = self.call("/v1/tables/t")["life"]
            commits = self.call("/v1/tables/t/commits?limit=1000")["commits"]
            return any(commit["source"] == "log" and commit["life"] == life and matches(commit) for commit in commits)

        wait_until("the commit is read from the log", is_read)

    def ranges(self, first: str, last: str) -> list[tuple[object, object]]:
        """Two fields of each run's range, oldest first, once the job has nothing left to run."""
        self.wait_for_job("idle")
        runs = reversed(self.call("/v1/runs?job=j")["runs"])
        return [(run["tables"]["t"][first], run["tables"]["t"][last]) for run in runs]

    def reconnect(self) -> None:
        """Returns once MinIO has delivered the events that it held back."""
        wait_until("an event is refused", lambda: self.refused)
        self.is_cut_off = False
        self.mc("cp", str(self.folder / "policy.json"), "live/lake/last")
        wait_until("MinIO has sent its events again", lambda: not self.refused and not self._has_queued_events())

    def expect_each_run_started_once(self) -> None:
        keys = [run["key"] for run in reversed(self.call("/v1/runs?job=j")["runs"])]
        expect("every run started its command once", (self.folder / "started").read_text().split(), keys)

    @contextlib.contextmanager
    def without_access(self, give_access: Callable[[bool], None]) -> Iterator[None]:
        give_access(False)
        expect("lost access marks the job", "403" in self.wait_for_job("error"), True)
        status, errors = self.check()
        expect("check names the forbidden table", (status, 'table "t" is forbidden' in errors), (1, True))
        yield
        give_access(True)

    def _has_queued_events(self) -> bool:
        return any(path.is_file() for path in (self.folder / "queue").rglob("*"))

    def _relay(self, _path: str, body: bytes) -> tuple[int, bytes]:
        if b"Records" not in body:
            return 200, b""
        if self.is_cut_off or not self._url:
            self.refused.add(body)
            return 503, b""
        self.call("/v1/feeds/s3", body)
        self.refused.discard(body)
        return 200, b""

    def _write_config(self, poll_seconds: float) -> None:
        store = {"endpoint": ENDPOINT, "region": REGION, "access_key": READER_KEY, "secret_key": READER_SECRET}
        job = {"trigger": {"table_update": {"table_names": ["t"]}},
               "run": {"command": "echo $TABLECUE_RUN_KEY >> started"}}
        config = {"listen": "127.0.0.1:0", "stores": {"s3://lake": store}, "jobs": {"j": job},
                  "tables": {"t": self._table | {"poll_seconds": poll_seconds}}}
        (self.folder / "tablecue.yaml").write_text(json.dumps(self._top | config))

    def _spawn(self, name: str, command: list[str], environment: dict[str, str]) -> None:
        with open(self.folder / f"{name}.log", "w") as log:
            process = subprocess.Popen(command, cwd=self.folder, env=os.environ | environment, stdout=log, stderr=log)
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)

    def _start_minio(self) -> None:
        self._spawn("minio", ["minio", "server", "--address", "127.0.0.1:9000", "minio-data"], {
            "MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "MINIO_CALLHOME_ENABLE": "off", "MINIO_SITE_REGION": REGION,
            "MINIO_ROOT_USER": WRITER_KEY, "MINIO_ROOT_PASSWORD": WRITER_SECRET,
            "MINIO_NOTIFY_WEBHOOK_ENABLE_PRIMARY": "on",
            "MINIO_NOTIFY_WEBHOOK_ENDPOINT_PRIMARY": serve(self._relay) + "/events",
            "MINIO_NOTIFY_WEBHOOK_QUEUE_DIR_PRIMARY": str(self.folder / "queue"),
        })

        def is_ready() -> bool:
            with contextlib.suppress(urllib.error.URLError, ConnectionError):
                urllib.request.urlopen(ENDPOINT + "/minio/health/cluster").close()
                return True
            return False

        wait_until("MinIO is ready", is_ready)
        (self.folder / "policy.json").write_text(json.dumps(READ_POLICY))
        self.mc("mb", "live/lake")
        self.mc("event", "add", "live/lake", f"arn:minio:sqs:{REGION}:PRIMARY:webhook", "--event", "put,delete")
        self.mc("admin", "user", "add", "live", READER_KEY, READER_SECRET)
        self.mc("admin", "policy", "create", "live", "read-lake", str(self.folder / "policy.json"))
        self.give_access(True)


@contextlib.contextmanager
def open_lake() -> Iterator[Lake]:
    require_only_loopback("scripts/live-test")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name, contextlib.ExitStack() as stack:
        folder = pathlib.Path(name)
        os.environ.update(HOME=name, AWS_EC2_METADATA_DISABLED="true")
        try:
            yield Lake(folder, stack)
        except BaseException:
            for log in folder.glob("*.log"):
                print(f"--- {log.name}\n{log.read_text()[-4000:]}", file=sys.stderr)
            raise
