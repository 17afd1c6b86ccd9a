"""Rows of cells, as text files and workbooks hold them: find the header, and name the cells."""

import itertools
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from hsk_hf.errors import InputError
from hsk_hf.io.headings import distinct_names, listed, match_column
from hsk_hf.io.table import Row, Table, is_blank
from hsk_hf.options import ReadOptions

logger = logging.getLogger(__name__)

Grid = Sequence[Sequence[Any]]
_NUMBER_OR_DATE = re.compile(r"-?\d[\d,.]*$|\d{1,4} ?[-./년] ?\d\d? ?[-./월] ?\d")
_QUESTION = re.compile(r"[?？]|세요|시오|바랍니다")


def find_header(grid: Grid, options: ReadOptions) -> tuple[int, bool]:
    """The row that names a text column, and true; or else the first of the usual width or more."""
    filled = [sum(not is_blank(cell) for cell in row) for row in grid]
    usual = max(sorted(set(filled) - {0}, reverse=True), key=filled.count, default=0)
    wanted = next(iter(options.wanted("text")), None)
    # A number would be found among the data.
    for at, row in enumerate(() if options.no_header or (wanted or "").isdecimal() else grid):
        if match_column(row, "text", wanted) is not None and (
            filled[at] > 1 or usual == 1 or not any(filled[:at])
        ):
            return at, True
    least = 1 if options.no_header else min(usual, 2)
    return next(at for at, count in enumerate(filled) if count >= least), False


def check_header(name: str, header: Sequence[Any], rows: Grid) -> None:
    """For a header with no name that we know. Taking data for one would lose a row in silence.

    Sentences are headings only if some cell of their row is unlike its column, as in a form.
    """
    headings, *body = (["" if is_blank(x) else str(x).strip() for x in r] for r in (header, *rows))
    if headings in (list(map(str, range(k, len(header) + k))) for k in (0, 1)):
        return
    is_data = stands_out = False
    for heading, *column in itertools.zip_longest(headings, *body, fillvalue=""):
        if heading and (cells := list(filter(None, column))):
            is_typed = all(map(_NUMBER_OR_DATE.match, cells))
            is_choice = len(set(cells)) < len(cells) and max(map(len, cells)) < len(heading)
            is_data |= heading in cells or (is_typed and bool(_NUMBER_OR_DATE.match(heading)))
            stands_out |= is_typed or (is_choice and bool(_QUESTION.search(heading)))
        is_data |= heading.replace(".", "", 1).isdecimal()
    sentences = [heading for heading in headings if len(heading.split()) > 2]
    if is_data or not (stands_out or all(one.endswith("?") for one in sentences)):
        raise InputError(
            f"the first row of {name} looks like data: {listed(header)}. Pass --no-header "
            "with the columns' numbers, or give --text-column a heading"
        )
    if sentences and not (stands_out and all(map(_QUESTION.search, sentences))):
        logger.warning("%s: took %s for headings; if data, pass --no-header", name, listed(header))


def named_rows(name: str, header: Sequence[object], rows: Iterable[tuple[str, Any]]) -> Table:
    while is_blank(header[-1]) and len(header) > 1:
        header = header[:-1]
    columns = distinct_names(header)

    def named() -> Iterator[Row]:
        for where, cells in rows:
            if not all(map(is_blank, cells[len(columns) :])):
                raise InputError(
                    f"{name}, {where}: {len(cells)} cells under {len(columns)} headings; "
                    "quote a text that holds the delimiter"
                )
            if not all(map(is_blank, cells)):
                yield where, dict(itertools.zip_longest(columns, cells[: len(columns)]))

    return Table(name, columns, named())


def numbered_header(width: int) -> list[str]:
    return [f"column_{number}" for number in range(1, width + 1)]
