"""The pages that are written to a file, in both browsers."""

import contextlib
import html
import io
import itertools
import json

import pytest

from hsk_hf import Document
from hsk_hf.cli import main
from hsk_hf.io.page import write_phrase_page
from tests.helpers import TEXTS
from tests.pages.browsers import HOSTILE

pytestmark = pytest.mark.slow
LONG = " ".join(TEXTS[:7]).replace(".", ",")
LINES = "내일은 비가 온다.\n\n모레는 눈이 온다."


@pytest.fixture(scope="module")
def written(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")

    def hsk(*arguments):
        printed = io.TextIOWrapper(io.BytesIO(), "utf-8")
        with contextlib.redirect_stdout(printed):
            assert main(list(map(str, arguments))) == 0
        return [json.loads(line) for line in printed.buffer.getvalue().splitlines()]

    # A page shows what markup stands for, so here that is the hostile text.
    hostile = html.escape(HOSTILE)
    texts = [hostile, *TEXTS, LINES, " ".join(TEXTS), "so what"]
    rows = [{"text": text, "<i>지점": ["서울", "부산"][n // 4 % 2]} for n, text in enumerate(texts)]
    (folder / "in.json").write_text(json.dumps(rows))
    source = ("--input", folder / "in.json", "--model", trained)
    hsk("predict", *source, "--output", folder / "answers.html")
    sentences = (TEXTS[0], LONG, hostile, "비가 온다", "--presegmented")
    hsk("parse", *sentences, "--output", folder / "parse.html")
    hsk("search", '[tag="JKS"]', *source[:2], "--by", "<i>지점", "--output", folder / "search.html")
    answers, parses = (
        hsk(*x, "--format", "jsonl") for x in (("predict", *source), ("parse", *sentences))
    )
    return {"folder": folder, "answers": answers, "parses": parses}


def address(written, name):
    return (written["folder"] / f"{name}.html").as_uri()


def numbers(browser):
    """Of the rows that are listed."""
    return [int(one.split()[0][1:]) for one in browser.all("article p.note") if one[0] == "#"]


@pytest.mark.parametrize("name", ["answers", "parse", "search"])
def test_each_page_fits_a_phone_keeps_text_as_text_and_passes_axe(browser, written, name):
    browser.open(f"{address(written, name)}#q=비가", 390)
    assert "<img src=x" in browser.text("#rows")
    assert browser.all("article mark, tbody mark")[0] == "비가"
    browser.js("document.querySelectorAll('details').forEach(one => one.open = true)")
    browser.assert_sound()
    first = browser.text("#clear")
    browser.click("#language")
    assert {first, browser.text("#clear")} == {"Clear filters", "조건 지우기"}


def test_answers_show_each_text_as_written_with_its_phrases(browser, written):
    browser.open(address(written, "answers"))
    texts, answers = browser.all("article .text"), written["answers"]
    assert texts == [html.unescape(one["text"]) for one in answers if len(one["text"]) < 300]
    assert browser.all("article .text", "one.innerText")[101] == LINES
    for place in (0, 1):
        own, answer = f"article:nth-child({place + 1})", answers[place]
        assert browser.all(f"{own} .phrase") == [
            html.unescape(one["text"]) for one in answer["phrases"]
        ]
        assert browser.all(f"{own} .evidence") == [
            html.unescape(one["text"]) for one in answer["evidence"]
        ]
    shades = browser.all("article:nth-child(2) .phrase", "+one.style.getPropertyValue('--shade')")
    weights = [abs(one["importance"]) for one in answers[1]["phrases"]]
    assert shades.index(max(shades)) == weights.index(max(weights))
    assert "in a script that the model hardly saw" in browser.text("article:nth-child(104)")
    long = "article:nth-child(103)"
    assert (
        browser.text(f"{long} .lead .phrase")
        == max(answers[102]["phrases"], key=lambda x: x["importance"])["text"]
    )
    browser.click(f"{long} summary")
    browser.wait(f"{long} .text", TEXTS[-1])
    shades = browser.all(f"{long} .text .phrase", "+one.style.getPropertyValue('--shade')")
    assert max(shades) == 1
    assert sum(shade > 0.1 for shade in shades) > len(shades) / 4


def page_of(documents, path):
    with path.open("w", encoding="utf-8") as stream:
        write_phrase_page(documents, stream)
    return path.as_uri()


def test_every_label_of_a_row_counts_and_keeps_its_colour(browser, tmp_path):
    def documents(label_sets):
        scores = dict.fromkeys(("기쁨", "슬픔", "분노"), 0.004)
        return [Document("글", "기쁨", labels=own, scores=scores) for own in label_sets]

    colours = []
    for label_sets in (
        [["슬픔"]] * 3 + [["기쁨"]],
        [["기쁨", "슬픔"], ["기쁨"], ["기쁨"], [], ["슬픔"]],
    ):
        browser.open(page_of(documents(label_sets), tmp_path / "a.html") + "#label=슬픔")
        colours.append(
            browser.all("article:last-child .dot", "getComputedStyle(one).backgroundColor")
        )
    assert browser.all("#filter-label option")[1:] == ["기쁨 (3)", "슬픔 (2)", "No label (1)"]
    assert (numbers(browser), colours[0]) == ([1, 5], colours[1])
    assert "< 1%" in browser.text("article")


def test_ratings_sort_by_value_and_their_phrases_raise_or_lower_it(browser, tmp_path):
    documents = [Document("글", f"{value:.0f}", value=value) for value in (9.8, 2.1, 0.0)]
    browser.open(page_of(documents, tmp_path / "a.html"))
    assert browser.all("#filter-label option")[1:] == ["0 (1)", "2 (1)", "10 (1)"]
    assert "lowered the value" in browser.text("#key")
    assert "against" not in browser.text("#key")


@pytest.mark.parametrize("width", [390, 1100])
def test_arcs_join_their_words_and_no_label_covers_one(browser, written, width):
    browser.open(address(written, "parse"), width)
    for place, parse in enumerate(written["parses"], start=1):
        (sentence,), own = parse["sentences"], f"article:nth-child({place})"
        words, arcs = browser.boxes(f"{own} .word"), browser.boxes(f"{own} .arc")
        middles = [box["top"] + box["height"] / 2 for box in words]
        drawn = {
            tuple(
                n
                for n, middle in enumerate(middles, 1)
                if min(abs(middle - box[x]) for x in ("top", "bottom")) < 6
            )
            for box in arcs
        }
        assert drawn == {
            tuple(sorted((n, x["head"]))) for n, x in enumerate(sentence["words"], 1) if x["head"]
        }
        labels = browser.boxes(f"{own} .word > *, {own} .span")
        assert max(box["right"] for box in arcs) <= min(box["left"] for box in labels)
        assert max(box["right"] for box in labels) <= browser.js("innerWidth")
        assert all(a["bottom"] <= b["top"] + 0.5 for a, b in itertools.pairwise(words))
    assert len(written["parses"][1]["sentences"][0]["words"]) >= 40


def test_sentences_are_sorted_searched_and_explained(browser, written):
    def confidence(parse):
        words, phrases = (parse["sentences"][0][name] for name in ("words", "phrases"))
        if heads := [word["confidence"] for word in words if "confidence" in word]:
            return min(heads)
        return sum(one["confidence"] for one in phrases) / len(phrases)

    browser.open(address(written, "parse"))
    browser.select("#filter-order", 1)
    assert browser.all("article .text") == [
        html.unescape(x["text"]) for x in sorted(written["parses"], key=confidence)
    ]
    browser.open(f"{address(written, 'parse')}#q=오/VV")
    assert browser.all("article .text")[-1] == "비가 온다"
    assert (
        browser.js("document.querySelector('article:last-child .morphemes').innerText")
        == "비/NNG + 가/JKS"
    )
    browser.click("article:last-child .relation .term")
    assert "(the subject)" in browser.all("article:last-child .relation", "one.innerText")[0]
    assert "[VP 비가 온다]" in browser.text("article:last-child details")
    assert "a subject particle" in browser.text("article:last-child details")
