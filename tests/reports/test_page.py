"""The HTML page, in a real browser."""

import json
import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.helpers import TEXTS

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
HOSTILE = '<img src=x onerror="document.title=1"></script> 비가 & 온다'
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on the PATH")


def test_a_page_of_a_thousand_texts(hsk, trained, tmp_path):
    rows = [{"text": text, "<b>": "</small><i>"} for text in [HOSTILE, *(TEXTS * 10)[1:]]]
    (tmp_path / "in.json").write_text(json.dumps(rows))
    command = ("predict", "--input", tmp_path / "in.json", "--model", trained)
    expected = [json.loads(line) for line in hsk(*command, "--format", "jsonl").out.splitlines()]
    hsk(*command, "--output", tmp_path / "page.html")
    with sync_playwright() as playwright:
        offline = [
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
        ]
        page = playwright.chromium.launch(executable_path=CHROMIUM, args=offline).new_page()
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto((tmp_path / "page.html").as_uri())
        shown = page.locator("article:not([hidden])")
        assert shown.count() == 1000
        assert shown.first.locator("p").text_content() == HOSTILE
        assert page.locator("img, i").count() == 0

        boxes = shown.nth(1).locator(".phrase")
        phrases = expected[1]["phrases"]
        assert boxes.all_text_contents() == [phrase["text"] for phrase in phrases]
        colours = boxes.evaluate_all("all => all.map(box => getComputedStyle(box).backgroundColor)")
        opacity = [float(colour.rpartition(",")[2].strip(" )")) for colour in colours]
        weights = [abs(phrase["importance"]) for phrase in phrases]
        assert opacity.index(max(opacity)) == weights.index(max(weights))
        assert min(opacity) < max(opacity)

        page.get_by_label("Label").select_option("날씨")
        weather = [row["text"] for row in expected if row["label"] == "날씨"]
        assert shown.locator("p").all_text_contents() == weather
        assert page.locator("article[data-label='경제']").first.is_hidden()
        page.get_by_label("Search").fill("기온")
        matching = sum("기온" in text for text in weather)
        assert page.get_by_role("status").text_content() == f"{matching} of 1000 texts"
        assert (requests, errors) == ([page.url], [])
