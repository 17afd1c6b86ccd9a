"""Answers and other rows as JSON, CSV or a workbook, beside the user's own columns."""

import csv
import datetime
import decimal
import itertools
import json
import logging
import math
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, TextIO

from hsk_hf.errors import InputError
from hsk_hf.io.guesses import CHECKED, GUESS
from hsk_hf.io.table import HEAD_ROWS, Cells, cell_text, escape_formula
from hsk_hf.io.writers.terminal import barred, deciding, evidence_text
from hsk_hf.text.display import CONTROL, printable
from hsk_hf.text.document import Document

if TYPE_CHECKING:
    from openpyxl.worksheet._write_only import WriteOnlyWorksheet

logger = logging.getLogger(__name__)

SHEETS = ("csv", "tsv", "xlsx")
EXCEL_ROWS, EXCEL_CHARACTERS, EXCEL_DIGITS = 1_048_576, 32_767, 15
MAX_COLUMN_WIDTH = 80  # In Latin letters.
_EXCEL_TYPES = (bool, float, decimal.Decimal, datetime.date, datetime.time, datetime.timedelta)


def write_records(
    name: str, records: Iterable[Cells], stream: TextIO, labels: list[str] | None = None
) -> None:
    """Write rows in the format `name`. In a workbook, `labels` are a dropdown for `label`."""
    if name == "jsonl":
        stream.writelines(to_json(record) + "\n" for record in records)
    elif name == "json":
        write_items(records, stream)
    elif name == "xlsx":
        xlsx_records(records, stream, {"label": labels} if labels else None)
    else:
        csv_records(records, stream, "\t" if name == "tsv" else ",")


def write_jsonl(documents: Iterable[Document], stream: TextIO) -> None:
    for document in documents:
        stream.write(to_json(with_cells(document.to_dict(), document.other_cells)) + "\n")


def write_array(documents: Iterable[Document], stream: TextIO) -> None:
    write_items((with_cells(row.to_dict(), row.other_cells) for row in documents), stream)


def write_items(items: Iterable[object], stream: TextIO) -> None:
    """Write a JSON array as a stream, an item per line."""
    stream.write("[")
    for number, item in enumerate(items):
        stream.write(f"{',' if number else ''}\n{to_json(item)}")
    stream.write("\n]\n")


def with_cells(ours: Cells, cells: Cells) -> Cells:
    """Return our fields, and then the user's cells under names that are free."""
    return ours | out_of_the_way(cells, ours)


def out_of_the_way(cells: Cells, taken: Container[str], prefix: str = "input_") -> Cells:
    """Return the cells, with the prefix before each name that is taken."""
    renamed = {}
    for name, cell in cells.items():
        new_name = name
        while new_name in taken or new_name in renamed or (new_name != name and new_name in cells):
            new_name = f"{prefix}{new_name}"
        renamed[new_name] = None if isinstance(cell, float) and not math.isfinite(cell) else cell
    return renamed


def to_json(value: object, compact: bool = False) -> str:
    """Return JSON with readable Hangul, and with whatever would steer a terminal escaped."""
    separators = (",", ":") if compact else None
    return escape_controls(
        json.dumps(value, ensure_ascii=False, default=str, separators=separators)
    )


def shown_cell(cell: object) -> str:
    """Return a cell as text: JSON for a list or a dict, and nothing for a blank."""
    return to_json(cell) if isinstance(cell, list | dict) else cell_text(cell)


def escape_controls(text: str) -> str:
    return CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def write_csv(
    documents: Iterable[Document], stream: TextIO, delimiter: str = ",", to_check: bool = False
) -> None:
    """Write a CSV or TSV file. `to_check` adds a column in which to confirm each guess."""
    blank = {CHECKED: None} if to_check else {}
    records = (_record(document, with_text=True) for document in documents)
    csv_records((row | out_of_the_way(blank, row, "hsk_") for row in records), stream, delimiter)


def write_xlsx(documents: Iterable[Document], stream: TextIO) -> None:
    xlsx_records((_record(row, with_text=not row.cells) for row in documents), stream)


def write_for_labelling(documents: Iterable[Document], labels: list[str], stream: TextIO) -> None:
    """Write a workbook in which to correct or confirm each guess. Without `labels` it has none."""

    def record(document: Document) -> Cells:
        names = [document.label or ""] if document.labels is None else document.labels
        guess = ("|".join(names) or None) if document.value is None else _rounded(document.value)
        ours: Cells = {"label": guess}
        if labels:
            ours |= {CHECKED: None, "evidence": evidence_text(document), GUESS: guess}
        return out_of_the_way(document.cells, ours) | ours

    xlsx_records(map(record, documents), stream, {"label": labels if len(labels) > 1 else []})


def csv_records(records: Iterable[Cells], stream: TextIO, delimiter: str = ",") -> None:
    """Write rows so that Excel opens them rightly, and runs none of their cells."""
    stream.write("\ufeff")  # Without this mark, Excel reads UTF-8 as the local code page.
    csv.writer(stream, delimiter=delimiter).writerows(map(_inert, row) for row in _rows(records))


def xlsx_records(
    records: Iterable[Cells],
    stream: TextIO,
    choices: dict[str, list[str]] | None = None,
    **others: Iterable[Cells],
) -> None:
    """Write a workbook. `choices` gives columns dropdowns, and `others` are further sheets."""
    import openpyxl  # Slow to import.

    book, cut = openpyxl.Workbook(write_only=True), 0
    try:
        cut = _fill(book.create_sheet("hsk"), _rows(records), choices or {})
        for name, more in others.items():
            if rows := list(_rows(more)):
                cut += _fill(book.create_sheet(name), iter(rows), {})
    finally:
        book.save(stream.buffer)
    if cut:
        logger.warning("%d cells were cut to Excel's %d characters", cut, EXCEL_CHARACTERS)


def _fill(
    sheet: "WriteOnlyWorksheet", rows: Iterator[Sequence[object]], choices: dict[str, list[str]]
) -> int:
    """Write the rows, and return how many cells were too long."""
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Alignment
    from openpyxl.utils import get_column_letter

    head, cut, wrapped = list(itertools.islice(rows, HEAD_ROWS)), 0, set()
    sheet.freeze_panes, wrapping = "A2", Alignment(wrap_text=True, vertical="top")
    for at, column in enumerate(zip(*head, strict=False)):
        letter = get_column_letter(at + 1)
        width = max(len(str(cell or "").encode("cp949", "replace")) for cell in column) + 3
        sheet.column_dimensions[letter].width = min(width, MAX_COLUMN_WIDTH)
        wrapped |= {at} if choices and width > MAX_COLUMN_WIDTH else set()
        if choices.get(column[0]):
            _add_dropdown(sheet, letter, choices[column[0]])
    for number, row in enumerate(itertools.chain(head, rows), start=1):
        if number > EXCEL_ROWS:
            raise InputError(f"a workbook holds at most {EXCEL_ROWS:,} rows; write a .csv")
        values = list(map(_for_excel, row))
        cut += sum(isinstance(value, str) and len(value) > EXCEL_CHARACTERS for value in values)
        cells = [WriteOnlyCell(sheet, value) for value in values]
        for at, cell in enumerate(cells):
            if isinstance(cell.value, str):
                cell.data_type = "s"  # Not a formula, and not an error.
            if at in wrapped:
                cell.alignment = wrapping
        sheet.append(cells)
    return cut


def _add_dropdown(sheet: "WriteOnlyWorksheet", letter: str, names: list[str]) -> None:
    """List the names in a hidden sheet, since a list in the rule holds only 255 characters."""
    from openpyxl.worksheet.datavalidation import DataValidation

    listed = sheet.parent.create_sheet("choices")
    listed.sheet_state = "hidden"
    _fill(listed, ([name] for name in names), {})
    rule = DataValidation("list", f"{listed.title}!$A$1:$A${len(names)}", allow_blank=True)
    rule.add(f"{letter}2:{letter}{EXCEL_ROWS}")
    sheet.data_validations.append(rule)


def _record(document: Document, with_text: bool) -> Cells:
    """Return an answer's row. The first six names are ours; the user keeps any later one."""
    has_text = document.text_column == "text"
    first = {
        **({"text": document.text} if with_text and not has_text else {}),
        "label": document.label,
        "score": None if document.score is None else round(document.score, 4),
        "top_phrase": barred(deciding(document)[:1]),
        "phrases": barred(document.phrases),
        "importance": json.dumps([phrase.importance for phrase in document.phrases]),
    }
    later = {
        **({} if document.labels is None else {"labels": "|".join(document.labels)}),
        **({} if document.value is None else {"value": _rounded(document.value)}),
        "evidence": evidence_text(document),
        "unsure": document.unsure,
        **{f"score_{name}": round(score, 4) for name, score in document.scores.items()},
    }
    if document.labels is not None or document.value is not None:  # No score shows these guesses.
        later[GUESS] = later.get("labels", document.label)
    if not document.is_explained:
        del first["top_phrase"], first["phrases"], first["importance"], later["evidence"]
    record = out_of_the_way(document.cells, first) | first
    return record | out_of_the_way(later, record, "hsk_")


def _rounded(value: float) -> float:
    """Keep six digits, and all of a large value's whole part."""
    return round(value, 2) if abs(value) > 1000 else float(f"{value:.6g}")


def _rows(records: Iterable[Cells]) -> Iterator[Sequence[object]]:
    columns: list[str] = []
    for record in records:
        if not columns:
            yield (columns := list(record))
        known = [record.pop(column, None) for column in columns]
        # JSON rows may bring keys that the header lacks. They go in one last cell.
        yield [*known, record] if record else known


def _as_text(value: object) -> str:
    return to_json(value) if isinstance(value, list | dict) else printable(value, one_line=False)


def _inert(value: object) -> object:
    return escape_formula(_as_text(value)) if isinstance(value, str | list | dict) else value


def _for_excel(value: object) -> object:
    """Return as text what Excel would change: time zones, long numbers, and `_x000D_`."""
    fits = isinstance(value, _EXCEL_TYPES) and getattr(value, "tzinfo", None) is None
    if value is None or fits or (isinstance(value, int) and abs(value) < 10**EXCEL_DIGITS):
        return value
    return re.sub(r"_(?=x[0-9A-Fa-f]{4}_)", "_x005F_", _as_text(value))
