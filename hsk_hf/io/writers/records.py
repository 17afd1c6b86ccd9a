"""Plain rows, such as an audit's suspects or a search's matches, in each format of a table."""

from collections.abc import Iterable
from typing import TextIO

from hsk_hf.io.writers import sheets
from hsk_hf.io.writers.json_lines import to_json, write_items

SHEETS = ("csv", "tsv", "xlsx")


def write_records(
    name: str, records: Iterable[sheets.Record], stream: TextIO, labels: list[str] | None = None
) -> None:
    """Write rows in the format `name`. In a workbook, `labels` are a dropdown for `label`."""
    if name == "jsonl":
        stream.writelines(to_json(record) + "\n" for record in records)
    elif name == "json":
        write_items(records, stream)
    elif name == "xlsx":
        sheets.xlsx_records(records, stream, {"label": labels} if labels else None)
    else:
        sheets.csv_records(records, stream, "\t" if name == "tsv" else ",")
