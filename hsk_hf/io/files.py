"""Read a user's text file, and write files so that a failure loses nothing."""

import bz2
import contextlib
import errno
import gzip
import io
import json
import lzma
import math
import os
import re
import stat
import sys
import traceback
import uuid
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes
from filelock import FileLock, Timeout
from huggingface_hub.errors import HTTPError
from safetensors import SafetensorError

from hsk_hf.errors import InputError, WriteError

# charset-normalizer's statistics take slang for noise, so only valid decoding is left to decide.
_BY_VALIDITY: dict[str, Any] = {
    "cp_isolation": ["utf_8", "utf_16", "cp949"],
    "steps": 1,
    "chunk_size": 1,
    "threshold": math.inf,
    "preemptive_behaviour": False,
}
COMPRESSIONS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".xz": lzma.open, ".bz2": bz2.open}
DAMAGED_ARCHIVE = (EOFError, gzip.BadGzipFile, lzma.LZMAError, zlib.error)
BUFFER_BYTES = 1 << 20
# The buffer may end inside a character: leave out what follows its last space, or UTF-16's mark.
_WHOLE_CHARACTERS = re.compile(rb"(?s)\xff\xfe|\xfe\xff|.{4000,}\s|.*")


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
        raw = stack.enter_context(io.BufferedReader(file, BUFFER_BYTES))
        try:
            if encoding is None:
                start = _WHOLE_CHARACTERS.match(raw.peek())[0]  # type: ignore[index]
                best = from_bytes(start, **_BY_VALIDITY).best()
                if best is None:
                    raise InputError(f"{name} is not UTF-8, UTF-16 or CP949; name its --encoding")
                encoding = best.encoding
            for line in io.TextIOWrapper(raw, encoding):
                yield line.removeprefix("\ufeff") or "\n"
        except (UnicodeError, LookupError) as error:
            raise InputError(f"cannot read {name} ({error}); name its --encoding") from error
        except DAMAGED_ARCHIVE as error:
            raise InputError(f"cannot unpack {name}: {error}") from error


def user_path(name: str | os.PathLike) -> Path:
    """Return a path with its `~` expanded. `Path.expanduser` fails on a name like `~$a.xlsx`."""
    return Path(os.path.expanduser(name))  # noqa: PTH111


def existing(source: str | os.PathLike) -> Path:
    """Return the path of a file, or say that there is none."""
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
    """Return the value. An error names the line, counted from `first_line`, but not the file."""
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
    if (
        text.count("[") + text.count("{") - text.count("}, {") > MAX_DEPTH
        and _depth(value) > MAX_DEPTH
    ):
        raise too_deep
    return value


def _depth(value: object) -> int:
    depth, level = 0, [value]
    while nested := [item for item in level if isinstance(item, list | dict)]:
        level = [x for item in nested for x in (item.values() if isinstance(item, dict) else item)]
        depth += 1
    return depth


LOCK = ".hsk.lock"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a new, empty file, which replaces `path` if the block ends without an error.

    Close it inside the block, since Windows cannot move an open file. Whatever wrote it, it gets
    the permissions of the file that it replaces, or else those that the umask gives.
    """
    temporary = path.with_name(f".hsk-{uuid.uuid4().hex}.partial")
    with explaining_failed_writes(path):
        try:
            temporary.touch(exist_ok=False)
        except OSError as error:
            raise WriteError(f"cannot write {path}: {error.strerror}") from error
        try:
            mode = stat.S_IMODE((path if path.exists() else temporary).stat().st_mode)
            set_mode(temporary, mode | stat.S_IWUSR)  # Private while it is written, too.
            yield temporary
            set_mode(temporary, mode)
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)


@contextlib.contextmanager
def locked(folder: Path, conflict: str) -> Iterator[None]:
    """Keep other runs out. The system holds the lock, so a killed run leaves none that blocks."""
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / LOCK, blocking=False, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(conflict) from None
    try:
        yield
    finally:
        # Deleted while it is held, lest it be the next run's. Windows deletes it on release.
        with contextlib.suppress(OSError):
            (folder / LOCK).unlink()
        lock.release()
        with contextlib.suppress(OSError):  # Only folders that stayed empty go.
            for path in made:
                path.rmdir()


def write_json(path: Path, content: object) -> None:
    """Replace a JSON file in one step."""
    with replacing(path) as temporary:
        temporary.write_text(json.dumps(content), encoding="utf-8")


@contextlib.contextmanager
def explaining_failed_writes(place: str | os.PathLike) -> Iterator[None]:
    """Turn a full disk into a `WriteError`. Python, safetensors and torch each have their own."""
    try:
        yield
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        raise WriteError(f"cannot write {error.filename or place}: {error.strerror}") from error
    except SafetensorError as error:
        if "while serializing" not in str(error):
            raise
        raise WriteError(f"cannot write {place}: {error}") from error
    except RuntimeError as error:
        if not _comes_from_torch_save(error):
            raise
        raise WriteError(f"cannot write {place}: torch.save failed; is the disk full?") from error


def _comes_from_torch_save(error: BaseException) -> bool:
    """Its message does not name the cause, and differs with the place where the write stopped."""
    return any(
        (frame.f_globals.get("__name__"), frame.f_code.co_name) == ("torch.serialization", "save")
        for frame, _ in traceback.walk_tb(error.__traceback__)
    )


def set_mode(path: Path, mode: int) -> None:
    with contextlib.suppress(PermissionError):  # FAT and some network drives have no modes.
        path.chmod(mode)


# The errors of the Hub's HTTP client, such as a refused connection, are no OSErrors.
NETWORK_ERRORS = (OSError, HTTPError)
