"""Any table that a user may have, as a stream of rows."""

import itertools
import json
import os
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hsk_hf.data import delimited
from hsk_hf.data.columns import distinct_names, match_column
from hsk_hf.data.files import existing, read_lines
from hsk_hf.data.options import ReadOptions
from hsk_hf.errors import InputError

# How far down a header may lie, under a title and empty rows.
HEADER_SEARCH = 30
_HUB_ID = re.compile(r"\w[\w.-]*/[\w.-]+")
_FILE_SUFFIXES = {".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".xls"}

Row = tuple[str, dict[str, Any]]  # Where the row is, for messages, and its cells.


@dataclass
class Table:
    name: str
    columns: list[str]
    rows: Iterator[Row]
    class_names: dict[str, list[str]] = field(default_factory=dict)


def open_table(source: Any, options: ReadOptions, splits: Sequence[str]) -> Table:
    """Open a file, a folder, a Hub id or a `datasets` object. `splits` are tried in order."""
    if not isinstance(source, str | os.PathLike):
        return _dataset("the dataset", source, options, splits)
    name, path = str(source), Path(source)
    suffix = path.suffix.lower()
    if path.is_dir() or (
        not path.exists() and suffix not in _FILE_SUFFIXES and _HUB_ID.fullmatch(name)
    ):
        return _dataset(name, _load_dataset(name, options), options, splits)
    if suffix == ".xls":
        raise InputError(f"{name} is in Excel's old format; save it as .xlsx or .csv")
    if suffix == ".xlsx":
        return _workbook(existing(path), options)
    if suffix == ".parquet":
        return _parquet(existing(path))
    lines = read_lines(name, options.encoding)
    head = list(itertools.islice(lines, HEADER_SEARCH))
    first = next((line.strip() for line in head if line.strip()), "")
    if not first:
        raise InputError(f"{name} is empty")
    if suffix in (".json", ".jsonl", ".ndjson") or re.match(r'(\[\s*)?\{\s*"|\[$', first):
        return _json(name, first, itertools.chain(head, lines))
    return _text(name, head, lines, options)


def _text(name: str, head: list[str], rest: Iterator[str], options: ReadOptions) -> Table:
    suffix = Path(name).suffix.lower()
    is_table = suffix in (".csv", ".tsv")
    grids = {mark: [delimited.split_line(x, mark) for x in head] for mark in delimited.DELIMITERS}
    found = [
        (not named, -len(grids[mark][at]), at, mark)
        for mark in grids
        for at, named in [_header(grids[mark], options)]
        if is_table or (len(grids[mark][at]) > 1 and (named or _is_tabbed(mark, head)))
    ]
    if not found:
        lines = enumerate(itertools.chain(head, rest), start=1)
        rows = ((f"line {number}", [line.removesuffix("\n")]) for number, line in lines)
        return _grid(name, [options.text_column or "text"], rows)
    *_, at, mark = min(found)
    header = grids[mark][at]
    if len(header) == 1:
        mark = "\t"  # With one column, commas belong to the text.
    quoting = suffix == ".csv" or mark != "\t" or head[at].startswith('"')
    body = itertools.chain(head[at + 1 :], rest)
    cells = delimited.records(body, mark, len(header), quoting, first_line=at + 2)
    return _grid(name, header, ((f"line {number}", row) for number, row in cells))


def _is_tabbed(mark: str, head: list[str]) -> bool:
    counts = [line.strip().count("\t") for line in head if line.strip()]
    return mark == "\t" and len(counts) > 1 and len(set(counts)) == 1 and counts[0] > 0


def _header(grid: Sequence[Sequence[object]], options: ReadOptions) -> tuple[int, bool]:
    """The row that names a text column, and true; or else the first of the usual width."""
    filled = [sum(not is_blank(cell) for cell in row) for row in grid]
    usual = max(sorted(set(filled) - {0}, reverse=True), key=filled.count, default=0)
    for at, row in enumerate(grid):
        if match_column(row, "text", options.text_column) is not None and (
            filled[at] > 1 or usual == 1 or not any(filled[:at])
        ):
            return at, True
    return filled.index(usual), False


def _grid(name: str, header: Sequence[object], rows: Iterable[tuple[str, Sequence[Any]]]) -> Table:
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


def is_blank(cell: object) -> bool:
    return cell is None or cell != cell or (isinstance(cell, str) and not cell.strip())


def _json(name: str, first: str, lines: Iterator[str]) -> Table:
    def parse(document: str, first_line: int) -> Any:
        try:
            return json.loads(document)
        except json.JSONDecodeError as error:
            line = first_line + error.lineno - 1
            raise InputError(f"{name}, line {line}: not valid JSON ({error.msg})") from error

    def rows() -> Iterator[Row]:
        if first.startswith("{") and (first.endswith("}") or not name.endswith(".json")):
            numbered = ((n, line) for n, line in enumerate(lines, start=1) if line.strip())
            documents = ((f"line {n}", parse(line.rstrip(), n)) for n, line in numbered)
        else:
            documents = (("row 1", parse(document, 1)) for document in ["".join(lines)])
        for where, document in documents:
            items = _json_rows(document)
            for number, item in enumerate(items, start=1):
                cells = item if isinstance(item, dict) else {"text": item}
                yield where if len(items) == 1 else f"row {number}", cells

    stream = rows()
    head = list(itertools.islice(stream, HEADER_SEARCH))
    columns = list(dict.fromkeys(column for _, cells in head for column in cells))
    return Table(name, columns, itertools.chain(head, stream))


def _json_rows(document: Any) -> list[Any]:
    """A list of rows, a row, a list under one key, or columns as pandas and `datasets` write."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    values = list(document.values())
    if len(values) == 1 and isinstance(values[0], list):
        return [row if isinstance(row, dict) else dict.fromkeys(document, row) for row in values[0]]
    if all(isinstance(v, list | dict) for v in values) and len(set(map(len, values))) == 1:
        columns = [value.values() if isinstance(value, dict) else value for value in values]
        return [dict(zip(document, cells, strict=True)) for cells in zip(*columns, strict=True)]
    return [document]


# The readers below import their libraries late, since most runs need none of them.


def _workbook(path: Path, options: ReadOptions) -> Table:
    import openpyxl

    try:
        book = openpyxl.load_workbook(path, read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError) as error:
        raise InputError(f"{path} is not an Excel workbook") from error
    if options.split is not None and options.split not in book.sheetnames:
        raise InputError(f"{path} has no sheet {options.split!r}, only {book.sheetnames}")
    sheets = []
    for sheet in [book[options.split]] if options.split else book.worksheets:
        sheet.reset_dimensions()  # Some writers state a wrong size, which would cut rows off.
        rows = sheet.iter_rows(values_only=True)
        head = list(itertools.islice(rows, HEADER_SEARCH))
        if any(not is_blank(cell) for row in head for cell in row):
            at, named = _header(head, options)
            body = enumerate(itertools.chain(head[at + 1 :], rows), start=at + 2)
            name = f"{path} (sheet {sheet.title})" if len(book.worksheets) > 1 else str(path)
            sheets.append((named, _grid(name, head[at], ((f"row {n}", x) for n, x in body))))
    if not sheets:
        raise InputError(f"{path} is empty")
    if sum(named for named, _ in sheets) > 1:
        raise InputError(f"{path} has texts on several sheets, {book.sheetnames}; name a --split")
    return max(sheets, key=lambda found: found[0])[1]


def _parquet(path: Path) -> Table:
    from datasets import Features
    from pyarrow import ArrowException, parquet

    try:
        file = parquet.ParquetFile(path)
    except ArrowException as error:
        raise InputError(f"{path} is not a Parquet file") from error
    rows = (row for batch in file.iter_batches(1024) for row in batch.to_pylist())
    return _typed(str(path), Features.from_arrow_schema(file.schema_arrow), rows)


def _load_dataset(name: str, options: ReadOptions) -> Any:
    import datasets

    saved = any(Path(name, file).exists() for file in ("state.json", "dataset_dict.json"))
    try:
        return (
            datasets.load_from_disk(name) if saved else datasets.load_dataset(name, options.config)
        )
    except (OSError, ValueError, datasets.exceptions.DatasetsError) as error:
        raise InputError(f"{name} is no file, and did not load as a dataset: {error}") from error


def _dataset(name: str, data: Any, options: ReadOptions, splits: Sequence[str]) -> Table:
    if isinstance(data, dict):
        wanted = [options.split] if options.split else [*splits, *(data if len(data) == 1 else ())]
        split = next((split for split in wanted if split in data), None)
        if split is None:
            raise InputError(f"{name} has the splits {', '.join(data)}; name one with --split")
        name, data = f"{name} ({split})", data[split]
    if getattr(data, "features", None) is None:
        raise InputError(f"the data is a {type(data).__name__}, not a path or a datasets.Dataset")
    return _typed(name, data.features, data.with_format(None))


def _typed(name: str, features: dict[str, Any], rows: Iterable[dict[str, Any]]) -> Table:
    classes = {column: kind.names for column, kind in features.items() if hasattr(kind, "names")}

    def named() -> Iterator[Row]:
        for number, row in enumerate(rows, start=1):
            for column, names in classes.items():
                row[column] = None if row[column] in (None, -1) else names[row[column]]
            yield f"row {number}", row

    return Table(name, list(features), named(), classes)
