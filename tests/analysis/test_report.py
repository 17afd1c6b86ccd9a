"""Key phrases, periods, and the report in a real browser."""

import csv
import datetime
import json
import re

import pytest

from hsk_hf import Document
from hsk_hf.analysis.key_phrases import KeyPhrases
from hsk_hf.analysis.periods import groups_of
from hsk_hf.text.analysis import analyze
from tests.helpers import TEXTS

HOSTILE = '=1+1 <img src=x onerror="document.title=1"></script><!-- 비가 온다'


def test_key_phrases_merge_by_their_stems_and_keep_a_negation_apart():
    texts = [
        "배송이 늦어요",
        "배송은 너무 늦었다.",
        "배송이 늦어요!",
        "배송이 안 늦어요",
        "배송도 안 늦네요",
    ]
    phrases = KeyPhrases()
    for row, (text, analysis) in enumerate(zip(texts, analyze(texts), strict=True)):
        document = Document(text, label="불만", analysis=analysis)
        document.evidence = [document.span(text.rindex(" ") + 1, len(text))]
        phrases.add(row, document)
    found = dict(phrases.of("불만"))
    assert (found["배송이 늦어요"], found["배송이 안 늦어요"]) == ([0, 1, 2], [3, 4])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (
            ["2025-03-02 10:00", "2025. 3. 1.", "2025년 3월 1일", "25.03.02", 20250301, None],
            ["2025-03-01", "2025-03-02", "-"],
        ),
        (
            [datetime.date(2025, 1, 1) + datetime.timedelta(n) for n in range(50)],
            ["2025-01", "2025-02"],
        ),
        ([10, 9.0, "9"], ["9", "10"]),
    ],
)
def test_a_column_gives_its_values_or_its_periods_in_order(cells, expected):
    assert groups_of(cells)[1] == expected


@pytest.mark.slow
def test_the_page_counts_filters_and_downloads(hsk, trained, page, tmp_path):
    rows = [
        {"text": text, "<i>날짜": f"2025-0{n % 3 + 1}-05"}
        for n, text in enumerate([HOSTILE, *TEXTS * 3, "so what"])
    ]
    (tmp_path / "in.json").write_text(json.dumps(rows))
    source = ("--input", tmp_path / "in.json", "--model", trained)
    answers = [
        json.loads(line) for line in hsk("predict", *source, "--format", "jsonl").out.splitlines()
    ]
    summary = json.loads(
        hsk("report", *source, "--output", tmp_path / "r.html", "--by", 2, "--json").out
    )
    weather = [one for one in answers if one["label"] == "날씨"]
    assert (
        summary["labels"]["날씨"]
        == len(weather)
        == sum(one["날씨"] for one in summary["by"]["groups"].values())
    )

    page.set_viewport_size({"width": 360, "height": 700})
    page.goto((tmp_path / "r.html").as_uri())
    count, texts = page.locator("#count"), page.locator("article p")
    assert (count.text_content(), texts.count(), texts.first.text_content()) == (
        "302건 중 302건",
        50,
        HOSTILE,
    )
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert texts.nth(1).evaluate("p => getComputedStyle(p).wordBreak") == "keep-all"
    with page.expect_download() as download:
        page.locator("#download").click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as stream:
        saved = list(csv.DictReader(stream))
    assert [row["label"] for row in saved] == [one["label"] for one in answers]
    assert saved[0]["text"] == f"'{HOSTILE}"

    page.get_by_text("English").click()
    page.locator("#totals").get_by_text("날씨").click()
    assert count.text_content() == f"{len(weather)} of 302 rows"
    page.get_by_placeholder("Search").fill("기온")
    assert texts.all_text_contents() == [one["text"] for one in weather if "기온" in one["text"]]
    phrase = summary["key_phrases"]["경제"][0]
    page.locator("#phrases").get_by_text(re.compile(f"^{phrase['text']} \\d")).first.click()
    assert texts.all_text_contents() == [rows[row - 1]["text"] for row in phrase["rows"]]
    page.locator("#groups").get_by_text("2025-02-05").click()
    page.get_by_label("Unsure only").check()
    assert (
        texts.all_text_contents() == [one["text"] for one in answers[1::3] if one["unsure"]] != []
    )


def test_the_command_takes_the_order_and_the_zone_of_dates(hsk, tmp_path):
    (tmp_path / "a.csv").write_text("text,d\n비,04.01.25 16:00Z\n눈,05.01.25\n", encoding="utf-8")
    command = (
        "report",
        "--input",
        tmp_path / "a.csv",
        "--output",
        tmp_path / "a.html",
        "--by",
        "d",
    )
    assert "--date-order dmy" in hsk(*command, status=2).err
    for zone, groups in [
        ((), [("2025-01-05", 2)]),
        (("--time-zone", "UTC"), [("2025-01-04", 1), ("2025-01-05", 1)]),
    ]:
        summary = json.loads(hsk(*command, "--date-order", "dmy", *zone, "--json").out)
        assert [(one["name"], one["rows"]) for one in summary["groups"]] == groups
    assert "groups" not in json.loads(hsk(*command[:-2], "--json").out)
