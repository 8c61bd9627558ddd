"""The page must not mislead: problems, the timeline, receipts and logs."""

import datetime
import json
import os
import subprocess
import unittest

from daemon import job, wait_until
from page_case import NAMES, STATE, PageCase

BY_DAY = {"partition_by": "day"}


def days(count):
    return [{"day": str(datetime.date(2024, 1, 1) + datetime.timedelta(number))} for number in range(count)]


class TruthTest(PageCase):
    def test_trouble_shows_while_a_job_waits_or_is_paused(self):
        jobs = {
            "a_fine": job(["t"]),
            "cancelled": job(["t"], "sleep 60"),
            "fails_and_waits": job(["t"], "false", trigger={"min_time_between_triggers_seconds": 3600}, owner="ana"),
            "fails_and_pauses": job(["t"], "false"),
            "late": job(["quiet"], deadline={"every_seconds": 1}),
            "retries": job(["t"], "false", max_retries=-1, min_retry_interval_millis=3_600_000),
        }
        daemon, page = self.start({"tables": {"t": {}, "quiet": {}}, "jobs": jobs})
        daemon.commit("t", 1)
        for name in ("fails_and_waits", "fails_and_pauses"):
            daemon.wait_for_runs(name, "failed")
        daemon.post("/v1/jobs/fails_and_pauses/pause")
        daemon.post("/v1/jobs/cancelled/pause")
        daemon.post(f"/v1/runs/{daemon.wait_for_runs('cancelled', 'running')['key']}/cancel")
        daemon.commit("t", 2)
        self.open("jobs")
        page.wait_for_texts(".by-problem .tile", ["2failed", "0unknown", "1retrying", "1late", "1unprocessed"])
        page.wait_for_texts("tr[data-key=fails_and_waits] .badge", ["failed", "waiting"])
        page.wait_for_texts("tr[data-key=fails_and_pauses] .badge", ["failed", "paused"])
        page.wait_for_texts("tr[data-key=cancelled] .badge", ["unprocessed", "paused"])
        page.wait_for_texts(f"tr:last-child {NAMES}", ["a_fine"])
        self.assertNotIn("0failed", page.texts(".tile"))
        self.check_on_both_screens("problems")
        page.click(".tile", "2failed")
        page.wait_for_keys("tbody tr", ["fails_and_waits", "fails_and_pauses"])
        page.click("td a", "ana")
        page.wait_for_keys("tbody tr", ["fails_and_waits"])
        page.click(NAMES, "fails_and_waits")
        page.wait_for_texts(STATE, ["failed", "waiting"])
        page.find(".callout[data-state=failed]", "failed")
        page.find(".node[aria-current][data-state=failed]")
        self.check_on_both_screens("failed_and_waiting")

    def test_a_failed_day_stays_failed_when_its_rerun_is_cancelled(self):
        daemon, page = self.start({"tables": {"t": {}}, "jobs": {"j": job(["t"], "test -e on && sleep 60", BY_DAY)}})
        daemon.commit("t", 1, partitions=days(1))
        daemon.wait_for_runs("j", "failed")
        (daemon.folder / "on").touch()
        daemon.commit("t", 2, partitions=days(1))
        self.open("jobs/j?until=2024-01-01")
        page.find(".cell[data-state=running][data-failed]")
        daemon.post(f"/v1/runs/{daemon.wait_for_runs('j', 'running')['key']}/cancel")
        page.wait_for_keys(".cell[data-state=failed]", ["2024-01-01"])
        page.find(STATE, "failed")

    def test_the_timeline_shows_a_failure_beside_a_success_and_a_wait_beside_a_run(self):
        trigger = {**BY_DAY, "condition": "ALL_UPDATED"}
        command = 'test "$TABLECUE_PARTITION" != 2024-01-01'
        daemon, page = self.start({"tables": {"t": {}, "u": {}},
                                   "jobs": {"j": job(["t", "u"], command, trigger, max_concurrent_runs=2)}})
        daemon.commit("t", 1, partitions=days(3))
        daemon.commit("u", 1, partitions=days(2))
        daemon.wait_for_runs("j", "failed")
        daemon.wait_for_runs("j", "succeeded")
        self.open("jobs/j")
        page.wait_until_seen(".timeline .span[data-state=failed]")
        page.wait_until_seen(".timeline .span[data-state=succeeded]")
        wait, commit = page.find(".wait[data-key=pending]"), page.find(".timeline .commit")
        boxes = "[arguments[0].parentNode, ...arguments].map((e) => e.getBoundingClientRect())"
        lane, wait, commit = page.evaluate(boxes, wait, commit)
        self.assertAlmostEqual(wait["right"], lane["right"], delta=3)
        self.assertAlmostEqual(wait["left"], commit["left"] + commit["width"] / 2, delta=3)

    def test_an_old_commit_opens_its_own_receipt_after_a_drop_and_a_create(self):
        daemon, page = self.start({"tables": {"t": {}}, "jobs": {"j": job(["t"])}})
        daemon.commit("t", 1)
        old = daemon.wait_for_runs("j", "succeeded")["key"]
        daemon.commit("t", None, event="drop", id="gone")
        daemon.commit("t", None, event="create", id="again")
        daemon.commit("t", 1)
        new = daemon.wait_for_runs("j", "succeeded", 2)["key"]
        self.open("tables/t")
        page.click("tr:last-child td.lead a", "version 1")
        page.wait_for_texts("[data-key=Receipt] .key", [old[:11]])
        page.find("[data-key=Receipt] dd", "of an earlier life")
        self.check_on_both_screens("receipt")
        page.click("[data-key=Commits] tr:first-child td.lead a", "version 1")
        page.wait_for_texts("[data-key=Receipt] .key", [new[:11]])
        self.open("jobs/j")
        page.evaluate("arguments[0].click()", page.find(".timeline .commit:last-child"))
        page.wait_for_texts("[data-key=Receipt] .key", [old[:11]])

    def test_a_wide_receipt_pages_on_and_trace_gives_all(self):
        daemon, page = self.start({"tables": {"t": {}}, "jobs": {"j": job(["t"], trigger=BY_DAY)}})
        daemon.post("/v1/jobs/j/pause")
        daemon.commit("t", 1, partitions=days(1005))
        daemon.post("/v1/jobs/j/skip")
        self.open("tables/t?version=1")
        page.find("[data-key=Receipt] .note", "more partitions")
        page.find("[data-key=Commits] td", "Only 100 of its partitions")
        self.assertEqual(len(page.texts("[data-key=Receipt] .key")), 100)
        page.click("[data-key=Receipt] .pager a", "Next page")
        page.find("[data-key=Receipt] td div:first-child", days(101)[-1]["day"])
        trace = subprocess.run([os.environ["TABLECUE"], "trace", "t", "1", "--json", "--url", daemon.url],
                               capture_output=True, check=True).stdout
        self.assertEqual([{"day": run["partition"]} for run in json.loads(trace)["jobs"][0]["runs"]], days(1005))

    def test_a_receipt_has_the_run_that_a_resend_started_and_no_later_one(self):
        daemon, page = self.start({"tables": {"t": {}}, "jobs": {"j": job(["t"], trigger=BY_DAY)}})
        keys = []
        for version, partitions in [(1, days(1)), (1, days(2)), (2, days(1))]:
            daemon.commit("t", version, partitions=partitions)
            keys.append(daemon.wait_for_runs("j", "succeeded", len(keys) + 1)["key"][:11])
        self.open("tables/t?version=1")
        page.wait_for_texts("[data-key=Receipt] .key", keys[:2])
        page.wait_for_texts("[data-key=Commits] tr:last-child .key", keys[:2])

    def test_a_commit_that_later_runs_left_out_says_why(self):
        trigger = {**BY_DAY, "condition": "ALL_UPDATED"}
        daemon, page = self.start({"tables": {"t": {}, "u": {}}, "jobs": {"j": job(["t", "u"], trigger=trigger)}})
        daemon.commit("t", 1, partitions=days(2)[1:])
        daemon.commit("t", 2, partitions=days(1))
        daemon.commit("u", 1, partitions=days(1))
        key = daemon.wait_for_runs("j", "succeeded")["key"]
        self.open("tables/t")
        page.wait_for_texts("[data-title='Went into']", [key[:11], "It waits for a run of j."])

    def test_a_live_log_goes_on_past_its_cap(self):
        command = ("yes filler | head -c 5000000; echo; echo one; until [ -e go ]; do sleep 0.05; done; "
                   "echo two; sleep 60")
        daemon, page = self.start({"tables": {"t": {}}, "jobs": {"j": job(["t"], command)}})
        daemon.commit("t", 1)
        self.open(f"runs/{daemon.wait_for_runs('j', 'running')['key']}")
        page.find("pre", "\none\n")
        (daemon.folder / "go").touch()
        page.find("pre", "\none\ntwo\n")
        page.find(".note", "Only the newest")
        page.find(STATE, "running")

    def test_a_failed_run_opens_at_its_error_and_a_retry_leaves_that_log(self):
        command = "seq 500; echo 'KeyError: amount'; seq 500; false"
        jobs = {"j": job(["t"], command, pool="one"), "hog": job(["u"], "sleep 60", pool="one")}
        daemon, page = self.start({"tables": {"t": {}, "u": {}}, "pools": {"one": {"slots": 1}}, "jobs": jobs})
        daemon.commit("t", 1)
        key = daemon.wait_for_runs("j", "failed")["key"]
        page.set_screen(360, 740)
        self.open(f"runs/{key}?attempt=1")
        page.wait_until_seen("mark", "KeyError: amount")
        self.check_on_both_screens("failed_run")
        daemon.commit("u", 1)
        hog = daemon.wait_for_runs("hog", "running")["key"]
        self.act("Retry")
        self.confirm("Retry this run?")
        page.find("[data-key=Log] .empty", "No output yet")
        self.assertEqual((page.texts(STATE), page.texts("pre")), (["retrying", "queued"], []))
        page.click("a", "See attempt 1")
        page.find("[data-key=Log] .note", "This is the log of attempt 1")
        page.driver.back()
        daemon.post(f"/v1/runs/{hog}/cancel")
        wait_until("the retry failed", lambda: daemon.get(f"/v1/runs/{key}")["state"] == "failed")
        page.wait_until_seen("[data-key='2 true'] mark")


if __name__ == "__main__":
    unittest.main()
