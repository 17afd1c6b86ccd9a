"""The formats of results, where they go, and the check that no result overwrites an input.

A command writes to `--output` or standard output, and to the folder `--out`. Any other argument
may name something that it reads, so the check covers a new command or flag without a line here.
"""

import contextlib
import functools
import itertools
import logging
import os
import stat
import sys
from argparse import Action
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

from hsk_hf.apps.corpus.pages import write_tree_page
from hsk_hf.errors import InputError
from hsk_hf.io import page
from hsk_hf.io.files import explaining_failed_writes, replacing, user_path
from hsk_hf.io.readers import EVALUATION_SPLITS, TRAINING_SPLITS, folder
from hsk_hf.io.table import Source
from hsk_hf.io.writers import annotations, conllu, tables, terminal
from hsk_hf.options import ReadOptions
from hsk_hf.saving.folders import CLASSIFIER_FILES, RECORD, Record
from hsk_hf.saving.locations import SHIPPED_BASE, SHIPPED_MODELS, SHIPPED_PARSER
from hsk_hf.text.document import Document

logger = logging.getLogger(__name__)

_TEXT: Any = {"encoding": "utf-8", "errors": "backslashreplace", "newline": ""}
# The first of these that a command has is the model that it continues, which `--out` may replace.
MODELS = ("from_model", "model", "base", "parser", "prior", "teacher", "aspect_model")
# The metavars and names of the arguments that take neither a choice nor something to read.
NOT_READ = ("TEXT", "C", "COLUMN", "NAME", "TASK", "QUERY", "encoding", "output", "out")


# A new format is a function and a line here.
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
    "html": write_tree_page,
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


@contextlib.contextmanager
def output_stream(name: str | None) -> Iterator[TextIO]:
    """Open standard output, or a file that is replaced only once all of it is written."""
    if name is None or name == "-":
        sys.stdout.reconfigure(**_TEXT)  # type: ignore[union-attr]
        with explaining_failed_writes("the output"):
            yield sys.stdout
            sys.stdout.flush()
        return
    path = user_path(name)
    if not path.parent.is_dir() or path.is_dir():
        cause = "it is a folder" if path.is_dir() else f"there is no folder {path.parent}"
        raise InputError(f"cannot write {name}: {cause}")
    if path.exists() and not path.is_file():  # A device or a pipe.
        with explaining_failed_writes(name), path.open("w", **_TEXT) as stream:
            yield stream
        return
    with replacing(path := path.resolve()) as temporary:
        try:
            with temporary.open("w", **_TEXT) as stream:
                yield stream
        except (InputError, KeyboardInterrupt):
            _keep_unfinished(temporary, path)
            raise


def show(result: dict[str, Any], summary: Callable[[Any], str], as_json: bool) -> None:
    """Print a result as JSON, or else its `summary`."""
    with output_stream(None) as stream:
        print(tables.to_json(result) if as_json else summary(result), file=stream)


def _keep_unfinished(temporary: Path, path: Path) -> None:
    """Move partial output to a free name beside `path`."""
    if temporary.stat().st_size > len("\ufeff".encode()):
        names = (
            f"{path.name}{f'.{number}' * (number > 1)}.partial" for number in itertools.count(1)
        )
        kept = next(free for free in map(path.with_name, names) if not free.exists())
        temporary.rename(kept)
        logger.warning("the rows that were done are in %s", kept)


def check_outputs(actions: Iterable[Action], arguments: dict[str, Any]) -> None:
    """Raise `InputError` if an output of a command is one of its inputs."""
    output = arguments.get("output") or "-"
    targets = {_file_id(sys.stdout): "standard output"}
    if output != "-":
        targets[_file_id(user_path(output))] = "--output"
    if arguments.get("out"):
        out = user_path(arguments["out"])
        targets |= {_file_id(out / name): "--out" for name in Record.read(out).files}
        arguments = arguments | {next((name for name in MODELS if name in arguments), "out"): None}
    targets.pop(None, None)
    for file in _files_read(actions, arguments) if targets else ():
        if target := targets.get(_file_id(file)):
            name = "standard input" if file is sys.stdin else file
            raise InputError(f"{target} would overwrite {name}, which is an input; write elsewhere")


def _files_read(actions: Iterable[Action], arguments: dict[str, Any]) -> Iterator[Path | TextIO]:
    """Yield each file that the arguments may name, and the files of every model in use."""
    models = [*SHIPPED_MODELS.values(), SHIPPED_BASE, SHIPPED_PARSER]
    chosen = ReadOptions(config=arguments.get("config"), split=arguments.get("split"))
    for action in actions:
        name = action.dest
        if action.choices or name in NOT_READ or action.metavar in NOT_READ:
            continue
        given = arguments.get(name)
        options = chosen if name in ("input", "data") else ReadOptions()
        splits = EVALUATION_SPLITS if name == "input" else TRAINING_SPLITS
        for value in given if isinstance(given, list) else [given]:
            if value and isinstance(value, str):
                if name in MODELS:
                    models.append(user_path(value))
                elif value == "-":
                    yield sys.stdin
                else:
                    yield from folder.files(Source(value, user_path(value), options, splits))
    yield from (model / file for model in models for file in ("", *CLASSIFIER_FILES, RECORD))


def _file_id(file: Path | TextIO) -> tuple[int, int] | None:
    """Return a regular file's device and inode, which are the same through any link."""
    try:
        status = file.stat() if isinstance(file, Path) else os.fstat(file.fileno())
    except (OSError, ValueError, AttributeError):  # It does not exist, or is closed.
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
