"""What runs while the page is open: the choice of each tab's row, the learner, and training."""

import contextlib
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hsk_hf.apps.label.choices import Choices, Refusal
from hsk_hf.apps.label.learner import Fit, Learner
from hsk_hf.io.writers.tables import to_json
from hsk_hf.text.markup import plain_text
from hsk_hf.training.unlabeled import MAX_ROWS, Pool

RANDOM_EVERY = 3  # One row in this many is drawn at random, for an unbiased estimate.
LEASE_SECONDS = 600  # For so long, a row that one tab shows is not given to another.
MODEL, REPORT = "model", "report.html"


class Lease(NamedTuple):
    row: int
    is_random: bool
    since: float


class Session:
    """Gives each tab its next row. Hold `lock` around an act and the view that follows it.

    Rows count from 0. The learner's pool has one text of each group of copies, in random order.
    """

    def __init__(self, choices: Choices) -> None:
        self.choices, self.lock = choices, threading.RLock()
        groups = list(choices.rows)
        random.Random(0).shuffle(groups)
        if len(groups) > MAX_ROWS:  # Those that have labels must be among them.
            groups.sort(key=lambda group: group not in choices.state.labels)
        self._places = {group: place for place, group in enumerate(groups[:MAX_ROWS])}
        self._rows = [choices.rows[group][0] for group in self._places]
        self._learner = Learner(Pool([plain_text(choices.texts[row]) for row in self._rows]))
        self._leases: dict[str, Lease] = {}
        self._thread, self._fit = ThreadPoolExecutor(1), self._new_fit()
        self._waiting: Future[None] | None = None

    def learn(self) -> None:
        """Fit again in the background. One fit that has not begun serves every change so far."""
        if not self._waiting or self._waiting.running() or self._waiting.done():
            self._waiting = self._thread.submit(lambda: setattr(self, "_fit", self._new_fit()))

    def _new_fit(self) -> Fit | None:
        with self.lock:
            state, places = self.choices.state, self._places
            labels = {places[group]: x for group, x in state.labels.items() if group in places}
            names, judges = dict(state.classes), set(self._places_of(state.random))
        return self._learner.fit(names, labels, judges)

    def was_random(self, tab: str, row: int) -> bool:
        return self._leases.get(tab, ())[:2] == (row, True)

    def progress(self) -> dict[str, object]:
        """Return the classes and the counts that the page shows."""
        choices, counts = self.choices, self.choices.counts()
        return {
            "classes": [
                {"id": number, "name": name.label, "rows": counts[number]}
                for number, name in choices.state.classes.items()
            ],
            "rows": len(choices.texts),
            "labelled": sum(len(choices.rows[group]) for group in choices.labels()),
            "remaining": len(self._rows) - len(set(self._seen())),
            "estimate": self._fit and self._fit.estimate,
        }

    def show(self, tab: str, row: int | None = None) -> dict[str, object] | None:
        """Return that row, or else the next one for this tab, with a guess and its evidence."""
        fit = self._fit
        if row is None or self._place_of(row) is None:
            row, is_random = self._next(tab, fit)
        else:
            is_random = self.was_random(tab, row)
        if row is None:
            return None
        self._leases[tab] = Lease(row, is_random, time.monotonic())
        text, guess, evidence = plain_text(self.choices.texts[row]), None, []
        if fit is not None:
            column = int(fit.scores[self._place_of(row)].argmax())
            with contextlib.suppress(Refusal):  # The fit may be older than a merge or an undo.
                guess = self.choices.state.current(fit.classes[column])
                evidence = self._learner.evidence(fit, text, column)
        return {"number": row + 1, "text": text, "guess": guess, "evidence": evidence}

    def _place_of(self, row: int) -> int | None:
        texts, groups = self.choices.texts, self.choices.groups
        return self._places.get(groups[texts[row]]) if 0 <= row < len(texts) else None

    def _places_of(self, groups: Iterable[int]) -> list[int]:
        return [self._places[group] for group in groups if group in self._places]

    def _seen(self) -> list[int]:
        return self._places_of([*self.choices.state.skipped, *self.choices.state.labels])

    def _next(self, tab: str, fit: Fit | None) -> tuple[int | None, bool]:
        expiry, seen = time.monotonic() - LEASE_SECONDS, self._seen()
        self._leases = {key: lease for key, lease in self._leases.items() if lease.since > expiry}
        shown = [self._place_of(lease.row) for key, lease in self._leases.items() if key != tab]
        unseen = np.setdiff1d(np.arange(len(self._rows)), seen)
        free = np.setdiff1d(unseen, np.array(shown, int)) if len(unseen) > len(shown) else unseen
        if not len(free):
            return None, False
        is_random = len(seen) % RANDOM_EVERY == 0
        place = free[0] if is_random else self._learner.most_useful(fit, free, seen)
        return self._rows[place], is_random


class Training:
    """Runs `hsk train` and then `hsk report`, in other processes, while labelling goes on.

    `by` holds the cells of each column that the report counts by.
    """

    def __init__(
        self, folder: Path, title: str, language: str, by: Mapping[str, list[object]]
    ) -> None:
        self.report, self._model, self._by = folder / REPORT, folder / MODEL, by
        self._report_options = [f"--title={title}", f"--language={language}"]
        self._report_options += [f"--by={column}" for column in by]
        self._stage: str | None = None  # A key of the page's wording.
        self._error = ""
        self._process: subprocess.Popen[bytes] | None = None

    def progress(self) -> dict[str, object]:
        return {"stage": self._stage, "error": self._error, "has_report": self.report.exists()}

    def start(self, choices: Choices) -> None:
        if sum(count > 1 for count in choices.counts().values()) < 2:
            raise Refusal("tooFewLabels")
        if self._stage not in ("training", "reporting"):
            self._stage = "training"
            labels = [choices.names_of(row) for row in range(len(choices.texts))]
            threading.Thread(target=self._run, args=(choices.texts, labels), daemon=True).start()

    def stop(self) -> None:
        if self._process:
            self._process.terminate()

    def _run(self, texts: list[str], labels: list[list[str]]) -> None:
        rows = [{"text": text, "label": names} for text, names in zip(texts, labels, strict=True)]
        try:
            with tempfile.TemporaryDirectory() as scratch:
                options = ["--task=multi-label"] * any(len(names) > 1 for names in labels)
                if others := [{"text": row["text"]} for row in rows if not row["label"]]:
                    options += ["--unlabeled", _write_rows(scratch, "others", others)]
                source = _write_rows(scratch, "labelled", (row for row in rows if row["label"]))
                self._hsk("train", source, "--out", self._model, "--overwrite", *options)

                self._stage = "reporting"
                cells = ({name: x[at] for name, x in self._by.items()} for at in range(len(rows)))
                source = _write_rows(scratch, "rows", map(dict.__or__, cells, rows))
                options = ["--text-column=text", "--label-column=label", *self._report_options]
                paths = "--model", self._model, "--input", source, "--output", self.report
                self._hsk("report", *paths, *options)
            self._stage = "trained"
        except OSError as error:
            self._stage, self._error = "trainingFailed", str(error)

    def _hsk(self, *arguments: str | Path) -> None:
        command = [sys.executable, "-m", "hsk_hf", *map(str, arguments)]
        self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        messages = self._process.communicate()[1].decode(errors="replace").strip()
        if self._process.returncode:
            raise ChildProcessError(messages.rpartition("\n")[2].removeprefix("hsk: error: "))


def _write_rows(folder: str, name: str, rows: Iterable[Mapping[str, object]]) -> str:
    path = Path(folder, f"{name}.jsonl")
    path.write_text("".join(to_json(row) + "\n" for row in rows), encoding="utf-8")
    return str(path)
