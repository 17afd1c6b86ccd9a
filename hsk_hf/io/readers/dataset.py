"""Objects of `datasets` and pandas, and datasets in a folder or on the Hub."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import datasets
import pandas

from hsk_hf.errors import InputError
from hsk_hf.io.files import NETWORK_ERRORS
from hsk_hf.io.headings import distinct_names
from hsk_hf.io.readers.folder import is_saved_dataset
from hsk_hf.io.readers.typed import class_names, typed_table
from hsk_hf.io.table import Source, Table
from hsk_hf.options import ReadOptions

# A dataset that is a script gets a RuntimeError.
_FAILURES = (*NETWORK_ERRORS, ValueError, RuntimeError, datasets.exceptions.DatasetsError)


def read(source: Source, options: ReadOptions, splits: Sequence[str]) -> Table:
    place = str(source.path) if source.path.exists() else source.name
    try:
        if is_saved_dataset(source.path):
            data = datasets.load_from_disk(place)
        else:
            data = datasets.load_dataset(place, options.config)
    except _FAILURES as error:
        message = f"{source.name} is no file, and did not load as a dataset: {error}"
        raise InputError(message) from error
    return read_object(source.name, data, options, splits).using("config")


def files(folder: Path, options: ReadOptions) -> list[Path]:
    """List the files of a dataset in a folder, without loading it."""
    names = ("*.arrow", "state.json", "dataset_dict.json", "dataset_info*.json", "README.md")
    paths = [file for name in names for depth in ("", "*/") for file in folder.glob(depth + name)]
    if not is_saved_dataset(folder):
        with contextlib.suppress(*_FAILURES):  # Reading it will say what is wrong.
            splits = datasets.load_dataset_builder(str(folder), options.config).config.data_files
            paths += [Path(file) for split in splits.values() for file in split]
    return paths


def read_object(name: str, data: Any, options: ReadOptions, splits: Sequence[str]) -> Table:
    """Open a DataFrame, a `Dataset`, or one split of a dict of them."""
    if isinstance(data, dict):
        wanted = [options.split] if options.split else [*splits, *(data if len(data) == 1 else ())]
        split = next((split for split in wanted if split in data), None)
        if split is None:
            raise InputError(f"{name} has the splits {', '.join(data)}; name one with --split")
        return read_object(f"{name} ({split})", data[split], options, splits).using("split")
    if isinstance(data, pandas.DataFrame):
        columns = distinct_names(list(data.columns))
        cells = data.astype(object).where(data.notna(), None).itertuples(index=False)
        rows = (dict(zip(columns, map(_plain, row), strict=True)) for row in cells)
        return typed_table("the DataFrame", columns, {}, rows)
    if getattr(data, "features", None) is None:
        kind = type(data).__name__
        raise InputError(f"the data is a {kind}, not a path, a DataFrame or a datasets.Dataset")
    return typed_table(
        name, list(data.features), class_names(data.features), data.with_format(None)
    )


def _plain(cell: Any) -> Any:
    return cell.tolist() if hasattr(cell, "tolist") else cell
