"""The groups that a report counts by: a column's values, or the periods of its dates."""

import datetime
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from hsk_hf.data.table import is_blank
from hsk_hf.models.tasks.base import in_order, label_name

MAX_GROUPS = 40
OTHER, BLANK = "…", "-"
# As in 2024-03-05, 2024. 3. 5., 2024년 3월 5일, 24.03.05 and 20240305, with anything after a space.
_DATE = re.compile(
    r"(\d{4}|\d\d(?=\.\d\d\.\d\d))\s*[-./년年]\s*(\d\d?)\s*[-./월月]\s*(\d\d?)(?:\D.*)?"
    r"|((?:19|20)\d\d)(\d\d)(\d\d)"
)


def groups_of(cells: Sequence[Any]) -> tuple[list[str], list[str]]:
    """Return each row's group, and the groups in their order."""
    dates = {str(cell): _date(cell) for cell in cells if not is_blank(cell)}
    if dates and (days := {day for day in dates.values() if day}) and _mostly_dates(dates):
        period = _period(days)
        named = {cell: day.strftime(period) if day else OTHER for cell, day in dates.items()}
        names = [named.get(str(cell), BLANK) for cell in cells]
    else:
        names = [BLANK if is_blank(cell) else label_name(cell) for cell in cells]
        common = dict(Counter(names).most_common(MAX_GROUPS))
        names = [name if name in common else OTHER for name in names]
    present = set(names)
    return names, in_order(present - {OTHER, BLANK}) + sorted(present & {OTHER, BLANK})


def _mostly_dates(dates: dict[str, datetime.date | None]) -> bool:
    return sum(day is not None for day in dates.values()) >= 0.8 * len(dates)


def _period(days: set[datetime.date]) -> str:
    """The finest of days, months and years that gives few enough groups."""
    fitting = (
        one for one in ("%Y-%m-%d", "%Y-%m") if len({d.strftime(one) for d in days}) <= MAX_GROUPS
    )
    return next(fitting, "%Y")


def _date(cell: Any) -> datetime.date | None:
    if (found := _DATE.fullmatch(str(cell).strip())) is None:
        return None
    year, month, day = (int(part) for part in found.groups() if part)
    try:
        return datetime.date(year + 2000 * (year < 100), month, day)
    except ValueError:
        return None
