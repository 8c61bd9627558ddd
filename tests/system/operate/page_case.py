"""What the tests of the web page share: a browser, and a daemon for each test."""

import unittest

from browser import Browser
from daemon import Daemon, job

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


class PageCase(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.browser = Browser()
        cls.addClassCleanup(cls.browser.close)

    def start(self, config=CONFIG, token=None):
        self.daemon = Daemon(config, token)
        self.addCleanup(self.daemon.close)
        self.addCleanup(self.browser.driver.get, "about:blank")
        self.browser.set_screen()
        return self.daemon, self.browser

    def open(self, address):
        self.browser.driver.get(f"{self.daemon.url}/#/{address}")

    def act(self, label):
        """Presses a button that changes something, once the act before is over."""
        self.browser.click("body:not([data-acting]) [data-acts]", label)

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
