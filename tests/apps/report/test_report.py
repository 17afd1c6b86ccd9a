"""The groups of a report, and the periods that it compares."""

import datetime
import json
from collections import Counter

import pytest

from hsk_hf.apps.report.periods import groupings_of, groups_of
from hsk_hf.errors import InputError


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


def days(count, step=1):
    return [datetime.date(2017, 12, 28) + datetime.timedelta(step * n) for n in range(count)]


@pytest.mark.parametrize(
    ("cells", "period", "first", "count"),
    [
        (days(30), None, "2017-12-28", 30),
        (days(30, 2), None, "2017-12", 3),
        (days(100, 29), None, "2017-Q4", 33),
        (days(100, 60), None, "2017", 18),
        (days(30), "week", "2017-12-25", 5),
        (days(30), "quarter", "2017-Q4", 2),
        (days(30), "year", "2017", 2),
        (days(100), "day", "2017-12-28", 100),
        (["1월 3일", "1월 9일", "2월 1일"], "month", "1월", 2),
    ],
)
def test_dates_count_by_a_period_that_fits_them_or_by_the_users(cells, period, first, count):
    (grouping,) = groupings_of({"날짜": cells}, None, None, period=period)
    assert (grouping.groups[0], len(grouping.groups)) == (first, count)


@pytest.mark.parametrize("cells", [["2025-01", "2025-02"], ["1주차", "2주차"], ["서울"], ["1월"]])
def test_a_period_that_the_cells_do_not_tell_is_refused(cells):
    with pytest.raises(InputError, match="leave out --period"):
        groupings_of({"날짜": cells}, None, None, period="day")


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
    assert "leave out --time-zone" in hsk(*command[:-1], "text", "--time-zone", "UTC", status=2).err


@pytest.mark.parametrize(
    ("cells", "order", "zone"),
    [
        (["2025-01-03 23:10", "2025-01-04"], None, "UTC"),
        (["1주차", "2주차"], None, "UTC"),
        ([45660, 45661], None, "UTC"),
        (["2025-01-03", "20250104"], "dmy", None),
    ],
)
def test_a_zone_or_an_order_that_could_change_no_date_is_refused(cells, order, zone):
    with pytest.raises(InputError, match=f"leave out --{'time-zone' if zone else 'date-order'}"):
        groupings_of({"날짜": cells}, order, zone)
    *_, other = groupings_of({"날짜": cells, "d": ["03/01/2025 10:00Z"] * 2}, "dmy", zone)
    assert other.groups == ["2025-01-03"]


def named(form, numbers):
    return [form.format(number) for number in numbers]


@pytest.mark.parametrize(
    "periods",
    [
        named("{}월", [11, 12, 1]),
        named("{}주차", [50, 52, 1, 2]),
        named("W{:02}", [53, 1]),
        named("{}분기", [4, 1]),
        named("第{}周", range(1, 54)),
        named("{}회차", range(1, 70)),
        ["Dec", "Jan", "Feb"],
        ["12월 30일", "1월 2일"],
        ["12월 4주", "1월 1주차"],
        ["24년 52주차", "25년 1주차"],
        ["Q4 2024", "Q1 2025"],
        ["2024-W52", "2025-W01"],
    ],
)
def test_named_periods_are_all_kept_in_the_order_of_time(periods):
    grouping = groups_of(sorted(periods) * 2)
    assert grouping.groups == list(grouping.times) == periods


def test_a_whole_year_without_its_number_begins_where_an_ordered_file_begins_it():
    weeks = named("{}주차", [*range(30, 53), *range(1, 30)])
    assert groups_of(weeks).groups == groups_of(weeks[::-1]).groups == weeks
    months = named("{}월", range(1, 13))
    assert groups_of(sorted(months)).groups == months
    del months[5]
    assert groups_of(months).groups == months


def test_numbers_are_periods_only_under_the_heading_of_one():
    assert list(groups_of([1, 11, 12], "월").times) == ["11", "12", "1"]
    assert not groups_of([1, 11, 12], "별점").times


@pytest.mark.parametrize(
    ("more", "recent", "left_out"),
    [
        ({}, [["2020-03"]], []),
        ({"2020-04": 30}, [["2020-04"]], []),
        ({"2020-04": 2}, [["2020-03", "2020-04"], ["2020-04"]], []),
        ({"2020-11": 30}, [["2020-11"]], []),
        ({"2021-03": 1, "2092-03": 1}, [["2020-03"]], ["2021-03", "2092-03"]),
        ({"2092-03": 30}, [["2020-03"]], ["2092-03"]),
        ({"2002-03": 1}, [["2020-03"]], []),
    ],
)
def test_a_small_last_period_is_joined_and_a_stray_one_is_left_out(more, recent, left_out):
    sizes = Counter({"2020-01": 40, "2020-02": 40, "2020-03": 40} | more)
    comparisons = groups_of(list(sizes.elements())).comparisons(sizes)
    assert [comparison.recent for comparison in comparisons] == recent
    assert comparisons[0].left_out == left_out


def test_a_complaint_rises_despite_a_late_row_and_copies_of_a_text_do_not(hsk, tmp_path):
    things = ["손잡이", "바퀴", "안장", "페달", "체인", "핸들", "바구니", "나사", "받침", "벨"]
    usual = [f"{thing} {verb}" for thing in things for verb in ("마음에 들어요", "튼튼합니다")]
    rows = [(f"2024-0{month}", text) for month in (5, 6, 7) for text in usual]
    rows += [("2024-07", f"{thing}에 녹물이 흘러요") for thing in things]
    rows += [("2024-07", "대출 상담 환영")] * 15 + [("2024-08", "좋아요"), ("2042-07", "좋아요")]
    (file := tmp_path / "a.csv").write_text(
        "\n".join(map(",".join, [("d", "text"), *rows])), "utf-8"
    )
    printed = hsk("report", "--input", file, "--by", "d", "--output", tmp_path / "a.html", "--json")
    summary = json.loads(printed.out)
    (rising,) = summary["rising"]
    assert "녹물" in [rising["text"], *rising["related"]]
    assert rising["rows"] == list(range(61, 71))
    assert summary["compared"] == {
        "column": "d",
        "recent": ["2024-07", "2024-08"],
        "earlier": ["2024-05", "2024-06"],
        "left_out": ["2042-07"],
    }
