"""Excel's workbooks, with each cell as Excel shows it."""

import datetime
import itertools
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape

from hsk_hf.errors import InputError
from hsk_hf.io.readers import grid
from hsk_hf.io.readers.archive import check_unpacked_size
from hsk_hf.io.table import HEAD_ROWS, Source, Table, is_blank
from hsk_hf.options import ReadOptions


def read(source: Source, options: ReadOptions, splits: Sequence[str]) -> Table:
    name = source.name
    if source.path.suffix.lower() == ".xls":
        raise InputError(f"{name} is in Excel's old format; save it as .xlsx or .csv")
    book = _load(source)
    if options.split is not None and options.split not in book.sheetnames:
        raise InputError(f"{name} has no sheet {options.split!r}, only {book.sheetnames}")
    sheets = []
    for sheet in [book[options.split]] if options.split else book.worksheets:
        head = list(itertools.islice(_rows(sheet), HEAD_ROWS))
        if any(not is_blank(cell) for row in head for cell in row):
            sheets.append((*grid.find_header(head, options), head, sheet))
    if not sheets:
        raise InputError(f"{name} is empty")
    if sum(named for _, named, *_ in sheets) > 1:
        raise InputError(f"{name} has texts on several sheets, {book.sheetnames}; name a --split")
    at, named, head, sheet = max(sheets, key=lambda found: found[1])
    name = f"{name} (sheet {sheet.title})" if len(book.worksheets) > 1 else name
    header, skipped = head[at], at + 1
    if options.no_header:
        header, skipped = grid.numbered_header(len(header)), at
    elif not named:
        grid.check_header(name, header, head[skipped:])
    body = itertools.islice(enumerate(_rows(sheet, skipped), start=1), skipped, None)
    return grid.named_rows(name, header, ((f"row {number}", row) for number, row in body))


def _load(source: Source) -> Any:
    """Not in read-only mode, which does not know of merged cells."""
    try:
        with zipfile.ZipFile(source.path) as archive:
            check_unpacked_size(source.name, sum(one.file_size for one in archive.infolist()))
        with warnings.catch_warnings(action="ignore"):  # Of styles that it does not keep.
            return openpyxl.load_workbook(source.path, data_only=True)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # A damaged part raises whatever its XML leads to.
        raise InputError(f"{source.name} is not an Excel workbook, or is damaged") from error


def _rows(sheet: Any, first_data_row: int = 0) -> Iterator[list[Any]]:
    """Cells that are merged downwards repeat their value. A title, merged across, does not."""
    merged = {
        (row, cells.min_col): sheet.cell(cells.min_row, cells.min_col)
        for cells in sheet.merged_cells.ranges
        if cells.min_row > first_data_row
        for row in range(cells.min_row, cells.max_row + 1)
    }
    for row in sheet.iter_rows(min_row=1, min_col=1):
        yield [_shown(merged.get((cell.row, cell.column), cell)) for cell in row]


def _shown(cell: Any) -> Any:
    value = cell.value
    if cell.data_type == "e":
        return None
    if isinstance(value, str):
        return unescape(value).replace("\r\n", "\n").replace("\r", "\n")
    if type(value) is int and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time.min:
        return value if "h" in cell.number_format.lower() else value.date()
    return value
