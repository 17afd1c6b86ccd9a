"""JSON and JSON Lines, Label Studio's exports among them."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from hsk_hf.errors import InputError
from hsk_hf.io.files import parse_json
from hsk_hf.io.readers import label_studio
from hsk_hf.io.table import Row, Source, Table
from hsk_hf.options import ReadOptions


def read(source: Source, options: ReadOptions, splits: Sequence[str]) -> Table:
    return from_lines(source, source.lines(options.encoding))


def from_lines(source: Source, lines: Iterator[str]) -> Table:
    table = Table(source.name, [], _rows(source, lines))
    table.columns = list(dict.fromkeys(itertools.chain.from_iterable(table.head())))
    if not table.columns:
        raise InputError(f"{source.name} is empty")
    return table


def _rows(source: Source, lines: Iterator[str]) -> Iterator[Row]:
    def parse(text: str, line: int) -> Any:
        try:
            return parse_json(text, line)
        except InputError as error:
            raise InputError(f"{source.name}, {error}") from error

    numbered = itertools.dropwhile(lambda line: not line[1].strip(), enumerate(lines, start=1))
    start, first = next(numbered, (1, "[]"))
    numbered = itertools.chain([(start, first)], numbered)  # type: ignore[assignment]
    first = first.strip()
    if first.startswith("{") and (first.endswith("}") or source.path.suffix.lower() != ".json"):
        documents = ((f"line {n}", parse(line.rstrip(), n)) for n, line in numbered if line.strip())
    else:
        whole = ["".join(line for _, line in numbered)]
        documents = (("row 1", parse(text, start)) for text in whole)
    top = list(itertools.islice(documents, 2))
    for where, document in itertools.chain(top, documents):
        items = _items(document, len(top) == 1 and source.path.suffix.lower() == ".json")
        for number, item in enumerate(items, start=1):
            yield where if len(items) == 1 else f"row {number}", _cells(item)


def _items(document: Any, is_whole_file: bool) -> list[Any]:
    """A list of rows, a row, a list under one key, or columns as pandas and `datasets` write."""
    if not isinstance(document, dict) or not document or label_studio.is_task(document):
        return document if isinstance(document, list) else [document]
    values = list(document.values())
    if len(values) == 1 and isinstance(values[0], list):
        return [row if isinstance(row, dict) else dict.fromkeys(document, row) for row in values[0]]
    if all(isinstance(v, list) and len(v) == len(values[0]) for v in values):
        return [dict(zip(document, cells, strict=True)) for cells in zip(*values, strict=True)]
    # A row's nested fields look like columns too, but columns share an index.
    is_indexed = all(isinstance(v, dict) and v.keys() == values[0].keys() for v in values)
    if is_indexed and (is_whole_file or "".join(values[0]).isdecimal()):
        return [{name: column[key] for name, column in document.items()} for key in values[0]]
    return [document]


def _cells(item: Any) -> dict[str, Any]:
    if label_studio.is_task(item):
        return label_studio.labelled_row(item)
    return item if isinstance(item, dict) else {"text": item}
