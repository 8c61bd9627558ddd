"""The built daemon, and the HTTP target that records its runs."""

import collections
import json
import pathlib
import re
import signal
import subprocess
import urllib.request
from typing import Any

from lake import serve, wait_until

# By job and key, in the order of arrival: each body that was delivered.
DELIVERED: dict[str, dict[str, set[bytes]]] = collections.defaultdict(dict)


def record(_path: str, body: bytes) -> tuple[int, bytes]:
    if body:  # A daemon may be killed between a request's header and its body.
        run = json.loads(body)
        DELIVERED[run["job"]].setdefault(run["key"], set()).add(body)
    return 200, b""


TARGET = {"http": {"url": serve(record)}}


class Daemon:
    def __init__(self, program: str, folder: pathlib.Path) -> None:
        self.starts = 0
        self.is_running = False
        self.log = folder / "daemon.log"
        self._program, self._folder = program, folder

    def configure(self, config: dict[str, object]) -> None:
        (self._folder / "tablecue.yaml").write_text(json.dumps(config | {"listen": "127.0.0.1:0"}))

    def start(self) -> None:
        with open(self.log, "w") as log:
            self._process = subprocess.Popen([self._program, "serve"], cwd=self._folder, stdout=log, stderr=log)
        self.starts += 1
        self.is_running = True
        wait_until("the daemon listens", lambda: self.has_ended() or "listening on" in self.log.read_text())
        assert not self.has_ended(), f"the daemon does not start: {self.log.read_text()}"
        self._url = re.findall(r"listening on (\S+)", self.log.read_text())[0]

    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def stop(self, how: signal.Signals = signal.SIGKILL) -> None:
        if self.is_running:
            self._process.send_signal(how)
            self._process.wait(timeout=60)
        self.is_running = False

    def call(self, path: str, body: object = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        with urllib.request.urlopen(self._url + path, data, timeout=60) as reply:
            return json.load(reply)
