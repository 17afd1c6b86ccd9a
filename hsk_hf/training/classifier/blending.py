"""Weigh the network and the linear parts by their answers on rows that they have not seen."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from hsk_hf.models.classifier import Classifier
from hsk_hf.models.tasks.base import Task
from hsk_hf.nn.heads.lexicon import Lexicon
from hsk_hf.nn.heads.probe import Probe
from hsk_hf.training.classifier.linear import Features, Fit, Kind

# Rows to learn from, and rows to be tried on.
Split = tuple[list[int], list[int]]

NGRAMS, VECTORS, BOTH = Kind(True, 0.0), Kind(False, 0.3), Kind(True, 0.4, 1.3)
STIFFNESSES = (1.0, 3.0)
# With fewer rows than this, the parts that learn words from the rows are trusted less at first.
# With more, the vectors on their own are: the fit with the n-grams then makes better use of them.
TRUSTED_ROWS = 1000
# How firmly a few rows' weights are held: all together, each against the others, and the biases.
DOUBT_OF_ALL, DOUBT_OF_EACH, DOUBT_OF_BIAS = 0.5, 2.0, 2.0


class Blend(NamedTuple):
    """The logits are `bias`, plus each part's logits times its scale."""

    scales: Tensor
    bias: Tensor
    settings: dict[str, Any]  # For the config, such as thresholds.

    def logits(self, parts: Tensor) -> Tensor:
        return torch.tensordot(self.scales, parts, 1) + self.bias


def linear_kinds(features: Features) -> list[Kind]:
    return [VECTORS, BOTH] if features.vectors.shape[1] else [NGRAMS]


def held_out_logits(features: Features, splits: Sequence[Split], kind: Kind) -> Tensor:
    return torch.cat([features.logits(features.fit(seen, kind), new) for seen, new in splits])


def choose_linear(features: Features, splits: Sequence[Split]) -> dict[Kind, Tensor]:
    """For each linear part, the penalty that does best, and the logits that it gave."""
    targets = features.targets[[row for _, new in splits for row in new]]
    chosen = {}
    for kind in linear_kinds(features):
        tried = [kind._replace(stiffness=kind.stiffness * factor) for factor in STIFFNESSES]
        found = [held_out_logits(features, splits, one) for one in tried]
        losses = [_fit(features.task, logits[None], targets, [1.0])[2] for logits in found]
        best = int(np.argmin(losses))
        chosen[tried[best]] = found[best]
    return chosen


def trust_in(kinds: Sequence[Kind | None], rows: int) -> list[float]:
    """Each part's weight before any validation. None is the network."""
    earned = min(rows / TRUSTED_ROWS, 1) ** 0.7
    needed = max(min(TRUSTED_ROWS / rows, 1) ** 2, 0.1)
    return [earned if kind is None or kind.with_ngrams else needed for kind in kinds]


def fit_blend(
    task: Task, parts: Tensor, targets: Tensor, trust: Sequence[float] | None = None
) -> Blend:
    """`parts` is [parts, texts, outputs]."""
    scales, bias, _ = _fit(task, parts, targets, trust or [1.0] * len(parts))
    factor, settings = task.finish_calibration(Blend(scales, bias, {}).logits(parts), targets)
    return Blend(factor * scales, factor * bias, settings)


def even_blend(parts: int, outputs: int) -> Blend:
    """For a run without validation rows."""
    return Blend(torch.full((parts,), 1 / parts), torch.zeros(outputs), {})


def set_head(model: Classifier, blend: Blend, fits: Sequence[Fit]) -> None:
    """The first scale is the network's. Linear parts add up to one lexicon and one probe."""
    first, *scales = blend.scales.tolist()
    lexicon, probe = Lexicon(0, len(blend.bias)), None
    bias = blend.bias + first * model.logit_bias.cpu()
    for scale, fit in zip(scales, fits, strict=True):
        bias = bias + scale * fit.bias
        if len(fit.lexicon.keys):
            lexicon = fit.lexicon
            lexicon.scale.fill_(scale)
        if len(fit.probe):
            probe = probe or Probe(*fit.probe.shape)
            probe.weight += scale * fit.probe
    model.set_head(lexicon, first * model.network_scale.item(), bias, probe)
    for name, value in blend.settings.items():
        setattr(model.config, name, value)


def _fit(
    task: Task, parts: Tensor, targets: Tensor, trust: Sequence[float]
) -> tuple[Tensor, Tensor, float]:
    """The likeliest scales and bias, drawn towards `trust` and no bias, and their loss."""
    count, _, outputs = parts.shape
    spread, weights = task.spread(targets), task.row_weights(targets)
    # A few rows that weigh much are still few: together they count as Kish's effective sample.
    weights = weights / weights.square().mean() * task.reward_scale
    unit, origin = task.start(spread)
    leads = parts.double() - origin
    # Parts differ in how boldly they answer, which says nothing of how good they are.
    boldness = leads.var(1, correction=0).mean(-1).sqrt() / unit + 0.05
    usual = torch.tensor(trust) / sum(trust) / boldness

    def unpack(values: Tensor) -> tuple[Tensor, Tensor]:
        scales = (values[0] + values[1 : 1 + count]).exp() * usual
        return scales, origin + unit * task.fits_bias * values[1 + count :]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        values = torch.tensor(flat, requires_grad=True)
        scales, bias = unpack(values)
        fit = task.log_likelihood(torch.tensordot(scales, leads, 1) + bias, targets, spread)
        total = doubts @ values.square() - (weights * fit).sum()
        return total.item(), torch.autograd.grad(total, values)[0].numpy()

    doubts = torch.tensor(
        [DOUBT_OF_ALL, *[DOUBT_OF_EACH] * count, *[DOUBT_OF_BIAS] * outputs]
    ).double()
    with torch.enable_grad():
        best = minimize(loss, np.zeros(len(doubts)), jac=True, bounds=[(-6, 6)] * len(doubts))
    scales, bias = (one.float() for one in unpack(torch.tensor(best.x)))
    return scales, bias - scales.sum() * origin, best.fun
