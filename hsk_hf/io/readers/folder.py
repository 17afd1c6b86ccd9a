"""Folders: a saved dataset, a file for each split, or a folder of texts for each class."""

import dataclasses
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from hsk_hf.errors import InputError
from hsk_hf.io import readers
from hsk_hf.io.table import Row, Source, Table
from hsk_hf.options import ReadOptions

SPLIT_WORDS = {
    "train": {"train", "training"},
    "validation": {"validation", "valid", "val", "dev"},
    "test": {"test", "testing"},
}
_CLASS_FILES = "[!.]*/[!.]*.txt"


def read(source: Source, options: ReadOptions, splits: Sequence[str]) -> Table:
    if (part := _part(source, options, splits)) is None:
        from hsk_hf.io.readers import dataset  # Slow to import.

        return dataset.read(source, options, splits)
    if part == source.path:
        return Table(source.name, ["text", "label", "file"], _class_rows(source, options))
    inner = Source(f"{source.name} ({part.name})", part)
    return readers.open_source(inner, dataclasses.replace(options, split=None), splits)


def files(path: Path, options: ReadOptions, splits: Sequence[str]) -> Iterator[Path]:
    """Yields the files that reading `path` opens, and those of its other splits."""
    if not os.path.isdir(path):  # noqa: PTH112 - `Path.is_dir` fails on an overlong name.
        yield path
        return
    source, unsplit = Source(str(path), path), dataclasses.replace(options, split=None)
    if (chosen := _part(source, options, splits)) is None:
        from hsk_hf.io.readers import dataset

        yield from dataset.files(path, options)
    for part in filter(None, {chosen, *(_part(source, unsplit, [one]) for one in SPLIT_WORDS)}):
        yield from path.glob(_CLASS_FILES) if part == path else files(part, unsplit, splits)


def is_saved_dataset(path: Path) -> bool:
    return any((path / name).exists() for name in ("state.json", "dataset_dict.json"))


def _is_table(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() in readers.READERS


def _part(source: Source, options: ReadOptions, splits: Sequence[str]) -> Path | None:
    """Finds the split's one part, or a folder of classes itself. The rest is for `datasets`."""
    if options.config is not None or is_saved_dataset(source.path):
        return None
    parts = [one for one in source.path.glob("[!.]*") if _holds_classes(one) or _is_table(one)]
    whole = source.path if _holds_classes(source.path) else None
    words = {part: set(re.findall(r"[^\W\d_]+", part.stem.lower())) for part in parts}
    for split in [options.split] if options.split else splits:
        named = [part for part in parts if words[part] & SPLIT_WORDS.get(split, {split.lower()})]
        if named:
            return named[0] if len(named) == 1 else whole
    if options.split and any(part.suffix.lower() == ".txt" for part in parts):
        raise InputError(f"{source.name} has no file for the split {options.split!r}")
    return whole or (parts[0] if len(parts) == 1 and options.split is None else None)


def _holds_classes(path: Path) -> bool:
    folders = [one for one in path.glob("[!.]*") if one.is_dir() and any(one.glob("*.txt"))]
    return len(folders) > 1


def _class_rows(source: Source, options: ReadOptions) -> Iterator[Row]:
    for file in sorted(source.path.glob(_CLASS_FILES)):
        where = f"{file.parent.name}/{file.name}"
        text = "".join(Source(f"{source.name}/{where}", file).lines(options.encoding))
        yield where, {"text": text.strip(), "label": file.parent.name, "file": where}
