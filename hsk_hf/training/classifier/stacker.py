"""The stacker: a weight for each head's logits, fitted on rows that the heads have not learned."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from hsk_hf.models.tasks.base import Predictions, Task

L2 = 0.6
MIN_LOGIT_STD = 0.05


class Stacker(NamedTuple):
    weights: Tensor  # [heads]
    bias: Tensor  # [outputs]
    thresholds: list[float] | None = None  # Of a multi-label task.

    def logits(self, heads: Tensor) -> Tensor:
        """[heads, texts, outputs] to [texts, outputs]."""
        return torch.tensordot(self.weights, heads, 1) + self.bias


def fit_stacker(task: Task, heads: Tensor, targets: Tensor, prior: Tensor | None = None) -> Stacker:
    """Maximise the likelihood, with an L2 penalty towards a mean of the standardised heads.

    `heads` is [heads, texts, outputs]. `prior` gives their weights in that mean, by default equal
    ones. The fitted weights are positive. Without texts they are equal.
    """
    count, texts, outputs = heads.shape
    if not texts:
        return Stacker(torch.full((count,), 1 / count), torch.zeros(outputs))
    stats, rows = task.target_stats(targets), task.row_weights(targets)
    # A few rows that weigh much are still few: together they count as Kish's effective sample.
    rows = rows / rows.square().mean() * task.reward_scale
    unit, origin = task.start(stats)
    centred = heads.double() - origin
    prior = torch.ones(count) if prior is None else prior
    logit_std = centred.var(1, correction=0).mean(-1).sqrt() / unit + MIN_LOGIT_STD

    def unpack(values: Tensor) -> tuple[Tensor, Tensor]:
        """The values are a common log-scale, each head's log-weight, and each output's bias."""
        weights = (values[0] + values[1 : 1 + count]).exp() * prior / prior.sum() / logit_std
        return weights, origin + unit * task.fits_bias * values[1 + count :]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        values = torch.tensor(flat, requires_grad=True)
        weights, bias = unpack(values)
        fit = task.log_likelihood(torch.tensordot(weights, centred, 1) + bias, targets, stats)
        total = L2 * values.square().sum() - (rows * fit).sum()
        return total.item(), torch.autograd.grad(total, values)[0].numpy()

    size = 1 + count + outputs
    with torch.enable_grad():
        best = minimize(loss, np.zeros(size), jac=True, bounds=[(-6, 6)] * size)
    weights, bias = (one.float() for one in unpack(torch.tensor(best.x)))
    fitted = Stacker(weights, bias - weights.sum() * origin)
    factor, thresholds = task.calibrate(fitted.logits(heads), targets)
    return Stacker(factor * fitted.weights, factor * fitted.bias, thresholds)


def cross_fitted(
    task: Task, heads: Tensor, targets: Tensor, parts: list[np.ndarray], prior: Tensor | None = None
) -> Predictions:
    """Predict each part of the texts with a stacker that was fitted on the other parts."""
    found = []
    for part in parts:
        rest = np.setdiff1d(np.arange(len(targets)), part)
        stacker = fit_stacker(task, heads[:, rest], targets[rest], prior)
        found.append(
            Predictions.of(stacker.logits(heads[:, part]), targets[part], stacker.thresholds)
        )
    joined = Predictions(*map(torch.cat, zip(*found, strict=True)))
    return joined.take(np.argsort(np.concatenate(parts)))
