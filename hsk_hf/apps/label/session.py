"""What runs while the page is open: a quick learner, the choice of each tab's row, and training."""

import contextlib
import itertools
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
from scipy.stats import binomtest

from hsk_hf.apps.label.choices import Choices, Refusal
from hsk_hf.io.labels import Name
from hsk_hf.io.writers.tables import to_json
from hsk_hf.text.markup import plain_text
from hsk_hf.text.morphology import bonds
from hsk_hf.text.words import split_words
from hsk_hf.training.unlabeled import MAX_ROWS, Pool, fit_ridge, standardized

NAME_SCALE = 0.08  # From the names' standardised scores to the scale of the targets, 0 and 1.
MIN_NAMED_ROWS = 50  # In a smaller pool, names do not spread.
MIN_JUDGED = 10
# More labels help if the last doubling gained this much, or while there are fewer to judge by.
WORTHWHILE_GAIN, ENOUGH_JUDGED = 0.01, 50
MAX_UNITS, EVIDENCE_UNITS = 40, 3


class Fit(NamedTuple):
    classes: list[int]
    scores: np.ndarray  # [the pool's rows, classes]
    weights: np.ndarray  # [vector size, classes], by which words are judged.
    estimate: dict[str, float] | None


class Learner:
    """A ridge regression on the base, which starts from the names. Rows are those of the pool."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self._named: tuple[list[Name], np.ndarray] = [], np.zeros(0)

    def fit(
        self, names: dict[int, Name], labels: dict[int, list[int]], judges: set[int]
    ) -> Fit | None:
        """`judges` are the rows that were drawn at random. The others are the hard ones."""
        start, vectors = self._from_names(list(names.values())), self.pool.vectors
        if len(names) < 2 or not (labels or start.any()):
            return None
        rows = np.array(list(labels), int)
        targets = np.array([[x in given for x in names] for given in labels.values()], np.float32)
        targets = targets.reshape(len(rows), len(names))
        errors = targets - targets.mean(1, keepdims=True) - start[rows]
        scores = start + vectors @ fit_ridge(vectors[rows], errors)
        is_judge = np.isin(rows, list(judges))
        estimate = _estimate(vectors[rows], errors, targets, start[rows], is_judge)
        return Fit(list(names), scores, self.pool.weights_for(scores), estimate)

    def _from_names(self, names: list[Name]) -> np.ndarray:
        if names != self._named[0] or not names:
            start = np.zeros((len(self.pool), len(names)), np.float32)
            can_spread = len(names) > 1 and len(self.pool) >= MIN_NAMED_ROWS
            if can_spread and all(name.is_korean for name in names):
                start = self.pool.from_names(names)
            elif names:
                start = standardized(self.pool.vectors @ self.pool.name_vectors(names).T)
            self._named = names, NAME_SCALE * start
        return self._named[1]

    def most_useful(self, fit: Fit | None, free: np.ndarray, seen: list[int]) -> int:
        """Return, of the least sure rows, the one furthest from those that were seen."""
        if fit is not None:
            second, first = np.partition(fit.scores[free], -2)[:, -2:].T
            free = free[np.argsort(first - second)[: max(len(free) // 20, 1)]]
        vectors = self.pool.vectors
        nearest = (vectors[free[:500]] @ vectors[seen[-500:]].T).max(1, initial=-1)
        return int(free[nearest.argmin()])

    def evidence(self, fit: Fit, text: str, column: int) -> list[tuple[int, int]]:
        """Return the words, each with its negators and auxiliaries, that most favour a class."""
        words = split_words(text)[: 2 * MAX_UNITS]
        stops = [at for at, bound in enumerate(bonds([x.text for x in words]), 1) if not bound]
        edges = list(itertools.pairwise([0, *stops]))[:MAX_UNITS]
        spans = [(words[first].starts[0], words[stop - 1].ends[-1]) for first, stop in edges]
        if not spans:
            return []
        scores = self.pool.vectors_of([text[start:end] for start, end in spans]) @ fit.weights
        leads = scores[:, column] - scores.mean(1)
        best = np.argsort(-leads)[: min(EVIDENCE_UNITS, (len(spans) + 1) // 2)]
        return sorted(spans[at] for at in best if leads[at] > 0)


def _estimate(
    vectors: np.ndarray,
    errors: np.ndarray,
    targets: np.ndarray,
    start: np.ndarray,
    is_judge: np.ndarray,
) -> dict[str, float] | None:
    """Return the leave-one-out accuracy on the judges, and whether more labels would help."""
    if (count := int(is_judge.sum())) < MIN_JUDGED:
        return None

    def hits(learned: np.ndarray) -> int:
        inputs = vectors[learned]
        inverse = np.linalg.inv(inputs.T @ inputs + np.eye(inputs.shape[1]))
        fitted = vectors @ (inverse @ (inputs.T @ errors[learned]))
        leverage = ((vectors @ inverse) * vectors).sum(1, keepdims=True) * learned[:, None]
        left_out = start + (fitted - leverage * errors) / (1 - leverage)
        return int(targets[np.arange(len(targets)), left_out.argmax(1)][is_judge].sum())

    whole = hits(np.ones(len(vectors), bool))
    halves = np.random.default_rng(0).permutation(len(vectors)) % 2
    gain = (whole - (hits(halves == 0) + hits(halves == 1)) / 2) / count
    low, high = binomtest(whole, count).proportion_ci(method="wilson")
    estimate = {"accuracy": whole / count, "low": float(low), "high": float(high), "rows": count}
    return estimate | {"more_helps": count < ENOUGH_JUDGED or gain >= WORTHWHILE_GAIN}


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
