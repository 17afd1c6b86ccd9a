"""Workbooks of every age, and the HTML tables that websites save as `.xls`."""

import contextlib
import functools
import itertools
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from typing import NamedTuple

from python_calamine import CalamineSheet, CalamineWorkbook, PasswordError, SheetTypeEnum
from selectolax.lexbor import LexborHTMLParser, LexborNode

from hsk_hf.errors import InputError
from hsk_hf.io.readers import folder, grid, text
from hsk_hf.io.table import HEAD_ROWS, Source, Table, is_blank

MAX_COLUMNS = 16_384  # As in Excel.

Place = tuple[int, int]  # A cell's row and column, from 0.


class Sheet(NamedTuple):
    title: str
    rows: Callable[[], Iterator[list[object]]]
    merged: list[tuple[Place, Place]]  # The first and the last cell of each range.


def read(source: Source) -> Table:
    """Open a workbook, whatever its suffix, or a text file that is named like one."""
    with source.path.open("rb") as file:
        is_binary = file.read(2) in (b"PK", b"\xd0\xcf")
    if is_binary:
        return _table(source, _load(source))
    try:
        table = text.read(source)
        if table.head() or source.path.suffix.lower() == ".xls":
            return table
    except InputError:
        if source.path.suffix.lower() == ".xls":  # The usual name for a page or a TSV file.
            raise
    raise InputError(f"{source.name} is not an Excel workbook, or is damaged")


def read_html(source: Source, content: str) -> Table | None:
    """Open the tables of a page as sheets, named by their numbers. None if it has no table."""
    page = LexborHTMLParser(content)
    for line_break in page.css("br"):
        line_break.replace_with("\u2028")  # Other white space in the markup means one space.
    for paragraph in page.css("p, div, li"):
        paragraph.insert_after("\u2028")
    tables = page.css("table:not(:has(table))")  # The outer ones only lay the page out.
    sheets = [_html_sheet(source.name, str(n), table) for n, table in enumerate(tables, 1)]
    return _table(source, sheets).using("encoding") if sheets else None


def _table(source: Source, sheets: list[Sheet]) -> Table:
    """Open the sheet that `--split` names, or else the one with a text column."""
    name, options, titles = source.name, source.options, [sheet.title for sheet in sheets]
    if options.split is not None and options.split not in titles:
        raise InputError(f"{name} has no sheet {options.split!r}, only {titles}")
    candidates = []
    for sheet in sheets:
        head = list(itertools.islice(sheet.rows(), HEAD_ROWS))
        is_filled = any(not is_blank(cell) for row in head for cell in row)
        if is_filled and options.split in (None, sheet.title):
            candidates.append((*grid.find_header(head, options), head, sheet))
    if not candidates:
        raise InputError(f"{name} is empty")
    if sum(is_named for _, is_named, *_ in candidates) > 1:
        raise InputError(f"{name} has texts on several sheets, {titles}; name a --split")
    at, is_named, head, sheet = max(
        candidates, key=lambda candidate: (candidate[1], grid.has_sentences(candidate[2]))
    )
    name = f"{name} (sheet {sheet.title})" if len(sheets) > 1 else name
    merged_down = [(top, bottom) for (top, _), (bottom, _) in sheet.merged if top < bottom]
    header, start = grid.read_header(name, head, at, is_named, options, merged_down)
    body = itertools.islice(enumerate(_unmerged(sheet, start), start=1), start, None)
    rows = ((f"row {number}", row) for number, row in body)
    return grid.named_rows(name, header, rows).using("split", "no_header")


def _unmerged(sheet: Sheet, first_data_row: int) -> Iterator[list[object]]:
    """Yield the rows, with the value of a cell that is merged downwards in each of its rows."""
    starts: dict[int, list[tuple[int, int]]] = {}
    for (top, column), (bottom, _) in sheet.merged:
        if first_data_row <= top < bottom:
            starts.setdefault(top, []).append((column, bottom))
    spanning: dict[int, tuple[object, int]] = {}
    for at, row in enumerate(sheet.rows()):
        spanning = {column: span for column, span in spanning.items() if span[1] >= at}
        spanning |= {x: (row[x], bottom) for x, bottom in starts.get(at, ()) if x < len(row)}
        if spanning:
            row = row + [None] * (max(spanning) + 1 - len(row))
        for column, (value, _) in spanning.items():
            row[column] = value
        yield row


def _load(source: Source) -> list[Sheet]:
    with _explaining_damage(source.name), source.path.open("rb") as file:
        is_ods, digits = False, {}
        if zipfile.is_zipfile(source.path):
            with zipfile.ZipFile(source.path) as packed:
                folder.check_size(source.name, packed)
                is_ods, digits = "content.xml" in packed.namelist(), _zero_padding(source, packed)
        book = CalamineWorkbook.from_filelike(file)  # Given a path, it would go by the suffix.
        sheets = []
        for about in book.sheets_metadata:
            if about.typ == SheetTypeEnum.WorkSheet:
                cells = book.get_sheet_by_name(about.name, load_merged_cells=not is_ods)
                rows = functools.partial(_rows, source.name, cells, digits.get(about.name, {}))
                sheets.append(Sheet(about.name, rows, [] if is_ods else cells.merged_cell_ranges))
        return sheets


def _rows(name: str, sheet: CalamineSheet, digits: dict[Place, int]) -> Iterator[list[object]]:
    if sheet.start is None:
        return
    indent = [None] * sheet.start[1]
    with _explaining_damage(name):
        for at, row in enumerate(sheet.iter_rows(empty_as_none=True)):
            cells = enumerate([*indent, *row])
            yield [_shown(cell, digits.get((at, column))) for column, cell in cells]


def _shown(cell: object, digits: int | None) -> object:
    """Return a cell as Excel shows it. A workbook holds every number as a float."""
    if isinstance(cell, str):
        return cell.replace("\r\n", "\n").replace("\r", "\n") or None
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        cell = int(cell)
    return str(cell).zfill(digits) if digits and type(cell) is int else cell


def _zero_padding(source: Source, packed: zipfile.ZipFile) -> dict[str, dict[Place, int]]:
    """Return the digits of each sheet's cells with a format like `000`, which calamine omits."""
    styles = packed.read("xl/styles.xml") if "xl/styles.xml" in packed.namelist() else b""
    if not re.search(rb'formatCode="00+"', styles):
        return {}
    import openpyxl  # Slow to import.

    with warnings.catch_warnings(action="ignore"), source.path.open("rb") as file:
        return {
            sheet.title: {
                (cell.row - 1, cell.column - 1): len(cell.number_format)
                for cell in itertools.chain.from_iterable(sheet.iter_rows())
                if cell.value is not None and re.fullmatch("00+", cell.number_format)
            }
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
        }


@contextlib.contextmanager
def _explaining_damage(name: str) -> Iterator[None]:
    try:
        yield
    except (InputError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except PasswordError as error:
        raise InputError(f"{name} has a password; save it without one") from error
    except BaseException as error:  # A panic in Rust is no `Exception`, and cannot be imported.
        raise InputError(f"{name} is not an Excel workbook, or is damaged ({error})") from error


def _html_sheet(name: str, title: str, table: LexborNode) -> Sheet:
    rows: list[list[object]] = []
    merged: list[tuple[Place, Place]] = []
    covered_until: dict[int, int] = {}  # For each column, the last row that a cell above spans.
    for at, markup in enumerate(table.css("tr")):
        row: list[object] = []
        rows.append(row)
        for cell in markup.css("td, th"):
            while covered_until.get(len(row), -1) >= at:
                row.append(None)
            left, height, width = len(row), _span(cell, "rowspan"), _span(cell, "colspan")
            if left + width > MAX_COLUMNS:
                raise InputError(f"{name} has a table of more than {MAX_COLUMNS:,} columns")
            lines = re.sub("[ \t\r\n\f]+", " ", cell.text()).split("\u2028")
            row += ["\n".join(map(str.strip, lines)).strip() or None, *[None] * (width - 1)]
            if height > 1:
                merged.append(((at, left), (at + height - 1, left + width - 1)))
                covered_until |= dict.fromkeys(range(left, left + width), at + height - 1)
    return Sheet(title, lambda: iter(rows), merged)


def _span(cell: LexborNode, attribute: str) -> int:
    digits = re.match(r"\s*([0-9]{1,5})", cell.attributes.get(attribute) or "")
    return max(int(digits[1]), 1) if digits else 1
