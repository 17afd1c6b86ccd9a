"""Open any table that a user may have, as a stream of rows or of documents.

A new format is a module with `read(source)`, and a line in `READERS`.
"""

import importlib
import logging
import os
import re
from collections.abc import Iterator, Sequence

from hsk_hf.errors import InputError
from hsk_hf.io.files import user_path
from hsk_hf.io.headings import text_columns
from hsk_hf.io.parses import SENTENCES
from hsk_hf.io.table import Cells, Source, Table, cell_of, cell_text
from hsk_hf.options import Data, ReadOptions, split_revision
from hsk_hf.text.document import Document
from hsk_hf.text.words import check_text

logger = logging.getLogger(__name__)

TRAINING_SPLITS = ("train",)
EVALUATION_SPLITS = ("test", "validation", "dev")

# The module that opens each suffix. They are imported late, since a run needs only one.
READERS = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), "text"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json_rows"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "workbook"),
    ".conllu": "conllu",
    ".parquet": "typed",
    **dict.fromkeys((".gz", ".xz", ".bz2", ".zip"), "folder"),
}
# A file's first bytes overrule its suffix. `folder` passes a zipped workbook on.
_SIGNATURES = {b"\xd0\xcf\x11\xe0": "workbook", b"PK\x03\x04": "folder", b"PAR1": "typed"}
_HUB_ID = re.compile(r"\w[\w.-]*/[\w.-]+")


def open_table(data: Data, options: ReadOptions, splits: Sequence[str]) -> Table:
    """Open a file, a folder, a Hub id, a DataFrame or a `datasets` object.

    Where there are splits, the first of `splits` that exists is read.
    """
    if not isinstance(data, str | os.PathLike):
        from hsk_hf.io.readers.typed import read_object

        return read_object("the dataset", data, options.split, splits)
    return open_source(Source(str(data), user_path(data), options, splits))


def open_source(source: Source) -> Table:
    """Open a path or a Hub id with the reader that suits it."""
    suffix = source.path.suffix.lower()
    module = READERS.get(suffix, "text")
    if source.name == "-":
        module = "text"
    elif source.path.is_dir():
        module = "folder"
    elif source.path.is_file():  # A pipe can be read only once.
        with source.path.open("rb") as file:
            module = _SIGNATURES.get(file.read(4), module)
    elif not source.path.exists():
        if suffix in READERS or not _HUB_ID.fullmatch(split_revision(source.name)[0]):
            raise InputError(f"there is no file {source.name}")
        module = "typed"
    return importlib.import_module(f"{__name__}.{module}").read(source)


def read_documents(
    source: Data, options: ReadOptions, splits: Sequence[str], with_trees: bool = False
) -> Iterator[Document]:
    """Yield each row's text, with all its cells. A row without text keeps its place.

    The trees of CoNLL-U are a cell only `with_trees`.
    """
    table = open_table(source, options, splits)
    if splits != TRAINING_SPLITS:  # `--unlabeled` shares the options of the labelled file.
        refuse_unused_options(table, options)
    columns = text_columns(table, options)
    sole = columns[0] if len(columns) == 1 else None

    def documents() -> Iterator[Document]:
        lacking = []
        for where, row in table.rows:
            text = text_of(table, where, row, columns)
            if not text.strip():
                lacking.append(where)
            cells = dict.fromkeys(table.columns) | row
            if table.has_trees and not with_trees:
                del cells[SENTENCES]
            yield Document(text, cells=cells, text_column=sole)
        if lacking:
            logger.warning("%s: found %s without text", table.name, counted_rows(lacking))

    return documents()


def refuse_unused_options(table: Table, options: ReadOptions) -> None:
    """Refuse an option that the table's format has no use for, rather than ignore it."""
    for name in ("no_header", "encoding", "config", "split"):
        if getattr(options, name) and name not in table.options_used:
            raise InputError(f"--{name.replace('_', '-')} has no meaning for {table.name}")


def text_of(table: Table, where: str, row: Cells, columns: Sequence[str]) -> str:
    """Return a row's text. A line break joins columns, so no phrase runs from title into body."""
    parts = []
    for cell in (cell_of(row, column) for column in columns):
        if isinstance(cell, list | dict | bytes):
            raise InputError(f"{table.name}, {where}: the text is a {type(cell).__name__}")
        parts.append(cell if isinstance(cell, str) else cell_text(cell))
    return check_text("\n".join(filter(None, parts)), f"{table.name}, {where}: the text")


def counted_rows(places: Sequence[str]) -> str:
    """Return how many rows there are, and where the first few stand, for a message."""
    shown = ", ".join(places[:3]) + (", ..." if len(places) > 3 else "")
    return f"{len(places)} row{'s' * (len(places) > 1)} ({shown})"
