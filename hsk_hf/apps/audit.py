"""Check labelled data by cross-validation: what `hsk audit` does."""

import tempfile
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from hsk_hf.errors import InputError
from hsk_hf.evaluation import intervals, rare_classes
from hsk_hf.io.labels import Corpus
from hsk_hf.model.hsk import Classifier
from hsk_hf.model.tasks.base import Predictions
from hsk_hf.options import AuditOptions, TrainOptions
from hsk_hf.text.answers import decide
from hsk_hf.text.words import rows_of_copies
from hsk_hf.training import recipe as network
from hsk_hf.training.inputs import read
from hsk_hf.training.preparing import prepare
from hsk_hf.training.processes import join
from hsk_hf.training.splits import FOLDS, Fold, is_small, parts_of, split, without
from hsk_hf.training.stacking import Stack, cross_fitted, stack

CURVE_SHARES = (0.125, 0.25, 0.5, 1.0)
# More labels help if the last doubling of the rows gained this much.
WORTHWHILE_GAIN = 0.005
SUSPECT_SHARE, DISTRUSTED_SHARE = 0.3, 0.1
CONFUSED_PAIRS = 10
# In a small file each row is worth learning from, so its suspects are judged in smaller folds.
FINE_FOLDS = 20


def audit(data: Any, **options: Any) -> dict[str, Any]:
    """Rows count from 1. A large file is judged by the linear heads alone, which are quick."""
    settings = TrainOptions(**vars(AuditOptions(**options)))
    inputs, device = read(data, settings), join(settings).device
    corpus, splits = inputs.corpus, split(inputs, always_folds=True)
    if len(splits.folds) < 2:
        raise InputError(f"an audit needs at least {FOLDS} different texts")
    prepared = prepare(inputs, splits, device)
    with tempfile.TemporaryDirectory() as unused:
        args = network.training_arguments(prepared, splits, settings, Path(unused))
    logits = [network.out_of_fold_logits(prepared, splits, args)] if is_small(corpus) else []
    stacked = stack(prepared.model.to(device), prepared, splits, logits, args.teacher_temperature)
    task, found, config = corpus.task, cast(Predictions, stacked.predictions), prepared.model.config
    config.thresholds = stacked.stacker.thresholds
    config.value_range = task.value_range(prepared.examples.labels)
    rare, bounds = rare_classes(found, inputs.classes, inputs.classes), intervals(task, found)
    finer = parts_of(corpus, splits.final, FINE_FOLDS, settings.seed) if is_small(corpus) else []
    second = _refit_without_suspects(stacked, found, without(splits.final, finer) or splits.folds)
    curve, copies = _learning_curve(stacked, splits.folds), rows_of_copies(corpus.texts)
    return {
        "rows": len(corpus.texts),
        "metric": task.metric,
        **{
            name: {"mean": mean, "low": bounds[name][0], "high": bounds[name][1]}
            for name, mean in task.score(found).items()
            if name != "ece"
        },
        "labels": inputs.classes,
        "rare_labels": rare,
        "confused": _confused(task.details(found, inputs.classes)),
        "suspects": _suspects(prepared.model, second, found.targets, corpus, rare),
        "duplicates": [[corpus.rows[row] for row in rows] for rows in copies if len(rows) > 1],
        "conflicts": [
            [corpus.rows[row] for row in rows]
            for rows in copies
            if len({corpus.labels[row] for row in rows}) > 1
        ],
        "learning_curve": curve,
        "more_labels_help": curve[-1][task.metric] - curve[-2][task.metric] >= WORTHWHILE_GAIN,
    }


def _refit_without_suspects(stacked: Stack, found: Predictions, folds: list[Fold]) -> Tensor:
    """Wrong labels support each other, so the linear heads learn again without the likeliest."""
    features, task = stacked.features, stacked.features.task
    fits = task.log_likelihood(found.logits, found.targets, task.target_stats(found.targets))
    worst = set(fits.argsort()[: int(DISTRUSTED_SHARE * len(fits))].tolist())
    cleaned = [Fold([row for row in train if row not in worst], test) for train, test in folds]
    again = [features.out_of_fold_logits(cleaned, kind) for kind in stacked.kinds]
    return stacked.stacker.logits(torch.stack([*stacked.heads[: -len(again)], *again]))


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
            found = {"row": corpus.rows[row], "text": corpus.texts[row], "label": own}
            suspects.append(found | {"suggested": suggested, "score": 1 - fits[row].exp().item()})
    return suspects


def _learning_curve(stacked: Stack, folds: list[Fold]) -> list[dict[str, Any]]:
    random, features, points = np.random.default_rng(0), stacked.features, []
    mixed = [(random.permutation(train).tolist(), test) for train, test in folds]
    task, parts = features.task, [np.array(test) for _, test in folds]
    for share in CURVE_SHARES:
        fewer = [Fold(train[: max(round(share * len(train)), 2)], test) for train, test in mixed]
        logits = features.out_of_fold_logits(fewer, stacked.kinds[-1])
        found = cross_fitted(task, logits[None], features.targets, parts)
        points.append({"rows": len(fewer[0].train), task.metric: task.score(found)[task.metric]})
    return points
