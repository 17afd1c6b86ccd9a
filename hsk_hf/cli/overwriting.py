"""Refuses a command that would write over a file that it reads.

A command writes to `--output` or standard output, and to the folder `--out`. Any other argument
may name something that it reads, so a new command or option is covered without a line here.
"""

import os
import stat
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hsk_hf.cli.command import Command
from hsk_hf.errors import InputError
from hsk_hf.io.files import user_path
from hsk_hf.io.readers import folder
from hsk_hf.io.texts import EVALUATION_SPLITS, TRAINING_SPLITS
from hsk_hf.options import ReadOptions
from hsk_hf.saving.folders import CLASSIFIER_FILES, RECORD, Record
from hsk_hf.saving.locations import SHIPPED_BASE, SHIPPED_MODELS, SHIPPED_PARSER

# The first of these that a command has is the model that it continues, which `--out` may replace.
MODELS = ("from_model", "model", "base", "parser", "prior", "teacher")
# The metavars and names of the arguments that take neither a choice nor something to read.
NOT_READ = ("TEXT", "C", "COLUMN", "NAME", "TASK", "QUERY", "encoding", "output", "out")


def check_outputs(command: Command, arguments: dict[str, Any]) -> None:
    """Raise `InputError` if an output of the command is one of its inputs."""
    output = arguments.get("output") or "-"
    targets = {_file_id(sys.stdout): "standard output"}
    if output != "-":
        targets[_file_id(user_path(output))] = "--output"
    if arguments.get("out"):
        out = user_path(arguments["out"])
        targets |= {_file_id(out / name): "--out" for name in Record.read(out).files}
        arguments = arguments | {next((name for name in MODELS if name in arguments), "out"): None}
    targets.pop(None, None)
    for file in _files_read(command, arguments) if targets else ():
        if target := targets.get(_file_id(file)):
            name = "standard input" if file is sys.stdin else file
            raise InputError(f"{target} would overwrite {name}, which is an input; write elsewhere")


def _files_read(command: Command, arguments: dict[str, Any]) -> Iterator[Any]:
    models = [*SHIPPED_MODELS.values(), SHIPPED_BASE, SHIPPED_PARSER]
    chosen = ReadOptions(config=arguments.get("config"), split=arguments.get("split"))
    for action in command.arguments.values():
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
                    yield from folder.files(user_path(value), options, splits)
    yield from (m / x for m in models for x in ("", *CLASSIFIER_FILES, RECORD))


def _file_id(file: Any) -> tuple[int, int] | None:
    """Identifies a regular file by its path or stream, whatever links lead to it."""
    try:
        found = file.stat() if isinstance(file, Path) else os.fstat(file.fileno())
    except (OSError, ValueError, AttributeError):  # It does not exist, or is closed.
        return None
    return (found.st_dev, found.st_ino) if stat.S_ISREG(found.st_mode) else None
