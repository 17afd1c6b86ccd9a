"""Any table that a user may have, as a stream of rows. A new format is a file and a line here."""

import importlib
import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from hsk_hf.errors import InputError
from hsk_hf.io.files import user_path
from hsk_hf.io.table import Source, Table
from hsk_hf.options import ReadOptions

if TYPE_CHECKING:
    import datasets
    import pandas

Data: TypeAlias = "str | os.PathLike | pandas.DataFrame | datasets.Dataset | datasets.DatasetDict"

# The module whose `read` opens each suffix. They are imported late, since a run needs only one.
READERS = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), "text"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json_rows"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls"), "workbook"),
    ".conllu": "conllu",
    ".parquet": "parquet",
    **dict.fromkeys((".gz", ".xz", ".bz2", ".zip"), "archive"),
}
_HUB_ID = re.compile(r"\w[\w.-]*/[\w.-]+")


def open_table(data: Data, options: ReadOptions, splits: Sequence[str]) -> Table:
    """Open a file, a folder, a Hub id, a DataFrame or a `datasets` object.

    `splits` are tried in order.
    """
    if not isinstance(data, str | os.PathLike):
        return _reader("dataset").read_object("the dataset", data, options, splits)
    return open_source(Source(str(data), user_path(data)), options, splits)


def open_source(source: Source, options: ReadOptions, splits: Sequence[str]) -> Table:
    suffix = source.path.suffix.lower()
    if source.path.is_dir():
        return _reader("folder").read(source, options, splits)
    if not source.path.exists() and source.name != "-":
        if suffix in READERS or not _HUB_ID.fullmatch(source.name):
            raise InputError(f"there is no file {source.name}")
        return _reader("dataset").read(source, options, splits)
    return _reader(READERS.get(suffix, "text")).read(source, options, splits)


def _reader(module: str) -> Any:
    return importlib.import_module(f"{__name__}.{module}")
