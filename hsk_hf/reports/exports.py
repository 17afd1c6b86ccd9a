"""Predictions for other programs. Every writer streams."""

import csv
import json
import math
import re
from collections.abc import Callable, Iterable
from typing import Any, TextIO

from hsk_hf import __version__
from hsk_hf.reports.page import write_html
from hsk_hf.reports.terminal import Row, barred, deciding, printable, write_text

# A spreadsheet would run a cell that begins so, unless it is only a number.
_FORMULA = re.compile(r"(?![-+]?[\d.]+$)(\s*[-=+@＝＋－＠]|[\t\r])")


def with_cells(ours: dict[str, Any], cells: dict[str, Any]) -> dict[str, Any]:
    """Add the input's other columns. One that shares a name with ours gets `input_` before it."""
    row = dict(ours)
    for name, cell in cells.items():
        new_name = name
        while new_name in row or (new_name != name and new_name in cells):
            new_name = f"input_{new_name}"
        row[new_name] = None if isinstance(cell, float) and not math.isfinite(cell) else cell
    return row


def write_jsonl(rows: Iterable[Row], stream: TextIO) -> None:
    for prediction, cells in rows:
        stream.write(_json(with_cells(dict(prediction), cells)) + "\n")


def write_csv(rows: Iterable[Row], stream: TextIO) -> None:
    stream.write("\ufeff")  # Without this mark, Excel reads UTF-8 as the local code page.
    writer = csv.writer(stream)
    columns: list[str] = []
    for prediction, cells in rows:
        ours = {
            "text": prediction["text"],
            "label": prediction["label"],
            "score": round(prediction["score"], 4),
            "top_phrase": barred(deciding(prediction)[:1]),
            "phrases": barred(prediction["phrases"]),
            "importance": json.dumps([phrase["importance"] for phrase in prediction["phrases"]]),
        }
        row = with_cells(ours, cells)
        if not columns:
            columns = list(row)
            writer.writerow(map(_cell, columns))
        known = [row.pop(column, None) for column in columns]
        # JSON rows may bring keys that the header lacks. They go in one last cell.
        writer.writerow(map(_cell, [*known, row] if row else known))


def write_conll(rows: Iterable[Row], stream: TextIO) -> None:
    for prediction, _ in rows:
        stream.write(f"# text = {printable(prediction['text'])}\n")
        stream.write(f"# label = {printable(prediction['label'])}\n")
        for phrase in prediction["phrases"]:
            for at, word in enumerate(printable(phrase["text"]).split()):
                stream.write(f"{word}\t{'I' if at else 'B'}-PHRASE\n")
        stream.write("\n")


def write_label_studio(rows: Iterable[Row], stream: TextIO) -> None:
    """Tasks with pre-annotations, for the labelling configuration in docs/phrases.md."""
    stream.write("[")
    for number, (prediction, cells) in enumerate(rows):
        choice = _result(f"t{number}", "label", "choices", choices=[prediction["label"]])
        regions = [
            _result(
                f"t{number}p{at}",
                "phrases",
                "labels",
                start=phrase["start"],
                end=phrase["end"],
                text=phrase["text"],
                labels=["PHRASE"],
            )
            for at, phrase in enumerate(prediction["phrases"])
        ]
        found = {
            "model_version": f"hsk-hf {__version__}",
            "score": prediction["score"],
            "result": [choice, *regions],
        }
        task = {"data": with_cells({"text": prediction["text"]}, cells), "predictions": [found]}
        stream.write(f"{',' if number else ''}\n{_json(task)}")
    stream.write("\n]\n")


def _result(name: str, control: str, kind: str, **value: Any) -> dict[str, Any]:
    return {"id": name, "from_name": control, "to_name": "text", "type": kind, "value": value}


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        return _json(value)
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


WRITERS: dict[str, Callable[[Iterable[Row], TextIO], None]] = {
    "text": write_text,
    "jsonl": write_jsonl,
    "csv": write_csv,
    "html": write_html,
    "conll": write_conll,
    "label-studio": write_label_studio,
}
