"""The pages of `hsk serve` and `hsk label`, in both browsers."""

import contextlib
import json
import signal
import subprocess

import pytest

from tests.apps.label.harness import labelling
from tests.apps.serve.harness import TOKEN, serving
from tests.helpers import NEW_LABELS, NEW_TEXTS, TEXTS, wait_for
from tests.pages.browsers import HOSTILE

pytestmark = pytest.mark.slow


@contextlib.contextmanager
def suspended(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def test_the_servers_page_from_a_missing_token_to_a_stopped_server(browser, trained, tmp_path):
    def ask(text, expected):
        browser.type("#text", text)
        browser.click("#send")
        browser.wait("#status", expected)

    with serving(trained) as server:
        browser.open(server.url, 390)
        assert browser.text("h1") == "Try the model topics"
        ask("비", "needs a token")
        browser.type("#token", "틀림")
        ask("비", "token is wrong")
        browser.type("#token", TOKEN)
        ask(" ", "Enter a text")
        ask(first := f"&lt;img src=x&gt;'$(id) <b>{NEW_TEXTS[0]}</b>", "Done")
        shown = f"<img src=x>'$(id) {NEW_TEXTS[0]}"
        assert browser.all("#answer .text")[0] == " ".join(browser.all("#answer .word b")) == shown
        assert NEW_LABELS[0] in browser.text("#answer article")
        assert TOKEN not in browser.js("location.href") + browser.text("#call")
        browser.assert_sound()
        call = f"HSK_TOKEN={TOKEN}; export NO_PROXY=127.0.0.1; {browser.text('#call')}"
        assert json.loads(subprocess.check_output(["sh", "-c", call]))["text"] == first

        long = " ".join(TEXTS[:25])
        browser.js(f"(document.getElementById('text').value = {json.dumps(long)}, 0)")
        browser.click("#send")
        browser.wait("#answer", "The first 20 of")
        assert len(browser.js("location.href") + browser.text("#call")) < 300
        (tmp_path / "request.json").write_text(browser.download(), "utf-8")
        call = f"HSK_TOKEN={TOKEN}; export NO_PROXY=127.0.0.1; {browser.text('#call')}"
        assert json.loads(subprocess.check_output(["sh", "-c", call], cwd=tmp_path))["text"] == long

        with suspended(server.process):
            ask(NEW_TEXTS[1], "Working")
            assert browser.text("#answer") == ""
            ask(NEW_TEXTS[2], "Working")
        browser.wait("#status", "Done")
        assert browser.text("#answer .text") == NEW_TEXTS[2]
        browser.travel(-1)
        browser.wait("#answer .text", NEW_TEXTS[1])
        browser.type("#text", "눈")
        assert browser.text("#answer") == ""
        browser.click("#language")
        assert (browser.text("#send"), browser.all("#text", "one.value")) == ("분석하기", ["눈"])
        browser.travel(-1)
        assert (browser.text("#send"), browser.all("#text", "one.value")) == ("Analyse", ["눈"])
        assert browser.text("#answer") == ""
        server.process.kill()
        server.process.wait()
        ask("눈", "cannot be reached")


def test_labelling_by_keyboard_from_no_class_to_a_stopped_server(browser, tmp_path):
    def press(key, labelled):
        before = browser.text("#row h2")
        browser.press(key)
        wait_for(lambda: browser.text("#row h2") != before, 30)
        assert browser.text("#progress").startswith(f"{labelled} of 31 rows")

    def submit(action, field, value, expected):
        browser.type(field, value)
        click(f"#{action}")
        wait_for(lambda: browser.all("#which option") == expected, 30)

    def click(selector):
        wait_for(lambda: not browser.all("[aria-disabled=true]"), 30)
        browser.click(selector)

    (file := tmp_path / "a.json").write_text(
        json.dumps([{"text": x} for x in [HOSTILE, *TEXTS[:30]]])
    )
    with labelling(file, tmp_path / "out", "--language", "en") as server:
        browser.open(server.url, 390)
        browser.wait("#row", "First add two or more classes")
        submit("add", "#new-class", "날씨: 비, 눈", ["날씨"])
        submit("add", "#new-class", "<img>", ["날씨", "<img>"])
        first = browser.text("#text")
        press("2", 1)
        press("s", 1)
        press("u", 1)
        press("u", 0)
        assert browser.text("#text") == first
        browser.click("#filter-several")
        browser.press("1")
        browser.press("2")
        press("Enter", 1)
        assert [one["rows"] for one in server.state()["classes"]] == [1, 1]
        assert browser.all("#text .evidence")
        submit("rename", "#new-name", "기상", ["기상", "<img>"])
        browser.select("#into", 1)
        click("#merge")
        wait_for(lambda: browser.all("#which option") == ["<img>"], 30)
        click("#train")
        browser.wait("#status", "Training needs two classes")
        browser.assert_sound()
        server.process.kill()
        server.process.wait()
        shown = browser.text("#text")
        click("#skip")
        browser.wait("#status", "That was not saved")
        assert browser.text("#text") == shown
