"""Tables whose columns have types, and whose class numbers may have names."""

from collections.abc import Iterable, Iterator
from typing import Any

from hsk_hf.errors import InputError
from hsk_hf.io.table import Row, Table


def typed_table(
    name: str, columns: list[str], classes: dict[str, list[str]], rows: Iterable[dict[str, Any]]
) -> Table:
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


def class_names(features: dict[str, Any]) -> dict[str, list[str]]:
    """Of each column that is a `ClassLabel`, or a list of them."""
    kinds = {column: getattr(kind, "feature", kind) for column, kind in features.items()}
    return {column: kind.names for column, kind in kinds.items() if hasattr(kind, "names")}
