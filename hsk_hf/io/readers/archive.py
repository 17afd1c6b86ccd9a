"""Compressed files and ZIP archives, which are read as what they hold."""

import shutil
import tempfile
import weakref
import zipfile
from collections.abc import Sequence
from pathlib import Path

from hsk_hf.errors import InputError
from hsk_hf.io import readers
from hsk_hf.io.files import COMPRESSIONS, DAMAGED_ARCHIVE
from hsk_hf.io.table import Source, Table
from hsk_hf.options import ReadOptions

MAX_UNPACKED_BYTES = 2 << 30
CHUNK_BYTES = 1 << 24


def read(source: Source, options: ReadOptions, splits: Sequence[str]) -> Table:
    folder = Path(tempfile.mkdtemp(prefix="hsk-"))
    try:
        unpack = _unzip if source.path.suffix.lower() == ".zip" else _decompress
        try:
            inner = unpack(source, folder)
        except InputError:
            raise
        except (*DAMAGED_ARCHIVE, zipfile.BadZipFile, OSError, RuntimeError, ValueError) as error:
            raise InputError(f"cannot unpack {source.name}: {error}") from error
        if inner.suffix.lower() in (".zip", ".tar", *COMPRESSIONS):
            raise InputError(f"{source.name} holds another archive; unpack it first")
        table = readers.open_source(Source(source.name, inner), options, splits)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    table.rows = (row for row in table.rows)
    weakref.finalize(table.rows, shutil.rmtree, folder, ignore_errors=True)
    return table


def check_unpacked_size(name: str, size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        limit = MAX_UNPACKED_BYTES >> 30
        raise InputError(f"{name} unpacks to more than the limit of {limit} GiB; unpack it first")


def _unzip(source: Source, folder: Path) -> Path:
    """Korean Windows writes the names in CP949."""
    with zipfile.ZipFile(source.path) as archive:
        check_unpacked_size(source.name, sum(one.file_size for one in archive.infolist()))
        for member in archive.infolist():
            if not member.flag_bits & 0x800:
                member.filename = member.filename.encode("cp437").decode("cp949", "replace")
            if not member.filename.startswith("__MACOSX"):
                archive.extract(member, folder)
    while folder.is_dir() and len(entries := list(folder.glob("[!.]*"))) == 1:
        folder = entries[0]
    return folder


def _decompress(source: Source, folder: Path) -> Path:
    inner = folder / source.path.stem
    with COMPRESSIONS[source.path.suffix.lower()](source.path) as packed, inner.open("wb") as plain:
        while chunk := packed.read(CHUNK_BYTES):
            check_unpacked_size(source.name, plain.tell() + len(chunk))
            plain.write(chunk)
    return inner
