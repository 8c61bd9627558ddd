"""Headless Chromium, driven as a person would: by what the page says."""

import tempfile

from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from daemon import ROOT, wait_until

SWITCHES = [
    "--headless=new", "--no-sandbox", "--disable-gpu", "--hide-scrollbars", "--no-first-run", "--disable-sync",
    "--disable-background-networking", "--disable-component-update", "--disable-breakpad", "--disable-extensions",
    "--disable-domain-reliability", "--metrics-recording-only", "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Browser:
    def __init__(self):
        self._home = tempfile.TemporaryDirectory(prefix="tablecue-browser.", ignore_cleanup_errors=True)
        options = webdriver.ChromeOptions()
        for switch in [*SWITCHES, f"--user-data-dir={self._home.name}/profile"]:
            options.add_argument(switch)
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        service = Service("/usr/bin/chromedriver", env={"HOME": self._home.name, "PATH": "/usr/bin:/bin"})
        self.driver = webdriver.Chrome(service=service, options=options)

    def close(self):
        self.driver.quit()
        self._home.cleanup()

    def set_screen(self, width=1280, height=800, scheme="light", scale=1):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                                    {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False})
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia",
                                    {"features": [{"name": "prefers-color-scheme", "value": scheme}]})

    def evaluate(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def texts(self, selector):
        return self.evaluate("[...document.querySelectorAll(arguments[0])].map((e) => e.textContent)", selector)

    def wait_for_texts(self, selector, texts):
        self._wait(f"{selector} was {texts}", lambda: self.texts(selector) == texts)

    def find(self, selector, text=""):
        """Waits for an element that holds the text."""
        script = "[...document.querySelectorAll(arguments[0])].find((e) => e.textContent.includes(arguments[1]))"
        return self._wait(f"{selector} held {text!r}", lambda: self.evaluate(script, selector, text))

    def click(self, selector, text=""):
        def attempt():
            try:
                self.find(selector, text).click()
                return True
            except StaleElementReferenceException:
                return False
        wait_until(f"{selector} was clicked", attempt)

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def errors(self):
        """What the page has thrown or the browser has blocked since the last call. Failed requests are left out."""
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["source"] != "network"]

    def screenshot(self, name):
        folder = ROOT / "build/screenshots"
        folder.mkdir(parents=True, exist_ok=True)
        self.driver.save_screenshot(str(folder / f"{name}.png"))

    def _wait(self, what, condition):
        try:
            return wait_until(what, condition)
        except AssertionError as error:
            raise AssertionError(f"{error}. The page says:\n{self.driver.find_element(By.TAG_NAME, 'body').text}")
