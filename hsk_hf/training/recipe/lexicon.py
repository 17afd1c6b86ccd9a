"""Fit the lexicon: ridge regression from weighted letter n-grams to the labels."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize

from hsk_hf.nn.layout import Layout
from hsk_hf.nn.lexicon import Lexicon, ngrams
from hsk_hf.tokens.batches import Example, batches

MAX_WEIGHTS = 4_000_000
MIN_TEXTS = 2
# Between these, the penalty is a hundredth of the square root of the number of texts.
MIN_PENALTY, MAX_PENALTY = 0.5, 1.5
# How strongly an n-gram counts for telling the classes apart, beyond its rarity.
CONTRAST = 0.4


def count_ngrams(examples: Sequence[Example]) -> tuple[np.ndarray, sparse.csr_array]:
    """Return the sorted n-grams and their damped, emphasised counts, [texts, n-grams]."""
    parts = []
    for rows, batch in batches(examples, 1 << 15):
        mask, ends = batch["attention_mask"], batch["eojeol_ends"]
        layout = Layout(mask, ends, torch.zeros_like(ends), window_size=2 * mask.shape[1])
        keys, tokens, emphasis = ngrams(layout.pack(batch["char_ids"]), layout)
        distinct, columns = keys.unique(return_inverse=True)
        cells = layout.texts.index[tokens].numpy(), columns.numpy()
        shape = len(rows), len(distinct)
        counts = sparse.csr_array((np.ones(len(keys), np.float32), cells), shape=shape)
        emphasised = sparse.csr_array((emphasis.numpy(), cells), shape=shape)
        emphasised.data *= (1 + np.log(counts.data)) / counts.data
        parts.append((rows, distinct.numpy(), emphasised))
    known = np.unique(np.concatenate([distinct for _, distinct, _ in parts]))
    blocks = [_widen(counts, distinct, known) for _, distinct, counts in parts]
    order = np.argsort(np.concatenate([rows for rows, _, _ in parts]))
    return known, sparse.vstack(blocks, format="csr")[order]


def _widen(counts: sparse.csr_array, keys: np.ndarray, wider: np.ndarray) -> sparse.csr_array:
    columns = np.searchsorted(wider, keys).astype(np.int32)[counts.indices]
    shape = counts.shape[0], len(wider)
    return sparse.csr_array((counts.data, columns, counts.indptr.astype(np.int32)), shape=shape)


def fit_lexicon(
    examples: Sequence[Example], targets: np.ndarray, base: Lexicon
) -> tuple[Lexicon, torch.Tensor]:
    """Return a lexicon and its bias for `targets`, [texts, labels]. Classes count equally.

    What `base` knows is kept, and only its errors are fitted.
    """
    labels = targets.shape[1]
    seen, counts = count_ngrams(examples)
    frequency = np.bincount(counts.indices, minlength=len(seen))
    ranked = np.argsort(-frequency, kind="stable")[: MAX_WEIGHTS // labels]
    keys = np.union1d(seen[ranked[frequency[ranked] >= MIN_TEXTS]], base.keys.numpy())
    lexicon = Lexicon(len(keys), labels)
    if not len(keys):
        return lexicon, torch.zeros(labels)
    kept = np.isin(seen, keys)
    features = _widen(counts[:, kept], seen[kept], keys)
    lexicon.keys[:] = torch.from_numpy(keys)
    lexicon.salience[:] = torch.from_numpy(_salience(features, targets))
    inherited = torch.searchsorted(lexicon.keys, base.keys)
    lexicon.salience[inherited], lexicon.weight[inherited] = base.salience, base.weight
    features.data *= lexicon.salience.numpy()[features.indices]
    features = normalize(features, copy=False)
    balance = targets @ (1 / np.maximum(targets.sum(0), 1))
    errors = targets - features @ lexicon.weight.numpy()
    penalty = np.clip(len(examples) ** 0.5 / 100, MIN_PENALTY, MAX_PENALTY)
    ridge = Ridge(penalty, solver="sparse_cg", tol=1e-2)
    ridge.fit(features, errors, sample_weight=balance / balance.mean())
    lexicon.weight += torch.from_numpy(ridge.coef_.T)
    lexicon.scale.fill_(1)
    return lexicon, torch.from_numpy(ridge.intercept_).float()


def _salience(counts: sparse.csr_array, targets: np.ndarray) -> np.ndarray:
    """Inverse document frequency, times how far an n-gram's classes are from an even spread."""
    labels = targets.shape[1]
    by_class = (counts > 0).T @ targets
    rarity = 1 + np.log((1 + len(targets)) / (1 + by_class.sum(1)))
    sizes = np.maximum(by_class.sum(0), 1)
    spread = normalize(by_class / sizes + MIN_TEXTS / sizes.sum(), "l1")
    divergence = (spread * np.log(spread * labels)).sum(1)
    return rarity * (divergence + 0.01) ** CONTRAST
