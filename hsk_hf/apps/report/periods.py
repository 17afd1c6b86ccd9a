"""The groups that a report counts by, and the periods that it compares to find what is rising."""

import calendar
import itertools
import logging
import re
import statistics
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from hsk_hf.errors import InputError
from hsk_hf.io.dates import MIN_DATE_SHARE, NO_YEAR, ORDERS, PERIODS, parse_column
from hsk_hf.io.table import BLANK, cell_name

logger = logging.getLogger(__name__)

MAX_GROUPS = 40
FEW_DAYS = 12  # So few dates stay days however far apart they are, as those of surveys do.
OTHER = "…"
# A period is too small to stand alone below this many rows, or this share of the one before it.
MIN_RECENT_ROWS, MIN_RECENT_SHARE = 20, 0.25
STRAY_GAP = 3.5  # Times the usual step. A few rows after such a gap have a mistyped date.
LONG_GAP = 0.2  # Of a year. A shorter one may be a holiday, and not where the file ends.

_YEAR = re.compile(r"(?<!\d)((?:19|20)\d\d)(?!\d) ?(?:년도?|年)?|(?<!\d)(\d\d) ?(?:년도?|年)")
# What may remain of a period's name without its year, and how many of each number fill a year.
_PARTS_OF_YEAR = {
    r"(\d+) ?[월月] ?第?(\d) ?(?:째 ?)?(?:주차?|周)": (12, 60),
    r"(?:week|wk?) ?(\d+)|[제第]? ?(\d+) ?(?:주차?|周|w)": (53,),
    r"q ?(\d)|[제第]? ?(\d)(?:/4)? ?(?:분기|季度|q)": (4,),
    r"(\d+) ?[월月]": (12,),
}
_YEAR_FIRST = re.compile(r"\d{4}(?:\d{4})?(?!\d)")  # Such a date has only one order.
_ROUND = re.compile(r"(\d+) ?회차")
# Under these headings, a bare number is a period.
_UNITS = {"월": "월|月份?|month", "주": "주차?|周|week", "분기": "분기|季度|quarter"}


class Comparison(NamedTuple):
    """The periods in which phrases may rise, and those that they are compared with."""

    recent: list[str]
    earlier: list[str]
    left_out: list[str]


class Grouping(NamedTuple):
    of_rows: list[str]  # Each row's group.
    groups: list[str]  # In their order.
    column: str
    times: dict[str, float]  # When each group begins, in years. Empty unless they are periods.
    used_flags: set[str]  # Those of --date-order, --time-zone and --period that had a say.
    period: str | None  # One of `PERIODS`, if the groups are dates with a year.

    def comparisons(self, sizes: Mapping[str, int]) -> list[Comparison]:
        """Return what to compare, the best first, given the rows that count in each period.

        A small last period is joined to those before it, and is then also tried alone.
        """
        periods = list(self.times)
        if len(periods) < 2:
            return []
        before = list(itertools.accumulate((sizes[name] for name in periods), initial=0))
        enough = min(MIN_RECENT_ROWS, before[-1] / 4)
        times, today = list(self.times.values()), _in_years(date.today())
        gaps = [later - earlier for earlier, later in itertools.pairwise(times)]
        far, end = STRAY_GAP * statistics.median_low(gaps), len(periods)
        for at in range(end - 1, 1, -1):
            if gaps[at - 1] > far and (before[-1] - before[at] < enough or times[at] > today):
                end = at
        start = end - 1
        while start > 1 and before[end] - before[start] < max(
            enough, MIN_RECENT_SHARE * sizes[periods[start - 1]]
        ):
            start -= 1
        return [
            Comparison(periods[first:end], periods[:first], periods[end:])
            for first in sorted({start, end - 1})
        ]


class _Zone(ZoneInfo):
    """A time zone that notes whether any time was converted to it."""

    is_used = False

    def fromutc(self, time: datetime, /) -> datetime:
        self.is_used = True
        return super().fromutc(time)


def groupings_of(
    columns: Mapping[str, Sequence[object]],
    order: str | None,
    zone: str | None,
    display: Callable[[str], str] = str,
    period: str | None = None,
) -> list[Grouping]:
    """Group the rows by each column. With several, `order` is for those that hold dates."""
    groupings = []
    for heading, cells in columns.items():
        try:
            groupings.append(groups_of(cells, heading, order, zone, display, period))
        except InputError:
            if len(columns) == 1 or order is None:
                raise
            groupings.append(groups_of(cells, heading, None, zone, display, period))
    used = {flag for grouping in groupings for flag in grouping.used_flags}
    if zone and "--time-zone" not in used:
        raise InputError("no cell of --by is a time that states its zone; leave out --time-zone")
    if order in ORDERS and "--date-order" not in used:
        raise InputError(f"no cell of --by is a date in the order {order}; leave out --date-order")
    if period and "--period" not in used:
        raise InputError(
            f"no column of --by has dates that tell their {period}; leave out --period"
        )
    return groupings


def groups_of(
    cells: Sequence[object],
    heading: str = "",
    order: str | None = None,
    zone: str | None = None,
    display: Callable[[str], str] = str,
    period: str | None = None,
) -> Grouping:
    """Group cells by their periods, or else by their commonest values, which `display` names.

    The order "none" reads no dates.
    """
    try:
        local = _Zone.no_cache(zone or "Asia/Seoul")
    except (KeyError, ValueError, OSError) as error:
        raise InputError(f"--time-zone is {zone!r}, not a name like Asia/Seoul or UTC") from error
    names = list(map(cell_name, cells))
    filled = [name for name in names if name != BLANK]
    dates = {} if order == "none" else parse_column(filled, heading, order, local)
    group_of, times, unit = _date_periods(dates, period)
    if not dates:
        group_of, times = _named_periods(filled, heading)
    if times:
        times = _in_time_order(times, [group_of[name] for name in filled if name in group_of])
        groups = list(times)
        if others := [name for name in filled if name not in group_of]:
            shown = f"{len(others)} of {len(names)}, such as {others[0]!r:.40}"
            logger.warning("cells of %r that are no dates count as %s: %s", heading, OTHER, shown)
    else:
        commonest = Counter(filled).most_common(MAX_GROUPS)
        group_of = {name: display(name).strip() or BLANK for name, _ in commonest}
        groups = sorted({*group_of.values()} - {OTHER, BLANK}, key=_natural_order)
    of_rows = [BLANK if name == BLANK else group_of.get(name, OTHER) for name in names]
    groups += sorted({OTHER, BLANK}.intersection(of_rows))
    used = {"--time-zone"} if dates and local.is_used else set()
    if any(order == "ymd" or not _YEAR_FIRST.match(cell) for cell in dates):
        used.add("--date-order")
    if unit == period:
        used.add("--period")
    has_years = bool(dates) and min(times.values()) >= 2
    return Grouping(of_rows, groups, heading, times, used, unit if has_years else None)


def _date_periods(
    dates: dict[str, tuple[int, ...]], wanted: str | None
) -> tuple[dict[str, str], dict[str, float], str | None]:
    """Return each cell's period, each period's time, and their length, `wanted` if it can be."""
    if not dates:
        return {}, {}, None
    dated = {cell: parts for cell, parts in dates.items() if parts[0] != NO_YEAR}
    if 2 * len(dated) < len(dates):
        by_month = wanted == "month" or (len(dates) > MAX_GROUPS and wanted != "day")
        group_of = {cell: f"{parts[1]}월" if by_month else cell for cell, parts in dates.items()}
        starts = {cell: _date(parts[: 2 if by_month else 3]) for cell, parts in dates.items()}
        times = {group_of[cell]: _in_years(start) % 1 for cell, start in starts.items()}
        has_days = not by_month and all(len(parts) == 3 for parts in dates.values())
        return group_of, times, "day" if has_days else "month"
    days = {cell: _date(parts) for cell, parts in dated.items()}
    possible = PERIODS if min(map(len, dated.values())) == 3 else PERIODS[2:]
    unit = wanted if wanted and wanted in possible else _fitting_period({*days.values()}, possible)
    periods = {day: _period_of(day, unit) for day in {*days.values()}}
    group_of = {cell: periods[day][0] for cell, day in days.items()}
    return group_of, {name: _in_years(start) for name, start in periods.values()}, unit


def _fitting_period(days: set[date], possible: Sequence[str]) -> str:
    """Return days for about a month of dates, or else what gives few enough groups."""
    ordered = sorted(days)
    strays = len(ordered) // 20  # A mistyped year must not decide it.
    is_short = (ordered[-1 - strays] - ordered[strays]).days < MAX_GROUPS
    if "day" in possible and (len(days) <= FEW_DAYS or (is_short and len(days) <= MAX_GROUPS)):
        return "day"
    sizes = {unit: len({_period_of(day, unit) for day in days}) for unit in ("month", "quarter")}
    return next((unit for unit, size in sizes.items() if size <= MAX_GROUPS), "year")


def _period_of(day: date, unit: str) -> tuple[str, date]:
    """Return the name and the first day of a day's period. A week is named by its Monday."""
    if unit == "year":
        return str(day.year), date(day.year, 1, 1)
    if unit == "quarter":
        quarter = (day.month + 2) // 3
        return f"{day.year}-Q{quarter}", date(day.year, 3 * quarter - 2, 1)
    if unit == "month":
        return day.isoformat()[:7], day.replace(day=1)
    start = day - timedelta(day.weekday() if unit == "week" else 0)
    return start.isoformat(), start


def _date(parts: Sequence[int]) -> date:
    return date(*(*parts, 1)[:3])


def _in_years(day: date) -> float:
    return day.year + (day - date(day.year, 1, 1)).days / (365 + calendar.isleap(day.year))


def _named_periods(names: list[str], heading: str) -> tuple[dict[str, str], dict[str, float]]:
    """As `_date_periods`, for names such as 3주차 and 2025 Q1. Both are empty for other names."""
    unit = next((x for x, pattern in _UNITS.items() if re.fullmatch(pattern, heading.lower())), "")
    times = {name: _time_of(name + unit * name.isdecimal()) for name in dict.fromkeys(names)}
    known = {name: time for name, time in times.items() if time is not None}
    if sum(name in known for name in names) < MIN_DATE_SHARE * len(names):
        return {}, {}
    return {name: name for name in known}, known


def _time_of(name: str) -> float | None:
    """Return when a named period begins, in years. Without a year, that is below 1."""
    name = unicodedata.normalize("NFKC", name[:40]).lower()
    if match := _ROUND.fullmatch(name):
        return 1 + int(match[1])
    year = 0
    if not name.isdecimal() and (match := _YEAR.search(name)):
        year = int(match[1] or f"20{match[2]}")
        if not (name := name.replace(match[0], "", 1).strip(" -./_,")):
            return year
    for pattern, per_year in _PARTS_OF_YEAR.items():
        if match := re.fullmatch(pattern, name):
            numbers = map(int, filter(None, match.groups()))
            return year + sum((n - 1) / count for n, count in zip(numbers, per_year, strict=True))
    return None


def _in_time_order(times: dict[str, float], of_rows: list[str]) -> dict[str, float]:
    """Sort periods. Those without a year may run over a new year, as 11월, 12월, 1월 do.

    They begin after a long gap that is clearly the widest. Failing that, they begin where a file
    that is in order, oldest or newest first, begins them.
    """
    periods = sorted(times, key=times.__getitem__)
    first = 0
    if len(periods) > 1 and times[periods[-1]] < 1:
        gaps = [(times[name] - times[periods[at - 1]]) % 1 for at, name in enumerate(periods)]
        *_, second, widest = sorted(gaps)
        runs = [name for name, _ in itertools.groupby(of_rows)]
        if widest > max(1.9 * second, LONG_GAP):
            first = gaps.index(widest)
        elif len(periods) > 3:  # Any order of three is a rotation, forwards or backwards.
            for order in (runs, runs[::-1]):
                at = periods.index(order[0])
                # A spreadsheet that sorts by name also puts 10월 before 1월.
                if order == periods[at:] + periods[:at] and order != sorted(order):
                    first = at
    next_year = {name: times[name] + 1 for name in periods[:first]}
    return {name: times[name] for name in periods[first:]} | next_year


def _natural_order(name: str) -> list[str | float]:
    """Return a key that sorts the numbers in a name by value, so that 2호점 precedes 10호점."""
    if re.fullmatch(r"-?\d+(\.\d+)?", name):
        return ["", float(name), "", name]
    parts = re.split(r"(\d+)", name)
    return [float(part) if at % 2 else part for at, part in enumerate(parts)]
