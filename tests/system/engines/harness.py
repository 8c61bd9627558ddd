"""The built daemon, and servers for it to talk to. Uses the standard library alone."""

import contextlib
import dataclasses
import http.server
import json
import os
import pathlib
import re
import shutil
import socket
import subprocess
import tempfile
import threading
import time
import unittest
import urllib.error
import urllib.request

PROGRAM = os.environ["TABLECUE_PROGRAM"]
PATIENCE_SECONDS = 180
reserving_sockets = []


def wait_until(what, condition):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    pause = 0.02
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting until {what}")
        time.sleep(pause)
        pause = min(pause * 1.2, 0.5)
    return value


def reserve_port():
    """It stays bound, so nothing else is given it. It refuses connections unless a server with SO_REUSEADDR listens."""
    reserving = socket.socket()
    reserving_sockets.append(reserving)
    reserving.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reserving.bind(("127.0.0.1", 0))
    return reserving.getsockname()[1]


def lose(data):
    """Removes a data directory at one stroke, since a shim may still write in it."""
    shutil.rmtree(data.rename(tempfile.mkdtemp(dir=data.parent)), ignore_errors=True)


def exchange(method, url, body=None, headers=None, context=None):
    """Returns the status and the body, of an error too."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context))
    request = urllib.request.Request(url, body, headers or {}, method=method)
    try:
        with opener.open(request, timeout=PATIENCE_SECONDS) as reply:
            return reply.status, reply.read()
    except urllib.error.HTTPError as error:
        with error:
            return error.code, error.read()


def call(method, url, body=None, headers=None, context=None):
    """Sends and returns JSON, and raises unless the status is 2xx."""
    data = None if body is None else json.dumps(body).encode()
    status, reply = exchange(method, url, data, {"Content-Type": "application/json"} | (headers or {}), context)
    if status // 100 != 2:
        raise ConnectionError(f"{method} {url} answered {status}: {reply[:500]!r}")
    return json.loads(reply or "null")


@dataclasses.dataclass
class Request:
    method: str
    path: str
    headers: dict  # Names in lower case.
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Server(http.server.ThreadingHTTPServer):
    """`respond` takes a Request, and gives (status, body) or (status, body, headers), or None to hang up."""

    request_queue_size = 256

    def __init__(self, respond, port=0, tls=None, host="127.0.0.1"):
        class Handler(http.server.BaseHTTPRequestHandler):
            def answer(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                headers = {name.lower(): value for name, value in self.headers.items()}
                if reply := respond(Request(self.command, self.path, headers, body)):
                    with contextlib.suppress(ConnectionError):  # The daemon may have been killed.
                        self.reply(*reply)

            def reply(self, status, body, headers=None):
                body = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(status)
                for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(body)

            do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

            def log_message(self, *_):
                pass

        super().__init__((host, port), Handler)
        self.tls = tls
        self.url = f"{'https' if tls else 'http'}://{host}:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def finish_request(self, request, client_address):
        if not self.tls:
            return super().finish_request(request, client_address)
        with contextlib.suppress(OSError), self.tls.wrap_socket(request, server_side=True) as secured:
            super().finish_request(secured, client_address)

    def close(self):
        self.shutdown()
        self.server_close()


class DaemonTest(unittest.TestCase):
    """Each test has a folder and a daemon of its own, in which the job NAME watches the table NAME."""

    options = ()  # For `check` and `serve`.

    def setUp(self):
        self.folder = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        self.daemon = None
        self.top_level = {}  # More keys of the configuration.
        self.addCleanup(self.kill)

    def serve(self, respond, port=0, tls=None):
        server = Server(respond, port, tls)
        self.addCleanup(server.close)
        return server

    def configure(self, **jobs):
        jobs = {name: {"trigger": {"table_update": {"table_names": [name]}}} | job for name, job in jobs.items()}
        config = {"listen": "127.0.0.1:0", "tables": {name: {} for name in jobs}, "jobs": jobs}
        (self.folder / "tablecue.yaml").write_text(json.dumps(config | self.top_level))

    def check(self, *options):
        done = subprocess.run([PROGRAM, "check", *self.options, *options], cwd=self.folder, capture_output=True,
                              text=True)
        return done.returncode, done.stderr

    def start(self, **jobs):
        if jobs:
            self.configure(**jobs)
        with open(self.folder / "daemon.log", "w") as log:
            self.daemon = subprocess.Popen([PROGRAM, "serve", *self.options], cwd=self.folder, stdout=log, stderr=log)

        def address():
            self.assertIsNone(self.daemon.poll(), self.daemon_log())
            return re.search(r"listening on (\S+)\n", self.daemon_log())

        self.url = wait_until("the daemon listens", address).group(1)
        wait_until("the daemon has recovered", lambda: exchange("GET", self.url + "/healthz")[0] == 200)

    def kill(self):
        if self.daemon:
            self.daemon.kill()
            self.daemon.wait()

    def restart(self):
        self.kill()
        self.start()

    def daemon_log(self):
        return (self.folder / "daemon.log").read_text()

    def get(self, path):
        return call("GET", self.url + path)

    def post(self, path, body=None):
        return call("POST", self.url + path, body or {})

    def runs(self, job):
        return self.get(f"/v1/runs?job={job}&limit=1000")["runs"]

    def fire(self, job, version=1):
        """Commits to the job's table, and returns the key of the run that follows."""
        self.post("/v1/commits", {"table": job, "version": version})
        return wait_until("there is a run", lambda: [
            run for run in self.runs(job) if run["tables"][job]["version"] == version])[0]["key"]

    def wait_for(self, key, what, matches):
        """Returns the run. Fails as soon as it has ended without matching."""
        def found():
            run = self.get(f"/v1/runs/{key}")
            self.assertTrue(matches(run) or run["state"] in ("queued", "running"), f"never {what}: {run}")
            return matches(run) and run

        return wait_until(f"run {key} is {what}", found)

    def ends(self, key, state, words=""):
        run = self.wait_for(key, state, lambda run: run["state"] == state)
        self.assertIn(words, run["message"] or "")
        return run

    def is_made(self, key):
        return self.wait_for(key, "made", lambda run: run["remote_id"])

    def shows(self, key, words):
        run = self.wait_for(key, f"troubled by {words!r}", lambda run: words in (run["trouble"] or ""))
        self.assertIn(words, self.get(f"/v1/jobs/{run['job']}")["why"])

    def cancel(self, key):
        self.post(f"/v1/runs/{key}/cancel")
