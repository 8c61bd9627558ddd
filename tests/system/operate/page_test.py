"""The web page of the built daemon, in headless Chromium."""

import unittest
import urllib.parse

from selenium.webdriver.common.keys import Keys

from browser import Browser
from daemon import CLOSED, DISTANT, Daemon, job, scheduled_job, wait_until

MARKUP = "<img src=x onerror=alert(1)> & a/b?c#d%"
NAMES = "td.lead a"
STATE = ".title .badge"

CONFIG = {
    "tables": {name: {} for name in ("orders", "customers", "clean", "days", "gate", "<b>t</b>")},
    "jobs": {
        "a_idle": job(["clean"]),
        "b_waits": job(["orders", "customers"], trigger={"condition": "ALL_UPDATED"}),
        "c_fails": job(["orders"], "test -e mended"),
        "cleans": job(["orders"], writes=["clean"]),
        "daily": job(["days"], trigger={"partition_by": "day"}),
        "slow": job(["gate"], "echo one; until [ -e go ]; do sleep 0.05; done; echo twö; sleep 60"),
        MARKUP: job(["<b>t</b>"], ["echo", "<script>alert(2)</script>"], parameters={"<i>": "<u>x</u>"}),
    },
}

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


class PageTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.browser = Browser()
        cls.addClassCleanup(cls.browser.close)

    def start(self, config=CONFIG, token=None):
        self.daemon = Daemon(config, token)
        self.addCleanup(self.daemon.close)
        self.browser.set_screen()
        return self.daemon, self.browser

    def open(self, address):
        self.browser.driver.get(f"{self.daemon.url}/#/{address}")

    def confirm(self, question):
        self.browser.find("dialog[open]", question)
        self.browser.click("dialog[open] .primary")

    def check_on_both_screens(self, name):
        self.assertEqual(self.browser.texts("main :is(img, b)"), [])
        self.browser.set_screen(360, 1100, "dark")
        self.browser.screenshot(f"phone_{name}")
        self.assertLessEqual(self.browser.evaluate("document.documentElement.scrollWidth"), 360, name)
        self.browser.set_screen()
        self.browser.screenshot(f"desktop_{name}")

    def tearDown(self):
        self.browser.screenshot(self.id().split(".")[-1])
        self.assertEqual(self.browser.errors(), [])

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
        page.click("button", "Pause")
        page.find(STATE, "paused")
        self.assertTrue(daemon.get("/v1/jobs/c_fails")["paused"])
        page.click("button", "Resume")
        page.find(STATE, "idle")

        page.click("main button", "Run now")
        page.click("dialog[open] button", "Go back")
        page.click("main button", "Run now")
        self.confirm("Run this job now?")
        page.find(STATE, "failed")
        page.click("main button", "Retry")
        self.confirm("Retry this run?")
        page.find(".chip[aria-current]", "2")
        page.click("main button", "Mark succeeded")
        self.confirm("Mark this run as succeeded?")
        page.find(STATE, "succeeded")
        self.assertEqual([(run["state"], run["attempt"]) for run in daemon.runs("c_fails")], [("succeeded", 2)])

    def test_a_skip_is_confirmed_and_leaves_a_run_without_buttons(self):
        daemon, page = self.start()
        self.open("jobs/b_waits")
        page.click("main button", "Skip")
        self.confirm("Skip all that is pending?")
        page.find(".toast", "Nothing was pending.")
        daemon.commit("orders", 1)
        page.click("main button", "Skip")
        page.click("dialog[open] button", "Go back")
        page.find(STATE, "waiting")
        self.assertEqual(daemon.runs("b_waits"), [])
        page.click("main button", "Skip")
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

    def test_each_value_of_a_dimension_has_a_row(self):
        trigger = {"table_update": {"table_names": ["t"]}, "partition_by": ["region", "day"]}
        jobs = {"j": {"trigger": trigger, "run": {"command": "true"}}}
        daemon, page = self.start({"tables": {"t": {}}, "jobs": jobs})
        daemon.commit("t", 1, partitions=[{"region": region, "day": f"2026-01-0{day}"}
                                          for region in (MARKUP, "eu") for day in (1, 2)])
        self.open("jobs/j")
        page.wait_for_texts(".grid-row > .muted", [MARKUP, "eu"])
        page.wait_for_texts(".cell[data-state=succeeded]", 2 * ["2026-01-01", "2026-01-02"])
        self.check_on_both_screens("dimensions")

    def test_ticks_deadlines_and_pools(self):
        daemon, page = self.start(TIMED)
        self.open("jobs/distant")
        page.wait_for_texts("dt", ["Next tick", "Next deadline", "Pool"])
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
        page.find("[data-key=progress]", "2 ticks has ended")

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
        page.click("main button", "Cancel run")
        self.confirm("Cancel this run?")
        page.find(STATE, "cancelled")

    def test_a_range_of_the_grid_is_backfilled(self):
        daemon, page = self.start()
        for version, day in enumerate(["2026-01-30", "2026-02-02", "2026-01-30"]):
            daemon.commit("days", version, partitions=[{"day": day}])
            daemon.wait_for_runs("daily", "succeeded", version + 1)
        self.open("jobs/daily")
        page.wait_for_texts(".cell[data-key='2026-01-30'] sup", ["2"])
        self.assertEqual(len(page.texts(".cell")), 31 + 28)

        page.click(".cell[data-key='2026-01-31']")
        page.press(Keys.ARROW_UP, Keys.ARROW_LEFT, Keys.ARROW_LEFT)  # To the end of February, and two days back.
        self.assertEqual(page.evaluate("document.activeElement.dataset.key"), "2026-02-26")
        page.click(".cell[data-key='2026-02-02']")
        page.wait_for_texts(".cell[aria-pressed=true]", ["01", "02", "31"])
        page.click("label", "Even if inputs are missing")
        page.click("button", "Backfill")
        page.find("dialog[open]")
        self.assertEqual(len(daemon.runs("daily")), 3)
        self.confirm("Backfill 3 partitions?")
        page.find("[data-key=progress]", "has ended3 succeeded")
        self.assertEqual(sorted(run["partition"] for run in daemon.runs("daily") if run["cause"] == "backfill"),
                         ["2026-01-31", "2026-02-01", "2026-02-02"])

    def test_hours_and_plain_values_have_grids_and_a_typed_backfill_is_cancelled(self):
        jobs = {f"by_{column}": job(["t"], trigger={"partition_by": column}) for column in ("hour", "region")}
        daemon, page = self.start({"tables": {"t": {}}, "jobs": jobs})
        daemon.commit("t", 1, partitions=[{"hour": "2026-01-01T05", "region": MARKUP}])
        self.open("jobs/by_region")
        page.wait_for_texts(".cell[data-state=succeeded]", [MARKUP])
        self.open("jobs/by_hour")
        page.wait_for_texts(".cell", [f"{hour:02}" for hour in range(24)])
        page.click("button", "Backfill")
        page.find(".toast.error", "Choose the first")
        page.click(".toast button")
        page.find("[name=from]").send_keys("2026-01-01T06", Keys.TAB, "2026-01-01T07")
        page.click("button", "Backfill")
        self.confirm("2 runs will wait for missing inputs")
        page.click("main button", "Cancel backfill")
        self.confirm("Cancel this backfill?")
        page.find("[data-key=progress]", "has ended2 cancelled")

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
        for address, selector, text in [(f"runs/{key}", "pre", "<script>alert(2)</script>"), ("graph", ".node", MARKUP),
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
        page.find("[name=token]").send_keys("hush-read", Keys.ENTER)
        self.assertFalse(page.find("button", "Pause").is_enabled() or page.find("button", "Skip").is_enabled())
        page.click("#sign-out")
        page.find("[name=token]").send_keys("hush-operate", Keys.ENTER)
        page.click("button", "Pause")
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
                 "tables/orders?version=1": "orders", "graph": "Graph", "alerts": "Alerts"}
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
