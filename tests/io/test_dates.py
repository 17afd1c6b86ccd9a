"""Columns of dates give their periods in order, and columns of other numbers stay as they are."""

import random
from datetime import UTC, date, datetime, timedelta

import pytest

from hsk_hf import InputError
from hsk_hf.apps.report.periods import groups_of

TIMES = [datetime(2024, 1, 2, 13, 5) + timedelta(7 * week) for week in range(52)]
MONTHS = [f"{time:%Y-%m}" for time in TIMES]
FORMS = [
    *("{t:%y/%m/%d}", "{t:%y}.{m}.{d}", "{t:%d.%m.%y}", "{m}/{d}/{t:%y}", "{d}/{m}/{y} 13:05"),
    *("{t:%y}년 {m}월 {d}일", "{y}년 {m}월 {d}일 (화) 오후 1시 5분", "{y}. {m}. {d}. 오전 12:05"),
    *("{y}年{m}月{d}日 星期二 下午1:05", "{y}/{m}/{d} 1:05:00 오후 GMT+9", "{t:%Y-%m-%d} 접수"),
    *("{t:%Y%m%d%H%M%S}", "{t:%Y%m%d}", "{t:%y%m%d}", "{serial}", "{serial}.55", "{unix}000"),
    *("{unix}", "{t:%b %d, %Y}", "{t:%d-%b-%y}", "{t:%a %b %d %H:%M:%S} +0000 {y}"),
    *("{t:%Y.%m.%d.%H:%M}", "{t:%Y-%m-%d} 20:00-21:00"),
    *("{y}년 {m}월", "{y}.{m}", "{t:%m/%Y}", "{t:%B %Y}", "{t:%b-%y}", "{t:%y}년 {m}월"),
]


def written(form, time):
    serial, unix = (time - datetime(1899, 12, 30)).days, int(time.replace(tzinfo=UTC).timestamp())
    return form.format(t=time, y=time.year, m=time.month, d=time.day, serial=serial, unix=unix)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_twelve_months_in_order(form):
    cells = [written(form, time) for time in reversed(TIMES)]
    grouping = groups_of([*cells, None])
    assert grouping.of_rows == [*MONTHS[::-1], "-"]
    assert grouping.groups == [*grouping.times, "-"] == [*sorted(set(MONTHS)), "-"]


@pytest.mark.parametrize(
    "form", ["{m}월", "{m}月", "{t:%b}", "{m}주차", "{y}년 {m}월 2주", "{m}.5", "{m}"]
)
def test_names_without_a_year_are_kept_and_put_in_order(form):
    cells = [written(form, time) for time in TIMES]
    assert groups_of(cells[::-1])[:2] == (cells[::-1], list(dict.fromkeys(cells)))


def test_many_days_without_a_year_count_by_month():
    assert groups_of([f"{t.month}월 {t.day}일" for t in TIMES])[0] == [
        f"{t.month}월" for t in TIMES
    ]


@pytest.mark.parametrize(
    ("cells", "order", "groups"),
    [
        (["04.01.25", "05.02.25"], "dmy", ["2025-01-04", "2025-02-05"]),
        (["04.01.25"], "ymd", ["2004-01-25"]),
        (["1/2/2025", "3/4/2025"], "mdy", ["2025-01-02", "2025-03-04"]),
        (["15.01.25", "15.02.25"], "dmy", ["2025-01-15", "2025-02-15"]),
    ],
)
def test_an_order_that_the_column_leaves_open_is_asked_for(cells, order, groups):
    with pytest.raises(InputError, match=rf"{cells[0]}.*--date-order {order} \({groups[0]}\)"):
        groups_of(cells)
    assert groups_of(cells, order=order)[1] == groups


def test_a_mistyped_year_does_not_change_the_order():
    cells = [f"25.{month:02}.{day:02}" for month in (1, 2, 3) for day in range(10, 25)]
    assert groups_of([*cells, "29.03.12"]).groups == ["2025-01", "2025-02", "2025-03", "2029-03"]


def test_one_cell_settles_the_order_of_all():
    assert groups_of(["1/2/2025", "13/2/2025"])[0] == ["2025-02-01", "2025-02-13"]
    with pytest.raises(InputError, match=r"'13/2/2025'.* no date with --date-order mdy"):
        groups_of(["1/2/2025", "13/2/2025"], order="mdy")


@pytest.mark.parametrize(
    "cell",
    [
        *("2025-01-31T16:00:00Z", "2025-01-31 08:00 PST", "2025. 2. 1 오전 1:00:00 GMT+9"),
        *("Sat Feb 01 2025 01:00:00 GMT+0900 (한국 표준시)", "2025/01/31 오후 11:00 -0000"),
        *(1738339200, datetime(2025, 1, 31, 16, tzinfo=UTC)),
    ],
)
def test_a_time_with_a_zone_counts_in_seoul_or_where_the_user_says(cell):
    cells = [cell, "2025-01-30 23:59", date(2025, 2, 2)]
    assert groups_of(cells, "작성일")[0] == ["2025-02-01", "2025-01-30", "2025-02-02"]
    assert groups_of(cells, "작성일", zone="UTC")[0] == ["2025-01-31", "2025-01-30", "2025-02-02"]


def test_an_unknown_zone_is_refused():
    with pytest.raises(InputError, match="--time-zone is 'Seoul'"):
        groups_of(["2025-01-01"], zone="Seoul")


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("", ["4.5", "3.5", "4/5", "1.1"]),
        ("", range(45001, 45061)),
        ("", range(39000, 45000, 100)),
        ("", random.Random(0).sample(range(1_020_000_000, 1_099_999_999), 60)),
        ("", ["10.4.1", "10.4.2", "11.1.3"]),
        ("", [f"{a}.{b}.{c}" for a in (23, 24) for b in range(1, 9) for c in range(4)]),
        ("reviewCreatedVersion", [written("{t:%y}.{m}.{d}", time) for time in TIMES]),
        ("우편번호", range(46001, 46400, 7)),
        ("days", range(1, 60)),
    ],
)
def test_other_numbers_are_no_dates(heading, cells):
    assert set(groups_of(list(cells), heading)[1]) - {"…"} <= set(map(str, cells))


def test_a_heading_or_the_option_says_whether_numbers_are_dates(caplog):
    assert groups_of([45660, 45661], "날짜")[1] == ["2025-01-03", "2025-01-04"]
    assert groups_of([202501], order="ymd")[1] == ["2025-01"]
    assert groups_of([20250103], order="none")[1] == ["20250103"]
    assert not caplog.text
    assert groups_of([*range(45660, 45800, 3), "미상"], "x")[1][-2:] == ["2025-05", "…"]
    assert "--date-order none" in caplog.text
    assert "'미상'" in caplog.text
