"""The groups that a report counts by: a column's values, or the periods of its dates."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from hsk_hf.errors import InputError
from hsk_hf.io.dates import NO_YEAR, parse_column
from hsk_hf.io.table import BLANK, cell_name

logger = logging.getLogger(__name__)

MAX_GROUPS = 40
OTHER = "…"
_NUMBERED_PERIOD = re.compile(
    r"(?i)\d+ ?(주차?|분기|회차|년도?|월)$|^(week|w|q) ?\d+$|^\d{4}.?[qw]\d+$"
)


class Grouping(NamedTuple):
    of_rows: list[str]
    groups: list[str]  # In their order.
    is_time: bool  # Whether they are periods.
    column: str

    def last_period(self) -> tuple[list[int], list[int]]:
        """Its rows, and those of all the periods before it."""
        last = [name for name in self.groups if name not in (OTHER, BLANK)][-1]
        dated = [at for at, name in enumerate(self.of_rows) if name not in (OTHER, BLANK)]
        return [x for x in dated if self.of_rows[x] == last], [
            x for x in dated if self.of_rows[x] != last
        ]


def groupings_of(columns: dict[str, list], order: str | None, zone: str | None) -> list[Grouping]:
    """With several columns, `order` is for those in which it finds dates."""
    found = []
    for heading, cells in columns.items():
        try:
            found.append(groups_of(cells, heading, order, zone))
        except InputError:
            if len(columns) == 1 or order is None:
                raise
            found.append(groups_of(cells, heading, None, zone))
    return found


def groups_of(
    cells: Sequence[Any], heading: str = "", order: str | None = None, zone: str | None = None
) -> Grouping:
    """The order "none" reads no dates."""
    try:
        local = ZoneInfo(zone or "Asia/Seoul")
    except (KeyError, ValueError, OSError) as error:
        raise InputError(f"--time-zone is {zone!r}, not a name like Asia/Seoul or UTC") from error
    names = list(map(cell_name, cells))
    filled = [name for name in names if name != BLANK]
    if dates := {} if order == "none" else parse_column(filled, heading, order, local):
        periods = _periods(dates)
        group_of, groups = periods, [periods[cell] for cell in sorted(dates, key=dates.__getitem__)]
        if others := [name for name in filled if name not in dates]:
            shown = f"{len(others)} of {len(names)}, such as {others[0]!r:.40}"
            logger.warning("cells of %r that are no dates count as %s: %s", heading, OTHER, shown)
    else:
        groups = sorted(dict(Counter(filled).most_common(MAX_GROUPS)), key=_natural_order)
        group_of = {name: name for name in groups if name != OTHER}
    names = [BLANK if name == BLANK else group_of.get(name, OTHER) for name in names]
    is_time = bool(dates or (groups and all(map(_NUMBERED_PERIOD.search, groups))))
    groups = list(dict.fromkeys([*groups, *sorted({OTHER, BLANK}.intersection(names))]))
    return Grouping(names, groups, is_time, heading)


def _periods(dates: dict[str, tuple[int, ...]]) -> dict[str, str]:
    """Names each date's day, month or year: the finest that gives few enough groups."""
    if any(date[0] == NO_YEAR for date in dates.values()):
        are_few = len(dates) <= MAX_GROUPS
        return {cell: cell if are_few else f"{date[1]}월" for cell, date in dates.items()}
    sizes = range(min(map(len, dates.values())), 1, -1)
    size = next((n for n in sizes if len({date[:n] for date in dates.values()}) <= MAX_GROUPS), 1)
    return {cell: "-".join(f"{part:02}" for part in date[:size]) for cell, date in dates.items()}


def _natural_order(name: str) -> list[Any]:
    """Sorts the numbers in a name by their value, so that 2주차 comes before 10주차."""
    if re.fullmatch(r"-?\d+(\.\d+)?", name):
        return ["", float(name), "", name]
    parts = re.split(r"(\d+)", name)
    return [float(part) if at % 2 else part for at, part in enumerate(parts)]
