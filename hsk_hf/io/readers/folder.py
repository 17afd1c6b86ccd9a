"""Folders: tables one after another, the tables of each split, or texts in a folder per class."""

import dataclasses
import itertools
import logging
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from hsk_hf.errors import InputError
from hsk_hf.io import readers
from hsk_hf.io.guesses import guess_columns
from hsk_hf.io.headings import RATINGS, fold, text_columns, usual_label_column
from hsk_hf.io.table import Row, Source, Table
from hsk_hf.options import ReadOptions

logger = logging.getLogger(__name__)

MAX_TABLES = 10_000
MAX_FILES = 200_000  # Of any kind, such as the texts in a folder per class.
SPLIT_WORDS = {
    "train": {"train", "training"},
    "validation": {"validation", "valid", "val", "dev"},
    "test": {"test", "testing"},
}
# Hidden files, Excel's locks, and what describes a dataset.
_NOT_DATA = re.compile(r"\.|~\$|__MACOSX$|(readme|licen[cs]e|dataset_infos?)\b", re.IGNORECASE)


def read(source: Source, options: ReadOptions, splits: Sequence[str]) -> Table:
    """Open a folder's tables, or those of one split, as one table."""
    if (parts := _parts(source, options)) is None:
        from hsk_hf.io.readers import dataset  # Slow to import.

        return dataset.read(source, options, splits)
    chosen = _split(source, parts, options, splits)
    if chosen is not None:
        if others := sorted(x.name for x in {*parts} - {*chosen} if not _split_name(source, x)):
            logger.info("%s: read one split, and left out %s", source.name, ", ".join(others[:5]))
        parts, options = chosen, dataclasses.replace(options, split=None)
    if parts[0].is_dir():
        table = Table(source.name, ["text", "label", "file"], _class_rows(source, parts, options))
        table.using("encoding")
    else:
        table = _joined(source, parts, options, splits)
    return table if chosen is None else table.using("split")


def files(path: Path, options: ReadOptions, splits: Sequence[str]) -> Iterator[Path]:
    """Yield the files that reading `path` opens, and those of its other splits."""
    if not os.path.isdir(path):  # noqa: PTH112 - `Path.is_dir` fails on an overlong name.
        yield path
        return
    source = Source(str(path), path)
    if (parts := _parts(source, options)) is None:
        from hsk_hf.io.readers import dataset

        yield from dataset.files(path, options)
        return
    if (chosen := _split(source, parts, options, splits)) is not None:
        parts = chosen + [part for part in parts if _split_name(source, part)]
    for part in parts:
        yield from _texts(part) if part.is_dir() else [part]


def is_saved_dataset(path: Path) -> bool:
    return any((path / name).exists() for name in ("state.json", "dataset_dict.json"))


def _parts(source: Source, options: ReadOptions) -> list[Path] | None:
    """Return the classes' folders, or the tables. None if the folder is one for `datasets`."""
    root, card = source.path, source.path / "README.md"
    has_configs = card.is_file() and re.search(rb"(?ms)\A---.*^configs:", card.read_bytes())
    if options.config is not None or has_configs or is_saved_dataset(root):
        return None
    paths = list(itertools.islice(_walk(root), MAX_FILES + 1))
    check_count(source.name, len(paths), MAX_FILES, "files")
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
    check_count(source.name, len(tables), MAX_TABLES, "tables")
    return tables


def check_count(name: str, count: int, limit: int, what: str) -> None:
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


def _split(
    source: Source, parts: list[Path], options: ReadOptions, splits: Sequence[str]
) -> list[Path] | None:
    """Return the parts of the split to read, or None if the folder has no splits.

    A lone name such as `test_store.csv` makes no split. It takes two, or a plain `train.csv`.
    """
    names = [_split_name(source, part) for part in parts]
    present = [split for split in SPLIT_WORDS if split in names]
    if options.split:
        wanted = SPLIT_WORDS.get(options.split, {options.split.lower()})
        if chosen := [x for x in parts if _words(source, x) & wanted or x.stem == options.split]:
            return chosen
        if all(readers.READERS.get(part.suffix.lower()) == "workbook" for part in parts):
            return None  # It names a sheet.
        raise InputError(f"{source.name} has no file for the split {options.split!r}")
    has_train = any(_words(source, part) - {"of", "data"} == {"train"} for part in parts)
    are_classes = parts[0].is_dir() and parts[0].parent == source.path
    if are_classes or (len(present) < 2 and not has_train):
        return None
    order = present if len(present) == 1 else splits
    if (split := next((split for split in order if split in present), None)) is None:
        listed = ", ".join(present)
        raise InputError(f"{source.name} has the splits {listed}; name one with --split")
    return [part for part, name in zip(parts, names, strict=True) if name == split]


def _joined(
    source: Source, paths: list[Path], options: ReadOptions, splits: Sequence[str]
) -> Table:
    """Read tables one after another, under the headings of all, with each row's `file`.

    Each is opened twice, so that a file that does not fit is refused before any row is read.
    """
    names = {path: path.relative_to(source.path).as_posix() for path in paths}
    paths = [path for path in paths if path.stat().st_size] or paths

    def opened(path: Path) -> Table:
        return readers.open_source(Source(f"{source.name} ({names[path]})", path), options, splits)

    first = opened(paths[0])
    if len(paths) == 1:
        return first
    first_guesses = [column.name for column in guess_columns(first.columns, first.head())]
    roles = _roles(first, options)
    headings: dict[str, None] = {}
    spellings: dict[str, str] = {}  # Headings that differ in case or spacing are one.
    renames: dict[Path, dict[str, str]] = {}
    for path in paths:
        table = first if path == paths[0] else opened(path)
        if [column.name for column in guess_columns(table.columns, table.head())] != first_guesses:
            raise InputError(
                f"only one of {first.name} and {table.name} is an output of hsk; "
                "move it out of the folder"
            )
        same = {name: roles.get(role, name) for role, name in _roles(table, options).items()}
        for column in table.columns:
            heading = spellings.setdefault(fold(same.get(column, column)), same.get(column, column))
            if heading not in table.columns:
                renames.setdefault(path, {})[column] = heading
            headings[renames.get(path, {}).get(column, column)] = None
        first.inherited |= table.inherited
        first.options_used |= table.options_used
    columns = list(headings)
    added = [] if "file" in columns else ["file"]
    logger.info("%s: reading %d tables, from %s", source.name, len(paths), names[paths[0]])

    def rows() -> Iterator[Row]:
        for path in paths:
            rename = renames.get(path, {})
            for where, row in opened(path).rows:
                cells = {rename.get(column, column): cell for column, cell in row.items()}
                yield f"{names[path]}, {where}", cells | dict.fromkeys(added, names[path])

    joined = dataclasses.replace(first, name=source.name, columns=columns + added, rows=rows())
    joined.inherited |= set(added)
    return joined


def _roles(table: Table, options: ReadOptions) -> dict[str, str]:
    """Return the headings of a table's texts and labels, which may differ from file to file."""
    roles = {"text": text_columns(table, options, quiet=True)[0]} if table.head() else {}
    label = usual_label_column({name: name for name in table.columns if fold(name) not in RATINGS})
    return roles | ({"label": label} if label and not options.wanted("label") else {})


def _texts(folder: Path) -> Iterable[Path]:
    return sorted(folder.glob("[!.]*.[tT][xX][tT]"))


def _class_rows(source: Source, folders: list[Path], options: ReadOptions) -> Iterator[Row]:
    for file in itertools.chain.from_iterable(map(_texts, sorted(folders))):
        where = f"{file.parent.name}/{file.name}"
        text = "".join(Source(f"{source.name}/{where}", file).lines(options.encoding))
        yield where, {"text": text.strip(), "label": file.parent.name, "file": where}
