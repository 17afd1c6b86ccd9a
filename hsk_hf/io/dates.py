"""Dates as people write them. dateutil parses each; the column decides what it leaves open."""

import contextlib
import logging
import re
import unicodedata
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, timedelta, tzinfo

from hsk_hf.errors import InputError

logger = logging.getLogger(__name__)

ORDERS = ("ymd", "dmy", "mdy")
PERIODS = ("day", "week", "month", "quarter", "year")
NO_YEAR = 4  # A leap year, so that 2월 29일 is a date.
MIN_DATE_SHARE = 0.8
# So few different numbers serve as groups. More are worth a guess that they are dates.
FEW_NUMBERS = 40

_MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()  # noqa: SIM905
_HOURS_EAST = {"KST": 9, "JST": 9, "EDT": -4, "EST": -5, "PDT": -7, "PST": -8, "CET": 1, "CEST": 2}
# In order, these turn a cell into what dateutil reads.
_REWRITES: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (r"\(.*?\)|\S요일|(?:星期|周)\S", " "),
    (r"(?:GMT|UTC)(?=[+-])", ""),  # dateutil takes GMT+9 for nine hours west.
    (r"^'?(\d\d)(?=\s*[년年])", lambda m: str(_year(m[1]))),
    (r"^(\d{4})\s*[년年]\s*(\d\d?)\s*[월月]\s*(\d\d?)(?:\s*[일日号]|\b)", r"\1-\2-\3 "),
    (r"(?<= )(\d\d:\d\d)-(\d\d:\d\d)$", lambda m: m[1] if m[1] < m[2] else m[0]),  # No zone.
    (r"^((?:19|20)\d\d)(\d\d)(\d\d)(?:[ T_]?(\d{4}(?:\d\d)?)$|(?![^ T]))", r"\1-\2-\3 \4"),
    (r"^((?:19|20)\d\d)\s*[-./]\s*(\d\d?)[.월]?$", r"\1년 \2월"),
    (r"^(\d\d?)[-/]((?:19|20)\d\d)$", r"\2년 \1월"),
    (r"^([A-Z][a-z]{2})-(\d\d)$", lambda m: f"{m[1]} {_year(m[2])}"),  # Excel's Jan-25.
    (r"(?<!\d)0?([1-9]|1[0-2])\s*[월月]", lambda m: f" {_MONTHS[int(m[1]) - 1]} "),
    (r"(?<=\d)[년年일日号]", " "),
    (r"(\d)[시时時点](?:\s*(\d+)[분分])?(?:\s*\d+[초秒])?", lambda m: f"{m[1]}:{m[2] or 0:0>2}"),
    (r"(?:오전|上午|午前|AM)\s*(\d+:[\d:]+)?", r" \1 AM "),
    (r"(?:오후|下午|午後|PM)\s*(\d+:[\d:]+)?", r" \1 PM "),
]
_THREE_PARTS = re.compile(
    r"([12]\d{3}|\d\d?) ?[-./] ?(\d\d?) ?[-./] ?((?:19|20)?\d\d|\d)(?!\d|\.\d++(?!:))\.?"
)
_MONTH_NAME = re.compile("|".join(_MONTHS), re.IGNORECASE)
# What may as well be a price, an id or a version. 20250103 and 25.01.03 hardly are.
_NUMBER = re.compile(r"(?:\d{5,6}|\d{9,10}|\d{13}|\d{16}|\d{19})(?:\.\d+)?")
_VERSION = re.compile(r"(?!\d\d.\d\d.\d\d)\d\d?([-.])\d\d?\1\d\d?(?:-.*)?")
_DATE_HEADING = re.compile(
    r"date|time|day|month|when|created|unix|epoch|_at$|^(?:ts|dt|ym)$|날짜|일자|일시|시각|시간|스탬프"
    r"|[일월]$|日期|时间",
    re.IGNORECASE,
)
_NUMBER_HEADING = re.compile(
    r"(?i:(?<![a-z])(?:id|no|ver|count)$|version|number|code|zip|price|amount)|Id$"
    r"|번호|코드|버전|가격|금액|[가수]$|价|编号|版本"
)


def parse_date(text: str, order: str | None = None) -> datetime | None:
    """Parse one date with its time and zone. A missing day is 1, and a missing year `NO_YEAR`."""
    return _parse(_rewritten(text), order)


def names_dates(heading: str) -> bool:
    return bool(_DATE_HEADING.search(heading)) and not _NUMBER_HEADING.search(heading)


def parse_column(
    cells: Sequence[str], heading: str, order: str | None, zone: tzinfo
) -> dict[str, tuple[int, ...]]:
    """Return each date's year, month and any day, or nothing if the column is not one of dates.

    A time with a zone counts in `zone`. Numbers need a date's heading, an order or many values.
    """
    texts = {cell: _rewritten(cell) for cell in cells}
    doubtful = [cell for cell in texts if _NUMBER.fullmatch(cell) or _VERSION.fullmatch(cell)]
    is_numbers = bool(_NUMBER_HEADING.search(heading))
    is_named = bool(order) or names_dates(heading)
    is_guess = not is_named and len(doubtful) > (1 - MIN_DATE_SHARE) * len(texts)
    if is_guess and (is_numbers or len(texts) <= FEW_NUMBERS or _are_ids_or_prices(cells)):
        return {}
    texts |= _spelled_numbers(doubtful, range(1975, 2100) if is_named else range(2005, 2036))
    orders = [order] if order else _possible_orders(list(texts.values()))
    dates: dict[str, tuple[int, ...]] = {}
    for cell, text in texts.items():
        with contextlib.suppress(ValueError, OverflowError):  # A time or zone beyond the calendar.
            if time := _parse(text, orders[0]):
                time = time.astimezone(zone) if time.tzinfo else time
                has_day = re.search(r"(?<!\d)\d\d?(?!\d)", text)
                dates[cell] = (time.year, time.month, time.day)[: 3 if has_day else 2]
    if len(dates) < MIN_DATE_SHARE * len(texts) or (is_guess and set(doubtful) - set(dates)):
        if order:
            cell = next(cell for cell in texts if cell not in dates)
            raise InputError(f"{cell!r:.40} in {heading!r} is no date with --date-order {order}")
        return {}
    if len(orders) > 1:
        cell = next(cell for cell in texts if len({_day(texts[cell], way) for way in orders}) > 1)
        ways = " or ".join(f"--date-order {way} ({_day(texts[cell], way)})" for way in orders)
        raise InputError(f"the date {cell!r:.40} in {heading!r} is ambiguous; pass {ways}")
    if is_guess:
        logger.warning("read the numbers in %r as dates; --date-order none keeps them", heading)
    return dates


def _rewritten(text: str) -> str:
    text = unicodedata.normalize("NFKC", text[:100])
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text).strip()
    return " ".join(text.split())


def _parse(text: str, order: str | None) -> datetime | None:
    from dateutil import parser  # Most runs need no dates, and it takes a while to import.

    day = _day(text, order)
    if day:
        text = _THREE_PARTS.sub(f"{day} ", text, count=1)
    if day or _MONTH_NAME.search(text):
        with contextlib.suppress(ValueError, ArithmeticError):
            start = datetime(NO_YEAR, 1, 1)
            return parser.parse(text, default=start, yearfirst=order == "ymd", tzinfos=_offset)
    return datetime(day.year, day.month, day.day) if day else None  # The rest is no time.


def _offset(name: str | None, seconds: int | None) -> int | None:
    return _HOURS_EAST[name] * 3600 if seconds is None and name in _HOURS_EAST else seconds


def _year(digits: str) -> int:
    return int(digits) if len(digits) == 4 else int(digits) + (2000 if digits < "69" else 1900)


def _day(text: str, order: str | None) -> date | None:
    """Return the date that three numbers give in this order. A four-digit year shows its place."""
    if match := _THREE_PARTS.match(text):
        order = order if order and len(match[1]) < 4 else "ymd"
        parts = dict(zip(order, match.groups(), strict=True))
        with contextlib.suppress(ValueError):
            if len(parts["y"]) > 1:
                return date(_year(parts["y"]), int(parts["m"]), int(parts["d"]))
    return None


def _possible_orders(texts: list[str]) -> Sequence[str | None]:
    """Return the orders that read the most cells, and whose years are sensible."""
    starts = {m[0] for m in map(_THREE_PARTS.match, texts) if m and len(m[1]) < 4}
    read = {way: [day for start in starts if (day := _day(start, way))] for way in ORDERS}
    if not (most := max(map(len, read.values()))):
        return [None]
    trimmed = slice(most // 20, most - most // 20)  # A mistyped year must not decide the order.
    years = {
        way: sorted(day.year for day in days)[trimmed]
        for way, days in read.items()
        if len(days) == most
    }
    now = date.today().year
    years = {way: span for way, span in years.items() if max(span) <= now + 1} or years
    if "ymd" in years and len(years) > 1:
        # Days that are taken for years scatter over three decades. A tie goes to Korea's order.
        first, last = years["ymd"], years.get("dmy") or years["mdy"]
        wider = (max(first) - min(first)) - (max(last) - min(last))
        if wider <= 0 and min(first) >= min(*last, now - 10):
            return ["ymd"]
        if wider > 0 and min(last) >= min(first):
            del years["ymd"]
    return list({tuple(read[way]): way for way in years}.values())


def _are_ids_or_prices(cells: Sequence[str]) -> bool:
    numbers = sorted(int(cell) for cell in cells if cell.isdecimal() and len(cell) < 20)
    rounded = sum(number < 10**6 and number % 10 == 0 for number in numbers)
    is_run = len(numbers) > 1 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    return is_run or 2 * rounded > len(cells)


def _spelled_numbers(cells: list[str], years: range) -> dict[str, str]:
    """Write out 202501, 250103, Excel's days and Unix times, where they fall in these years."""
    spelled, numbers = {}, list(filter(_NUMBER.fullmatch, cells))
    are_months = all(re.fullmatch(r"(19|20)\d\d(0[1-9]|1[0-2])", cell) for cell in numbers)
    for cell in numbers:
        digits = len(cell.partition(".")[0])
        if digits == 6:
            parts = (cell[:4], cell[4:]) if are_months else (cell[:2], cell[2:4], cell[4:])
            spelled[cell] = _rewritten("-".join(parts))
            continue
        if digits == 5:
            time = datetime(1899, 12, 30) + timedelta(float(cell))
        else:
            time = datetime.fromtimestamp(int(cell[: min(digits, 10)]), UTC)
        if time.year in years:
            spelled[cell] = str(time)
    return spelled
