"""Headless Chromium, driven as a person would: by what the page says."""

import tempfile

from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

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
        # Without a GPU, an animation keeps a core busy.
        features = {"prefers-color-scheme": scheme, "prefers-reduced-motion": "reduce"}
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia",
                                    {"features": [{"name": name, "value": value} for name, value in features.items()]})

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
                element = self.find(selector, text)
                self.evaluate("arguments[0].scrollIntoView({block: 'center'})", element)  # Clear of what is sticky.
                element.click()
                return True
            except StaleElementReferenceException:
                return False
        wait_until(f"{selector} was clicked", attempt)

    def keys(self, selector):
        return self.evaluate("[...document.querySelectorAll(arguments[0])].map((e) => e.dataset.key)", selector)

    def wait_for_keys(self, selector, keys):
        self._wait(f"{selector} had the keys {keys}", lambda: sorted(self.keys(selector)) == sorted(keys))

    def wait_until_seen(self, selector, text=""):
        """Until its middle is on the screen, with nothing over it."""
        script = """((e, box = e.getBoundingClientRect()) =>
            e.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2)))(arguments[0])"""
        self._wait(f"{selector} was in view", lambda: self.evaluate(script, self.find(selector, text)))

    def type(self, selector, text):
        """In place of what the field holds."""
        self.find(selector).send_keys(Keys.CONTROL, "a", Keys.NULL, text or Keys.DELETE)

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
