"""The labelling page in Chromium, with its taps, held keys, input method and lost replies."""

import contextlib
import itertools
import json
import sys
from urllib.parse import urlsplit

import pytest

from hsk_hf.saving.loading import load
from tests.apps.label.harness import labelling, write_csv
from tests.helpers import CLASSES, LABELS, TEXTS, wait_for
from tests.pages.browsers import HOSTILE, chromium

pytestmark = pytest.mark.slow
FILE = [*(f"<b>{text}</b>" for text in TEXTS), HOSTILE, TEXTS[0] * 40]
SPARE = ["여행", "건강", "교육", "주택"]  # Classes for the tests to merge and drop.
CARET = {"selectionStart": 1, "selectionEnd": 1}
# The command, with fits that run out of memory while the file in its first argument exists.
FAILING = """
import os, sys
from hsk_hf.apps.label.model import Learner
from hsk_hf.cli import main

def fit(self, lesson, fit=Learner.fit):
    if os.path.exists(sys.argv[1]):
        raise MemoryError
    return fit(self, lesson)

Learner.fit = fit
sys.exit(main(sys.argv[2:]))
"""


class Tab:
    def __init__(self, browser, server, folder):
        self.browser, self.page, self.server, self.folder = browser, browser.page, server, folder
        self._read = 0

    def open(self, state="", width=1100):
        self.browser.open(f"{self.server.url}#{state}", width)
        self.page.wait_for_selector("section:visible")
        self.acts()
        return self

    def acts(self):
        """Return the page's events since the last call, once the page is at rest."""
        self.page.wait_for_timeout(100)
        wait_for(lambda: not self.browser.all("[aria-disabled=true]"), 30)
        self.page.wait_for_function("() => !window.requests", timeout=120_000)
        lines = (self.folder / "choices.jsonl").read_text("utf-8").splitlines()
        events, self._read = list(map(json.loads, lines[self._read :])), len(lines)
        return [event for event in events if "tab" in event]

    def kinds(self):
        return [event["kind"] for event in self.acts()]

    def centre(self, selector):
        (control := self.page.locator(selector).first).scroll_into_view_if_needed()
        box = control.bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def ids(self):
        return {entry["name"]: entry["id"] for entry in self.server.state()["classes"]}

    def shown(self):
        """Return the text, and the class that the page says Enter accepts."""
        self.browser.wait("#guess", "guess:")
        return self.browser.text("#text"), [self.ids()[self.browser.text("#guess").split(": ")[1]]]

    def listed(self, show):
        self.page.select_option("#show", show)
        self.acts()
        return [int(row) for row in self.browser.all("#rows article", "one.dataset.row")]


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        browser.page.add_init_script(
            """const plain = fetch; window.requests = 0;
            window.fetch = (...all) => (requests++, plain(...all).finally(() => requests--));"""
        )
        yield browser


@contextlib.contextmanager
def job(browser, file, folder, *options, **settings):
    with labelling(file, folder, "--language=en", *options, **settings) as server:
        yield Tab(browser, server, folder)


@pytest.fixture(scope="module")
def opened(browser, tmp_path_factory):
    root = tmp_path_factory.mktemp("label")
    file = write_csv(root / "a.csv", ([text] for text in FILE), ["text"])
    names = itertools.chain.from_iterable(("--name", name) for name in CLASSES + SPARE)
    program = sys.executable, "-c", FAILING, root / "out/fail"
    with job(browser, file, root / "out", *names, program=program) as tab:
        tab.server.at_rest()
        yield tab


@pytest.fixture
def tab(opened):
    return opened.open("view=row")


@pytest.mark.parametrize(
    ("controls", "kinds"),
    [
        ("#undo", ["undo"]),
        ("#undo #redo", ["undo", "redo"]),
        ("#skip", ["label"]),
        (".pick", ["label"]),
        ("#accept", ["label"]),
        ("#language #language", []),
        ("#several #several", []),
        ("#list-tab #row-tab", []),
        ("#edit-classes #begin", []),
    ],
)
def test_enter_accepts_the_guess_after_any_button(tab, controls, kinds):
    tab.page.keyboard.press("1")
    tab.acts()
    done = []
    for control in controls.split():
        tab.browser.click(control)
        done += tab.kinds()
    assert done == kinds
    text, guess = tab.shown()
    tab.page.keyboard.press("Enter")
    ((saved, classes),) = tab.acts()[0]["labels"]
    assert (text[:9] in saved, classes) == (True, guess)
    assert text[:9] in tab.browser.text("#last-act")


@pytest.mark.parametrize("how", ["click", "Enter", "double click"])
@pytest.mark.parametrize("act", ["merge", "drop"])
def test_a_class_is_changed_once_and_enter_after_it_does_nothing(opened, act, how):
    tab, number = opened.open("view=classes"), opened.ids()[SPARE[0]]
    tab.browser.select(f"#into-{number}", 1)
    if how == "Enter":
        tab.page.press(f"#{act}-{number}", "Enter")
    else:
        clicks = 1 + (how != "click")
        tab.page.mouse.click(*tab.centre(f"#{act}-{number}"), click_count=clicks, delay=100)
    assert tab.kinds() == [act]
    tab.page.keyboard.press("Enter")
    assert tab.kinds() == []
    tab.page.keyboard.press("u")
    assert (tab.kinds(), SPARE[0] in tab.ids()) == (["undo"], True)


def test_enter_on_a_focused_class_saves_that_class(tab):
    _, guess = tab.shown()
    other = next(number for number in tab.ids().values() if [number] != guess)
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
    tab.page.mouse.click(*place)
    tab.page.evaluate("setTimeout = real, timers.forEach(run => run())")
    assert tab.kinds() == ["label"]

    for key, control in (("1", "#row-view"), ("Enter", "#skip")):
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
    tab.page.wait_for_event("response", lambda response: "/state" in response.url)
    tab.page.wait_for_timeout(100)
    tab.page.keyboard.press(key)
    assert (tab.kinds(), tab.browser.text("#status")) == ([kind], "")


def test_a_state_from_before_a_slow_act_does_not_replace_its_reply(tab):
    acts, states, before = [], [], tab.browser.text("#row-title")
    tab.page.route("**/label?*", lambda route: acts.append(route), times=1)
    tab.page.keyboard.press("1")
    tab.page.route("**/state?*", lambda route: states.append((route, route.fetch())))
    tab.page.wait_for_timeout(2000)  # The page asks for the state every 1.5 seconds.
    early = states.copy()
    acts[0].continue_()
    wait_for(lambda: tab.browser.text("#row-title") != before, 30)
    for route, response in early:
        route.fulfill(response=response)
    tab.page.wait_for_timeout(100)
    tab.page.keyboard.press("u")
    tab.page.wait_for_timeout(100)
    for route, response in states[len(early) :]:
        route.fulfill(response=response)
    tab.page.unroute_all(behavior="wait")
    assert tab.kinds() == ["label", "undo"]


def test_buttons_and_keys_stay_put_whatever_the_text_or_another_tab_does(opened):
    tab, ids = opened.open("view=row", 390), opened.ids()
    before, key = (
        tab.browser.boxes(".pick, #skip"),
        tab.browser.text(f"#class-{ids[SPARE[-1]]} kbd"),
    )
    tab.browser.js("document.getElementById('text').append('긴 글 '.repeat(500))")
    assert tab.browser.boxes(".pick, #skip") == before
    tab.server.act("merge", "other", classes=[ids[SPARE[1]], ids[SPARE[2]]])
    tab.page.wait_for_selector(f"#class-{ids[SPARE[1]]}", state="detached")
    tab.page.keyboard.press(key)
    assert tab.acts()[-1]["labels"][0][1] == [ids[SPARE[-1]]]


@pytest.mark.parametrize("view", ["classes", "list"])
def test_hangul_is_composed_undisturbed_while_the_page_changes(opened, view):
    tab, number = opened.open(f"view={view}"), [*opened.ids().values()][len(CLASSES)]
    tab.page.focus(field := f"#new-name-{number}" if view == "classes" else "#search")
    keyboard = tab.page.context.new_cdp_session(tab.page)
    for stages in (("ㄱ", "겨", "경"), ("ㄱ", "기")):
        for key, stage in zip("RU", stages, strict=False):  # On their own they undo and redo.
            pressed = {"type": "rawKeyDown", "key": "Process", "code": f"Key{key}"}
            keyboard.send("Input.dispatchKeyEvent", pressed)
            keyboard.send("Input.imeSetComposition", {"text": stage, **CARET})
        tab.server.act("add", "other", name=(name := f"{view} {stages[-1]}"))
        tab.browser.wait("#cards" if view == "classes" else "#class", name)
        keyboard.send("Input.insertText", {"text": stages[-1]})
    assert (tab.page.input_value(field), tab.kinds()) == ("경기", ["class", "class"])
    tab.page.keyboard.press("Enter")
    if view == "classes":
        assert [event["name"][0] for event in tab.acts()] == ["경기"]
    else:
        assert (tab.kinds(), set(tab.browser.all("#rows mark"))) == ([], {"경기"})
        assert len(tab.browser.all("#rows article")) == sum("경기" in text for text in TEXTS)


def test_switching_the_language_keeps_what_was_typed(opened):
    tab, number = opened.open("view=classes"), opened.ids()[CLASSES[0]]
    tab.browser.type("#new-class", "문화: 공연")
    tab.browser.type(f"#new-name-{number}", "살림")
    tab.browser.select(f"#into-{number}", 1)
    before = tab.browser.all("#classes-view :is(input, select)", "one.value")
    tab.browser.click("#language")
    assert tab.browser.text("#add") == "추가"
    assert tab.browser.all("#classes-view :is(input, select)", "one.value") == before


def test_a_failing_fit_is_shown_and_labelling_goes_on(tab):
    (flag := tab.folder / "fail").touch()
    tab.page.keyboard.press("1")
    tab.browser.wait("#model", "could not learn (MemoryError)")
    tab.page.keyboard.press("2")
    assert (tab.kinds(), tab.browser.text("#guess")) == (["label"] * 2, "There is no guess yet.")
    flag.unlink()
    tab.page.keyboard.press("3")
    tab.browser.wait("#guess", "guess:")
    wait_for(lambda: not tab.browser.text("#model"), 60)


def test_second_looks_a_screenful_and_the_score(opened):
    tab, ids = opened.open("view=list"), opened.ids()
    for name in ids.keys() - CLASSES:
        tab.server.act("drop", classes=[ids[name]])
    labels, row = {}, tab.server.act("next")["row"]
    while len(labels) < 30:
        labels[row["number"]] = [ids[x] for x in LABELS[row["number"] - 1 :][:1]]
        row = tab.server.act("label", labels={row["number"]: labels[row["number"]]})["row"]
    wrong = next(number for number in labels if labels[number])
    given = (x for page in range(5) for x in tab.server.rows(show="labelled", page=page))
    labels = {x["number"]: [ids[y] for y in LABELS[x["number"] - 1 :][:1]] for x in given}
    tab.server.act("correct", labels=labels | {wrong: [ids[LABELS[wrong % 100]]]})
    tab.server.at_rest(), tab.acts()

    assert wrong in tab.listed("doubted")
    tab.browser.click(f"#take-{wrong}")
    assert tab.acts()[0]["labels"][0][1] == labels[wrong]
    tab.server.at_rest()
    rows = tab.listed("sure")
    tab.page.select_option(f"#label-{rows[0]}-0", label="(skipped)")
    assert (tab.kinds(), len(rows) > 5) == ([], True)
    shown = tab.browser.all("#rows select", "one.value ? [+one.value] : []")
    tab.page.mouse.dblclick(*tab.centre("#confirm-all"), delay=100)
    (event,) = tab.acts()
    assert dict(event["labels"]) == dict(zip((FILE[row - 1] for row in rows), shown, strict=True))
    assert [bool(classes) for classes in shown] == [False] + [True] * len(rows[1:])
    tab.page.keyboard.press("u")
    assert tab.kinds() == ["undo"]

    score = tab.server.at_rest()["score"]["accuracy"]
    for view in ("row", "list&search=😀", "list&page=5", "classes", "score"):
        tab.open(f"view={view}", 390).browser.assert_sound()
    assert f"about {score['share']:.0%} of new rows" in tab.browser.text("#score")
    assert len(tab.browser.all("#details tbody tr")) == len(CLASSES)
    assert tab.browser.all("circle")[-1].endswith(f": {score['share']:.0%}")


def test_from_groups_through_a_kill_in_training_to_a_correction_and_a_model(browser, tmp_path):
    file, folder = write_csv(tmp_path / "a.csv", ([x] for x in TEXTS), ["text"]), tmp_path / "out"
    with job(browser, file, folder) as tab:
        tab.open()
        first, second, *_ = classes = tab.server.at_rest()["classes"]
        browser.wait("#classes-hint", "groups of similar texts")
        assert sum(entry["size"] for entry in classes) == len(TEXTS)
        browser.type(f"#new-name-{first['id']}", "첫째\n")
        assert tab.kinds() == ["rename"]
        browser.click(f"#split-{second['id']}")
        assert (tab.kinds(), len(browser.all(".card"))) == (["split"], len(classes) + 1)
        browser.click("#begin")
        for key in "1212":
            tab.acts()
            tab.page.keyboard.press(key)
        text = tab.acts()[0]["labels"][0][0]
        browser.click("#score-tab")
        browser.click("#train")
        wait_for((folder / "model/_hsk.json").exists, 120)
        tab.server.process.kill()
        browser.wait("#status", "does not answer")
        assert not (folder / "report.html").exists()

    with job(browser, file, folder, port=urlsplit(tab.server.url).port) as again:
        before = (folder / "choices.jsonl").read_bytes()
        tab.page.keyboard.press("u")  # The old tab belongs to the run that has ended.
        browser.wait("#status", "has ended")
        assert (folder / "choices.jsonl").read_bytes() == before
        browser.js("sessionStorage.clear()")  # This makes it a new tab.
        again.open("view=list")
        browser.type("#search", text[:12])
        again.acts()
        tab.page.select_option(f"#label-{TEXTS.index(text) + 1}-0", label="첫째")
        assert [event["labels"] for event in again.acts()] == [[[text, [first["id"]]]]]
        assert (text, "첫째") in again.server.sheet()
        browser.click("#undo")
        again.acts()
        browser.click("#score-tab")
        assert (browser.text("#job"), tab.page.is_visible("#report")) == ("", False)
        browser.click("#train")
        wait_for(
            lambda: "are ready" in browser.text("#job") or "failed" in browser.text("#job"), 300
        )
        assert "첫째" in load(folder / "model")[0].config.labels
        again.acts()
        browser.click("#redo")
        browser.wait("#job", "out of date")
