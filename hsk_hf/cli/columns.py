"""Columns that line up in a terminal, where Hangul is twice as wide."""

import unicodedata
from collections.abc import Sequence
from typing import Any


def table(rows: Sequence[Sequence[Any]], numbers: bool = True) -> str:
    """With `numbers`, every column but the first is aligned on the right."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        gaps = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = [
            f"{gap}{cell}" if numbers and column else f"{cell}{gap}"
            for column, (gap, cell) in enumerate(zip(gaps, row, strict=True))
        ]
        lines.append("  ".join(cells).rstrip())
    return "\n".join(lines)


def _width(cell: Any) -> int:
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in str(cell))
