"""The groups and the periods of a report."""

import datetime
import json

import pytest

from hsk_hf.apps.report.periods import groups_of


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
