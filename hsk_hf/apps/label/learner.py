"""The quick model behind the page: a ridge regression on the base, which starts from the names."""

import itertools
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import binomtest

from hsk_hf.io.labels import Name
from hsk_hf.text.morphology import bonds
from hsk_hf.text.words import split_words
from hsk_hf.training.unlabeled import Pool, fit_ridge, standardized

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
    estimate: dict[str, Any] | None


class Learner:
    """Rows are numbered as in the pool."""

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
        targets = np.array([[one in own for one in names] for own in labels.values()], np.float32)
        targets = targets.reshape(len(rows), len(names))
        errors = targets - targets.mean(1, keepdims=True) - start[rows]
        scores = start + vectors @ fit_ridge(vectors[rows], errors)
        is_judge = np.isin(rows, list(judges))
        estimate = _estimate(vectors[rows], errors, targets, start[rows], is_judge)
        return Fit(list(names), scores, self.pool.weights_for(scores), estimate)

    def _from_names(self, names: list[Name]) -> np.ndarray:
        if names != self._named[0] or not names:
            start = np.zeros((len(self.pool), len(names)), np.float32)
            if (
                len(names) > 1
                and all(x.is_korean for x in names)
                and len(self.pool) >= MIN_NAMED_ROWS
            ):
                start = self.pool.from_names(names)
            elif names:
                start = standardized(self.pool.vectors @ self.pool.name_vectors(names).T)
            self._named = names, NAME_SCALE * start
        return self._named[1]

    def most_useful(self, fit: Fit | None, free: np.ndarray, seen: list[int]) -> int:
        """Of the rows that are least sure, the one furthest from those that were seen."""
        if fit is not None:
            second, first = np.partition(fit.scores[free], -2)[:, -2:].T
            free = free[np.argsort(first - second)[: max(len(free) // 20, 1)]]
        vectors = self.pool.vectors
        nearest = (vectors[free[:500]] @ vectors[seen[-500:]].T).max(1, initial=-1)
        return int(free[nearest.argmin()])

    def evidence(self, fit: Fit, text: str, column: int) -> list[tuple[int, int]]:
        """The words, each with its negators and auxiliaries, that speak most for a class."""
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
) -> dict[str, Any] | None:
    """How often a judge's best guess is among its labels, by a model that has not learned it."""
    if (count := int(is_judge.sum())) < MIN_JUDGED:
        return None

    def hits(learned: np.ndarray) -> int:
        own = vectors[learned]
        inverse = np.linalg.inv(own.T @ own + np.eye(own.shape[1]))
        fitted = vectors @ (inverse @ (own.T @ errors[learned]))
        leverage = ((vectors @ inverse) * vectors).sum(1, keepdims=True) * learned[:, None]
        left_out = start + (fitted - leverage * errors) / (1 - leverage)
        return int(targets[np.arange(len(targets)), left_out.argmax(1)][is_judge].sum())

    whole = hits(np.ones(len(vectors), bool))
    halves = np.random.default_rng(0).permutation(len(vectors)) % 2
    gain = (whole - (hits(halves == 0) + hits(halves == 1)) / 2) / count
    low, high = binomtest(whole, count).proportion_ci(method="wilson")
    found = {"accuracy": whole / count, "low": float(low), "high": float(high), "rows": count}
    return found | {"more_helps": count < ENOUGH_JUDGED or gain >= WORTHWHILE_GAIN}
