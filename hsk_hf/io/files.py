"""Open a user's text file, or standard input."""

import bz2
import contextlib
import gzip
import io
import json
import lzma
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from hsk_hf.errors import InputError

# In order of preference: much valid UTF-8 is valid CP949 too, but hardly ever the reverse.
ENCODINGS = ["utf_8", "utf_16", "cp949"]
COMPRESSIONS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".xz": lzma.open, ".bz2": bz2.open}
DAMAGED_ARCHIVE = (EOFError, gzip.BadGzipFile, lzma.LZMAError, zlib.error)
SAMPLE_BYTES = 1 << 20
# A sample must not end inside a character: take UTF-16's mark, or all up to the last space.
_SAMPLE = re.compile(rb"(?s)\xff\xfe|\xfe\xff|.{4000,}\s|.*")


def read_lines(
    source: str | os.PathLike, encoding: str | None = None, name: str | None = None
) -> Iterator[str]:
    """Yield lines lazily, with any kind of line break as "\\n". The source "-" is the input.

    Errors call the file `name`.
    """
    name = name or str(source)
    with contextlib.ExitStack() as stack:
        if source == "-":
            file = open(sys.stdin.fileno(), "rb", 0, closefd=False)  # noqa: SIM115
        else:
            file = COMPRESSIONS.get(Path(source).suffix.lower(), open)(existing(source), "rb")
        raw = stack.enter_context(io.BufferedReader(file, SAMPLE_BYTES))
        try:
            for line in io.TextIOWrapper(raw, encoding or _encoding(raw.peek(), name)):
                yield line.removeprefix("\ufeff")
        except (UnicodeError, LookupError) as error:
            raise InputError(f"cannot read {name} ({error}); name its --encoding") from error
        except DAMAGED_ARCHIVE as error:
            raise InputError(f"cannot unpack {name}: {error}") from error


def _encoding(start: bytes, name: str) -> str:
    sample = _SAMPLE.match(start)[0]  # type: ignore[index]
    valid = {match.encoding for match in from_bytes(sample, cp_isolation=ENCODINGS, threshold=10)}
    if not valid:
        raise InputError(f"{name} is not UTF-8, UTF-16 or CP949; name its --encoding")
    return min(valid, key=ENCODINGS.index)


def user_path(name: str | os.PathLike) -> Path:
    """A path with its `~` expanded. `Path.expanduser` would fail on a name like `~$a.xlsx`."""
    return Path(os.path.expanduser(name))  # noqa: PTH111


def existing(source: str | os.PathLike) -> Path:
    path = user_path(source)
    if not path.exists():
        raise InputError(f"there is no file {source}")
    if path.is_dir():
        raise InputError(f"{source} is a folder, not a file")
    return path


def unused_folder(name: str | os.PathLike) -> Path:
    """Return the path of a new or an empty folder, and refuse any other."""
    folder = user_path(name)
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{name} already exists; name a new or an empty folder")
    return folder


# Far below Python's own limit, so that what was read can also be written.
MAX_DEPTH = 100


def parse_json(text: str, first_line: int = 1) -> Any:
    """Errors begin with the line, counted from `first_line`; the caller adds the file's name."""
    too_deep = InputError(f"line {first_line}: the JSON is nested more than {MAX_DEPTH} deep")
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise InputError(f"line {line}: not valid JSON ({error.msg})") from error
    except ValueError as error:
        raise InputError(f"line {first_line}: the JSON holds a number that is too long") from error
    except RecursionError as error:
        raise too_deep from error
    if text.count("[") + text.count("{") > MAX_DEPTH and _depth(value) > MAX_DEPTH:
        raise too_deep
    return value


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [one for one in level if isinstance(one, list | dict)]:
        level = [item for one in level for item in (one.values() if isinstance(one, dict) else one)]
        depth += 1
    return depth
