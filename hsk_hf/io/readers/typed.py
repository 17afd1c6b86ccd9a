"""Tables whose columns have types and whose classes may have names: Parquet, datasets, pandas.

Those libraries are slow to import, so each function imports what it needs.
"""

import contextlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from hsk_hf.errors import InputError
from hsk_hf.io.files import NETWORK_ERRORS
from hsk_hf.io.headings import distinct_names
from hsk_hf.io.table import Cells, Row, Source, Table
from hsk_hf.options import split_revision

_FAILURES = (*NETWORK_ERRORS, ValueError, RuntimeError)  # The last is for a dataset's script.


def read(source: Source) -> Table:
    """Open a Parquet file, or a dataset in a folder or on the Hub."""
    if source.path.exists() and not source.path.is_dir():
        return _read_parquet(source)
    import datasets

    place, revision = split_revision(source.path if source.path.exists() else source.name)
    try:
        if is_saved_dataset(source.path):
            data = datasets.load_from_disk(place)
        else:
            data = datasets.load_dataset(place, source.options.config, revision=revision)
    except (*_FAILURES, datasets.exceptions.DatasetsError) as error:
        message = f"{source.name} is no file, and did not load as a dataset: {error}"
        raise InputError(message) from error
    return read_object(source.name, data, source.options.split, source.splits).using("config")


def is_saved_dataset(path: Path) -> bool:
    return any((path / name).exists() for name in ("state.json", "dataset_dict.json"))


def dataset_files(folder: Path, config: str | None) -> list[Path]:
    """List the files of a dataset in a folder, without loading it."""
    import datasets

    names = ("*.arrow", "state.json", "dataset_dict.json", "dataset_info*.json", "README.md")
    paths = [file for name in names for depth in ("", "*/") for file in folder.glob(depth + name)]
    if not is_saved_dataset(folder):
        # Reading it will say what is wrong.
        with contextlib.suppress(*_FAILURES, datasets.exceptions.DatasetsError):
            splits = datasets.load_dataset_builder(str(folder), config).config.data_files
            paths += [Path(file) for split in splits.values() for file in split]
    return paths


def read_object(name: str, data: Any, named_split: str | None, splits: Sequence[str]) -> Table:
    """Open a DataFrame, a `Dataset`, or one split of a dict of them."""
    import pandas

    if isinstance(data, dict):
        wanted = [named_split] if named_split else [*splits, *(data if len(data) == 1 else ())]
        split = next((split for split in wanted if split in data), None)
        if split is None:
            raise InputError(f"{name} has the splits {', '.join(data)}; name one with --split")
        return read_object(f"{name} ({split})", data[split], named_split, splits).using("split")
    if isinstance(data, pandas.DataFrame):
        columns = distinct_names(list(data.columns))
        cells = data.astype(object).where(data.notna(), None).itertuples(index=False)
        values = ([x.tolist() if hasattr(x, "tolist") else x for x in row] for row in cells)
        rows = (dict(zip(columns, row, strict=True)) for row in values)
        return _typed_table("the DataFrame", columns, {}, rows)
    if (features := getattr(data, "features", None)) is None:
        kind = type(data).__name__
        raise InputError(f"the data is a {kind}, not a path, a DataFrame or a datasets.Dataset")
    return _typed_table(name, list(features), class_names(features), data.with_format(None))


def _read_parquet(source: Source) -> Table:
    from pyarrow import ArrowException, parquet

    damaged = (ArrowException, OSError, ValueError, OverflowError)
    try:
        file = parquet.ParquetFile(source.path)
        schema = file.schema_arrow
        columns, classes = schema.names, _saved_class_names(schema.metadata or {})
    except (*damaged, AttributeError, LookupError) as error:
        raise InputError(f"{source.name} is not a Parquet file") from error

    def rows() -> Iterator[Cells]:
        try:
            for batch in file.iter_batches(1024):
                yield from batch.to_pylist()
        except damaged as error:
            raise InputError(f"{source.name} is damaged: {error}") from error

    return _typed_table(source.name, columns, classes, rows())


def _typed_table(
    name: str, columns: list[str], classes: dict[str, list[str]], rows: Iterable[Cells]
) -> Table:
    """Return a table in which the numbers in the columns of `classes` are spelled as names."""

    def spelled(cell: Any, names: list[str], where: str) -> Any:
        if isinstance(cell, list):
            return [spelled(item, names, where) for item in cell]
        if cell not in (None, -1) and cell not in range(len(names)):
            raise InputError(f"{name}, {where}: the class {cell!r:.40} has no name")
        return None if cell in (None, -1) else names[int(cell)]

    def named() -> Iterator[Row]:
        for number, row in enumerate(rows, start=1):
            where = f"row {number}"
            labels = {key: spelled(row.get(key), names, where) for key, names in classes.items()}
            yield where, row | labels

    return Table(name, columns, named(), classes)


def class_names(features: Mapping[str, object]) -> dict[str, list[str]]:
    """Return the names of each column that is a `ClassLabel`, or a list of them."""
    kinds = {column: getattr(kind, "feature", kind) for column, kind in features.items()}
    return {column: kind.names for column, kind in kinds.items() if hasattr(kind, "names")}


def _saved_class_names(metadata: dict[bytes, bytes]) -> dict[str, list[str]]:
    """Return the names that `datasets` noted. Its own reader refuses maps and UUIDs."""
    features = json.loads(metadata.get(b"huggingface", b"{}")).get("info", {}).get("features", {})
    kinds = {k: v.get("feature", v) for k, v in features.items() if isinstance(v, dict)}
    return {k: kind["names"] for k, kind in kinds.items() if kind.get("_type") == "ClassLabel"}
