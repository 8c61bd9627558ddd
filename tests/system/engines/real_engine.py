"""What every real engine is put through. A test class sets its server up and fills in the hooks."""

import contextlib
import os
import pathlib
import signal
import socket
import subprocess
import sys
import tempfile
import threading

from harness import exchange, wait_until

PEERS = pathlib.Path(os.environ["TABLECUE_PEERS"])
KILLED_RUNS = 10
KILLS_EACH = 3
LARGE_VERSION = 2**62 + 1  # A double cannot hold it.


class RealEngine:
    """A `work` is one of succeed, fail, hang, idle (no worker takes it) and missing (a wrong name)."""

    KIND = ""
    URL = ""  # The namespace is the test's own, so its port is free.
    MISSING = ""  # What tablecue says of a wrong name.
    FAILURE = ""  # And of a failed run.
    IDLE = ""  # And of work that no worker takes.
    WRONG_CREDENTIAL = None
    context = None

    def keys_for(self, work):
        """The keys under run.KIND, but for url."""
        raise NotImplementedError

    def is_start(self, request):
        raise NotImplementedError

    def tokens_of(self, work):
        """The idempotency token of each run that the engine has."""
        raise NotImplementedError

    def document_of(self, token):
        """As the work itself received it, where there is a worker."""
        raise NotImplementedError

    def is_working(self, token):
        raise NotImplementedError

    def is_stopped(self, token):
        raise NotImplementedError

    def remove(self, token):
        raise NotImplementedError

    def play_worker(self, token, work):
        """For an engine that has none here."""

    @classmethod
    def fresh_login(cls):
        """Headers, for an engine whose credentials expire."""
        return {}

    @classmethod
    def make_home(cls):
        if [name for _, name in socket.if_nameindex()] != ["lo"]:
            sys.exit("run this through scripts/engine-test, which gives it a network with only loopback")
        cls.home = pathlib.Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        os.environ.update(HOME=str(cls.home), DO_NOT_TRACK="1")
        cls.peers = {}

    @classmethod
    def spawn(cls, name, *command):
        with open(cls.home / f"{name}.log", "w") as log:
            process = subprocess.Popen(command, cwd=cls.home, stdout=log, stderr=log, start_new_session=True)
        cls.peers[name] = process

        def end():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

        cls.addClassCleanup(end)

    @classmethod
    def await_peer(cls, what, condition):
        def holds():
            for name, process in cls.peers.items():
                if process.poll() is not None:
                    raise RuntimeError(f"{name} has ended:\n{(cls.home / f'{name}.log').read_text()[-3000:]}")
            with contextlib.suppress(OSError):
                return condition()

        wait_until(what, holds)

    def job(self, work, job=None, **keys):
        target = {"url": self.URL, "poll_seconds": 1} | self.keys_for(work) | keys
        return {"run": {self.KIND: target}} | (job or {})

    def begin(self, work, job=None, version=1, **keys):
        """The job is named for the test, so that no two tests share a key."""
        self.name = self.id().rpartition(".")[2]
        self.start(**{self.name: self.job(work, job, **keys)})
        key = self.is_made(self.fire(self.name, version))["key"]
        self.play_worker(key, work)
        return key

    def test_success(self):
        key = self.begin("succeed", version=LARGE_VERSION)
        run = self.ends(key, "succeeded")
        self.assertIn(run["remote_id"], run["link"])
        document = self.document_of(key)
        self.assertEqual((document["key"], document["tables"][self.name]["version"]), (key, LARGE_VERSION))

    def test_failure_and_a_retry_under_a_new_token(self):
        key = self.begin("fail", {"max_retries": 1})
        wait_until("the retry is made", lambda: key + "-2" in self.tokens_of("fail"))
        self.play_worker(key + "-2", "fail")
        self.ends(key, "failed", self.FAILURE)
        self.assertEqual(sorted(token for token in self.tokens_of("fail") if key in token), [key, key + "-2"])

    def test_cancel_after_a_restart(self):
        key = self.begin("hang")
        wait_until("the work has begun", lambda: self.is_working(key))
        self.restart()
        self.cancel(key)
        self.ends(key, "cancelled")
        self.assertTrue(self.is_stopped(key))

    def test_timeout(self):
        key = self.begin("idle", {"timeout_seconds": 5})
        self.ends(key, "failed", "timed out after 5 s")
        self.assertTrue(self.is_stopped(key))

    def test_a_run_that_nothing_takes_says_so_and_is_unknown_once_removed(self):
        key = self.begin("idle")
        self.shows(key, self.IDLE)
        self.kill()
        self.remove(key)
        self.start()
        self.ends(key, "unknown", "no longer has the run")
        self.assertNotIn(key, self.tokens_of("idle"))

    def test_wrong_names_and_credentials(self):
        self.configure(good=self.job("succeed"))
        before = set(self.tokens_of("succeed"))
        self.assertEqual(self.check("--connect"), (0, ""))
        self.assertLessEqual(set(self.tokens_of("succeed")), before)
        jobs, words = {"name": self.job("missing")}, {"name": self.MISSING}
        if self.WRONG_CREDENTIAL:
            jobs["credential"], words["credential"] = self.job("succeed", **self.WRONG_CREDENTIAL), "refuses the"
        self.start(**jobs)
        status, errors = self.check("--connect")
        self.assertEqual(status, 1)
        for name, expected in words.items():
            self.assertRegex(errors, f'job "{name}": .*{expected}')
            self.ends(self.fire(name), "failed", expected)

    def relay(self, meddle, tls=None):
        """Returns the address of a proxy whose `meddle` takes a start, as a function that forwards it."""
        def respond(request):
            headers = {name: request.headers[name] for name in ("authorization", "content-type")
                       if name in request.headers}

            def forward(**renewed):
                return exchange(request.method, self.URL + request.path, request.body or None, headers | renewed,
                                self.context)

            return meddle(forward) if self.is_start(request) else forward()

        return self.serve(respond, tls=tls).url

    def test_kills_between_start_and_reply_make_one_run_a_key(self):
        may_kill, kills_left, late = threading.Event(), [0], []

        def kill_before_reply(forward):
            if not kills_left[0]:
                return forward()
            kills_left[0] -= 1
            # Some starts reach the engine only after the ones that were sent again.
            late.append(forward) if (len(keys) + kills_left[0]) % KILLS_EACH == 0 else forward()
            may_kill.wait()
            self.daemon.kill()

        url, many, keys = self.relay(kill_before_reply), {"max_concurrent_runs": KILLED_RUNS}, []
        self.start(idle=self.job("idle", many, url=url), succeed=self.job("succeed", url=url))
        works = ["succeed"] + ["idle"] * (KILLED_RUNS - 1)
        for version, work in enumerate(works):
            may_kill.clear()
            kills_left[0] = KILLS_EACH
            keys.append(self.fire(work, version))
            for _ in range(KILLS_EACH):
                may_kill.set()
                self.assertEqual(self.daemon.wait(180), -signal.SIGKILL)
                may_kill.clear()
                self.start()
            self.is_made(keys[-1])
        self.play_worker(keys[0], "succeed")
        self.ends(keys[0], "succeeded")
        for forward in late:
            wait_until("a late start is taken for a repeat", lambda: forward(**self.fresh_login())[0] in (200, 409))
        for key, work in zip(keys, works):
            wait_until("the engine lists the run", lambda: key in self.tokens_of(work))
            self.assertEqual([token for token in self.tokens_of(work) if key in token], [key])

    def test_a_cancel_finds_a_run_whose_reply_was_lost(self):
        def lose_reply(forward):
            if not made:
                made.append(forward())

        made = []
        self.start(lost=self.job("idle", url=self.relay(lose_reply)),
                   unmade=self.job("idle", url=self.relay(lambda forward: None)))
        lost, unmade = self.fire("lost"), self.fire("unmade")
        for key in lost, unmade:
            self.shows(key, "does not answer")
            self.cancel(key)
        self.ends(lost, "cancelled")
        self.assertTrue(self.is_stopped(lost))
        self.ends(unmade, "cancelled", "made no run")
