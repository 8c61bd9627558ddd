"""Who did what, and pausing many jobs."""

import signal
import unittest
import urllib.request

from daemon import job, wait_until
from team_case import TeamCase, secret_of, tokens

DAYS = {"partitions": {"from": "2026-01-01", "to": "2026-01-02"}}


class AuditTest(TeamCase):
    def start_jobs(self, **config):
        callback = {"http": {"url": "http://127.0.0.1:9/", "wait_for_callback": True}}
        return self.start({
            "auth": tokens(ann={"jobs": ["s.*"]}), "tables": {"t": {}, "days": {}}, "pools": {"shut": {"slots": 0}},
            "jobs": {"s.fails": job(["t"], "false", fingerprint="true"), "s.hangs": {"run": callback},
                     "s.daily": job(["days"], trigger={"partition_by": "day"}, pool="shut"), "other": job(["t"])},
            **config})

    def trail(self, *fields, **query):
        """The oldest first."""
        entries = self.daemon.items("/v1/audit", "entries", **query)
        return [tuple(entry[field] for field in fields) for entry in reversed(entries)]

    def test_every_act_is_stored_with_its_effect(self):
        daemon = self.start_jobs()
        expected = []

        def act(action, name, *words, run=None):
            status, output = daemon.run(*words, "--reason", f"why {len(expected)}")
            self.assertEqual(status, 0, output)
            expected.append((action, name, f"why {len(expected)}", run))
            return output
        daemon.commit("t", 1)
        failed = daemon.wait_for_runs("s.fails", "failed")["key"]
        with daemon.called_by("ann"):
            act("retry", "s.fails", "retry", failed, run=failed)
            daemon.wait_for_runs("s.fails", "failed")
            act("resolve", "s.fails", "resolve", failed, "succeeded", run=failed)
            act("pause", "s.fails", "pause", "s.fails")
            daemon.commit("t", 2)
            act("skip", "s.fails", "skip", "s.fails")
            expected[-1] = (*expected[-1][:3], daemon.runs("s.fails", "skipped")[0]["key"])
            act("resume", "s.fails", "resume", "s.fail?")
            act("run", "s.hangs", "run", "s.hangs")
            hung = daemon.runs("s.hangs")[0]["key"]
            expected[-1] = (*expected[-1][:3], hung)
            act("cancel", "s.hangs", "cancel", hung, run=hung)
            act("backfill", "s.daily", "backfill", "s.daily", "--from", "2026-01-01", "--to", "2026-01-02", "--no-wait")
            backfill = daemon.runs("s.daily")[0]["backfill"]
            act("cancel", "s.daily", "cancel", backfill)
            key = daemon.post("/v1/jobs/s.fails/runs", {"fingerprint": failed})["runs"][0]["key"]
            expected.append(("fingerprint", "s.fails", None, key))
        by_ann = len(expected)
        daemon.post("/v1/tables/t/reset", {"reason": "anew"})
        expected.append(("reset", None, "anew", None))
        act("reload", None, "reload")
        act("backup", None, "backup", "copy")
        act("pause", "other", "pause", "other")
        daemon.crash()
        self.assertEqual(self.trail("action", "job", "reason", "run", limit=3), expected)
        self.assertEqual(self.trail("by"), [("ann",)] * by_ann + [("admin",)] * 4)
        self.assertEqual(self.trail("backfill", "detail", job="s.daily"),
                         [(backfill, "2026-01-01 to 2026-01-02"), (backfill, None)])
        self.assertEqual(daemon.jobs()["other"]["paused_by"], "admin")
        daemon.process.send_signal(signal.SIGHUP)
        wait_until("the signal was listed", lambda: self.trail("by", "action")[-1] == ("signal", "reload"))

    def test_intake_refusals_and_dry_runs_leave_no_entry(self):
        daemon = self.start_jobs()
        daemon.commit("t", 1)
        done = daemon.wait_for_runs("other", "succeeded")["key"]
        daemon.post("/v1/jobs/s.daily/runs", {**DAYS, "dry_run": True})
        daemon.config["jobs"]["typo"] = {}
        self.assertEqual(daemon.reload()[0], 400)
        for path, body, status in ((f"runs/{done}/retry", None, 409), (f"runs/{done}/cancel", None, 409),
                                   ("jobs/other/runs", DAYS, 400), ("jobs/none/pause", None, 404),
                                   ("jobs/other/pause", {"reason": "x" * 1025}, 400), ("tables/none/reset", None, 404),
                                   ("jobs/other/pause", {"reason": 7}, 400), ("pause", {"jobs": "none*"}, 404),
                                   ("backup", {"directory": str(daemon.folder)}, 409),
                                   ("resume", {"jobs": "*", "paused_by": "ann"}, 200)):
            self.assertEqual(daemon.send("POST", f"/v1/{path}", body)[0], status, path)
        with daemon.called_by("ann"):
            self.assertEqual(daemon.send("POST", "/v1/jobs/other/pause")[0], 403)
        self.assertEqual((self.trail("action"), daemon.jobs(state="paused")), ([], {}))

    def test_a_reason_stays_text_and_follows_a_renamed_job(self):
        daemon = self.start_jobs()
        reason = "\x1b[2Jforged\nrow é"
        body = ('{"reason": "\\u001b[2Jforged\\nrow é"}').encode("utf-16")
        request = urllib.request.Request(daemon.url + "/v1/jobs/other/pause", body,
                                         {"Authorization": "Bearer " + secret_of("admin")})
        urllib.request.urlopen(request).close()
        daemon.config["jobs"]["renamed"] = daemon.config["jobs"].pop("other") | {"renamed_from": "other"}
        daemon.reload()
        self.assertEqual(self.trail("job", "reason", job="renamed"), [("other", reason)])
        _, row = daemon.run("audit", "renamed")[1].splitlines()
        self.assertRegex(row, r"admin +pause +other +- +\\x1b\[2Jforged\\(n|x0a)row é$")

    def test_retention_takes_old_entries(self):
        daemon = self.start_jobs()
        daemon.post("/v1/jobs/other/pause")
        daemon.crash()
        self.assertEqual(self.trail("action"), [("pause",)])
        daemon.config["retention_days"] = 0.1 / 86_400
        daemon.crash()
        wait_until("it was gone", lambda: not self.trail("action"))
        self.assertEqual(daemon.jobs()["other"]["paused_by"], "admin")

    def test_globs_and_resuming_after_a_restore(self):
        daemon = self.start_jobs()
        with daemon.called_by("ann"):
            self.assertEqual(daemon.run("pause", "*"), (0, "s.daily: paused\ns.fails: paused\ns.hangs: paused\n"))
            self.assertEqual(daemon.run("resume", "s.[fh]*"), (0, "s.fails: resumed\ns.hangs: resumed\n"))
        self.assertEqual(daemon.run("backup", "copy")[0], 0)
        daemon.stop()
        (daemon.folder / "data").rename(daemon.folder / "lost")  # A shim may still write in it.
        self.assertEqual(daemon.run("restore", "copy")[0], 0)
        daemon.start()
        daemon.post("/v1/jobs/s.hangs/pause")
        daemon.crash()
        self.assertEqual({name: job["paused_by"] for name, job in daemon.jobs().items()},
                         {"other": "restore", "s.daily": "ann", "s.fails": "restore", "s.hangs": "admin"})
        self.assertEqual(self.trail("by", "action").count(("restore", "restore")), 1)
        self.assertIn("s.daily: left alone: someone else", daemon.run("resume", "--paused-by", "restore")[1])
        self.assertEqual(list(daemon.jobs(state="paused")), ["s.daily", "s.hangs"])


if __name__ == "__main__":
    unittest.main()
