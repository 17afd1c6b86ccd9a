"""Folders and archives: all their tables, those of one split, or texts in a folder per class."""

import contextlib
import dataclasses
import itertools
import logging
import os
import re
import shutil
import tempfile
import weakref
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from hsk_hf.errors import InputError
from hsk_hf.io import readers
from hsk_hf.io.files import COMPRESSIONS, DAMAGED_ARCHIVE
from hsk_hf.io.guesses import guess_columns
from hsk_hf.io.headings import RATINGS, fold, text_columns, usual_label_column
from hsk_hf.io.readers import typed
from hsk_hf.io.table import Row, Source, Table
from hsk_hf.options import ReadOptions

logger = logging.getLogger(__name__)

MAX_TABLES = 10_000
MAX_FILES = 200_000  # Of any kind, such as the texts in a folder per class.
MAX_UNPACKED_BYTES, CHUNK_BYTES = 2 << 30, 1 << 24
SPLIT_WORDS = {
    "train": {"train", "training"},
    "validation": {"validation", "valid", "val", "dev"},
    "test": {"test", "testing"},
}
# Hidden files, Excel's locks, and what describes a dataset.
_NOT_DATA = re.compile(r"\.|~\$|__MACOSX$|(readme|licen[cs]e|dataset_infos?)\b", re.IGNORECASE)
_DAMAGED = (*DAMAGED_ARCHIVE, zipfile.BadZipFile, OSError, RuntimeError, ValueError)


def read(source: Source) -> Table:
    """Open an archive, or a folder's tables or those of one split, as one table."""
    if not source.path.is_dir():
        return _read_archive(source)
    if (parts := _parts(source)) is None:
        return typed.read(source)
    chosen = _split(source, parts)
    if chosen is not None:
        if others := sorted(x.name for x in {*parts} - {*chosen} if not _split_name(source, x)):
            logger.info("%s: read one split, and left out %s", source.name, ", ".join(others[:5]))
        parts = chosen
        source = source._replace(options=dataclasses.replace(source.options, split=None))
    if parts[0].is_dir():
        table = Table(source.name, ["text", "label", "file"], _class_rows(source, parts))
        table.using("encoding")
    else:
        table = _joined(source, parts)
    return table if chosen is None else table.using("split")


def files(source: Source) -> Iterator[Path]:
    """Yield the files that reading `source` opens, and those of its other splits."""
    if not os.path.isdir(source.path):  # noqa: PTH112 - `Path.is_dir` fails on an overlong name.
        yield source.path
    elif (parts := _parts(source)) is None:
        yield from typed.dataset_files(source.path, source.options.config)
    else:
        if (chosen := _split(source, parts)) is not None:
            parts = chosen + [part for part in parts if _split_name(source, part)]
        for part in parts:
            yield from _texts(part) if part.is_dir() else [part]


def _parts(source: Source) -> list[Path] | None:
    """Return the classes' folders, or the tables. None if the folder is one for `datasets`."""
    root, card = source.path, source.path / "README.md"
    has_configs = card.is_file() and re.search(rb"(?ms)\A---.*^configs:", card.read_bytes())
    if source.options.config is not None or has_configs or typed.is_saved_dataset(root):
        return None
    paths = list(itertools.islice(_walk(root), MAX_FILES + 1))
    _check_count(source.name, len(paths), MAX_FILES, "files")
    tables = [path for path in paths if path.suffix.lower() in readers.READERS]
    if not tables:
        if any(path.suffix == ".arrow" for path in paths):
            return None
        raise InputError(f"{source.name} holds no table, such as a .csv, .xlsx or .json file")
    holders = dict.fromkeys(path.parent for path in tables if path.suffix.lower() == ".txt")
    classes = [folder for folder in holders if folder.parent == root]
    if len(classes) < 2 or all(_split_name(source, folder) for folder in classes):
        # As in train/positive/1.txt.
        classes = [x for x in holders if x.parent.parent == root and _split_name(source, x.parent)]
    beside = [path for path in tables if path.parent == root]
    if len(classes) > 1 and not any(_split_name(source, path) for path in beside):
        return classes
    _check_count(source.name, len(tables), MAX_TABLES, "tables")
    return tables


def _check_count(name: str, count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"{name} holds more than the limit of {limit:,} {what}; name a part of it")


def _walk(root: Path) -> Iterator[Path]:
    """Yield the files in and under a folder, with 2월 before 10월. Each folder is entered once."""
    waiting, entered = [root], set()
    while waiting:
        if (real := (folder := waiting.pop()).resolve()) in entered:
            continue
        entered.add(real)
        with os.scandir(folder) as listing:
            entries = [entry for entry in listing if not _NOT_DATA.match(entry.name)]
        entries.sort(key=lambda entry: re.sub(r"\d+", lambda n: n[0].zfill(20), entry.name))
        yield from (Path(entry) for entry in entries if entry.is_file())
        waiting += (Path(entry) for entry in reversed(entries) if entry.is_dir())


def _words(source: Source, part: Path) -> set[str]:
    inner = part.relative_to(source.path)
    named = inner.parent if part.is_dir() and len(inner.parts) > 1 else inner.with_suffix("")
    return set(re.findall(r"[^\W\d_]+", str(named).lower()))


def _split_name(source: Source, part: Path) -> str | None:
    words = _words(source, part)
    return next((split for split, names in SPLIT_WORDS.items() if words & names), None)


def _split(source: Source, parts: list[Path]) -> list[Path] | None:
    """Return the parts of the split to read, or None if the folder has no splits.

    A lone name such as `test_store.csv` makes no split. It takes two, or a plain `train.csv`.
    """
    names = [_split_name(source, part) for part in parts]
    present = [split for split in SPLIT_WORDS if split in names]
    if named := source.options.split:
        wanted = SPLIT_WORDS.get(named, {named.lower()})
        if chosen := [x for x in parts if _words(source, x) & wanted or x.stem == named]:
            return chosen
        if all(readers.READERS.get(part.suffix.lower()) == "workbook" for part in parts):
            return None  # It names a sheet.
        raise InputError(f"{source.name} has no file for the split {named!r}")
    has_train = any(_words(source, part) - {"of", "data"} == {"train"} for part in parts)
    are_classes = parts[0].is_dir() and parts[0].parent == source.path
    if are_classes or (len(present) < 2 and not has_train):
        return None
    order = present if len(present) == 1 else source.splits
    if (split := next((split for split in order if split in present), None)) is None:
        listed = ", ".join(present)
        raise InputError(f"{source.name} has the splits {listed}; name one with --split")
    return [part for part, name in zip(parts, names, strict=True) if name == split]


def _joined(source: Source, paths: list[Path]) -> Table:
    """Read tables one after another, under the headings of all, with each row's `file`.

    Each is opened twice, so that a file that does not fit is refused before any row is read.
    """
    names = {path: path.relative_to(source.path).as_posix() for path in paths}
    paths = [path for path in paths if path.stat().st_size] or paths

    def opened(path: Path) -> Table:
        return readers.open_source(
            source._replace(name=f"{source.name} ({names[path]})", path=path)
        )

    first = opened(paths[0])
    if len(paths) == 1:
        return first
    roles, first_guesses = _roles(first, source.options), _guesses(first)
    spellings: dict[str, str] = {}  # Headings that differ in case or spacing are one.
    renames: dict[Path, dict[str, str]] = {path: {} for path in paths}
    for path in paths:
        table = first if path == paths[0] else opened(path)
        if _guesses(table) != first_guesses:
            raise InputError(
                f"only one of {first.name} and {table.name} is an output of hsk; "
                "move it out of the folder"
            )
        same = {name: roles.get(role, name) for role, name in _roles(table, source.options).items()}
        for column in table.columns:
            heading = spellings.setdefault(fold(same.get(column, column)), same.get(column, column))
            renames[path][column] = column if heading in table.columns else heading
        first.inherited |= table.inherited
        first.has_trees |= table.has_trees
        first.options_used |= table.options_used
    columns = list(dict.fromkeys(name for new in renames.values() for name in new.values()))
    added = [] if "file" in columns else ["file"]
    logger.info("%s: reading %d tables, from %s", source.name, len(paths), names[paths[0]])

    def rows() -> Iterator[Row]:
        for path, rename in renames.items():
            for where, row in opened(path).rows:
                cells = {rename.get(column, column): cell for column, cell in row.items()}
                yield f"{names[path]}, {where}", cells | dict.fromkeys(added, names[path])

    joined = dataclasses.replace(first, name=source.name, columns=columns + added, rows=rows())
    joined.inherited |= set(added)
    return joined


def _guesses(table: Table) -> list[str]:
    return [column.name for column in guess_columns(table.columns, table.head())]


def _roles(table: Table, options: ReadOptions) -> dict[str, str]:
    """Return the headings of a table's texts and labels, which may differ from file to file."""
    roles = {"text": text_columns(table, options, quiet=True)[0]} if table.head() else {}
    label = usual_label_column({name: name for name in table.columns if fold(name) not in RATINGS})
    return roles | ({"label": label} if label and not options.wanted("label") else {})


def _texts(folder: Path) -> Iterable[Path]:
    return sorted(folder.glob("[!.]*.[tT][xX][tT]"))


def _class_rows(source: Source, folders: list[Path]) -> Iterator[Row]:
    for file in itertools.chain.from_iterable(map(_texts, sorted(folders))):
        where = f"{file.parent.name}/{file.name}"
        text = "".join(source._replace(name=f"{source.name}/{where}", path=file).lines())
        yield where, {"text": text.strip(), "label": file.parent.name, "file": where}


def _read_archive(source: Source) -> Table:
    """Unpack into a temporary folder, which lasts as long as the table's rows."""
    if _is_workbook(source.path):
        from hsk_hf.io.readers import workbook

        return workbook.read(source)
    folder = Path(tempfile.mkdtemp(prefix="hsk-"))
    try:
        inner = _unpack(source, folder)
        if _holds_archive(inner):
            raise InputError(f"{source.name} holds another archive; unpack it first")
        table = readers.open_source(source._replace(path=inner))
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    table.rows = (row for row in table.rows)
    weakref.finalize(table.rows, shutil.rmtree, folder, ignore_errors=True)
    return table


def check_size(name: str, archive: zipfile.ZipFile) -> None:
    """Refuse a ZIP file that holds too much."""
    _check_count(name, len(archive.infolist()), MAX_FILES, "files")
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


def _unpack(source: Source, folder: Path) -> Path:
    """Return the file or the folder that an archive holds."""
    try:
        if decompress := COMPRESSIONS.get(source.path.suffix.lower()):
            with decompress(source.path) as packed, (folder / source.path.stem).open("wb") as plain:
                while chunk := packed.read(CHUNK_BYTES):
                    _check_bytes(source.name, plain.tell() + len(chunk))
                    plain.write(chunk)
            return folder / source.path.stem
        with zipfile.ZipFile(source.path) as archive:
            check_size(source.name, archive)
            for member in archive.infolist():
                if not member.flag_bits & 0x800:  # The name's encoding is not declared.
                    member.filename = _decoded(member.filename.encode("cp437"))
                if not member.filename.startswith("__MACOSX"):
                    archive.extract(member, folder)
    except InputError:
        raise
    except _DAMAGED as error:
        raise InputError(f"cannot unpack {source.name}: {error}") from error
    while folder.is_dir() and len(entries := list(folder.glob("[!.]*"))) == 1:
        folder = entries[0]
    return folder


def _decoded(name: bytes) -> str:
    """A Mac writes names in UTF-8, and Korean Windows in CP949."""
    try:
        return name.decode()
    except UnicodeDecodeError:
        return name.decode("cp949", "replace")
