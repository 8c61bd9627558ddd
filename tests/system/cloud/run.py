"""Usage: run.py PROGRAM NAME[.CLASS[.TEST]]. Runs NAME_test.py for scripts/cloud-test."""

import os
import pathlib
import sys
import tempfile
import unittest

from lake import require_only_loopback

require_only_loopback("scripts/cloud-test")
system = pathlib.Path(__file__).resolve().parents[1]
sys.path += [str(system / suite) for suite in ("discovery", "engines", "partitions", "schedules")]
name, dot, part = sys.argv[2].partition(".")
with tempfile.TemporaryDirectory() as home:
    os.environ.update(TABLECUE_PROGRAM=sys.argv[1], HOME=home, LANG="C.UTF-8")
    unittest.main(f"{name}_test", argv=[name, *([part] if dot else [])])
