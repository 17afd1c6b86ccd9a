"""The HTML page, in a real browser."""

import json

import pytest

from tests.helpers import TEXTS

HOSTILE = '<img src=x onerror="document.title=1"></script> 비가 & 온다'


@pytest.mark.slow
def test_a_page_of_a_thousand_texts(hsk, trained, page, tmp_path):
    rows = [{"text": text, "<b>": "</small><i>"} for text in [HOSTILE, *(TEXTS * 10)[1:]]]
    (tmp_path / "in.json").write_text(json.dumps(rows))
    command = ("predict", "--input", tmp_path / "in.json", "--model", trained)
    expected = [json.loads(line) for line in hsk(*command, "--format", "jsonl").out.splitlines()]
    hsk(*command, "--output", tmp_path / "page.html")
    page.goto((tmp_path / "page.html").as_uri())
    shown = page.locator("article:not([hidden])")
    assert shown.count() == 1000
    assert shown.first.locator("p").text_content() == HOSTILE
    assert page.locator("img, i").count() == 0

    boxes = shown.nth(1).locator(".phrase")
    phrases = expected[1]["phrases"]
    assert boxes.all_text_contents() == [phrase["text"] for phrase in phrases]
    assert boxes.locator("b").all_text_contents() == [x["text"] for x in expected[1]["evidence"]]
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


def test_each_arc_runs_from_the_middle_of_one_word_to_the_middle_of_another(hsk, page, tmp_path):
    texts = "동생은 어제 친구의 아주 작은 선물을 받았다.", HOSTILE
    hsk("parse", *texts, "--output", tmp_path / "trees.html")
    words = json.loads(hsk("parse", texts[0], "--format", "jsonl").out)["sentences"][0]["words"]
    page.goto((tmp_path / "trees.html").as_uri())
    tree = page.locator("article").first
    boxes = {
        name: [one.bounding_box() for one in tree.locator(name).all()] for name in (".word", ".arc")
    }

    def word_at(x):
        return next(
            n for n, box in enumerate(boxes[".word"], 1) if abs(box["x"] + box["width"] / 2 - x) < 8
        )

    drawn = {(word_at(box["x"]), word_at(box["x"] + box["width"])) for box in boxes[".arc"]}
    assert drawn == {tuple(sorted((n, w["head"]))) for n, w in enumerate(words, 1) if w["head"]}
    assert page.locator("img").count() == 0
