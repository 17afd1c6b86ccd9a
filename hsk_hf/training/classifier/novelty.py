"""Fit the test for texts that are unlike the training data."""

import warnings

import torch
from sklearn.covariance import LedoitWolf
from torch import Tensor

from hsk_hf.nn.heads.novelty import Novelty

FOLDS = 5
# The share of new texts of the training kind that pass.
QUANTILE = 0.97
MAX_ROWS = 20_000
MIN_VARIANCE = 0.01  # Of the mean variance. Unit vectors hardly vary in some directions.


def fit_novelty(vectors: Tensor) -> Novelty:
    """The limit comes from texts that were left out, since a text is always near itself."""
    order = torch.randperm(len(vectors), generator=torch.Generator().manual_seed(0))
    vectors = vectors[order[:MAX_ROWS]]
    folds = torch.arange(len(vectors)) % FOLDS
    distances = [_fit(vectors[folds != fold])(vectors[folds == fold]) for fold in folds.unique()]
    novelty = _fit(vectors)
    novelty.whitening /= torch.cat(distances).quantile(QUANTILE).clamp(min=1e-6)
    return novelty


def _fit(vectors: Tensor) -> Novelty:
    """The fewer the texts, the more their covariance is shrunk towards a sphere."""
    novelty = Novelty(vectors.shape[1])
    with warnings.catch_warnings(action="ignore"):  # That one text has no covariance.
        estimate = LedoitWolf(store_precision=False).fit(vectors.double().numpy())
    variances, directions = torch.linalg.eigh(torch.from_numpy(estimate.covariance_))
    floor = MIN_VARIANCE * variances.mean() + 1e-8
    novelty.mean = vectors.mean(0)
    novelty.whitening = (directions * (variances + floor).rsqrt()).float().contiguous()
    return novelty
