"""Compressed files and ZIP archives, which are read as what they hold."""

import contextlib
import shutil
import tempfile
import weakref
import zipfile
from collections.abc import Sequence
from pathlib import Path

from hsk_hf.errors import InputError
from hsk_hf.io import readers
from hsk_hf.io.files import COMPRESSIONS, DAMAGED_ARCHIVE
from hsk_hf.io.readers.folder import MAX_FILES, check_count
from hsk_hf.io.table import Source, Table
from hsk_hf.options import ReadOptions

MAX_UNPACKED_BYTES = 2 << 30
CHUNK_BYTES = 1 << 24
_DAMAGED = (*DAMAGED_ARCHIVE, zipfile.BadZipFile, OSError, RuntimeError, ValueError)


def read(source: Source, options: ReadOptions, splits: Sequence[str]) -> Table:
    """Unpack into a temporary folder, which lasts as long as the table's rows."""
    suffix = source.path.suffix.lower()
    if _is_workbook(source.path):
        from hsk_hf.io.readers import workbook

        return workbook.read(source, options, splits)
    folder = Path(tempfile.mkdtemp(prefix="hsk-"))
    try:
        unpack = _decompress if suffix in COMPRESSIONS else _unzip
        try:
            inner = unpack(source, folder)
        except InputError:
            raise
        except _DAMAGED as error:
            raise InputError(f"cannot unpack {source.name}: {error}") from error
        if _holds_archive(inner):
            raise InputError(f"{source.name} holds another archive; unpack it first")
        table = readers.open_source(Source(source.name, inner), options, splits)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    table.rows = (row for row in table.rows)
    weakref.finalize(table.rows, shutil.rmtree, folder, ignore_errors=True)
    return table


def check_size(name: str, archive: zipfile.ZipFile) -> None:
    """Refuse a ZIP file that holds too much."""
    check_count(name, len(archive.infolist()), MAX_FILES, "files")
    _check_bytes(name, sum(member.file_size for member in archive.infolist()))


def _is_workbook(path: Path) -> bool:
    """A workbook that is too damaged to list is known by its suffix."""
    with contextlib.suppress(*_DAMAGED), zipfile.ZipFile(path) as archive:
        return not {"[Content_Types].xml", "content.xml"}.isdisjoint(archive.namelist())
    return readers.READERS.get(path.suffix.lower()) == "workbook"


def _holds_archive(path: Path) -> bool:
    """An archive in an archive could hold itself, or get round the limit."""
    return any(
        file.suffix.lower() in (".zip", ".tar", *COMPRESSIONS)
        or (zipfile.is_zipfile(file) and not _is_workbook(file))
        for file in ([path] if path.is_file() else path.rglob("*"))
    )


def _check_bytes(name: str, size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        limit = MAX_UNPACKED_BYTES >> 30
        raise InputError(f"{name} unpacks to more than the limit of {limit} GiB; unpack it first")


def _unzip(source: Source, folder: Path) -> Path:
    """Return the file or the folder inside. Korean Windows writes the names in CP949."""
    with zipfile.ZipFile(source.path) as archive:
        check_size(source.name, archive)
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
            _check_bytes(source.name, plain.tell() + len(chunk))
            plain.write(chunk)
    return inner
