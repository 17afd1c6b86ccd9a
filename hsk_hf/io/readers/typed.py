"""Parquet files, and other tables whose columns have types and whose classes may have names."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from hsk_hf.errors import InputError
from hsk_hf.io.table import Cells, Row, Source, Table
from hsk_hf.options import ReadOptions


def read(source: Source, options: ReadOptions, splits: Sequence[str]) -> Table:
    """Open a Parquet file."""
    from pyarrow import ArrowException, parquet  # Slow to import.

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

    return typed_table(source.name, columns, classes, rows())


def typed_table(
    name: str, columns: list[str], classes: dict[str, list[str]], rows: Iterable[Cells]
) -> Table:
    """Return a table in which the numbers in the columns of `classes` are spelled as names."""

    def spelled(cell: Any, names: list[str], where: str) -> Any:
        if isinstance(cell, list):
            return [spelled(one, names, where) for one in cell]
        if cell not in (None, -1) and cell not in range(len(names)):
            raise InputError(f"{name}, {where}: the class {cell!r:.40} has no name")
        return None if cell in (None, -1) else names[int(cell)]

    def named() -> Iterator[Row]:
        for number, row in enumerate(rows, start=1):
            where = f"row {number}"
            yield (
                where,
                row | {k: spelled(row.get(k), names, where) for k, names in classes.items()},
            )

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
