"""What is shown to people: users' text made fit to show, and progress bars."""

import unicodedata
from collections.abc import Iterable
from typing import Any

import regex
from tqdm import tqdm

# What steers a terminal or a page's direction, or cannot be stored in XML or UTF-8.
CONTROL = regex.compile(r"[[\p{Cc}\p{Bidi_Control}\p{Cs}\ufffe\uffff]--[\t\n\r]]", regex.V1)
_SPACE = regex.compile(r"\s+")


def printable(text: object, one_line: bool = True) -> str:
    r"""Spell control characters out, as in `\x1b`. In `one_line`, any white space is one space."""
    shown = _SPACE.sub(" ", str(text)) if one_line else str(text)
    return CONTROL.sub(lambda match: ascii(match[0])[1:-1], shown)


def label_name(cell: object) -> str:
    """Return the class that a cell names. A table without whole numbers holds 1 as 1.0."""
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return unicodedata.normalize("NFC", str(cell).strip())


def progress(
    description: str, items: Iterable | None = None, unit: str = "text", **settings: Any
) -> tqdm:
    """Return a bar for work that takes a while. It is shown only on a terminal."""
    return tqdm(items, description, **{"unit": unit, "delay": 2, "disable": None} | settings)
