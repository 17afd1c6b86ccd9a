"""What labelling leads to: the sheet, the full model and the report."""

import io
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

from hsk_hf.apps.label.choices import Choices, Refusal
from hsk_hf.io.writers.json_lines import out_of_the_way, to_json
from hsk_hf.io.writers.sheets import xlsx_records
from hsk_hf.text.document import Document

MODEL, REPORT = "model", "report.html"


def labelled_rows(documents: list[Document], choices: Choices) -> list[dict[str, Any]]:
    """Every row with its other cells, its `text`, and the list of its labels."""
    rows = []
    for row, document in enumerate(documents):
        ours = {"text": document.text, "label": choices.names_of(row)}
        rows.append(out_of_the_way(document.other_cells, ours) | ours)
    return rows


def sheet(rows: list[dict[str, Any]], names: list[str]) -> bytes:
    records = (row | {"label": "|".join(row["label"]) or None} for row in rows)
    xlsx_records(records, stream := io.TextIOWrapper(buffer := io.BytesIO()), {"label": names})
    stream.flush()
    return buffer.getvalue()


class Training:
    """Runs `hsk train` and then `hsk report`, in other processes, while labelling goes on."""

    def __init__(self, folder: Path, title: str, report_options: list[str]) -> None:
        self._folder, self._title, self._report_options = folder, title, report_options
        self._stage: str | None = None  # A key of the page's wording.
        self._error = ""
        self._process: subprocess.Popen | None = None

    def state(self) -> dict[str, Any]:
        has_report = (self._folder / REPORT).exists()
        return {"stage": self._stage, "error": self._error, "has_report": has_report}

    def start(self, rows: list[dict[str, Any]], choices: Choices) -> None:
        if sum(count > 1 for count in choices.counts().values()) < 2:
            raise Refusal("tooFewLabels")
        if self._stage not in ("training", "reporting"):
            self._stage = "training"
            threading.Thread(target=self._run, args=(rows,), daemon=True).start()

    def stop(self) -> None:
        if self._process:
            self._process.terminate()

    def _run(self, rows: list[dict[str, Any]]) -> None:
        labelled = [{"text": row["text"], "label": row["label"]} for row in rows if row["label"]]
        others = [{"text": row["text"]} for row in rows if not row["label"]]
        model, is_several = self._folder / MODEL, any(len(row["label"]) > 1 for row in labelled)
        try:
            with tempfile.TemporaryDirectory() as scratch:
                options = ["--task", "multi-label"] * is_several
                options += ["--unlabeled", _written(scratch, "others", others)] if others else []
                source = _written(scratch, "labelled", labelled)
                self._hsk("train", source, "--out", model, "--overwrite", *options)
                self._stage, source = "reporting", _written(scratch, "rows", rows)
                columns = [
                    "--text-column",
                    "text",
                    "--label-column",
                    "label",
                    f"--title={self._title}",
                ]
                output = ["--output", self._folder / REPORT, *self._report_options]
                self._hsk("report", "--model", model, "--input", source, *columns, *output)
            self._stage = "trained"
        except OSError as error:
            self._stage, self._error = "trainingFailed", str(error)

    def _hsk(self, *arguments: Any) -> None:
        command = [sys.executable, "-m", "hsk_hf", *map(str, arguments)]
        self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        said = self._process.communicate()[1].decode(errors="replace").strip()
        if self._process.returncode:
            raise ChildProcessError(said.rpartition("\n")[2].removeprefix("hsk: error: "))


def _written(folder: str, name: str, rows: list[dict[str, Any]]) -> str:
    path = Path(folder, f"{name}.jsonl")
    path.write_text("".join(to_json(row) + "\n" for row in rows), encoding="utf-8")
    return str(path)
