"""Answers as JSON, with the other cells of their rows."""

import json
import math
from collections.abc import Container, Iterable
from typing import TextIO

from hsk_hf.io.table import Cells
from hsk_hf.text.display import CONTROL
from hsk_hf.text.document import Document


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


def escape_controls(text: str) -> str:
    return CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
