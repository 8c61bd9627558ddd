"""Starts a chosen program on a chosen folder, and kills a first start at each of its steps."""

import contextlib
import ctypes
import itertools
import os
import pathlib
import re
import shutil
import signal
import subprocess

from harness import PROGRAM, DaemonTest, exchange, lose, wait_until

KILL_LIBRARY = pathlib.Path(PROGRAM).with_name("tablecue-kill-at.so")
PR_SET_CHILD_SUBREAPER = 36


def have_children_ended():
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
        return False
    return True


class MigrationTest(DaemonTest):
    def setUp(self):
        super().setUp()
        # A killed daemon's shims become our children, so that a folder can be removed after their last write.
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        self.addCleanup(self.stop)

    def stop(self):
        self.kill()
        wait_until("the commands have ended", have_children_ended)

    def launch(self, program, folder, variables=None):
        """Returns whether it got as far as listening."""
        log = folder / "daemon.log"
        with open(log, "w") as output:
            self.daemon = subprocess.Popen([program, "serve"], cwd=folder, stdout=output, stderr=output,
                                           env=os.environ | (variables or {}))

        def address():
            return re.search(r"listening on (\S+)\n", log.read_text())

        wait_until("the daemon listens or ends", lambda: address() or self.daemon.poll() is not None)
        self.url = address() and address().group(1)
        return bool(self.url)

    def open(self, program, folder):
        self.assertTrue(self.launch(program, folder), (folder / "daemon.log").read_text())
        wait_until("the daemon has recovered", lambda: exchange("GET", self.url + "/healthz")[0] == 200)

    def listed(self, path):
        """All pages of a list."""
        items, token = [], ""
        while token is not None:
            page = self.get(f"{path}?limit=1000&page_token={token}")
            items += page[path.rsplit("/", 1)[1]]
            token = page["next_page_token"]
        return items

    @contextlib.contextmanager
    def copy_of(self, original):
        # Always in one place, since answers may hold paths.
        copy = shutil.copytree(original, self.folder / "copy")
        try:
            yield copy
        finally:
            self.stop()
            lose(copy)

    def assert_same(self, found, expected, when):
        self.assertEqual(found.keys(), expected.keys(), when)
        for name in expected:
            self.assertEqual(found[name], expected[name], f"{name}, {when}")

    def kill_at_each_step(self, original, answers):
        """`answers` asks the daemon and gives a dict, which no kill may change. Returns the number of kills."""
        def format_of(folder):
            return (folder / "data/FORMAT").read_text()

        with self.copy_of(original) as copy:
            self.open(PROGRAM, copy)
            expected, new_format = answers(), format_of(copy)
        formats_left = set()
        for step in itertools.count(1):
            with self.copy_of(original) as copy:
                # AddressSanitizer would refuse a library that is loaded before its own.
                if self.launch(PROGRAM, copy, {"LD_PRELOAD": str(KILL_LIBRARY), "TABLECUE_KILL_AT": str(step),
                                               "ASAN_OPTIONS": "verify_asan_link_order=0"}):
                    break
                self.assertEqual(self.daemon.returncode, -signal.SIGKILL, (copy / "daemon.log").read_text())
                formats_left.add(format_of(copy))
                self.open(PROGRAM, copy)
                self.assert_same(answers(), expected, f"after a kill at step {step}")
                self.assertEqual(format_of(copy), new_format)
        self.assertEqual(formats_left, {format_of(original), new_format}, "kills must fall before and after the change")
        return step - 1
