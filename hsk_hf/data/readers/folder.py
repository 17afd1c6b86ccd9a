"""Folders: a saved dataset, a file for each split, or a folder of texts for each class."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from hsk_hf.data import readers
from hsk_hf.data.options import ReadOptions
from hsk_hf.data.table import Row, Source, Table
from hsk_hf.errors import InputError

SPLIT_WORDS = {
    "train": {"train", "training"},
    "validation": {"validation", "valid", "val", "dev"},
    "test": {"test", "testing"},
}
_DATASET_MARKS = ("state.json", "dataset_dict.json")


def read(source: Source, options: ReadOptions, splits: Sequence[str]) -> Table:
    entries = sorted(source.path.glob("[!.]*"))
    names = {entry.name for entry in entries}
    if options.config is None and names.isdisjoint(_DATASET_MARKS):
        parts = [one for one in entries if _holds_classes(one) or _is_table(one)]
        if (part := _part(source, parts, options, splits)) is not None:
            inner = Source(f"{source.name} ({part.name})", part)
            return readers.open_source(inner, dataclasses.replace(options, split=None), splits)
        if _holds_classes(source.path):
            return Table(source.name, ["text", "label", "file"], _class_rows(source, options))
    from hsk_hf.data.readers import dataset  # Slow to import.

    return dataset.read(source, options, splits)


def _is_table(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() in readers.READERS


def _part(
    source: Source, parts: list[Path], options: ReadOptions, splits: Sequence[str]
) -> Path | None:
    """The one part that is named for the split. Shards are left to `datasets`."""
    words = {part: set(re.findall(r"[^\W\d_]+", part.stem.lower())) for part in parts}
    for split in [options.split] if options.split else splits:
        named = [part for part in parts if words[part] & SPLIT_WORDS.get(split, {split.lower()})]
        if named:
            return named[0] if len(named) == 1 else None
    if len(parts) == 1 and options.split is None and not _holds_classes(source.path):
        return parts[0]
    if options.split and any(part.suffix.lower() == ".txt" for part in parts):
        raise InputError(f"{source.name} has no file for the split {options.split!r}")
    return None


def _holds_classes(path: Path) -> bool:
    folders = [one for one in path.glob("[!.]*") if one.is_dir() and any(one.glob("*.txt"))]
    return len(folders) > 1


def _class_rows(source: Source, options: ReadOptions) -> Iterator[Row]:
    for file in sorted(source.path.glob("[!.]*/[!.]*.txt")):
        where = f"{file.parent.name}/{file.name}"
        text = "".join(Source(f"{source.name}/{where}", file).lines(options.encoding))
        yield where, {"text": text.strip(), "label": file.parent.name, "file": where}
