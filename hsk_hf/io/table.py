"""What every reader gives: named columns, and rows that know where they stood."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from hsk_hf.errors import InputError
from hsk_hf.io.files import read_lines
from hsk_hf.options import ReadOptions
from hsk_hf.text.display import label_name

# How many rows show what a table is like. A header lies among them, under any title.
HEAD_ROWS = 30
# A blank that says that nobody has looked at the row, and so not that it has none of the labels.
UNSEEN = float("nan")

BLANK = "-"

# A spreadsheet would run a cell that begins so, unless it is only a number. Earlier apostrophes
# count too, so that escaping can be undone.
_FORMULA = re.compile(r"'*+(?![-+]?[\d.]++$)(\s*+[-=+@＝＋－＠]|[\t\r])")

Cells = dict[str, Any]
Row = tuple[str, Cells]  # Where the row is, for messages, and its cells.


class Source(NamedTuple):
    """A file or a folder, with how it is to be read."""

    name: str  # As the user knows it; the path may lead to an unpacked copy.
    path: Path
    options: ReadOptions
    splits: Sequence[str]  # Where there are splits, the first of these that exists is read.

    def lines(self) -> Iterator[str]:
        return read_lines("-" if self.name == "-" else self.path, self.options.encoding, self.name)


@dataclass
class Table:
    """Named columns, and a stream of rows."""

    name: str
    columns: list[str]
    rows: Iterator[Row]
    class_names: dict[str, list[str]] = field(default_factory=dict)
    has_trees: bool = False  # Its rows hold parsed sentences, which are no column of the user's.

    # Columns that the reader adds from around the rows. They are texts or labels only by name.
    inherited: set[str] = field(default_factory=set)
    options_used: set[str] = field(default_factory=set)  # Of those that suit only some formats.

    def using(self, *options: str) -> "Table":
        """Note the fields of `ReadOptions` that this format has a use for."""
        self.options_used.update(options)
        return self

    def head(self) -> list[Cells]:
        """Return the first rows, which stay in `rows`."""
        first = list(itertools.islice(self.rows, HEAD_ROWS))
        self.rows = itertools.chain(first, self.rows)
        return [cells for _, cells in first]

    def with_keys_as_columns(self) -> "Table":
        """Take the columns from the first rows, for a format that has no header."""
        self.columns = list(dict.fromkeys(itertools.chain.from_iterable(self.head())))
        if not self.columns:
            raise InputError(f"{self.name} is empty")
        return self.using("encoding")


def is_blank(cell: object) -> bool:
    return cell is None or cell != cell or (isinstance(cell, str) and not cell.strip())


def cell_text(cell: object) -> str:
    return "" if is_blank(cell) else str(cell)


def cell_name(cell: object) -> str:
    """Return the name of the group that a cell puts its row in."""
    return BLANK if is_blank(cell) else label_name(cell)


def cell_of(row: Cells, column: str) -> Any:
    """Return a row's cell. `labels.binary` is a column, or the field `binary` of `labels`."""
    if column in row:
        return row[column]
    cell: Any = row
    for key in column.split("."):
        cell = cell.get(key) if isinstance(cell, dict) else None
    return cell


def escape_formula(text: str) -> str:
    """Put an apostrophe before a CSV cell that a spreadsheet would run."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_formula(text: str) -> str:
    """Undo `escape_formula`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text, 1) else text
