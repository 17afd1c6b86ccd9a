"""The stacker: a weight for each head's logits, fitted on rows that the heads have not learned."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from hsk_hf.evaluation import rare_classes, score_labels
from hsk_hf.inference import outputs_of, text_vectors_of
from hsk_hf.model.heads import Lexicon, Probe
from hsk_hf.model.hsk import Classifier
from hsk_hf.model.tasks.base import Predictions, Task
from hsk_hf.training.calibration import fit_importance_correction, fit_novelty
from hsk_hf.training.linear import Features, Fit, Kind, count_ngrams
from hsk_hf.training.preparing import Prepared
from hsk_hf.training.splits import Fold, Splits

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


# The linear heads learn from a sample of a larger corpus, which bounds their memory.
MAX_LINEAR_TOKENS, MAX_LINEAR_ROWS = 2_500_000, 100_000
RATIO_TOKENS = 30_000  # The phrase ratio is counted on this many of the scored rows' tokens.
# With more classes, a confusion matrix is too large to be read, or stored with a model.
MAX_CONFUSION_CLASSES = 100


@dataclass(frozen=True)
class Stack:
    """Each head's logits for the scored rows, and the stacker that weighs them."""

    features: Features
    text_vectors: Tensor  # For the rows of `features`.
    kinds: list[Kind]
    heads: Tensor  # [heads, scored rows, outputs]. The linear ones come last, as in `kinds`.
    stacker: Stacker
    predictions: Predictions | None  # Of the scored rows, by stackers fitted without them.


def stack(
    model: Classifier,
    prepared: Prepared,
    splits: Splits,
    network: list[Tensor],
    temperature: float,
    with_linear: bool = True,
) -> Stack:
    """`network` holds the network's logits for the scored rows, or nothing to leave it out."""
    config, task, scored = model.config, model.task, splits.scored
    features, vectors = _features(model, prepared, splits, temperature)
    folds = [Fold(train + prepared.taught, test) for train, test in splits.folds]
    kinds = features.kinds if with_linear else []
    targets = features.targets[features.places(scored)]
    if not folds:
        heads = torch.zeros(1 + len(kinds), *targets.shape)
        return Stack(features, vectors, kinds, heads, fit_stacker(task, heads, targets), None)
    unbiased = replace(features, earlier=None) if splits.from_scratch else features
    linear = [unbiased.out_of_fold_logits(folds, kind) for kind in kinds]
    heads = torch.stack([(one - config.value_offset).float() for one in network] + linear)
    parts = [np.searchsorted(scored, part) for part in splits.stacker_folds]
    tokens = int(prepared.examples.lengths[splits.training].sum())
    prior = torch.tensor([1.0] * len(network) + [kind.prior_weight(tokens) for kind in kinds])
    if prepared.earlier is not None:  # The other heads then know more than these rows.
        prior = torch.ones_like(prior)
    found = cross_fitted(task, heads, targets, parts, prior)
    if limits := task.value_range(features.targets.numpy()):
        found = found._replace(logits=found.logits.clamp(*limits))
    return Stack(features, vectors, kinds, heads, fit_stacker(task, heads, targets, prior), found)


def validation_scores(
    model: Classifier, stacked: Stack, prepared: Prepared, splits: Splits
) -> dict[str, Any]:
    if (found := stacked.predictions) is None:
        return {}
    task, labels = model.task, model.config.labels
    names = ["network", *("lexicon" if kind.with_ngrams else "probe" for kind in stacked.kinds)]
    alone = (task.score(found._replace(logits=logits))[task.metric] for logits in stacked.heads)
    heads = zip(names, stacked.stacker.weights.tolist(), alone, strict=True)
    scored = prepared.examples.take(splits.scored)
    sample = scored.take(scored.sample(RATIO_TOKENS, seed=0))
    scores = score_labels(task, found, labels) | {
        "skipped_rows": 0,
        "phrase_ratio": outputs_of(model, sample).phrase_ratio,
        "target_ratio": model.config.target_ratio,
        "unseen_labels": [],
        "rare_labels": rare_classes(found, labels, labels),
        "may_be_learned": splits.may_be_learned,
        "folds": len(splits.folds),
        "parts": {name: {"scale": scale, task.metric: score} for name, scale, score in heads},
    }
    if len(labels) > MAX_CONFUSION_CLASSES:
        scores.pop("confusion", None)
    return scores


def install(model: Classifier, stacked: Stack, prepared: Prepared, splits: Splits) -> None:
    """Give the trained network its linear heads, which now learn all of DATA, and the stacker."""
    features, config = stacked.features, model.config
    learned = splits.final + prepared.taught
    if stacked.kinds:
        features.warn_if_crowded()
    set_heads(model, stacked.stacker, [features.fit(learned, kind) for kind in stacked.kinds])
    config.value_range = model.task.value_range(prepared.examples.labels)
    vectors = stacked.text_vectors[features.places(learned)]
    model.novelty = fit_novelty(vectors).to(model.logit_bias.device)
    config.novelty_size = vectors.shape[1]
    config.importance_correction = fit_importance_correction(
        model, prepared.examples.take(features.rows)
    )


def set_heads(model: Classifier, stacker: Stacker, fits: list[Fit]) -> None:
    """The first weight is the network's. The linear fits add up to one lexicon and one probe."""
    first, *weights = stacker.weights.tolist()
    lexicon, probe = Lexicon(0, len(stacker.bias)), None
    bias = stacker.bias + first * model.logit_bias.cpu()
    for weight, fit in zip(weights, fits, strict=True):
        bias = bias + weight * fit.bias
        if len(fit.lexicon.keys):
            lexicon = fit.lexicon
            lexicon.scale.fill_(weight)
        if len(fit.probe):
            probe = probe or Probe(*fit.probe.shape)
            probe.weight += weight * fit.probe
    model.set_head(lexicon, first * model.network_scale.item(), bias, probe)
    model.config.thresholds = stacker.thresholds


def _features(
    model: Classifier, prepared: Prepared, splits: Splits, temperature: float
) -> tuple[Features, Tensor]:
    config, task, whole = model.config, model.task, prepared.examples
    pool = splits.training + prepared.taught
    tokens = min(MAX_LINEAR_TOKENS, MAX_LINEAR_ROWS * whole.lengths[pool].mean())
    sampled, guesser = (pool[at] for at in whole.take(pool).sample(tokens, 0)), prepared.guesser
    rows = sorted({*sampled, *splits.scored, *(guesser.rows if guesser else ())})
    examples = whole.take(rows)
    text_vectors, labels = text_vectors_of(model, examples), torch.from_numpy(examples.labels)
    targets, known = task.targets(labels, len(config.labels), config.value_offset)
    if examples.teacher_logits is not None:
        # The teacher labels only the rows without a label, or all heads would share its mistakes.
        said = torch.from_numpy(examples.teacher_logits)[~known] - config.value_offset
        targets[~known] = task.teacher_targets(said, temperature)
    vectors = text_vectors[:, : sum(model.hsk.embeddings.view_sizes)].numpy()
    ngrams = count_ngrams(examples, config.lead_boost)
    return Features(task, rows, targets, *ngrams, vectors, prepared.earlier, guesser), text_vectors
