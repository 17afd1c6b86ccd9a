"""Slips of the hand on the labelling page, with Chromium's taps, held keys and lost replies."""

import itertools
import json
from urllib.parse import urlsplit

import pytest

from tests.apps.label.harness import labelling, write_csv
from tests.helpers import TEXTS, wait_for
from tests.pages.browsers import chromium

pytestmark = pytest.mark.slow
NAMES = ["날씨", "경제", "스포츠", "음식", "여행", "건강"]


class Tab:
    def __init__(self, browser, server, folder):
        self.browser, self.page, self.server, self._folder = browser, browser.page, server, folder
        self._read = 0

    def acts(self):
        """Return the events since the last call, once the page is at rest."""
        self.page.wait_for_timeout(100)
        wait_for(lambda: not self.browser.all("[aria-disabled=true]"), 30)
        self.page.wait_for_function("() => !window.requests")
        lines = (self._folder / "choices.jsonl").read_text("utf-8").splitlines()
        events, self._read = list(map(json.loads, lines[self._read :])), len(lines)
        return events

    def kinds(self):
        return [event["kind"] for event in self.acts()]

    def centre(self, selector):
        box = self.page.locator(selector).first.bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def shown(self):
        """Return the text, and the class that the page says Enter accepts."""
        guess = self.browser.text("#row .note").partition(": ")[2].partition(".")[0]
        classes = self.server.state()["classes"]
        return self.browser.text("#text"), [x["id"] for x in classes if x["name"] == guess]


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    root = tmp_path_factory.mktemp("label")
    file = write_csv(root / "a.csv", ([f"<b>{text}</b>"] for text in TEXTS[:60]), ["text"])
    names = itertools.chain.from_iterable(("--name", name) for name in NAMES)
    with chromium() as browser, labelling(file, root / "out", "--language=en", *names) as server:
        browser.page.add_init_script(
            """const plain = fetch; window.requests = 0;
            window.fetch = (...all) => (requests++, plain(...all).finally(() => requests--));"""
        )
        yield Tab(browser, server, root / "out")


@pytest.fixture
def tab(opened):
    opened.browser.open(opened.server.url)
    opened.browser.wait("#row", "guess:")
    opened.acts()
    return opened


@pytest.mark.parametrize("control", ["#merge", "#undo", "#skip", ".pick", "#language"])
def test_enter_accepts_the_guess_after_any_button(tab, control):
    tab.page.keyboard.press("1")
    tab.acts()
    tab.browser.select("#into", 1)
    tab.browser.click(control)
    if control == "#language":
        tab.browser.click(control)
    assert len(tab.acts()) == (control != "#language")
    text, guess = tab.shown()
    tab.page.keyboard.press("Enter")
    assert [event["labels"] for event in tab.acts()] == [[[f"<b>{text}</b>", guess]]]


def test_enter_on_a_focused_class_saves_that_class(tab):
    _, guess = tab.shown()
    other = next(x["id"] for x in tab.server.state()["classes"] if [x["id"]] != guess)
    assert tab.page.is_visible("#accept kbd")
    tab.page.focus(f"#class-{other}")
    assert not tab.page.is_visible("#accept kbd")
    tab.page.keyboard.press("Enter")
    assert [event["labels"][0][1] for event in tab.acts()] == [[other]]


def test_one_gesture_is_one_act(tab):
    # The page's clock stands still, so the second tap comes after the reply and yet in time.
    tab.page.evaluate(
        "window.timers = [], window.real = setTimeout, setTimeout = x => timers.push(x), 0"
    )
    before, place = tab.browser.text("#text"), tab.centre(".pick")
    tab.page.touchscreen.tap(*place)
    wait_for(lambda: tab.browser.text("#text") != before, 30)
    tab.page.mouse.click(*tab.centre(".pick"))
    tab.page.evaluate("setTimeout = real, timers.forEach(run => run())")
    assert tab.kinds() == ["label"]

    tab.browser.select("#into", 1)
    tab.page.mouse.dblclick(*tab.centre("#merge"), delay=300)
    assert tab.kinds() == ["merge"]

    for key, control in (("1", "#row"), ("Enter", "#skip")):
        tab.page.focus(control)
        tab.page.keyboard.down(key)
        assert tab.kinds() == ["label"]
        tab.page.keyboard.down(key)
        tab.page.keyboard.up(key)
        assert tab.kinds() == []


@pytest.mark.parametrize(("key", "kind"), [("1", "label"), ("u", "undo")])
def test_an_act_whose_reply_was_lost_is_done_once(tab, key, kind):
    tab.page.keyboard.press("1")
    tab.acts()
    tab.page.route(f"**/{kind}?*", lambda route: (route.fetch(), route.abort()), times=1)
    tab.page.keyboard.press(key)
    tab.browser.wait("#status", "not saved")
    tab.page.keyboard.press(key)
    assert (tab.kinds(), tab.browser.text("#status")) == ([kind], "")


def test_switching_the_language_keeps_what_was_typed(tab):
    tab.browser.type("#new-class", "문화: 공연")
    tab.browser.select("#which", 1)
    before = tab.browser.all("input[type=text], select", "one.value")
    tab.browser.click("#language")
    assert tab.browser.text("#add") == "추가"
    assert tab.browser.all("input[type=text], select", "one.value") == before


def test_a_tab_cannot_touch_the_next_job_on_its_port(tab, tmp_path):
    tab.page.keyboard.press("1")
    tab.acts()
    tab.server.process.kill()
    tab.server.process.wait()
    file = write_csv(tmp_path / "b.csv", ([text, "기타"] for text in TEXTS[60:80]))
    with labelling(file, tmp_path / "out", port=urlsplit(tab.server.url).port) as server:
        before = (tmp_path / "out/choices.jsonl").read_bytes()
        for key in "1u":
            tab.page.keyboard.press(key)
            tab.acts()
        assert "has ended" in tab.browser.text("#status")
        tab.browser.open(server.url)
        tab.browser.wait("#progress", "20건 중 20건")
        assert tab.page.is_disabled("#undo")
        assert (tmp_path / "out/choices.jsonl").read_bytes() == before
