"""Open any table that a user may have, as a stream of rows.

A new format is a module with `read(source, options, splits)`, and a line in `READERS`.
"""

import importlib
import os
import re
from collections.abc import Sequence
from types import ModuleType
from typing import TYPE_CHECKING, TypeAlias

from hsk_hf.errors import InputError
from hsk_hf.io.files import user_path
from hsk_hf.io.table import Source, Table
from hsk_hf.options import ReadOptions

if TYPE_CHECKING:
    import datasets
    import pandas

Data: TypeAlias = "str | os.PathLike | pandas.DataFrame | datasets.Dataset | datasets.DatasetDict"

# The module that opens each suffix. They are imported late, since a run needs only one.
READERS = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), "text"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json_rows"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "workbook"),
    ".conllu": "conllu",
    ".parquet": "typed",
    **dict.fromkeys((".gz", ".xz", ".bz2", ".zip"), "archive"),
}
# A file's first bytes overrule its suffix. `archive` passes a zipped workbook on.
_SIGNATURES = {b"\xd0\xcf\x11\xe0": "workbook", b"PK\x03\x04": "archive", b"PAR1": "typed"}
_HUB_ID = re.compile(r"\w[\w.-]*/[\w.-]+")


def open_table(data: Data, options: ReadOptions, splits: Sequence[str]) -> Table:
    """Open a file, a folder, a Hub id, a DataFrame or a `datasets` object.

    Where there are splits, the first of `splits` that exists is read.
    """
    if not isinstance(data, str | os.PathLike):
        return _reader("dataset").read_object("the dataset", data, options, splits)
    return open_source(Source(str(data), user_path(data)), options, splits)


def open_source(source: Source, options: ReadOptions, splits: Sequence[str]) -> Table:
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
        if suffix in READERS or not _HUB_ID.fullmatch(source.name):
            raise InputError(f"there is no file {source.name}")
        module = "dataset"
    table = _reader(module).read(source, options, splits)
    return table.using("encoding") if table.has_trees else table


def _reader(module: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{module}")
