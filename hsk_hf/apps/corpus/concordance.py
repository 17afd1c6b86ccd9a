"""The matches of a search, and their counts."""

import functools
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any, TextIO

from hsk_hf.io.page import write_page
from hsk_hf.io.writers import sheets
from hsk_hf.io.writers.records import write_records
from hsk_hf.io.writers.terminal import styles, words_of
from hsk_hf.text.display import printable

CONTEXT_WIDTH = 36  # In a terminal's columns, of which a syllable takes two.

Records = Iterable[dict[str, Any]]
Counts = Callable[[], list[dict[str, Any]]]  # To be called when the matches have all been read.


def _fitted(text: str) -> tuple[str, int]:
    """As much of its start as fits, and the columns that remain."""
    room = CONTEXT_WIDTH
    for at, letter in enumerate(text):
        if (width := 1 + (unicodedata.east_asian_width(letter) in "WF")) > room:
            return text[:at], room
        room -= width
    return text, room


def write_text(matches: Records, counts: Counts, stream: TextIO) -> None:
    bold, _, plain = styles(stream)
    for one in matches:
        left, room = _fitted(words_of(unicodedata.normalize("NFC", one["left"]))[::-1])
        match, (right, _) = words_of(one["match"]), _fitted(words_of(one["right"]))
        line = f"{one['row']:>7}  {' ' * room}{left[::-1]} {bold}[{match}]{plain} {right}"
        stream.write(line.rstrip() + "\n")


def write_rows(name: str, records: Records, counts: Counts, stream: TextIO) -> None:
    write_records(name, records, stream)


def write_xlsx(records: Records, counts: Counts, stream: TextIO) -> None:
    sheets.xlsx_records(records, stream, counts=(one for _ in [0] for one in counts()))


def write_html(matches: Records, counts: Counts, stream: TextIO) -> None:
    def shown(one: dict[str, Any]) -> dict[str, str]:
        return {printable(k): "" if x is None else printable(x) for k, x in one.items()}

    write_page("search", stream, map(shown, matches), lambda: {"counts": counts()})


FOR_MATCHES: dict[str, Any] = {
    "text": write_text,
    **{name: functools.partial(write_rows, name) for name in ("jsonl", "csv", "tsv")},
    "xlsx": write_xlsx,
    "html": write_html,
}
