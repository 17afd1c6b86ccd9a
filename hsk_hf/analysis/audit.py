"""Check labelled data by cross-validation: what `hsk audit` does."""

import dataclasses
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hsk_hf.data.copies import copy_groups
from hsk_hf.data.corpus import Corpus
from hsk_hf.errors import InputError
from hsk_hf.evaluation import interval
from hsk_hf.training.classifier import blending, steps
from hsk_hf.training.classifier.finishing import Finishing
from hsk_hf.training.classifier.inputs import FOLDS, fold_splits, is_few, read_inputs
from hsk_hf.training.classifier.linear import Kind
from hsk_hf.training.classifier.start import make_start
from hsk_hf.training.options import AuditOptions, TrainOptions

CURVE_SHARES = (0.125, 0.25, 0.5, 1.0)
# More labels help if the last doubling of the rows gained this much.
WORTHWHILE_GAIN = 0.005
SUSPECT_SHARE, DISTRUSTED_SHARE = 0.3, 0.1
CONFUSED_PAIRS = 10
# In a small file each row is worth learning from, so its suspects are judged in smaller folds.
FINE_FOLDS = 20


def audit(data: Any, **options: Any) -> dict[str, Any]:
    """Rows count from 1. A large file is judged by the linear parts alone, which are quick."""
    settings = TrainOptions(**vars(AuditOptions(**options)))
    inputs = read_inputs(data, settings)
    corpus = inputs.corpus
    if not (splits := fold_splits(corpus, settings.seed)):
        raise InputError(f"an audit needs at least {FOLDS} different texts")
    inputs = dataclasses.replace(inputs, training=list(range(len(corpus.texts))), splits=splits)
    with tempfile.TemporaryDirectory() as unused:
        args = steps.training_arguments(Path(unused), settings)
    start = make_start(inputs, settings, args.device)
    steps.trainer_arguments(start, args, settings)
    model: Any = start.model.to(args.device)
    trial = Finishing(model, start, inputs, args)
    linear = blending.choose_linear(trial.features, trial.splits)
    parts = [*([trial.network_logits()] if is_few(corpus) else []), *linear.values()]
    blend = blending.fit_blend(model.task, torch.stack(parts), trial.targets)
    model.config.update(blend.settings | model.task.limits(trial.targets))
    back = np.argsort(trial.tried)
    logits, targets = model.limited(blend.logits(torch.stack(parts)))[back], trial.targets[back]
    finer = fold_splits(corpus, settings.seed, FINE_FOLDS) if is_few(corpus) else []
    second = _without_the_worst(trial, list(linear), parts, blend, finer or splits)
    curve, metric = _learning_curve(trial, list(linear)[-1], model), model.task.metric
    copies = _copies(corpus)
    return {
        "rows": len(corpus.texts),
        "metric": metric,
        **_scores(logits, targets, model),
        "confused": _confused(model.task.details(logits, targets, model.config, inputs.classes)),
        "suspects": _suspects(model.limited(second)[back], targets, corpus, model),
        "duplicates": [[corpus.rows[row] for row in rows] for rows in copies],
        "conflicts": [
            [corpus.rows[row] for row in rows]
            for rows in copies
            if len({corpus.labels[row] for row in rows}) > 1
        ],
        "learning_curve": curve,
        "more_labels_help": curve[-1][metric] - curve[-2][metric] >= WORTHWHILE_GAIN,
    }


def _without_the_worst(
    trial: Finishing,
    kinds: list[Kind],
    parts: list[Tensor],
    blend: blending.Blend,
    splits: list[blending.Split],
) -> Tensor:
    """Wrong labels vouch for each other, so the linear parts learn again without the likeliest."""
    task, targets = trial.features.task, trial.targets
    fits = task.log_likelihood(blend.logits(torch.stack(parts)), targets, task.spread(targets))
    worst = {trial.tried[at] for at in fits.argsort()[: int(DISTRUSTED_SHARE * len(fits))]}
    splits = [([row for row in seen if row not in worst], new) for seen, new in splits]
    order = np.argsort([row for _, new in splits for row in new])[trial.tried]
    again = [blending.held_out_logits(trial.features, splits, kind)[order] for kind in kinds]
    return blend.logits(torch.stack(parts[: -len(kinds)] + again))


def _scores(logits: Tensor, targets: Tensor, model: Any) -> dict[str, dict[str, float]]:
    found = {}
    for name, mean in model.task.score(logits, targets, model.config).items():
        if name != "ece":
            low, high = interval(logits, targets, model.config, name)
            found[name] = {"mean": mean, "low": low, "high": high}
    return found


def _confused(details: dict[str, Any]) -> list[dict[str, Any]]:
    names = list(details.get("per_class", ()))
    pairs = [
        {"label": names[true], "mistaken_for": names[guess], "rows": count}
        for true, counts in enumerate(details.get("confusion", ()))
        for guess, count in enumerate(counts)
        if count and guess != true
    ]
    return sorted(pairs, key=lambda pair: -pair["rows"])[:CONFUSED_PAIRS]


def _suspects(logits: Tensor, targets: Tensor, corpus: Corpus, model: Any) -> list[dict[str, Any]]:
    """The rows whose label is least likely to a model that never saw them, worst first."""
    task = model.task
    fits = task.log_likelihood(logits.double(), targets, task.spread(targets))
    worst = fits.argsort(stable=True)[: round(SUSPECT_SHARE * len(fits))].tolist()
    suspects = []
    for row, answer in zip(worst, task.decide(logits[worst], model.config), strict=True):
        own, suggested = corpus.labels[row], answer.get("value", answer["label"])
        if "labels" in answer:
            own, suggested = list(own), sorted(answer["labels"])
        if suggested != own:
            found = {"row": corpus.rows[row], "text": corpus.texts[row], "label": own}
            suspects.append(found | {"suggested": suggested, "score": 1 - fits[row].exp().item()})
    return suspects


def _learning_curve(trial: Finishing, kind: Kind, model: Any) -> list[dict[str, Any]]:
    random, task, points = np.random.default_rng(0), model.task, []
    mixed = [(random.permutation(seen).tolist(), new) for seen, new in trial.splits]
    for share in CURVE_SHARES:
        splits = [(seen[: max(round(share * len(seen)), 2)], new) for seen, new in mixed]
        logits = blending.held_out_logits(trial.features, splits, kind)[None]
        logits = blending.fit_blend(task, logits, trial.targets).logits(logits)
        score = task.score(logits, trial.targets, model.config)[task.metric]
        points.append({"rows": len(splits[0][0]), task.metric: score})
    return points


def _copies(corpus: Corpus) -> list[list[int]]:
    groups = defaultdict(list)
    for row, group in enumerate(copy_groups(corpus.texts)):
        groups[group].append(row)
    return [rows for rows in groups.values() if len(rows) > 1]
