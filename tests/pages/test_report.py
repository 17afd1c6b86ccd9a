"""The report, in both browsers and on paper."""

import contextlib
import csv
import functools
import html
import http.server
import io
import json
import re
import threading

import pytest

from hsk_hf import Document
from hsk_hf.cli import main
from hsk_hf.io.page import write_phrase_page
from hsk_hf.text.document import Span
from tests.helpers import FIXTURES, ROOT
from tests.pages.browsers import HOSTILE, Chromium

pytestmark = pytest.mark.slow
LONG_NAME = "아주" * 40
ASPECTS = ["배송: 택배, 포장", "가격", "보온", "뚜껑", "디자인: 색상", f"{LONG_NAME}: 상담, 답변"]
with (ROOT / "samples" / "reviews.csv").open(encoding="utf-8") as sample:
    REVIEWS = [(row["date"], row["text"]) for row in csv.DictReader(sample)]
# A page shows what markup stands for, so here that is the hostile text.
REVIEWS = [("2024-10-01", html.escape(HOSTILE)), *REVIEWS, ("모름", "최악"), ("2025-03-30", "")]
ROWS = [
    {"text": text, "<i>날짜": date, "지점": ["서울", "부산", LONG_NAME][n % 3] if n else "제주"}
    | {"번호": n % 30, "작성자": f"손님{n}"}
    for n, (date, text) in enumerate(REVIEWS)
]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")

    def hsk(command, *arguments):
        printed = io.TextIOWrapper(io.BytesIO(), "utf-8")
        with contextlib.redirect_stdout(printed):
            assert main([command, "--input", *map(str, (folder / "in.json", *arguments))]) == 0
        return [json.loads(line) for line in printed.buffer.getvalue().splitlines()]

    (folder / "in.json").write_text(json.dumps(ROWS))
    answers = hsk("predict", "--model", "sentiment", "--format", "jsonl", "--labels-only")
    (folder / "checked.json").write_text(
        json.dumps([{"text": x["text"], "label": x["label"]} for x in answers[1:200:5]])
    )
    by = ("--by", "<i>날짜", "--by", "지점", "--by", "번호")
    options = (*by, *(f"--aspect={aspect}" for aspect in ASPECTS), "--model", "sentiment")
    checked = ("--checked", folder / "checked.json")
    (summary,) = hsk("report", *options, *checked, "--output", folder / "report.html", "--json")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("hsk_hf.apps.report.analysis.MAX_ANALYSED", 120)
        for task, period in [("multi-label", "month"), ("regression", "week")]:
            model = ("--model", FIXTURES / f"format-3-{task}", "--period", period)
            hsk("report", *by, *model, "--output", folder / f"{task}.html")
    labels = [answer["label"] if answer["text"] else None for answer in answers]
    return {"folder": folder, "summary": summary, "labels": labels}


def address(written, filters="", name="report"):
    return f"{(written['folder'] / f'{name}.html').as_uri()}#{filters}"


def numbers(browser):
    """Of the rows that are listed."""
    return [int(x.split()[0][1:]) for x in browser.all("article p.note") if x[0] == "#"]


def downloaded(browser):
    return list(csv.DictReader(io.StringIO(browser.download().lstrip("\ufeff"))))


def rows_with(written, label=None, month="", branch=None):
    return [
        n
        for n, (row, given) in enumerate(zip(ROWS, written["labels"], strict=True), start=1)
        if label in (None, given) and month in row["<i>날짜"] and branch in (None, row["지점"])
    ]


@pytest.mark.parametrize("name", ["report", "multi-label", "regression"])
def test_it_fits_a_phone_keeps_text_as_text_and_passes_axe(browser, written, name):
    browser.open(address(written, name=name), 390)
    assert "<img src=x" in browser.text("#rows")
    assert browser.boxes("#findings li")[0]["bottom"] < 400
    assert not any(browser.all(".scroll", "one.scrollWidth > one.clientWidth"))
    assert not re.search(r"NaN|undefined|Infinity|\{\w+\}", browser.text("main"))
    browser.js("document.querySelector('#controls').open = true")
    browser.assert_sound()
    browser.click("#language")
    assert not any(browser.all(".scroll", "one.scrollWidth > one.clientWidth"))
    assert not re.search(
        r"NaN|undefined|\{\w+\}|건", "".join(browser.all("#figures :is(h2, .note)"))
    )


def test_it_opens_with_the_period_and_what_happened(browser, written):
    browser.open(address(written))
    assert browser.text("#scope") == f"2024년 10월 ~ 2025년 3월 · {len(ROWS)}건"
    total = written["summary"]["totals"]["negative"]
    low, high = total["interval"]
    first = f"부정 {total['share']:.0%} (95% 구간 {low:.0%}~{high:.0%})"
    assert first in browser.text("#findings li")
    assert "2025년 3월에 부쩍 늘어난 말은 뚜껑" in browser.text("#findings")
    rose = r"부정 비율은 .*에서 2025년 3월 \d+%로 올랐습니다"
    assert re.search(rose, browser.text("#findings"))
    assert browser.boxes("#findings")[0]["bottom"] < 600
    texts = [text for _, text in REVIEWS]
    assert all(any(quoted in text for text in texts) for quoted in browser.all("#negative q"))


def test_its_figures_are_those_of_its_json(browser, written):
    def counted(selector):
        return browser.all(selector, "[one.firstChild.textContent, +one.dataset.rows]")

    def listed(items):
        return [[item["text"], item["count"]] for item in items]

    summary = written["summary"]
    browser.open(address(written))
    for polarity, stories in summary["stories"].items():
        assert counted(f"#{polarity} li > a") == listed(stories)
    assert counted("#rising li > a") == listed(summary["rising"])
    assert counted("#aspects th a") == [[name, x["rows"]] for name, x in summary["aspects"].items()]
    shares = [f"{x['negative'] / x['rows']:.0%}" for x in summary["aspects"].values()]
    assert browser.all("#aspects td:nth-of-type(4)")[: len(shares)] == shares
    browser.open(address(written, "label=negative"))
    assert counted("#phrases .chip")[:10] == listed(summary["key_phrases"]["negative"][:10])


# Follows every fourth link, and returns its text, the count that it claims, and that of the rows.
FOLLOW_LINKS = """(() => {
  const here = location.hash;
  const links = [...document.querySelectorAll("#figures a[href]")].filter((_, at) => at % 4 === 0);
  return links.map(link => {
    history.replaceState(null, "", here || "#");
    link.click();
    const rows = document.querySelector("#count").textContent.match(/중 (\\d+)건/)[1];
    return [link.textContent, +link.dataset.rows, +rows];
  });
})()"""


@pytest.mark.parametrize(
    ("name", "filters"),
    [("report", ""), ("report", "aspect=배송&by1=서울&to=2025-01"), ("multi-label", "phrase=뚜껑")],
)
def test_every_figure_leads_to_the_rows_that_it_counts(browser, written, name, filters):
    browser.open(address(written, filters, name))
    followed = browser.js(FOLLOW_LINKS)
    assert len(followed) > 10
    for text, count, rows in followed:
        assert count == rows, text
        assert not (shown := re.fullmatch(r"(?:.* )?(\d+)건", text)) or int(shown[1]) == rows
    assert browser.js("document.activeElement.id") == "rows-title"


def test_every_figure_follows_the_filters(browser, written):
    browser.open(address(written, "by1=부산&from=2024-12&to=2024-12"))
    rows = rows_with(written, month="2024-12", branch="부산")
    assert numbers(browser) == rows
    counted = "#figures > :not(.halves) a[href], :is(#totals, #aspects, #groups-2) a[href]"
    assert max(browser.all(counted, "+one.dataset.rows")) == len(rows)
    complaints = rows_with(written, "negative", "2024-12", "부산")
    assert f"부정{len(complaints)}{len(complaints) / len(rows):.1%}" in browser.text("#totals")
    assert browser.all(".chart > a:not(.outside)", "+one.dataset.rows") == [len(rows)]
    assert "95%" not in browser.text("#findings li")
    browser.open(address(written, "to=2025-02"))
    assert "2025년 2월" in browser.text("#rising h2")
    assert "뚜껑" not in browser.text("#rising")


def test_a_search_for_a_name_finds_the_rows_that_it_counts(browser, written):
    browser.open(address(written))
    story = written["summary"]["stories"]["negative"][0]
    assert "–" in story["text"]
    for search, rows in [
        (story["text"].replace("–", " "), story["rows"]),
        ("배송", [n for n, row in enumerate(ROWS, start=1) if "배송" in row["text"]]),
        ("예쁘다", [n for n, row in enumerate(ROWS, 1) if re.search("예[쁘쁜뻐뻤]", row["text"])]),
    ]:
        browser.open(address(written, f"q={search}"))
        assert numbers(browser) == rows[:50]
        assert all(browser.all("article", "!!one.querySelector('mark')"))


def test_only_a_real_group_with_enough_rows_is_marked_as_the_highest(browser, written):
    browser.open(address(written))
    for column, unmarked in [(0, "그 밖"), (1, "제주")]:
        lines = browser.all(f"#groups-{column} tbody tr")
        assert any("▲" in line for line in lines)
        (line,) = (line for line in lines if line.startswith(unmarked))
        assert "100%" in line
        assert "▲" not in line
    assert "▲" not in browser.text("#groups-2")


@pytest.mark.parametrize("route", ["from disk", "over HTTP"])
def test_back_forward_and_reload_show_the_rows_that_the_controls_say(browser, written, route):
    def state():
        controls = browser.all("#filter-label, #filter-by1, #search", "one.value")
        saved = [int(row["row"]) for row in downloaded(browser)]
        assert numbers(browser) == saved[:50]
        return controls, saved

    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=written["folder"])
    with (
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server,
        contextlib.ExitStack() as stack,
    ):
        threading.Thread(target=server.serve_forever).start()
        stack.callback(server.shutdown)
        served = f"http://127.0.0.1:{server.server_port}/report.html"
        browser.open(address(written) if route == "from disk" else served)
        browser.select("#filter-label", browser.all("#filter-label option").index("부정"))
        browser.select("#filter-by1", browser.all("#filter-by1 option").index("서울"))
        browser.type("#search", "2025-03")
        in_seoul = rows_with(written, "negative", branch="서울")
        in_march = rows_with(written, "negative", "2025-03", "서울")
        assert state() == (["2025-03", "서울", "부정"], in_march)
        browser.travel(-1)
        assert state() == (["", "서울", "부정"], in_seoul)
        browser.travel(-1)
        assert state() == (["", "전체", "부정"], rows_with(written, "negative"))
        browser.travel(1)
        browser.reload()
        assert state() == (["", "서울", "부정"], in_seoul)
        browser.click("#drop-1")
        assert state() == (["", "서울", "전체"], rows_with(written, branch="서울"))
        browser.click("#clear")
        assert state() == (["", "전체", "전체"], rows_with(written))


def test_the_keyboard_reaches_the_search_at_once_and_the_download_is_inert(browser, written):
    browser.open(address(written))
    browser.js("document.getElementById('language').focus()")
    browser.press("Tab")
    assert browser.js("document.activeElement.id") == "search"
    before = browser.boxes("#search")
    browser.press("x")
    assert (browser.boxes("#search"), numbers(browser)) == (before, [1])
    (row,) = downloaded(browser)
    assert " ".join(row) == "<i>날짜 지점 번호 row text label score unsure evidence"
    assert row["text"] == f"'{HOSTILE}"


@pytest.mark.parametrize(
    ("name", "filters", "named"),
    [
        ("report", "", []),
        (
            "report",
            "from=2024-12&to=2025-03&by1=부산&label=negative&q=요",
            ["부산", "부정", "검색: 요"],
        ),
        ("multi-label", "", ["무작위로 뽑은 120건"]),
    ],
)
def test_on_paper_it_is_a_handout_that_says_what_it_counts(browser, written, name, filters, named):
    if not isinstance(browser, Chromium):
        pytest.skip("only Chromium's driver can lay out a page for paper")
    browser.open(address(written, filters, name))
    count = len(downloaded(browser))
    browser.resize(700)  # A4 within its margins.
    for paper in ("A4", "Letter"):
        assert len(re.findall(rb"/Type /Page\b", browser.page.pdf(format=paper))) in (1, 2)
    browser.page.emulate_media(media="print")
    try:
        printed = browser.js("document.body.innerText")
        cut = browser.all("#figures section", "one.scrollWidth > one.clientWidth + 1")
    finally:
        browser.page.emulate_media(media="null")
    heading = printed[: printed.index("가운데")]
    assert all(part in heading for part in [*named, f"{count}건", "2025년 3월"])
    assert "기울인 숫자는" in printed
    assert "나머지" in printed
    assert "원문" not in printed
    assert not any(cut)


def test_a_texts_marks_agree_and_its_excerpts_are_whole_words(browser, tmp_path):
    short = Document(
        "맛은 없지만 싸다", "가격", labels=["가격", "맛"], scores={"가격": 0.9, "맛": 0.8}
    )
    short.phrases = [Span("맛은 없지만", 0, 6, -2.0), Span("싸다", 7, 9, -1.0)]
    short.evidence = [Span("싸다", 7, 9, label="가격"), Span("맛은", 0, 2, label="맛")]
    against = Document("맛은 없다", "맛", phrases=[Span("맛은 없다", 0, 5, -2.0)])
    words = [f"낱말{'가' * (n % 5)}{n}" + "표적" * (n in (30, 32)) for n in range(80)]
    with (path := tmp_path / "a.html").open("w", encoding="utf-8") as stream:
        write_phrase_page([short, against, Document(" ".join(words), "맛")], stream)
    browser.open(path.as_uri())
    assert browser.all("article .against") == ["맛은 없다"]
    assert downloaded(browser)[0]["evidence"] == "가격: 싸다 | 맛: 맛은"
    browser.type("#search", "표적")
    shown = browser.text(".lead").replace("…", " ").split()
    assert shown == words[words.index(shown[0]) :][: len(shown)]
    assert len(browser.all(".lead mark")) == 2
