"""The page must not act twice, or on the wrong thing."""

import unittest

from selenium.webdriver import ActionChains

from page_case import NAMES, STATE, PageCase

# The daemon does what the next real request for runs asks, and its answer never arrives.
LOSE_ONE_REPLY = """(() => {
  const real = window.fetch;
  window.fetch = async (address, options) => {
    const response = await real(address, options);
    if (options.method !== 'POST' || options.body.includes('dry_run')) return response;
    window.fetch = real;
    throw new TypeError('lost');
  };
})()"""


class ActsTest(PageCase):
    def acts(self):
        return [entry["action"] for entry in self.daemon.get("/v1/audit")["entries"]]

    def test_a_double_click_on_pause_only_pauses(self):
        _, page = self.start()
        self.open("jobs/a_idle")
        button = page.find("button", "Pause")
        place = page.evaluate("arguments[0].getBoundingClientRect()", button)
        # The second half comes once the button has become Resume, which is the worst time for it.
        for count, label in [(1, "Pause"), (2, "Resume")]:
            page.find("body:not([data-acting]) button", label)
            for kind in ("mousePressed", "mouseReleased"):
                page.driver.execute_cdp_cmd("Input.dispatchMouseEvent", {
                    "type": kind, "x": place["right"] - 9, "y": place["y"] + 9, "button": "left", "clickCount": count})
        self.assertEqual(page.evaluate("document.activeElement.textContent"), "Resume")
        self.act("Skip")
        self.confirm("Skip all")
        page.find(".toast", "Nothing was pending")
        self.assertNotIn("resume", self.acts())
        page.find(STATE, "paused")

    def test_a_double_click_leaves_its_question_open(self):
        _, page = self.start()
        self.open("jobs/a_idle")
        ActionChains(page.driver).double_click(page.find("button", "Run now")).perform()
        page.find("dialog[open]", "Run this job now?")
        self.assertEqual(self.acts(), [])

    def test_a_question_does_not_survive_back(self):
        daemon, page = self.start()
        daemon.commit("gate", 1)
        key = daemon.wait_for_runs("slow", "running")["key"]
        self.open("runs")
        page.click(NAMES, key[:11])
        self.act("Cancel run")
        page.find("dialog[open]", f"slow, run {key[:11]}")
        page.driver.back()
        page.wait_for_texts("h1", ["Runs"])
        page.find("body:not([data-acting]) dialog:not([open])")
        self.assertEqual(self.acts(), [])

    def test_trying_again_after_a_lost_reply_starts_nothing_twice(self):
        daemon, page = self.start()
        for name, query, label, runs in [("daily", "?from=2024-01-01&to=2024-01-02", "Backfill", 2),
                                         ("a_idle", "", "Run now", 1)]:
            def start():
                self.act(label)
                self.confirm("")
            self.open(f"jobs/{name}{query}")
            page.find("h1", name)
            page.evaluate(LOSE_ONE_REPLY)
            start()
            page.find(".toast.error", "It may have done this all the same")
            daemon.wait_for_runs(name, "succeeded", runs)
            page.driver.refresh()
            start()
            page.find(".toast, h1", "Started a backfill" if query else "Run tc-")
            self.assertEqual(len(daemon.runs(name)), runs)
            # One that was answered is not mistaken for the next.
            self.open(f"jobs/{name}{query}")
            page.find("h1", name)
            start()
            daemon.wait_for_runs(name, "succeeded", 2 * runs)


if __name__ == "__main__":
    unittest.main()
