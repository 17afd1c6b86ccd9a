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
        before = browser.text("#row-title")
        browser.press(key)
        wait_for(lambda: browser.text("#row-title") != before, 30)
        assert browser.text("#progress").startswith(f"{labelled} of 13 rows")

    def submit(action, field, value, expected):
        browser.type(field, value)
        click(f"#{action}")
        wait_for(lambda: browser.all(".card h2") == expected, 30)

    def click(selector):
        wait_for(lambda: not browser.all("[aria-disabled=true]"), 30)
        browser.click(selector)

    texts = [HOSTILE, *TEXTS[:12]]  # Too few to find groups in.
    (file := tmp_path / "a.json").write_text(json.dumps([{"text": x} for x in texts]))
    with labelling(file, tmp_path / "out", "--language", "en") as server:
        browser.open(server.url, 390)
        browser.wait("#classes-hint", "First add two or more classes")
        submit("add", "#new-class", "날씨: 비, 눈", ["날씨"])
        submit("add", "#new-class", "<img>", ["날씨", "<img>"])
        click("#begin")
        browser.wait("#progress", "0 of 13 rows")
        first = browser.text("#text")
        press("2", 1)
        press("s", 1)
        press("u", 1)
        press("u", 0)
        assert browser.text("#text") == first
        click("#several")
        browser.press("1")
        browser.press("2")
        press("Enter", 1)
        classes = server.at_rest()["classes"]
        assert [entry["rows"] for entry in classes] == [1, 1]
        browser.press("2")  # The model learns a row's first label, and needs two classes.
        press("Enter", 2)
        wait_for(lambda: browser.all("#text .evidence"), 30)
        click("#edit-classes")
        weather = classes[0]["id"]
        submit(f"rename-{weather}", f"#new-name-{weather}", "기상", ["기상", "<img>"])
        browser.select(f"#into-{weather}", 1)
        click(f"#merge-{weather}")
        wait_for(lambda: browser.all(".card h2") == ["<img>"], 30)
        click("#score-tab")
        click("#train")
        browser.wait("#status", "Saving needs two classes")
        browser.assert_sound()
        click("#row-tab")
        server.process.kill()
        server.process.wait()
        shown = browser.text("#text")
        click("#skip")
        browser.wait("#status", "That was not saved")
        assert browser.text("#text") == shown
