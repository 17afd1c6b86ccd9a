"""Chromium and Firefox behind the few actions that the pages' tests need. Both are real."""

import contextlib
import gc
import json
import shutil
import time
from importlib.resources import files

import pytest

from tests.helpers import free_port, wait_for

AXE = (files("axe_playwright_python") / "axe.min.js").read_text("utf-8")
HOSTILE = '=1+1 😀 <img src=x onerror="document.title=1"></script><!-- 비가 & 온다'


class Browser:
    def open(self, url, width=1100):
        self.go("about:blank")
        self.resize(width)
        self.go(url)
        self.js("(window.errors = [], addEventListener('error', x => errors.push(x.message)))")

    def all(self, selector, expression="one.textContent"):
        return self.js(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(one => {expression})"
        )

    def text(self, selector):
        return "".join(self.all(selector)[:1])

    def boxes(self, selector):
        return self.all(selector, "one.getBoundingClientRect().toJSON()")

    def wait(self, selector, part):
        wait_for(lambda: part in self.text(selector), 60)

    def travel(self, steps):
        """Back or Forward, as the browser's own buttons go."""
        before = self.js("location.href")
        self.js(f"history.go({steps})")
        wait_for(lambda: self.js("location.href") != before, 30)
        time.sleep(0.1)

    def download(self):
        """What a click on the download would save."""
        self.js("(URL.createObjectURL = file => (window.saved = file, 'javascript:;'), 0)")
        self.js("(HTMLAnchorElement.prototype.click = () => 0, 0)")
        self.click("#download")
        return self.js("saved.text()")

    def assert_sound(self):
        """No script failed, no text became markup, all fits, and axe-core finds nothing."""
        assert self.js("window.errors ?? []") == []
        assert self.all("img, main script") == []
        assert self.js("document.documentElement.scrollWidth <= innerWidth")
        self.js(f"(() => {{ {AXE} }}).call(window)")
        faults = "axe.run().then(x => x.violations.map(one => [one.id, one.nodes[0].html]))"
        assert self.js(f"window.{faults}") == []


class Chromium(Browser):
    def __init__(self, page):
        self.page, self.go, self.reload = page, page.goto, page.reload
        self.js, self.press = page.evaluate, page.keyboard.press

    def resize(self, width):
        self.page.set_viewport_size({"width": width, "height": 800})

    def click(self, selector):
        self.page.locator(selector).first.click()

    def type(self, selector, text):
        self.page.locator(selector).fill("")
        self.page.locator(selector).press_sequentially(text)

    def select(self, selector, index):
        self.page.locator(selector).select_option(index=index)


class Firefox(Browser):
    def __init__(self, client):
        self._client, self.go, self.reload = client, client.navigate, client.refresh

    def js(self, expression):
        return self._client.execute_script(f"return {expression}", sandbox=None)

    def resize(self, width):
        self._client.set_window_rect(width=width, height=900)

    def click(self, selector):
        self._client.find_element("css selector", selector).click()

    def type(self, selector, text):
        field = self._client.find_element("css selector", selector)
        field.clear()
        field.send_keys(text)

    def select(self, selector, index):
        self.click(f"{selector} option:nth-child({index + 1})")

    def press(self, key):
        key = {"Tab": "\ue004", "Enter": "\ue006"}.get(key, key)
        self._client.actions.sequence("key", "keys").key_down(key).key_up(key).perform()


@contextlib.contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on the PATH")
    offline = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program, args=offline).new_page(
            has_touch=True
        )
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        yield Chromium(page)
        assert not errors
        assert all(url.startswith(("file:", "http://127.0.0.1:", "blob:")) for url in requests)


@contextlib.contextmanager
def firefox(folder):
    """Playwright drives only its own build of Firefox, so Mozilla's Marionette drives this one."""
    from marionette_driver.marionette import Marionette

    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("needs Firefox on the PATH")
    offline = {"network.dns.disabled": True, "network.connectivity-service.enabled": False}
    settings = {"headless": True, "prefs": offline, "gecko_log": str(folder / "gecko.log")}
    client = Marionette("127.0.0.1", free_port(), bin=program, workspace=str(folder), **settings)
    try:
        client.start_session()
        yield Firefox(client)
    finally:
        client.cleanup()
        del client
        gc.collect()  # Its profile cleans up when it goes, which fails as Python exits.
