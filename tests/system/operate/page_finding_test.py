"""Things must be findable on the page, and so must the state of the daemon behind it."""

import signal
import unittest

from selenium.webdriver import ActionChains
from selenium.webdriver.common.keys import Keys

from daemon import job, wait_until
from page_case import CONFIG, MARKUP, NAMES, STATE, PageCase

SEARCH = "[type=search]"
TOKENS = [{"token": "hush-all", "scope": "operate", "name": "ana"},
          {"token": "hush-some", "scope": "read", "name": "ben", "jobs": ["a_*"]}]


class FindingTest(PageCase):
    def wait_for_scroll(self, top):
        wait_until(f"the page was at {top}", lambda: self.browser.evaluate("scrollY") == top)

    def test_tables_are_searched_and_paged_and_the_place_is_kept(self):
        names = [f"t{number:04}" for number in range(1200)]
        daemon, page = self.start({"tables": {name: {} for name in names}, "jobs": {}})
        for name in ("t0003", "t1150"):
            daemon.commit(name, None, event="drop", id="gone")
        self.open("tables")
        page.type(SEARCH, "T01")
        for first in (100, 150):
            page.wait_for_texts(NAMES, names[first:first + 50])
            if first == 100:
                page.click(".pager a", "Next page")
        page.evaluate("arguments[0].scrollIntoView({block: 'center'})", page.find(NAMES, "t0180"))
        top = page.evaluate("scrollY")
        self.assertGreater(top, 0)
        page.click(NAMES, "t0180")
        page.find("h1", "t0180")
        for move in (page.driver.back, page.driver.refresh):
            move()
            page.wait_for_texts(NAMES, names[150:200])
            self.wait_for_scroll(top)
            self.assertEqual(page.find(SEARCH).get_property("value"), "T01")
        page.type(SEARCH, "")
        for number in (2, 3):
            page.wait_for_texts(NAMES, names[50 * (number - 2):][:50])
            page.click(".pager a", "Next page")
        page.find(".pager", "Page 3")
        page.click(".pager a", "Previous page")
        page.wait_for_texts(NAMES, names[50:100])
        page.click(".chip", "dropped")
        page.wait_for_texts(NAMES, ["t0003", "t1150"])
        self.check_on_both_screens("tables")
        first = daemon.get("/v1/tables?state=dropped&limit=1")
        second = daemon.get(f"/v1/tables?state=dropped&limit=1&page_token={first['next_page_token']}")
        self.assertEqual([table["name"] for table in first["tables"] + second["tables"]], ["t0003", "t1150"])

    def test_commits_and_runs_are_searched(self):
        daemon, page = self.start()
        daemon.post("/v1/commits", [{"table": "days", "version": version, "data_change": version != 4,
                                     "operation": "MERGE" if version == 9 else "WRITE",
                                     "partitions": [{"day": "2024-01-02" if version == 2 else "2024-01-01"}]}
                                    for version in range(40)])
        daemon.commit("orders", 1)
        daemon.wait_for_runs("daily", "succeeded", 2)
        failed = daemon.wait_for_runs("c_fails", "failed")["key"]
        self.open("tables/days")
        for search, version in [("1", 1), ("merge", 9), ("01-02", 2)]:
            page.type(SEARCH, search)
            page.wait_for_texts(NAMES, [f"version {version}"])
        key = page.find("[data-title='Went into'] .key").text
        page.click(".chip", "changed nothing")
        page.find(".empty", "No commit fits")
        page.type(SEARCH, "")
        page.wait_for_texts(NAMES, ["version 4"])
        self.open("runs")
        page.wait_for_texts("h1", ["Runs"])
        for search, found in [("C_FAIL", failed[:11]), ("2024-01-02", key), (failed[:9], failed[:11])]:
            page.type(SEARCH, search)
            page.wait_for_texts(NAMES, [found])
        self.check_on_both_screens("runs")

    def test_the_graph_zooms_shows_a_path_and_marks_a_dropped_table(self):
        tables = [f"warehouse_production.finance_reporting.quarterly_{name}" for name in "abcde"]
        jobs = {f"step{step}": job([tables[step]], writes=[tables[step + 1]]) for step in range(3)}
        jobs["apart"] = job([tables[4]])
        daemon, page = self.start({"tables": {name: {} for name in tables}, "jobs": jobs})
        daemon.commit(tables[4], None, event="drop", id="gone")
        self.open("graph")
        page.find(".node[data-state=dropped]", "quarterly_e (dropped)")
        self.assertEqual(sorted(text[-11:] for text in page.texts(".node.table:not([data-state])")),
                         [name[-11:] for name in tables[:4]])
        self.assertTrue(page.evaluate("[...document.querySelectorAll('.node')]"
                                      ".every((node) => node.scrollWidth <= node.clientWidth)"))
        overflows = "((frame) => frame.scrollWidth > frame.clientWidth)(document.querySelector('.graph'))"
        self.assertTrue(page.evaluate(overflows))
        page.click(".zoom button", "Fit")
        wait_until("the graph fitted", lambda: not page.evaluate(overflows))
        ActionChains(page.driver).move_to_element(page.find(".node", "step1")).perform()
        page.wait_for_texts(".node.job.on-path", ["step0", "step1", "step2"])
        self.check_on_both_screens("graph")
        page.click(".zoom button", "+")
        wait_until("the graph grew", lambda: page.evaluate(overflows))
        page.type(SEARCH, "apart")
        page.wait_for_keys(".node.on-path", ["job apart", f"table {tables[4]}"])

    def test_a_hung_daemon_is_noticed_in_view_and_so_is_its_return(self):
        daemon, page = self.start({**CONFIG, "auth": {"tokens": TOKENS}}, "hush-all")
        self.addCleanup(daemon.process.send_signal, signal.SIGCONT)

        def hang_and_return():
            daemon.process.send_signal(signal.SIGSTOP)
            page.evaluate("scrollTo(0, document.body.scrollHeight)")
            page.wait_until_seen("#trouble", "does not answer")
            page.screenshot("hung")
            daemon.process.send_signal(signal.SIGCONT)
            page.find("#trouble[hidden]")
        self.open("jobs")
        page.find("[name=token]")
        hang_and_return()
        page.find("[name=token]").send_keys("hush-all", Keys.ENTER)
        page.find("h1", "Jobs")
        page.set_screen(360, 500)
        hang_and_return()
        self.assertGreater(page.evaluate("scrollY"), 200)

    def test_an_error_goes_when_the_reader_moves_on(self):
        _, page = self.start()
        self.open("jobs/daily")
        self.act("Backfill")
        page.find(".toast.error")
        page.click(".top nav a", "Runs")
        page.wait_for_texts("h1", ["Runs"])
        self.assertEqual(page.texts(".toast"), [])

    def test_the_audit_trail_says_who_and_why_and_a_limited_token_is_told_so(self):
        daemon, page = self.start({**CONFIG, "auth": {"tokens": TOKENS}}, "hush-all")
        daemon.post("/v1/jobs/slow/pause")
        self.open("jobs/a_idle")
        page.find("[name=token]").send_keys("hush-all", Keys.ENTER)
        self.act("Pause")
        page.find(".facts div", "Paused byana")
        daemon.commit("clean", 1)
        self.act("Skip")
        page.type("dialog[open] input", MARKUP)
        self.confirm("Skip all")
        page.find("[data-key='Audit trail'] tr", f"ana{MARKUP}")
        page.click(".top nav a", "Audit")
        page.wait_for_texts(NAMES, ["a_idle", "a_idle", "slow"])
        self.check_on_both_screens("audit")
        page.click("#sign-out")
        page.find("[name=token]").send_keys("hush-some", Keys.ENTER)
        page.wait_for_texts(NAMES, ["a_idle", "a_idle"])
        page.wait_for_texts("#caller > *", ["ben", "read-only token", "some jobs only"])
        self.open("jobs/slow")
        page.find(".empty", "limited to the jobs a_*")
        self.open("jobs/a_idle")
        page.find(STATE, "paused")
        self.check_on_both_screens("read_only")

    def test_a_refused_team_is_shown_above_the_jobs(self):
        daemon, page = self.start({**CONFIG, "teams": {"sales": {"include": ["sales/*.yaml"], "jobs": ["sales.*"]}}})
        (daemon.folder / "sales").mkdir()
        (daemon.folder / "sales/jobs.yaml").write_text("jobs: {sales.daily: {nonsense: 1}}")
        daemon.send("POST", "/v1/reload")
        self.open("jobs")
        page.find(".callout[data-state=error]", "team sales are refused")
        self.check_on_both_screens("team")


if __name__ == "__main__":
    unittest.main()
