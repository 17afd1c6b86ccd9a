"""The lexicon's features: counts of letter n-grams, and how much each n-gram matters."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from hsk_hf.nn.batch import Batch
from hsk_hf.nn.heads.lexicon import ngrams
from hsk_hf.tokens.batches import Example, batches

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
