"""From runs to the cells of a Markdown table. A run that is missing has no row."""

import statistics
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

Figures = dict[str, Any]
Rows = Iterable[dict[str, str]]


class Column(NamedTuple):
    key: str
    scale: float = 100
    digits: int = 1
    spread: bool = True


MACRO_F1, ACCURACY = Column("macro_f1"), Column("accuracy")
SPAN_F1 = {"klue-test": Column("klue_span_f1"), "kaist-test": Column("kaist_span_f1")}


def markdown(rows: Rows) -> str:
    cells = list(rows)
    if not cells:
        return "Not measured yet.\n"
    header = list(dict.fromkeys(name for row in cells for name in row))
    lines = [header, ["---", *["---:"] * (len(header) - 1)]]
    lines += [[row.get(name, "") for name in header] for row in cells]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def over_seeds(
    runs: Figures, heading: str, names: dict[str, str], columns: dict[str, Column]
) -> Iterator[dict[str, str]]:
    """A row per name: the mean of its runs, NAME-SEED, and their standard deviation."""
    for title, name in names.items():
        found = [run for key, run in runs.items() if key.rpartition("-")[0] == name]
        if found:
            cells = {label: spread_of(found, column) for label, column in columns.items()}
            yield {heading: title, "Seeds": str(len(found))} | cells


def without_seeds(rows: Rows) -> Rows:
    return ({name: cell for name, cell in row.items() if name != "Seeds"} for row in rows)


def spread_of(runs: list[Figures], column: Column) -> str:
    values = [run[column.key] * column.scale for run in runs if column.key in run]
    if not values:
        return ""
    numbers = [statistics.fmean(values)]
    if column.spread and len(values) > 1:
        numbers.append(statistics.stdev(values))
    return " ± ".join(f"{number:,.{column.digits}f}" for number in numbers)
