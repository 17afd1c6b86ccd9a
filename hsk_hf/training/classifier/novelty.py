"""Fit the test for texts that are unlike the training data."""

import torch
from torch import Tensor

from hsk_hf.nn.heads.novelty import Novelty

FOLDS = 5
# The share of new texts of the training kind that pass.
FAMILIAR = 0.97
MAX_ROWS = 20_000


def fit_novelty(vectors: Tensor) -> Novelty:
    """The limit comes from texts that were left out, since a text is always near itself."""
    order = torch.randperm(len(vectors), generator=torch.Generator().manual_seed(0))
    vectors = vectors[order[:MAX_ROWS]]
    folds = torch.arange(len(vectors)) % FOLDS
    distances = [_fit(vectors[folds != fold])(vectors[folds == fold]) for fold in folds.unique()]
    novelty = _fit(vectors)
    novelty.whitening /= torch.cat(distances).quantile(FAMILIAR).clamp(min=1e-6)
    return novelty


def _fit(vectors: Tensor) -> Novelty:
    """The fewer the texts, the more their covariance is drawn towards a sphere."""
    count, size = vectors.shape
    novelty = Novelty(size)
    novelty.mean = vectors.mean(0)
    centred = (vectors - novelty.mean).double()
    variances, directions = torch.linalg.eigh(centred.T @ centred / count)
    floor = variances.mean() * (0.01 + size / count) + 1e-8
    novelty.whitening = (directions * (variances + floor).rsqrt()).float().contiguous()
    return novelty
