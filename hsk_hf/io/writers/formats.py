"""The formats that answers are written in. A new one is a function and a line here."""

import functools
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import TextIO

from hsk_hf.errors import InputError
from hsk_hf.io import page
from hsk_hf.io.writers import annotations, conllu, tables, terminal
from hsk_hf.text.document import Document

Writer = Callable[[Iterable[Document], TextIO], None]

FOR_LABELS: dict[str, Writer] = {
    "text": terminal.write_text,
    "jsonl": tables.write_jsonl,
    "json": tables.write_array,
    "csv": tables.write_csv,
    "tsv": functools.partial(tables.write_csv, delimiter="\t"),
    "xlsx": tables.write_xlsx,
    "html": page.write_phrase_page,
    "conll": annotations.write_conll,
    "conllu": conllu.write_conllu,
    "label-studio": annotations.write_label_studio,
}
FOR_PARSES: dict[str, Writer] = {
    "text": terminal.write_parses,
    "jsonl": tables.write_jsonl,
    "json": tables.write_array,
    "conllu": conllu.write_conllu,
    "brat": annotations.write_brat,
    "html": page.write_tree_page,
    "label-studio": annotations.write_label_studio,
}
WITHOUT_PHRASES = ("text", "jsonl", "json", "csv", "tsv", "xlsx")
_OTHER_SUFFIXES = {"ann": "brat", "ndjson": "jsonl", "htm": "html"}
# Their readers would choke on a terminal's text.
_FOREIGN_SUFFIXES = ("parquet", "xls", "xlsm", "xlsb", "ods", "docx", "pdf", "xml", "gz", "zip")


def choose_format(named: str | None, output: str | None, writers: Collection[str]) -> str:
    """Return the format that is named, or else that of the output's suffix, or else text."""
    suffix = Path(output or "").suffix.lower().removeprefix(".")
    chosen = named or _OTHER_SUFFIXES.get(suffix, suffix)
    if chosen not in writers and chosen in (*FOR_LABELS, *FOR_PARSES, *_FOREIGN_SUFFIXES):
        raise InputError(f"cannot write .{suffix}; the formats are {', '.join(writers)}")
    if chosen == "xlsx" and output in (None, "-"):
        raise InputError("a workbook needs --output FILE")
    return chosen if chosen in writers else "text"
