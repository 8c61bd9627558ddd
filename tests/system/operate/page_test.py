"""The web page of the built daemon, in headless Chromium."""

import unittest
import urllib.parse

from selenium.webdriver.common.keys import Keys

from daemon import CLOSED, DISTANT, job, scheduled_job, wait_until
from page_case import CONFIG, MARKUP, NAMES, STATE, PageCase

TIMED = {
    "tables": {"<b>t</b>": {}},
    "pools": {MARKUP: {"slots": 2, "closed": CLOSED}, "single": {"slots": 1}},
    "jobs": {
        "distant": scheduled_job(DISTANT, deadline=DISTANT, pool=MARKUP),
        "due": job(["<b>t</b>"], "sleep 60", deadline={"every_seconds": 1, "then": "run"}, pool="single"),
        "monthly": scheduled_job({"cron": "@monthly"}),
        "ticks": scheduled_job({"every_seconds": 1}),
        "untriggered": {"run": {"command": "true"}, "pool": "single"},
    },
}


class PageTest(PageCase):
    def test_jobs_come_worst_first_and_update_by_themselves(self):
        daemon, page = self.start()
        self.open("jobs")
        page.wait_for_texts(NAMES, sorted(CONFIG["jobs"]))
        self.assertEqual(page.texts("[data-key=Pools]"), [])
        page.evaluate("arguments[0].focus()", page.find(NAMES, "b_waits"))
        daemon.commit("orders", 1)
        page.wait_for_texts(f"tr:nth-child(-n+2) {NAMES}", ["c_fails", "b_waits"])
        page.find("tr[data-key=b_waits]", "customers")
        self.assertEqual(page.evaluate("document.activeElement.textContent"), "b_waits")
        page.click(".tile", "1failed")
        page.wait_for_texts(NAMES, ["c_fails"])

    def test_the_keyboard_searches_opens_and_pages(self):
        _, page = self.start({"tables": {"t": {}}, "jobs": {f"job{n:03}": job(["t"]) for n in range(120)}})
        self.open("jobs")
        page.click(".pager a", "Next page")
        page.wait_for_texts(NAMES, [f"job{n:03}" for n in range(50, 100)])
        page.press("/", "JOB11")
        page.wait_for_texts(NAMES, [f"job11{n}" for n in range(10)])
        page.press(Keys.ARROW_DOWN, "j", "j", "k", Keys.ENTER)
        page.find("h1", "job111")
        page.press("3")
        page.find("h1", "Tables")
        page.press("/")
        page.find("[type=search]:focus")

    def test_pause_run_retry_and_resolve(self):
        daemon, page = self.start()
        self.open("jobs/c_fails")
        self.act("Pause")
        page.find(STATE, "paused")
        self.assertTrue(daemon.get("/v1/jobs/c_fails")["paused"])
        self.act("Resume")
        page.find(STATE, "idle")

        self.act("Run now")
        page.click("dialog[open] button", "Go back")
        self.act("Run now")
        self.confirm("Run this job now?")
        page.find(STATE, "failed")
        self.act("Retry")
        self.confirm("Retry this run?")
        page.find(".chip[aria-current]", "2")
        self.act("Mark succeeded")
        self.confirm("Mark this run as succeeded?")
        page.find(STATE, "succeeded")
        self.assertEqual([(run["state"], run["attempt"]) for run in daemon.runs("c_fails")], [("succeeded", 2)])

    def test_a_skip_is_confirmed_and_leaves_a_run_without_buttons(self):
        daemon, page = self.start()
        self.open("jobs/b_waits")
        self.act("Skip")
        self.confirm("Skip all that is pending?")
        page.find(".toast", "Nothing was pending.")
        daemon.commit("orders", 1)
        self.act("Skip")
        page.click("dialog[open] button", "Go back")
        page.find(STATE, "waiting")
        self.assertEqual(daemon.runs("b_waits"), [])
        self.act("Skip")
        self.confirm("Skip all that is pending?")
        page.find(".toast", "Recorded 1 skipped run.")
        page.find(STATE, "idle")
        self.check_on_both_screens("skip")
        page.click(".timeline a.span[data-state=skipped]")
        page.find(STATE, "skipped")
        self.assertEqual(page.texts("main button"), [])
        self.open("runs")
        page.click(".chip", "skipped")
        page.wait_for_texts("td .badge", ["skipped"])

    def test_ticks_deadlines_and_pools(self):
        daemon, page = self.start(TIMED)
        self.open("jobs/distant")
        page.wait_for_texts("dt", ["Schedule", "Next tick", "Deadline", "Next deadline", "Pool"])
        page.find(".facts div", "Schedule0 0 0 1 1 ? 2099")
        page.find(".facts div", "0 of 2 running, 0 waiting. Closed until")
        page.find("dd time[datetime^='2099-01-01']")
        page.find("dd", MARKUP)
        self.assertEqual(page.texts(".empty"), ["No tick has started a run yet.", "This job has not run yet.",
                                                "This job neither watches nor writes a table."])
        self.check_on_both_screens("timetable")

        self.open(f"runs/{daemon.wait_for_runs('due', 'running')['key']}")
        page.find(".facts div", "Missing tables<b>t</b>")
        self.check_on_both_screens("deadline")
        daemon.post("/v1/jobs/untriggered/runs")
        daemon.post("/v1/jobs/distant/runs")
        self.open("jobs")
        page.wait_for_texts("[data-key=Pools] td.number", ["0 of 2", "1", "1 of 1", "1"])
        page.find("[data-key=Pools] tr", f"closed{MARKUP}Closed until ")
        self.check_on_both_screens("pools")

        tick = daemon.wait_for_runs("ticks", "succeeded")
        self.open("runs")
        page.find("td", "no tick or table")
        page.find(f"tr[data-key={tick['key']}] [data-title=Covers] time[datetime='{tick['window']['start']}']")
        self.check_on_both_screens("ticks")

        backfill = daemon.post("/v1/jobs/monthly/runs", {"partitions": {"from": "2024-01-01", "to": "2024-02-01"}})
        self.open(f"runs/{backfill['runs'][1]['key']}")
        page.find(".facts div:has(time[datetime^='2024-02-01'])", "Tick")
        page.find(".facts div", "Window2024-01-01T00:00:00")
        self.check_on_both_screens("tick")
        page.click("dd a", "Progress")
        page.find(".progress", "2 ticks has ended")

    def test_a_run_shows_its_range_and_its_live_log_and_is_cancelled(self):
        daemon, page = self.start()
        daemon.commit("gate", 2**63 - 1)
        self.open("jobs/slow")
        page.find(".timeline .commit")
        page.find(".timeline .wait")
        page.click(".timeline a.span[data-state=running]")
        page.wait_for_texts("pre", ["one\n"])
        page.find("tr[data-key=gate]", "version 9223372036854775807")
        (daemon.folder / "go").touch()
        page.wait_for_texts("pre", ["one\ntwö\n"])
        self.act("Cancel run")
        self.confirm("Cancel this run?")
        page.find(STATE, "cancelled")

    def test_the_graph_leads_to_a_table_and_its_receipts(self):
        daemon, page = self.start()
        daemon.commit("orders", 7)
        key = daemon.wait_for_runs("cleans", "succeeded")["key"]
        self.open("graph")
        chain = [page.find(f".node[data-key='{node}']").rect["x"]
                 for node in ("table orders", "job cleans", "table clean", "job a_idle")]
        self.assertEqual(chain, sorted(set(chain)))
        page.click(".node", "orders")
        page.click(NAMES, "version 7")
        page.find("[data-key=Receipt] tr[data-key=cleans]", key[:11])
        page.find("[data-key=Receipt] tr[data-key=b_waits]", "customers")

    def test_names_and_logs_stay_text(self):
        daemon, page = self.start()
        daemon.commit("<b>t</b>", 1, operation="<b>WRITE</b>")
        key = daemon.wait_for_runs(MARKUP, "succeeded")["key"]
        self.open("jobs")
        page.click(NAMES, MARKUP)
        page.wait_for_texts("h1", [MARKUP])
        for address, selector, text in [(f"runs/{key}", "pre", "<script>alert(2)</script>"),
                                        ("graph", ".node", MARKUP[-20:]),
                                        ("tables/" + urllib.parse.quote("<b>t</b>", safe=""), "td", "<b>WRITE</b>"),
                                        ("jobs/<b>", ".empty", 'no job "<b>"'), ("jobs/%", ".empty", "no such page")]:
            self.open(address)
            page.find(selector, text)
            self.assertEqual(page.texts("main :is(img, script, b, i, u)"), [])

    def test_tokens(self):
        tokens = [{"token": f"hush-{scope}", "scope": scope} for scope in ("read", "operate")]
        _, page = self.start({**CONFIG, "auth": {"tokens": tokens}}, "hush-operate")
        self.open("jobs/a_idle")
        page.find("[name=token]")
        page.press("wrong", Keys.ENTER)
        page.find(".refusal", "not known")
        page.find("[name=token]").clear()
        page.find("[name=token]").send_keys("hush-read")
        page.wait_for_texts(".refusal", [])
        page.press(Keys.ENTER)
        self.assertFalse(page.find("button", "Pause").is_enabled() or page.find("button", "Skip").is_enabled())
        page.find("#caller", "read-only token")
        page.click("#sign-out")
        page.find("[name=token]").send_keys("hush-operate", Keys.ENTER)
        self.act("Pause")
        page.find(STATE, "paused")

    def test_it_says_when_the_daemon_is_gone_and_recovers(self):
        daemon, page = self.start()
        self.open("jobs")
        page.find("#pulse", "live")
        daemon.stop()
        page.find("#trouble:not([hidden])", "out of date")
        self.assertEqual(len(page.texts(NAMES)), len(CONFIG["jobs"]))
        daemon.start()
        page.find("#trouble[hidden]")

    def test_every_view_fits_a_phone_in_the_dark(self):
        daemon, page = self.start()
        daemon.commit("orders", 1)
        daemon.commit("days", 1, partitions=[{"day": "2026-01-01"}])
        key = daemon.wait_for_runs("c_fails", "failed")["key"]
        page.set_screen(360, 740, "dark")
        views = {"jobs": "Jobs", "jobs/daily": "daily", "runs": "Runs", f"runs/{key}": "Run tc-", "tables": "Tables",
                 "tables/orders?version=1": "orders", "graph": "Graph", "alerts": "Alerts", "audit": "Audit"}
        for number, (address, title) in enumerate(views.items()):
            self.open(address)
            page.find("h1", title)
            page.screenshot(f"phone_{number}")
            self.assertLessEqual(page.evaluate("document.documentElement.scrollWidth"), 360, address)
        background = "getComputedStyle(document.documentElement).backgroundColor"
        self.assertEqual(page.evaluate(background), "rgb(17, 19, 24)")
        page.set_screen(scheme="light")
        wait_until("the page was light", lambda: page.evaluate(background) == "rgb(246, 247, 249)")


if __name__ == "__main__":
    unittest.main()
