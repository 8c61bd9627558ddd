"""docs/tutorial.md, as a reader follows it: each file is saved, and each command prints at least the lines shown."""

import os
import pathlib
import re
import subprocess
import sys
import tempfile
import unittest

from harness import PROGRAM, wait_until

TUTORIAL = pathlib.Path(__file__).resolve().parents[3] / "docs/tutorial.md"
# What depends on the instance or on today's date.
VARYING = r"tc-[0-9a-f]{32}|(?<=next deadline is at )\S+"


def lines_of(text):
    return [re.sub(VARYING, "*", line).split() for line in text.splitlines()]


class Tutorial(unittest.TestCase):
    def test_it_works_as_written(self):
        folder = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        path = [str(pathlib.Path(program).parent) for program in (sys.executable, PROGRAM)] + [os.environ["PATH"]]
        self.shell = {"shell": True, "cwd": folder, "env": os.environ | {"PATH": ":".join(path)}}
        blocks = re.findall(r"(?:Save this as `(\S+)`[^$]*?)?```\w+\n(.*?)```", TUTORIAL.read_text(), re.DOTALL)
        for name, text in blocks:
            if name:
                (folder / name).write_text(text)
            for step in [] if name else text.split("$ ")[1:]:
                self.follow(*step.split("\n", 1))
        self.assertEqual(len(list(folder.glob("total-*.txt"))), 2)

    def follow(self, command, shown):
        if command.endswith(" &"):
            daemon = self.enterContext(subprocess.Popen("exec " + command[:-2], **self.shell))
            return self.addCleanup(daemon.terminate)

        def lacking():
            done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **self.shell)
            is_right = done.returncode == 0 and all(line in lines_of(done.stdout) for line in lines_of(shown))
            return "" if is_right else f"{command}: {done.stdout}"

        if command.startswith("tablecue partitions"):  # The reader is slower than a poll.
            wait_until(f"{command} shows\n{shown}", lambda: not lacking())
        self.assertEqual(lacking(), "")
