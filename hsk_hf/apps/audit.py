"""Check labelled data by cross-validation: what `hsk audit` does."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from hsk_hf.errors import InputError
from hsk_hf.evaluation import intervals, rare_classes
from hsk_hf.inference import best_device
from hsk_hf.io.labels import Corpus
from hsk_hf.model.hsk import Classifier
from hsk_hf.model.tasks.base import Predictions
from hsk_hf.options import AuditOptions, Data, TrainOptions, takes
from hsk_hf.text.answers import decide
from hsk_hf.text.words import rows_of_copies
from hsk_hf.training.calibration import calibrate, cross_calibrated
from hsk_hf.training.features import read_frozen
from hsk_hf.training.finishing import PARTS, LinearHeadsFit
from hsk_hf.training.processes import keeping_random_state
from hsk_hf.training.recipe import Inputs
from hsk_hf.training.splits import FEW_ROWS, Split, parts_of

CURVE_SHARES = (0.125, 0.25, 0.5, 1.0)
# More labels help if the last doubling of the rows gained this much.
WORTHWHILE_GAIN = 0.005
SUSPECT_SHARE, DISTRUSTED_SHARE = 0.3, 0.1
CONFUSED_PAIRS = 10


@takes(AuditOptions)
def audit(data: Data, options: AuditOptions) -> dict[str, Any]:
    """Judge each row by linear heads that never saw it. Rows count from 1."""
    inputs = Inputs.read(data, TrainOptions(**vars(options)))
    corpus, task = inputs.corpus, inputs.corpus.task
    if len(copies := rows_of_copies(corpus.texts)) < PARTS:
        raise InputError(f"an audit needs at least {PARTS} different texts")
    with keeping_random_state():
        model, linear = _linear_heads(inputs)
    regression, config = linear.regression, model.config
    parts, heads = parts_of(linear.copies, PARTS, options.seed), linear.unseen_logits()[None]
    predictions = cross_calibrated(task, heads, regression.targets, parts)
    calibration = calibrate(task, heads, regression.targets)
    config.thresholds = calibration.thresholds
    rare, bounds = (
        rare_classes(predictions, inputs.classes, inputs.classes),
        intervals(task, predictions),
    )
    second = calibration.logits(_refit_without_suspects(linear, predictions, parts)[None])
    curve = _learning_curve(linear, parts)
    return {
        "rows": len(corpus.texts),
        "metric": task.metric,
        **{
            name: {"mean": mean, "low": bounds[name][0], "high": bounds[name][1]}
            for name, mean in task.score(predictions).items()
            if name != "ece"
        },
        "labels": inputs.classes,
        "rare_labels": rare,
        "confused": _confused(task.details(predictions, inputs.classes)),
        "suspects": _suspects(model, second, predictions.targets, corpus, rare),
        "duplicates": [[corpus.rows[row] for row in rows] for rows in copies if len(rows) > 1],
        "conflicts": [
            [corpus.rows[row] for row in rows]
            for rows in copies
            if len({corpus.labels[row] for row in rows}) > 1
        ],
        "learning_curve": curve,
        "more_labels_help": curve[-1][task.metric] - curve[-2][task.metric] >= WORTHWHILE_GAIN,
    }


def _linear_heads(inputs: Inputs) -> tuple[Classifier, LinearHeadsFit]:
    model, tokenizer = inputs.start()
    examples, _ = inputs.rows(None).encode(tokenizer, None)
    model.config.value_offset = model.task.value_offset(examples.labels)
    model.config.value_range = model.task.value_range(examples.labels)
    rows = list(range(len(examples)))
    split = Split(examples, rows, rows, False, True, examples, None)
    features, _ = read_frozen(model.to(best_device()), examples, rows, examples.take(()), None)
    linear = LinearHeadsFit(model, split, features, None, teacher_temperature=1)
    linear.weigh_kinds()
    return model, linear


def _refit_without_suspects(
    linear: LinearHeadsFit, predictions: Predictions, parts: list[np.ndarray]
) -> Tensor:
    """Wrong labels support each other, so the heads learn again without the likeliest."""
    regression, task = linear.regression, linear.regression.task
    fits = task.log_likelihood(
        predictions.logits, predictions.targets, task.target_stats(predictions.targets)
    )
    worst = fits.argsort()[: int(DISTRUSTED_SHARE * len(fits))].numpy()
    trusted, logits = linear.without(worst), torch.empty_like(predictions.logits)
    if len(trusted) <= FEW_ROWS and len(worst):
        logits[:] = regression.logits(linear.fit(trusted, 0), linear.scored)
        logits[trusted] = regression.leave_one_out(trusted, 0)
        return logits
    for part in parts:
        logits[part] = regression.logits(linear.fit(np.setdiff1d(trusted, part), 0), part)
    return logits


def _confused(details: dict[str, Any]) -> list[dict[str, Any]]:
    names = list(details.get("per_class", ()))
    pairs = [
        {"label": names[true], "mistaken_for": names[guess], "rows": count}
        for true, counts in enumerate(details.get("confusion", ()))
        for guess, count in enumerate(counts)
        if count and guess != true
    ]
    return sorted(pairs, key=lambda pair: -pair["rows"])[:CONFUSED_PAIRS]


def _suspects(
    model: Classifier, logits: Tensor, targets: Tensor, corpus: Corpus, rare: list[str]
) -> list[dict[str, Any]]:
    """Return the rows whose label is least likely to a model that never saw them, worst first.

    Without its row, a rare label can hardly be learned. Such a row is no suspect.
    """
    task, logits = model.task, model.in_users_units(logits)
    centred = logits.double() - model.config.value_offset
    fits = task.log_likelihood(centred, targets, task.target_stats(targets))
    ranked = fits.argsort(stable=True).tolist()
    judged = [row for row in ranked if set(rare).isdisjoint(task.outputs([corpus.labels[row]]))]
    worst, suspects = judged[: round(SUSPECT_SHARE * len(fits))], []
    for row, answer in zip(worst, decide(logits[worst].numpy(), model.config), strict=True):
        own, suggested = corpus.labels[row], answer.get("value", answer["label"])
        if "labels" in answer:
            own, suggested = list(own), sorted(answer["labels"])
        if suggested != own:
            suspect = {"row": corpus.rows[row], "text": corpus.texts[row], "label": own}
            suspects.append(suspect | {"suggested": suggested, "score": 1 - fits[row].exp().item()})
    return suspects


def _learning_curve(linear: LinearHeadsFit, parts: list[np.ndarray]) -> list[dict[str, Any]]:
    regression, random, points = linear.regression, np.random.default_rng(0), []
    task, logits = regression.task, torch.empty_like(regression.targets)
    mixed = [random.permutation(linear.without(part)) for part in parts]
    for share in CURVE_SHARES:
        for part, rows in zip(parts, mixed, strict=True):
            fewer = rows[: max(round(share * len(rows)), 2)]
            logits[part] = regression.logits(linear.fit(fewer, 0), part)
        predictions = cross_calibrated(task, logits[None], regression.targets, parts)
        points.append({"rows": len(fewer), task.metric: task.score(predictions)[task.metric]})
    return points
