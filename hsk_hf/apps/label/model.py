"""The model behind the page: the recipe of `hsk train`, on features that are computed once.

Each fit is the recipe's linear heads, with its guesses at the unlabelled rows and its calibration.
Saving adds the network to that same fit. Texts are named by their group of copies.
"""

import copy
import itertools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from hsk_hf.apps.label.score import MIN_JUDGED, Classes, Lesson
from hsk_hf.evaluation import score_labels
from hsk_hf.inference import best_device, classify, outputs_of
from hsk_hf.io.labels import Name
from hsk_hf.model.hsk import Classifier
from hsk_hf.model.tasks import find_task
from hsk_hf.model.tasks.base import NO_LABEL, Predictions, Task
from hsk_hf.options import TrainOptions
from hsk_hf.saving.run_folder import RunFolder
from hsk_hf.text.answers import softmax
from hsk_hf.training import processes, starting
from hsk_hf.training.calibration import calibrate
from hsk_hf.training.examples import Examples, encode
from hsk_hf.training.features import Features, read_frozen
from hsk_hf.training.finishing import PARTS, LinearHeadsFit, finish, linear_rows
from hsk_hf.training.recipe import save_run, training_arguments
from hsk_hf.training.splits import Split
from hsk_hf.training.trainer import HSKTrainer
from hsk_hf.training.unlabeled import SHARPNESS, Pool

# Labels spread to so many unlabelled rows, which teach the heads too. More would drown the labels.
GUESSED_ROWS, MIN_SPREADING = 400, 10
# Until a class has about ROWS_TO_STAND labels, guessed rows stand in: at first its share of
# SEED_ROWS, and then only as many as it lacks.
SEED_ROWS, ROWS_TO_STAND, MIN_NAMED_POOL = 400, 8, 20
# The model is multi-label once so many rows, and this share of them, have several labels.
MIN_SEVERAL, MIN_SEVERAL_SHARE, MIN_FRESH_ROWS, FRESH_ROWS = 5, 0.1, 50, 1000
CANDIDATES, QUEUED = 800, 40
EXPLAINED_CHARACTERS = 5000


class Explanation(NamedTuple):
    classes: list[int]
    evidence: list[tuple[int, int]]


@dataclass(frozen=True)
class Fit:
    """A model that has learned a lesson, and its answers. A labelled group's is out of sample.

    Attributes:
        classes: The class of each output.
        targets: The labels as they were learned. A single-label model learns a row's first.
        confidence: The probability of each group's guess.
        surprise: One less the probability of each labelled group's label.
        queue: The unlabelled groups that would teach it most, the best first.
        judged: Its predictions for the lesson's random sample, if that is large enough.
    """

    lesson: Lesson
    classes: list[int]
    targets: dict[int, Classes]
    guesses: dict[int, Classes]
    confidence: dict[int, float]
    surprise: dict[int, float]
    queue: list[int]
    judged: Predictions | None
    model: Classifier
    split: Split
    features: Features


@dataclass
class _Guesser:
    """Spreads labels as `hsk train --unlabeled` does, in a pool that outlives the fit."""

    pool: Pool
    targets: np.ndarray  # [the pool's rows, classes]
    names: list[Name]
    rows: list[int]

    def __call__(self, learned: Sequence[int]) -> Tensor:
        inside = np.array([row for row in learned if row < len(self.targets)])
        scores = self.pool.from_labels(inside, self.targets[inside], self.names)
        return torch.from_numpy(softmax(SHARPNESS * scores[self.rows])).float()


class Learner:
    """Fits lessons on the texts that it has read. A text's place is its row in the features.

    Args:
        texts: By group, in random order.
        pool_size: How many of the first texts labels spread among, and the queue draws on.
    """

    def __init__(self, texts: Mapping[int, str], pool_size: int) -> None:
        self._blank, self._tokenizer = _new_model(["0", "1"], find_task(None))
        self._blank.to(best_device()).eval()
        self.places = {group: place for place, group in enumerate(texts)}
        self._examples, self._features = self._encode(list(texts.values()), None)
        self._pool = Pool(list(texts.values())[:pool_size])
        self._named: dict[tuple[Name, ...], np.ndarray] = {}

    def read(self, texts: Mapping[int, str]) -> None:
        """Run the frozen layers on further texts."""
        if texts:
            examples, features = self._encode(list(texts.values()), list(self._features.counts))
            self._examples = self._examples.joined(examples)
            self._features = self._features.joined(features)
            self.places = self.places | dict(zip(texts, itertools.count(len(self.places))))

    def fit(self, lesson: Lesson) -> Fit | None:
        """Return None unless two classes have rows to learn from."""
        several = sum(len(classes) > 1 for classes in lesson.labels.values())
        is_multi = several >= max(MIN_SEVERAL, MIN_SEVERAL_SHARE * len(lesson.labels))
        task, groups = find_task("multi-label" if is_multi else None), list(self.places)
        targets = {x: tuple(sorted(y if is_multi else y[:1])) for x, y in lesson.labels.items()}
        given = {self.places[group]: classes for group, classes in targets.items()}
        taught = self._seeds(lesson) | given
        numbers = {lesson.classes[x].label: x for row in set(taught.values()) for x in row}
        names = find_task(None).outputs(list(numbers))
        if len(classes := [numbers[name] for name in names]) < 2:
            return None
        flags = np.zeros((len(groups), len(classes)), np.float32)
        for place, row in taught.items():
            flags[place, list(map(classes.index, row))] = 1
        examples = replace(self._examples, labels=_encoded(flags, is_multi))
        examples.is_made_up = np.isin(np.arange(len(groups)), list(taught.keys() - given.keys()))
        pooled = len(self._pool)
        others = [place for place in range(pooled) if place not in taught][:GUESSED_ROWS]
        if not is_multi and flags[:pooled].sum() >= MIN_SPREADING and len(given) <= len(others):
            described = [lesson.classes[number] for number in classes]
            examples.guesser = _Guesser(self._pool, flags[:pooled], described, others)
        learned, scored = sorted(taught), sorted(given)
        split = Split(examples, learned, scored, False, True, examples.take(learned), None)

        model, features = self._model_for(names, task), self._features.take(linear_rows(split))
        judges, truth = self._judges(lesson), torch.from_numpy(flags)
        linear = LinearHeadsFit(model, split, features, None, 1, len(judges))
        linear.weigh_kinds()
        weights = linear.fit(linear.learned, 0)
        logits = linear.regression.logits_of(weights, self._features)
        if len(scored) >= PARTS:
            logits[scored] = linear.unseen_logits()
        fitted = calibrate(task, logits[None, judges], truth[judges])
        logits, scale = fitted.logits(logits[None]), fitted.scales.item()
        model.set_linear_heads(linear.regression.heads(weights, scale))
        model.logit_bias.copy_(fitted.bias + scale * torch.from_numpy(weights.bias))

        chances = task.expectations(logits)
        if is_multi:
            model.config.thresholds = _thresholds(chances[:FRESH_ROWS], lesson)
            answers = chances >= model.config.thresholds[0]
        else:
            answers = nn.functional.one_hot(chances.argmax(1), len(classes)).bool()
        kinds, kind_of = np.unique(answers.numpy(), axis=0, return_inverse=True)
        distinct = [tuple(sorted(itertools.compress(classes, kind))) for kind in kinds]
        confidence = 1 - (chances - answers.float()).abs().amax(1)
        surprise = (chances - truth).abs().amax(1).tolist()
        judged = Predictions.of(logits[judges], truth[judges], model.config.thresholds)
        return Fit(
            lesson,
            classes,
            targets,
            guesses={x: distinct[at] for x, at in zip(groups, kind_of.ravel(), strict=True)},
            confidence=dict(zip(groups, confidence.tolist(), strict=True)),
            surprise={groups[place]: surprise[place] for place in scored},
            queue=[
                groups[at] for at in self._queue(task.uncertainty(logits, model.config), scored)
            ],
            judged=judged if judges else None,
            model=model,
            split=split,
            features=features,
        )

    def explain(self, fit: Fit, texts: Iterable[str]) -> list[Explanation]:
        """Return the model's classes for any texts, and the spans of its evidence."""
        numbers = dict(zip(fit.model.config.labels, fit.classes, strict=True))
        openings = (text[:EXPLAINED_CHARACTERS] for text in texts)
        return [
            Explanation(
                [numbers[name] for name in answer.labels or [str(answer.label)]],
                [(span.start, span.end) for span in answer.evidence],
            )
            for answer in classify(fit.model, self._tokenizer, openings)
        ]

    def save(self, fit: Fit, path: Path) -> None:
        """Train the network on the fit's rows, and save it with the fit's heads and score."""
        options, split, task = TrainOptions(), fit.split, fit.model.task
        with (folder := RunFolder(path)).claimed(resume=False, overwrite=True):
            folder.begin({}, resume=False)
            model, tokenizer = _new_model(fit.model.config.labels, task)
            args = training_arguments(options, model, processes.join(options), folder.path)
            args.finish = False  # The page's rows are scored otherwise.
            trainer = HSKTrainer(model, args, None, split.training, processing_class=tokenizer)
            trainer.train()
            judges = np.searchsorted(split.scored, self._judges(fit.lesson))
            scores = finish(model, split, fit.features, None, trainer.args, judges)
            if fit.model.config.thresholds:
                model.config.thresholds = fit.model.config.thresholds
                fresh = np.setdiff1d(np.arange(len(split.examples)), split.learned)[:FRESH_ROWS]
                if len(fresh) >= MIN_FRESH_ROWS:  # The network has moved the probabilities.
                    logits = outputs_of(model, split.examples.take(fresh)).logits
                    model.config.thresholds = _thresholds(logits.sigmoid(), fit.lesson)
            if fit.judged is not None:
                scores |= score_labels(task, fit.judged, model.config.labels)
            trainer.validation_scores = scores
            save_run(trainer, folder, options, path.parent.resolve().name)

    def _encode(self, texts: list[str], regions: list[str] | None) -> tuple[Examples, Features]:
        examples, rows = encode(self._tokenizer, texts, np.zeros(len(texts))), range(len(texts))
        features, _ = read_frozen(self._blank, examples, rows, examples.take(()), None, regions)
        return examples, features

    def _judges(self, lesson: Lesson) -> list[int]:
        places = sorted(self.places[group] for group in lesson.sample)
        return places if len(places) >= MIN_JUDGED else []

    def _model_for(self, names: list[str], task: Task) -> Classifier:
        """Return a model that shares the frozen layers, and whose network has no say yet."""
        model = copy.deepcopy(self._blank, {id(self._blank.hsk): self._blank.hsk})
        for name, value in _task_settings(names, task).items():
            setattr(model.config, name, value)
        device = model.logit_bias.device
        model.classifier = nn.Linear(model.config.hidden_size, len(names), device=device)
        model.logit_bias = torch.zeros(len(names), device=device)
        model.network_scale.zero_()
        return model

    def _seeds(self, lesson: Lesson) -> dict[int, Classes]:
        """Return places that stand in for labels: a group's examples, or the rows like a name."""
        counts = Counter(number for classes in lesson.labels.values() for number in classes)
        given, size = len(lesson.labels), len(lesson.classes)
        share = max(1 - given / (ROWS_TO_STAND * size or 1), 0) ** 2
        labelled = {self.places[group] for group in lesson.labels}
        seeds: dict[int, Classes] = {}
        for number, made_at in lesson.made_at.items():
            lacking = ROWS_TO_STAND - max(counts[number], (given - made_at) // size)
            if given < made_at or (lacking <= 0 and not share):
                continue
            if number in lesson.examples:
                members = [self.places[x] for x in lesson.examples[number] if x in self.places]
            else:
                members = self._rows_like(lesson.classes[number], lesson.classes.values())
            members = [place for place in members if place not in labelled]
            seeds |= dict.fromkeys(members[: max(lacking, round(share * len(members)))], (number,))
        return seeds

    def _rows_like(self, name: Name, names: Iterable[Name]) -> list[int]:
        """Return a sample of the pool's rows that a name gets, the most typical first."""
        known = tuple(other for other in names if other.is_korean)
        if name not in known or len(known) < 2 or len(self._pool) < MIN_NAMED_POOL:
            return []
        if known not in self._named:
            self._named = {known: self._pool.from_names(known)}
        scores, column = self._named[known], known.index(name)
        members = np.flatnonzero(scores.argmax(1) == column)
        members = members[: max((members < SEED_ROWS).sum(), 2 * ROWS_TO_STAND)]
        return members[np.argsort(-scores[members, column])].tolist()

    def _queue(self, uncertainty: Tensor, labelled: list[int]) -> list[int]:
        """Return the least sure places, led by those that tell most about the others.

        Each in turn is the one whose label would most reduce the variance of a ridge regression
        on the rest (transductive experimental design, Yu, Bi and Tresp 2006).
        """
        vectors = self._pool.vectors.astype(np.float32)
        ranked = np.argsort(-uncertainty[: len(vectors)].numpy())
        ranked = ranked[~np.isin(ranked, labelled)]
        candidates = ranked[: min(CANDIDATES, len(ranked) // 4 + 1)]
        known, unsure = vectors[[x for x in labelled if x < len(vectors)]], vectors[candidates]
        precision = known.T @ known + np.eye(vectors.shape[1], dtype=np.float32)
        covariance = unsure @ np.linalg.solve(precision, unsure.T)
        chosen: list[int] = []
        for _ in range(min(QUEUED, len(candidates))):
            gains = (covariance**2).sum(1) / (covariance.diagonal() + 1)
            gains[chosen] = -1
            chosen.append(best := int(gains.argmax()))
            covariance -= np.outer(
                covariance[best], covariance[best] / (covariance[best, best] + 1)
            )
        return [*candidates[chosen].tolist(), *np.delete(ranked, chosen).tolist()]


def _task_settings(names: list[str], task: Task) -> dict[str, object]:
    return {"id2label": dict(enumerate(names)), "problem_type": task.problem_type}


def _new_model(names: list[str], task: Task) -> starting.Start:
    base = starting.read_base(options := TrainOptions(), [])
    return starting.new_model(options, base, None, [], _task_settings(names, task))


def _encoded(flags: np.ndarray, is_multi: bool) -> np.ndarray:
    """Return a model's `labels` input, from [texts, classes]. A row of zeros has no label."""
    if is_multi:
        return np.where(flags.any(1, keepdims=True), flags, NO_LABEL).astype(np.float32)
    return np.where(flags.any(1), flags.argmax(1), NO_LABEL)


def _thresholds(chances: Tensor, lesson: Lesson) -> list[float]:
    """Return thresholds under which as many rows get several labels as the user gave several."""
    groups = lesson.sample if len(lesson.sample) >= MIN_FRESH_ROWS else lesson.labels
    share = sum(len(lesson.labels[group]) > 1 for group in groups) / len(groups)
    return [chances.topk(2).values[:, 1].quantile(1 - share).item()] * chances.shape[1]
