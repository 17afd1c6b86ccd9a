"""What is fitted last: the heads' scales, the test for unfamiliar texts, and importance."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize, nnls
from torch import Tensor

from hsk_hf.inference import in_eval_mode
from hsk_hf.model.batches import FROZEN_STATES, batches
from hsk_hf.model.heads import NetworkOutput, Novelty
from hsk_hf.model.hsk import Classifier, ClassifierState, Cuts
from hsk_hf.model.tasks.base import Predictions, Task
from hsk_hf.training.examples import Examples

PRIOR_STRENGTH = 0.6  # Holds the scales near those of the heads' mean, where rows are few.
FAMILIAR_SHARE = 0.97  # Of new texts of the training kind, which pass as familiar.
MIN_VARIANCE = 0.01  # Of the mean variance. Unit vectors hardly vary in some directions.
SAMPLE_TOKENS = 4000
# A correction from few deletions overshoots, so it is shrunk as if this many had needed none.
UNCORRECTED_TEXTS = 20


class Calibration(NamedTuple):
    scales: Tensor  # [heads]: each head's inverse temperature.
    bias: Tensor  # [outputs]
    thresholds: list[float] | None = None  # Of a multi-label task.

    def logits(self, heads: Tensor) -> Tensor:
        """[heads, texts, outputs] to [texts, outputs]."""
        return torch.tensordot(self.scales, heads, 1) + self.bias


def calibrate(task: Task, heads: Tensor, targets: Tensor) -> Calibration:
    """Maximise the likelihood of rows that the heads, [heads, texts, outputs], have not learned."""
    count, texts, outputs = heads.shape
    if not texts:
        return Calibration(torch.full((count,), 1 / count), torch.zeros(outputs))
    stats, weights = task.target_stats(targets), task.row_weights(targets)
    # A few rows that weigh much are still few: together they count as Kish's effective sample.
    weights = weights / weights.square().mean() * task.reward_scale
    unit, origin = task.start(stats)
    centred = heads.double() - origin

    def unpack(values: Tensor) -> tuple[Tensor, Tensor]:
        """The values are a common log-scale, each head's own, and each output's bias."""
        scales = (values[0] + values[1 : 1 + count] / 2).exp() / count
        return scales, origin + unit * task.fits_bias * values[1 + count :]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        values = torch.tensor(flat, requires_grad=True)
        scales, bias = unpack(values)
        fit = task.log_likelihood(torch.tensordot(scales, centred, 1) + bias, targets, stats)
        total = PRIOR_STRENGTH * values.square().sum() - (weights * fit).sum()
        return total.item(), torch.autograd.grad(total, values)[0].numpy()

    size = 1 + count + outputs
    with torch.enable_grad():
        best = minimize(loss, np.zeros(size), jac=True, bounds=[(-6, 6)] * size)
    scales, bias = (values.float() for values in unpack(torch.tensor(best.x)))
    fitted = Calibration(scales, bias - scales.sum() * origin)
    factor, thresholds = task.calibrate(fitted.logits(heads), targets)
    return Calibration(factor * fitted.scales, factor * fitted.bias, thresholds)


def cross_calibrated(
    task: Task, heads: Tensor, targets: Tensor, parts: list[np.ndarray]
) -> Predictions:
    """Predict each part of the texts with a calibration that was fitted on the other parts."""
    predictions = []
    for part in parts:
        rest = np.setdiff1d(np.arange(len(targets)), part)
        fitted = calibrate(task, heads[:, rest], targets[rest])
        logits = fitted.logits(heads[:, part])
        predictions.append(Predictions.of(logits, targets[part], fitted.thresholds))
    joined = Predictions(*map(torch.cat, zip(*predictions, strict=True)))
    return joined.take(np.argsort(np.concatenate(parts)))


def fit_novelty(vectors: Tensor) -> Novelty:
    """Fit a Gaussian. The fewer the texts, the more its covariance is shrunk towards a sphere."""
    from sklearn.covariance import ledoit_wolf_shrinkage

    count, size = vectors.shape
    novelty, centred = Novelty(size), (vectors - vectors.mean(0)).double()
    shrinkage = ledoit_wolf_shrinkage(centred.numpy(), assume_centered=True) if count > 2 else 1.0
    covariance = centred.T @ centred / count
    floor = (shrinkage + MIN_VARIANCE) * covariance.diag().mean() + 1e-8
    root = torch.linalg.cholesky((1 - shrinkage) * covariance + floor * torch.eye(size))
    whitening = torch.linalg.solve_triangular(root, torch.eye(size).double(), upper=False).T
    # A text is always near itself, so the limit comes from each one's distance from the others,
    # which the Sherman-Morrison formula gives.
    squares = (centred @ whitening).square().sum(1)
    unseen = squares / (1 - (1 - shrinkage) * squares / count).clamp(min=1e-6)
    limit = unseen.quantile(FAMILIAR_SHARE).sqrt() * count / max(count - 1, 1)
    novelty.mean = vectors.mean(0)
    novelty.whitening = (whitening / limit.clamp(min=1e-6)).float().contiguous()
    return novelty


@torch.no_grad()
def fit_importance_correction(model: Classifier, examples: Examples) -> list[float]:
    """Delete one phrase from each text of a sample, and take the correction of least squares."""
    model, device = in_eval_mode(model), model.logit_bias.device
    draws, rows = torch.Generator().manual_seed(0), []
    sample = examples.take(examples.sample(SAMPLE_TOKENS))
    for _, inputs in batches(sample, device=device):
        tokens = model.hsk.embed(model.hsk.pack(**inputs))
        state = model.score(tokens, model.hsk.cut(tokens))
        phrases, texts = state.phrases, state.phrases.texts
        places = torch.rand(texts.count, generator=draws).to(device) * texts.sizes
        gone = texts.first + places.long()
        kept = tokens.layout.unpack(~torch.isin(phrases.tokens.index, gone))
        real = _score_kept(model, state, inputs, kept).heads[0].logits
        head = phrases, model.classifier.weight, model.network_scale
        plain, *corrected = (
            NetworkOutput(*head, correction).without(phrases.tokens, None)[gone]
            for correction in ((0, 0), (1, 0), (0, 1))
        )
        # What counts is the change in the log-odds of the answer.
        favoured, others = state.logits.argmax(-1), state.logits - state.heads[0].logits
        margins = [
            model.task.margin(others + logits, favoured) for logits in (plain, *corrected, real)
        ]
        rows.append(torch.stack(margins[1:], 1) - margins[0][:, None])
    changes = torch.cat(rows).cpu().double().numpy()
    trust = len(changes) / (len(changes) + UNCORRECTED_TEXTS)
    return (trust * nnls(changes[:, :2], changes[:, 2])[0]).round(2).tolist()


def _score_kept(
    model: Classifier, state: ClassifierState, inputs: dict[str, Tensor], kept: Tensor
) -> ClassifierState:
    """Classify only the tokens in `kept`, [texts, length], in their old phrases."""
    rest = model.hsk.embed(model.hsk.pack(**inputs | {"attention_mask": kept, FROZEN_STATES: None}))
    phrase = rest.layout.pack(state.tokens.layout.unpack(state.phrases.tokens.index))
    return model.score(rest, Cuts(((phrase != phrase.roll(-1)) | rest.layout.windows.ends)[None]))
