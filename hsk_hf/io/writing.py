"""Write a file so that a failure loses nothing, and say in one line why a write failed."""

import contextlib
import errno
import json
import os
import stat
import traceback
import uuid
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout
from safetensors import SafetensorError

from hsk_hf.errors import InputError, WriteError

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
