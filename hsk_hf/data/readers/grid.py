"""Rows of cells, as text files and workbooks hold them: find the header, and name the cells."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from hsk_hf.data.headings import distinct_names, listed, match_column
from hsk_hf.data.options import ReadOptions
from hsk_hf.data.table import Row, Table, is_blank
from hsk_hf.errors import InputError

Grid = Sequence[Sequence[Any]]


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


def check_header(name: str, grid: Grid, at: int) -> None:
    """For a header with no name that we know. Taking data for one would lose a row in silence."""
    header, *rows = (list(map(str, row)) for row in grid[at:])
    is_numbering = header in (list(map(str, range(k, len(header) + k))) for k in (0, 1))
    for heading, *cells in itertools.zip_longest(header, *rows, fillvalue="None"):
        is_sentence = len(heading.split()) > 2 and not heading.endswith("?")
        is_number = heading.replace(".", "", 1).isdecimal()
        recurs = heading.strip() not in ("", "None") and heading in cells
        if not is_numbering and (is_sentence or is_number or recurs):
            raise InputError(
                f"the first row of {name} looks like data: {listed(grid[at])}. Pass --no-header "
                "with the columns' numbers, or give --text-column a heading"
            )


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
