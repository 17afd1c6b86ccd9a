"""Answers as JSON, with the other cells of their rows."""

import json
import math
from collections.abc import Iterable
from typing import Any, TextIO

from hsk_hf.text.display import CONTROL
from hsk_hf.text.document import Document


def write_jsonl(documents: Iterable[Document], stream: TextIO) -> None:
    for document in documents:
        stream.write(to_json(with_cells(document.to_dict(), document.other_cells)) + "\n")


def write_array(documents: Iterable[Document], stream: TextIO) -> None:
    write_items((with_cells(one.to_dict(), one.other_cells) for one in documents), stream)


def write_items(items: Iterable[Any], stream: TextIO) -> None:
    stream.write("[")
    for number, item in enumerate(items):
        stream.write(f"{',' if number else ''}\n{to_json(item)}")
    stream.write("\n]\n")


def with_cells(ours: dict[str, Any], cells: dict[str, Any]) -> dict[str, Any]:
    return ours | out_of_the_way(cells, ours)


def out_of_the_way(cells: dict[str, Any], taken: Any, prefix: str = "input_") -> dict[str, Any]:
    """A cell whose name is taken gets the prefix."""
    renamed = {}
    for name, cell in cells.items():
        new_name = name
        while new_name in taken or new_name in renamed or (new_name != name and new_name in cells):
            new_name = f"{prefix}{new_name}"
        renamed[new_name] = None if isinstance(cell, float) and not math.isfinite(cell) else cell
    return renamed


def to_json(value: Any, compact: bool = False) -> str:
    """Hangul stays readable, and whatever would steer a terminal is escaped."""
    separators = (",", ":") if compact else None
    return escape_controls(
        json.dumps(value, ensure_ascii=False, default=str, separators=separators)
    )


def escape_controls(text: str) -> str:
    return CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
