"""Which row each tab is shown, while the model learns in the background."""

import random
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from hsk_hf.apps.label.choices import Choices
from hsk_hf.apps.label.learner import Fit, Learner
from hsk_hf.errors import InputError
from hsk_hf.text.copies import copy_groups, rows_of_copies
from hsk_hf.training.unlabeled import MAX_ROWS, Pool

RANDOM_EVERY = 3  # One row in this many is drawn at random, for an honest estimate.
LEASE_SECONDS = 600  # For so long, a row that one tab shows is not given to another.
MIN_ROWS = 10


def check_rows(texts: list[str]) -> None:
    if len(set(copy_groups(filter(str.strip, texts)))) < MIN_ROWS:
        raise InputError(f"too few rows: labelling needs {MIN_ROWS} different texts")


class Session:
    """Rows count from 0. Hold `lock` around a change of `choices` and the view that follows."""

    def __init__(self, texts: list[str], choices: Choices) -> None:
        self.texts, self.choices, self.lock = texts, choices, threading.RLock()
        groups = [rows for rows in rows_of_copies(texts) if texts[rows[0]].strip()]
        random.Random(0).shuffle(groups)
        if len(groups) > MAX_ROWS:  # Those that have labels must be among them.
            groups.sort(key=lambda rows: choices.labels.keys().isdisjoint(rows))
        self._groups = groups[:MAX_ROWS]
        self._place = {row: place for place, rows in enumerate(self._groups) for row in rows}
        self._learner = Learner(Pool([texts[rows[0]] for rows in self._groups]))
        self._leases: dict[str, tuple[int, bool, float]] = {}  # A row, whether random, and when.
        self._thread, self._fit = ThreadPoolExecutor(1), self._learned()
        self._waiting: Future | None = None

    def learn(self) -> None:
        """In the background. One fit that has not begun serves every change so far."""
        if not self._waiting or self._waiting.running() or self._waiting.done():
            self._waiting = self._thread.submit(lambda: setattr(self, "_fit", self._learned()))

    def _learned(self) -> Fit | None:
        with self.lock:
            choices, place = self.choices, self._place
            labels = {place[row]: own for row, own in choices.labels.items() if row in place}
            judges = {place[row] for row in choices.random_rows if row in place}
            names = dict(choices.classes)
        return self._learner.fit(names, labels, judges)

    def was_random(self, tab: str, row: int) -> bool:
        return self._leases.get(tab, ())[:2] == (row, True)

    def state(self) -> dict[str, Any]:
        choices, counts = self.choices, self.choices.counts()
        return {
            "classes": [
                {"id": number, "name": name.label, "rows": counts[number]}
                for number, name in choices.classes.items()
            ],
            "rows": len(self.texts),
            "labelled": len(choices.labels),
            "remaining": len(self._groups) - len(set(self._seen())),
            "estimate": self._fit and self._fit.estimate,
        }

    def show(self, tab: str, row: int | None = None) -> dict[str, Any] | None:
        """That row, or else the next one for this tab, with a guess and its evidence."""
        fit = self._fit
        if row is None or row not in self._place:
            row, is_random = self._next(tab, fit)
        else:
            is_random = self.was_random(tab, row)
        if row is None:
            return None
        self._leases[tab] = row, is_random, time.monotonic()
        found = {"number": row + 1, "text": self.texts[row], "guess": None, "evidence": []}
        if fit is None:
            return found
        column = int(fit.scores[self._place[row]].argmax())
        evidence = self._learner.evidence(fit, self.texts[row], column)
        return found | {"guess": fit.classes[column], "evidence": evidence}

    def _seen(self) -> list[int]:
        rows = [*self.choices.skipped, *self.choices.labels]
        return [self._place[row] for row in rows if row in self._place]

    def _next(self, tab: str, fit: Fit | None) -> tuple[int | None, bool]:
        now, seen = time.monotonic(), self._seen()
        self._leases = {k: x for k, x in self._leases.items() if now - x[2] < LEASE_SECONDS}
        shown = [self._place[row] for other, (row, *_) in self._leases.items() if other != tab]
        unseen = np.setdiff1d(np.arange(len(self._groups)), seen)
        free = np.setdiff1d(unseen, shown) if len(unseen) > len(shown) else unseen
        if not len(free):
            return None, False
        is_random = len(seen) % RANDOM_EVERY == 0  # The pool's order is random.
        place = free[0] if is_random else self._learner.most_useful(fit, free, seen)
        return self._groups[place][0], is_random
