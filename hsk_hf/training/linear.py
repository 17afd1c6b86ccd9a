"""The lexicon's features: counts of letter n-grams, and how much each n-gram matters."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from hsk_hf.model.batches import Batch, Example, batches
from hsk_hf.model.heads import Lexicon, ngrams
from hsk_hf.model.tasks.base import Task
from hsk_hf.training.splits import Fold

MIN_TEXTS = 2
# How strongly an n-gram counts for telling the classes apart, beyond its rarity.
CONTRAST = 0.4


def count_ngrams(
    examples: Sequence[Example], lead_boost: float | None = 0
) -> tuple[np.ndarray, sparse.csr_array]:
    """Return the sorted n-grams and their damped, emphasised counts, [texts, n-grams]."""
    parts = []
    for rows, batch in batches(examples, 1 << 15):
        packed = Batch.unwindowed(batch, lead_boost)
        keys, tokens, emphasis = ngrams(packed)
        distinct, columns = keys.unique(return_inverse=True)
        cells = packed.layout.texts.index[tokens].numpy(), columns.numpy()
        shape = len(rows), len(distinct)
        counts = sparse.csr_array((np.ones(len(keys), np.float32), cells), shape=shape)
        emphasised = sparse.csr_array((emphasis.numpy(), cells), shape=shape)
        emphasised.data *= (1 + np.log(counts.data)) / counts.data
        parts.append((rows, distinct.numpy(), emphasised))
    known = np.unique(np.concatenate([distinct for _, distinct, _ in parts]))
    blocks = [widen(counts, distinct, known) for _, distinct, counts in parts]
    order = np.argsort(np.concatenate([rows for rows, _, _ in parts]))
    return known, sparse.vstack(blocks, format="csr")[order]


def widen(counts: sparse.csr_array, keys: np.ndarray, wider: np.ndarray) -> sparse.csr_array:
    columns = np.searchsorted(wider, keys).astype(np.int32)[counts.indices]
    shape = counts.shape[0], len(wider)
    return sparse.csr_array((counts.data, columns, counts.indptr.astype(np.int32)), shape=shape)


def salience(counts: sparse.csr_array, targets: np.ndarray) -> np.ndarray:
    """Inverse document frequency, times how far an n-gram's classes are from an even spread.

    A single output is read as two classes, its high end and its low end.
    """
    if targets.shape[1] == 1:
        high = (targets - targets.min()) / max(np.ptp(targets), 1e-9)
        targets = np.hstack([high, 1 - high])
    by_class = counts.astype(bool).T @ targets
    frequency = np.bincount(counts.indices, minlength=counts.shape[1])
    rarity = 1 + np.log((1 + len(targets)) / (1 + frequency))
    sizes = np.maximum(by_class.sum(0), 1)
    spread = by_class / sizes + MIN_TEXTS / sizes.sum()
    spread /= spread.sum(1, keepdims=True)
    divergence = (spread * np.log(spread * targets.shape[1])).sum(1)
    return (rarity * (divergence + 0.01) ** CONTRAST).astype(np.float32)


logger = logging.getLogger(__name__)

MAX_WEIGHTS = 4_000_000
# Between these, the penalty is a hundredth of the square root of the number of texts.
MIN_PENALTY, MAX_PENALTY = 0.5, 1.5
LITTLE_TEXT = 100_000  # Tokens.
TOLERANCE, MAX_ITERATIONS = 5e-3, 100


class Kind(NamedTuple):
    """Which features one linear model reads."""

    with_ngrams: bool
    vector_weight: float  # The length of each of the base's views, where the n-grams have 1.
    alpha_scale: float = 1.0  # A factor on the penalty.
    head_start: float = 1.0  # Its weight in the stacker's prior, where the network has 1.
    with_guesses: bool = (
        False  # Whether it also learns unlabelled rows, by guesses at their labels.
    )

    def prior_weight(self, tokens: int) -> float:
        """The heads that learn words catch up as the training text grows."""
        return max(self.head_start * min(LITTLE_TEXT / tokens, 1), 1)


class Fit(NamedTuple):
    lexicon: Lexicon
    probe: Tensor  # [vector size, outputs]
    bias: Tensor


# With few rows the stacker stays near its prior, and the base's vectors alone do best.
NGRAMS, VECTORS, BOTH = Kind(True, 0.0), Kind(False, 0.3, 2.0, 6.0), Kind(True, 0.4, 1.3)
SELF_TRAINED = BOTH._replace(head_start=12.0, with_guesses=True)


@dataclass(frozen=True)
class Features:
    """What the linear heads read of some of the corpus's rows. Its methods take those numbers."""

    task: Task
    rows: list[int]  # Ascending. The arrays have a row for each.
    targets: Tensor  # [texts, outputs]
    keys: np.ndarray
    counts: sparse.csr_array  # [texts, keys]
    vectors: np.ndarray  # [texts, size]; without a base the size is zero.
    earlier: Fit | None = None  # What the model that the run continues from had learned.
    # From the rows to be learned, to unlabelled rows and the targets that follow for them.
    guess: Callable[[Sequence[int]], tuple[list[int], Tensor]] | None = None

    @property
    def kinds(self) -> list[Kind]:
        if self.guess:
            return [VECTORS, SELF_TRAINED]
        return [VECTORS, BOTH] if self.vectors.shape[1] else [NGRAMS]

    def places(self, rows: Sequence[int]) -> np.ndarray:
        """Return where those of `rows` that were read lie in the arrays."""
        return np.flatnonzero(np.isin(self.rows, rows))

    def out_of_fold_logits(self, folds: Sequence[Fold], kind: Kind) -> Tensor:
        """Return the logits of all the folds' test rows, in the corpus's order."""
        logits = torch.cat([self.logits(self.fit(train, kind), test) for train, test in folds])
        return logits[np.argsort([row for _, test in folds for row in sorted(test)])]

    def fit(self, learned: Sequence[int], kind: Kind) -> Fit:
        """What `earlier` knows is kept, and only its errors are fitted."""
        if kind.with_guesses and self.guess:
            more, guesses = self.guess(learned)
            targets = self.targets.index_copy(0, torch.from_numpy(self.places(more)), guesses)
            return replace(self, targets=targets, guess=None).fit([*learned, *more], kind)
        rows = self.places(learned)
        targets, earlier = self.targets[rows], self.earlier if kind.with_ngrams else None
        outputs = targets.shape[1]
        lexicon = self._new_lexicon(rows) if kind.with_ngrams else Lexicon(0, outputs)
        probe = torch.zeros(self.vectors.shape[1], outputs) if earlier is None else earlier.probe
        ngrams, vectors = self._weighted(rows, lexicon), self.vectors.take(rows, 0)
        known = ngrams @ lexicon.weight.numpy() + vectors @ probe.numpy()
        errors = self.task.linear_targets(targets).numpy() - known
        penalty = kind.alpha_scale * np.clip(len(rows) ** 0.5 / 100, MIN_PENALTY, MAX_PENALTY)
        weights = self.task.row_weights(targets).numpy()
        vectors *= kind.vector_weight  # It is a copy, and a large one.
        solved, bias = ridge(ngrams, vectors, errors, weights, float(penalty))
        change = torch.from_numpy(solved)
        lexicon.weight += change[: len(lexicon.keys)]
        probe = probe + kind.vector_weight * change[len(lexicon.keys) :]
        return Fit(lexicon, probe, torch.from_numpy(bias))

    def logits(self, fit: Fit, scored: Sequence[int]) -> Tensor:
        rows = self.places(scored)
        lexical = self._weighted(rows, fit.lexicon) @ fit.lexicon.weight.numpy()
        return torch.from_numpy(lexical + self.vectors[rows] @ fit.probe.numpy()) + fit.bias

    def warn_if_crowded(self) -> None:
        common = int((np.bincount(self.counts.indices) >= MIN_TEXTS).sum())
        outputs = self.targets.shape[1]
        if common > 2 * (room := MAX_WEIGHTS // outputs):
            message = "with %d labels the lexicon has room for %d of the %d recurring n-grams"
            logger.warning(message, outputs, room, common)

    def _new_lexicon(self, rows: np.ndarray) -> Lexicon:
        targets, counts = self.targets[rows].numpy(), self.counts[rows]
        old = Lexicon(0, targets.shape[1]) if self.earlier is None else self.earlier.lexicon
        frequency = np.bincount(counts.indices, minlength=len(self.keys))
        ranked = np.argsort(-frequency, kind="stable")[: MAX_WEIGHTS // targets.shape[1]]
        keys = np.union1d(self.keys[ranked[frequency[ranked] >= MIN_TEXTS]], old.keys.numpy())
        lexicon = Lexicon(len(keys), targets.shape[1])
        lexicon.keys[:] = torch.from_numpy(keys)
        lexicon.salience[:] = torch.from_numpy(salience(self._columns(counts, keys), targets))
        inherited = torch.searchsorted(lexicon.keys, old.keys)
        lexicon.salience[inherited] = old.salience
        lexicon.weight[inherited] = old.scale * old.weight
        lexicon.scale.fill_(1)
        return lexicon

    def _columns(self, counts: sparse.csr_array, keys: np.ndarray) -> sparse.csr_array:
        kept = np.isin(self.keys, keys)
        return widen(counts[:, kept], self.keys[kept], keys)

    def _weighted(self, rows: np.ndarray, lexicon: Lexicon) -> sparse.csr_array:
        """What `LexiconOutput` computes, as a matrix whose rows have length one."""
        found = self._columns(self.counts[rows], lexicon.keys.numpy())
        found.data *= lexicon.salience.numpy()[found.indices]
        found.data /= np.sqrt(found.power(2).sum(1)).repeat(np.diff(found.indptr))
        return found


def ridge(
    ngrams: sparse.csr_array,
    dense: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    penalty: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Weighted ridge regression on both blocks of features, by conjugate gradients.

    Returns the weights and the free intercept. Unlike scikit-learn's, it solves all outputs at
    once and leaves the dense block dense.
    """
    split, shares = ngrams.shape[1], weights / weights.sum()

    def predict(solution: np.ndarray) -> np.ndarray:
        return ngrams @ solution[:split] + dense @ solution[split:]

    def correlate(values: np.ndarray) -> np.ndarray:
        centred = weights[:, None] * (values - shares @ values)
        return np.vstack([ngrams.T @ centred, dense.T @ centred])

    unit = np.abs(targets).max() or 1  # The squares of large values would overflow.
    residual = correlate(targets / unit)
    solution, direction, size = np.zeros_like(residual), residual.copy(), (residual**2).sum(0)
    enough = TOLERANCE**2 * size
    for _ in range(MAX_ITERATIONS):
        if (size <= enough).all():
            break
        product = correlate(predict(direction)) + penalty * direction
        step = size / np.maximum((direction * product).sum(0), 1e-30)
        solution += step * direction
        residual -= step * product
        before, size = size, (residual**2).sum(0)
        direction = residual + size / np.maximum(before, 1e-30) * direction
    solution *= unit
    return solution, shares @ (targets - predict(solution))
