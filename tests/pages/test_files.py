"""The pages that are written to a file, in both browsers."""

import contextlib
import csv
import functools
import html
import http.server
import io
import itertools
import json
import threading

import pytest

from hsk_hf import Document
from hsk_hf.cli import main
from hsk_hf.io.page import write_phrase_page
from tests.helpers import TEXTS
from tests.pages.browsers import HOSTILE

pytestmark = pytest.mark.slow
LONG = " ".join(TEXTS[:7]).replace(".", ",")
BROKEN = [f"{day}일에 우산이 부러졌다" for day in range(1, 13)]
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
    texts = [hostile, *TEXTS, LINES, " ".join(TEXTS), "so what", *BROKEN]
    months = [n % 3 + 1 if n < 104 else 3 for n in range(len(texts))]
    rows = [
        {"text": text, "<i>날짜": f"2025-0{month}", "지점": ["서울", "부산"][n // 4 % 2]}
        | {"작성자": f"손님{n}"}
        for n, (text, month) in enumerate(zip(texts, months, strict=True))
    ]
    (folder / "in.json").write_text(json.dumps(rows))
    source = ("--input", folder / "in.json", "--model", trained)
    by = ("--by", 2, "--by", "지점")
    (summary,) = hsk("report", *source, *by, "--output", folder / "report.html", "--json")
    hsk("predict", *source, "--output", folder / "answers.html")
    sentences = (TEXTS[0], LONG, hostile, "비가 온다", "--presegmented")
    hsk("parse", *sentences, "--output", folder / "parse.html")
    hsk("search", '[tag="JKS"]', *source[:2], "--by", "지점", "--output", folder / "search.html")
    answers, parses = (
        hsk(*x, "--format", "jsonl") for x in (("predict", *source), ("parse", *sentences))
    )
    return {"folder": folder, "summary": summary, "answers": answers, "parses": parses}


@pytest.fixture(scope="module")
def served(written):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=written["folder"])
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def address(written, name):
    return (written["folder"] / f"{name}.html").as_uri()


def numbers(browser):
    """Of the rows that are listed."""
    return [int(one.split()[0][1:]) for one in browser.all("article p.note") if one[0] == "#"]


def rows_with(written, label=None, month=None):
    pairs = enumerate(written["answers"], start=1)
    return [
        n for n, one in pairs if label in (None, one["label"]) and month in (None, one["<i>날짜"])
    ]


@pytest.mark.parametrize("name", ["report", "answers", "parse", "search"])
def test_each_page_fits_a_phone_keeps_text_as_text_and_passes_axe(browser, written, name):
    browser.open(f"{address(written, name)}#q=비가", 390)
    assert "<img src=x" in browser.text("#rows")
    assert browser.all("article mark, tbody mark")[0] == "비가"
    browser.js("document.querySelectorAll('details').forEach(one => one.open = true)")
    browser.assert_sound()
    first = browser.text("#clear")
    browser.click("#language")
    assert {first, browser.text("#clear")} == {"Clear filters", "조건 지우기"}


@pytest.mark.parametrize("route", ["from disk", "over HTTP"])
def test_back_forward_and_reload_show_the_rows_that_the_controls_say(
    browser, written, served, route
):
    def state():
        controls = browser.all("#filter-label, #filter-by0, #search", "one.value")
        saved = [
            int(row["row"])
            for row in csv.DictReader(io.StringIO(browser.download().lstrip("\ufeff")))
        ]
        assert numbers(browser) == saved[:50]
        return [one.partition(" (")[0] for one in controls], saved

    url = address(written, "report") if route == "from disk" else f"{served}/report.html"
    browser.open(url)
    at = browser.all("#totals th button").index("날씨")
    browser.click(f"#total-{at}")
    browser.click("#group-0-1")
    browser.type("#search", "서울")
    in_february = rows_with(written, "날씨", "2025-02")
    in_seoul = [
        n
        for n in in_february
        if "서울" in json.dumps(written["answers"][n - 1], ensure_ascii=False)
    ]
    assert state() == (["서울", "날씨", "2025-02"], in_seoul)
    assert 0 < len(in_seoul) < len(in_february)
    browser.travel(-1)
    assert state() == (["", "날씨", "2025-02"], in_february)
    browser.travel(-1)
    assert state() == (["", "날씨", "전체"], rows_with(written, "날씨"))
    browser.travel(1)
    browser.reload()
    assert state() == (["", "날씨", "2025-02"], in_february)
    link = browser.js("location.href")
    browser.click("#clear")
    assert state() == (["", "전체", "전체"], rows_with(written))
    browser.open(link)
    assert state() == (["", "날씨", "2025-02"], in_february)


def test_the_reports_shares_and_phrases_are_those_of_its_json(browser, written):
    summary = written["summary"]
    browser.open(f"{address(written, 'report')}#label=경제")
    shares = [group["labels"]["경제"] / group["rows"] for group in summary["groups"]]
    shown = browser.all("#groups-0 > .scroll tbody td:nth-of-type(2)")
    assert shown == [f"{'▲ ' * (share == max(shares))}{share:.1%}" for share in shares]
    phrases = summary["key_phrases"]["경제"][:10]
    assert browser.all("#phrases .chip")[:10] == [
        f"{one['text']} {one['count']}" for one in phrases
    ]
    browser.click("#phrases .chip")
    assert numbers(browser) == phrases[0]["rows"]
    assert all(phrases[0]["text"][0] in one for one in browser.all("#rows article mark"))
    assert browser.js("document.activeElement.id") == "rows-title"
    assert f"'{HOSTILE}" not in browser.download()


def test_a_phrase_keeps_the_month_and_counts_in_it(browser, written):
    browser.open(f"{address(written, 'report')}#by0=2025-01")
    count = int(browser.text("#phrases .chip small"))
    browser.click("#phrases .chip")
    assert len(numbers(browser)) == count
    assert set(numbers(browser)) <= set(rows_with(written, month="2025-01"))
    browser.click("#rising-0")
    assert (numbers(browser), browser.text("#rising li b")) == (list(range(105, 117)), "새 표현")
    assert "2025-03 (46건), 그 이전인 2025-01 ~ 2025-02 (70건)" in browser.text("#rising p")
    browser.click("#drop")
    assert numbers(browser) == list(range(1, 51))


def test_the_reports_download_has_only_the_columns_that_the_page_uses(browser, written):
    browser.open(address(written, "report"))
    header = next(csv.reader(io.StringIO(browser.download().lstrip("\ufeff"))))
    assert header == ["<i>날짜", "지점", "row", "text", "label", "score", "unsure", "evidence"]
    assert browser.all("#totals thead th") == ["분류", "건수", "비율"]


def test_the_keyboard_reaches_the_filters_at_once_and_the_box_stays_put(browser, written):
    browser.open(address(written, "report"))
    browser.js("document.getElementById('language').focus()")
    browser.press("Tab")
    assert browser.js("document.activeElement.id") == "search"
    before = browser.boxes("#search")
    browser.press("x")
    assert (browser.boxes("#search"), numbers(browser)) == (before, [1])
    assert next(csv.DictReader(io.StringIO(browser.download())))["text"] == f"'{HOSTILE}"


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
