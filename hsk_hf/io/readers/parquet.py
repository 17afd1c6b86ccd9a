"""Parquet files."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from pyarrow import ArrowException, parquet

from hsk_hf.errors import InputError
from hsk_hf.io.readers.typed import typed_table
from hsk_hf.io.table import Source, Table
from hsk_hf.options import ReadOptions

_DAMAGED = (ArrowException, OSError, ValueError, OverflowError)


def read(source: Source, options: ReadOptions, splits: Sequence[str]) -> Table:
    try:
        file = parquet.ParquetFile(source.path)
        schema = file.schema_arrow
        columns, classes = schema.names, _class_names(schema.metadata or {})
    except (*_DAMAGED, AttributeError, LookupError) as error:
        raise InputError(f"{source.name} is not a Parquet file") from error

    def rows() -> Iterator[dict[str, Any]]:
        try:
            for batch in file.iter_batches(1024):
                yield from batch.to_pylist()
        except _DAMAGED as error:
            raise InputError(f"{source.name} is damaged: {error}") from error

    return typed_table(source.name, columns, classes, rows())


def _class_names(metadata: dict[bytes, bytes]) -> dict[str, list[str]]:
    """From the note that `datasets` leaves. Its own reader refuses maps and UUIDs."""
    features = json.loads(metadata.get(b"huggingface", b"{}")).get("info", {}).get("features", {})
    kinds = {k: v.get("feature", v) for k, v in features.items() if isinstance(v, dict)}
    return {k: kind["names"] for k, kind in kinds.items() if kind.get("_type") == "ClassLabel"}
