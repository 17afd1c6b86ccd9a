"""Where results go: standard output, or a file that is replaced only once all of it is written."""

import contextlib
import itertools
import logging
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TextIO

from hsk_hf.errors import InputError
from hsk_hf.io.files import user_path
from hsk_hf.io.writers.json_lines import to_json
from hsk_hf.io.writing import explaining_failed_writes, replacing

logger = logging.getLogger(__name__)

_TEXT: Any = {"encoding": "utf-8", "errors": "backslashreplace", "newline": ""}


@contextlib.contextmanager
def output_stream(name: str | None) -> Iterator[TextIO]:
    if name is None or name == "-":
        sys.stdout.reconfigure(**_TEXT)  # type: ignore[union-attr]
        with explaining_failed_writes("the output"):
            yield sys.stdout
            sys.stdout.flush()
        return
    path = user_path(name)
    if not path.parent.is_dir() or path.is_dir():
        raise InputError(f"cannot write {name}: it is a folder, or its folder does not exist")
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
    with output_stream(None) as stream:
        print(to_json(result) if as_json else summary(result), file=stream)


def _keep_unfinished(temporary: Path, path: Path) -> None:
    """Saves partial output without overwriting a file."""
    if temporary.stat().st_size > len("\ufeff".encode()):
        names = (
            f"{path.name}{f'.{number}' * (number > 1)}.partial" for number in itertools.count(1)
        )
        kept = next(one for one in map(path.with_name, names) if not one.exists())
        temporary.rename(kept)
        logger.warning("the rows that were done are in %s", kept)
