"""Validation slices and folds."""

import logging
import random
import statistics
import warnings
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hsk_hf.io.labels import Corpus
from hsk_hf.text.words import checksums, copy_groups, rows_of_copies
from hsk_hf.training.inputs import Inputs

VALIDATION_SHARE = 0.1
MAX_VALIDATION_ROWS = 3000


def hold_out(corpus: Corpus, seed: int) -> tuple[list[int], list[int]]:
    """The rows to train on, and a stratified validation slice.

    Copies of a text stay on one side, and every class keeps a row to train on.
    """
    share = min(VALIDATION_SHARE, MAX_VALIDATION_ROWS / len(corpus.texts))
    strata = corpus.task.strata(corpus.labels)
    sizes = Counter(strata)
    left = sizes.copy()
    held: set[int] = set()

    def hold(group: list[int]) -> None:
        taken = Counter(strata[row] for row in group)
        if all(left[label] > count for label, count in taken.items()):
            left.subtract(taken)
            held.update(group)

    draw = random.Random(seed)
    for label, groups in _copies_by_class(corpus).items():
        quota = min(max(1, round(share * sizes[label])), sizes[label] - 1)
        drawn = draw.sample(groups, min(quota, len(groups)))
        for group in drawn:
            if sizes[label] - left[label] + len(group) <= quota:
                hold(group)
        if drawn and left[label] == sizes[label]:
            hold(min(groups, key=len))  # Better a few rows too many than a class unvalidated.
    return [row for row in range(len(corpus.texts)) if row not in held], sorted(held)


def folds(corpus: Corpus, count: int, seed: int) -> list[list[int]]:
    """Return the rows of each fold, or no fold if there are too few different texts to fill them.

    Folds are stratified, and copies of a text share one.
    """
    from sklearn.model_selection import StratifiedGroupKFold  # Slow to import.

    groups, strata = copy_groups(corpus.texts), corpus.task.strata(corpus.labels)
    if len(set(groups)) < count:
        return []
    if max(Counter(strata).values()) < count:  # scikit-learn refuses to stratify so few.
        strata = [""] * len(strata)
    splitter = StratifiedGroupKFold(count, shuffle=True, random_state=seed)
    with warnings.catch_warnings(action="ignore"):  # Of small classes, which we report ourselves.
        return [rows.tolist() for _, rows in splitter.split(groups, strata, groups) if len(rows)]


def _copies_by_class(corpus: Corpus) -> dict[str, list[list[int]]]:
    """The rows of each group of copies, filed under the label that most of them have."""
    by_class, strata = defaultdict(list), corpus.task.strata(corpus.labels)
    for rows in rows_of_copies(corpus.texts):
        by_class[statistics.mode(strata[row] for row in rows)].append(rows)
    return by_class


logger = logging.getLogger(__name__)

FOLDS = 5
# Up to these sizes a validation slice would decide nothing, and cross-validation is quick.
FEW_ROWS, FEW_CHARACTERS = 2500, 300_000
# With --from, only rows that are new to that model are scored, if they are this share at least.
MIN_NEW_SHARE = 0.2


class Fold(NamedTuple):
    train: list[int]
    test: list[int]


@dataclass(frozen=True)
class Splits:
    training: list[int]  # What the network learns.
    validation: list[int]  # What chooses its checkpoint. Under cross-validation there is none.
    final: list[int]  # What the linear heads learn in the end: all of DATA.
    folds: list[Fold]  # One for `validation`, several for cross-validation, or none.
    stacker_folds: list[list[int]]  # The scored rows in parts, for the stacker's own validation.
    from_scratch: bool = False  # Whether the folds must train without the model of --from.
    may_be_learned: bool = False  # Whether that model may have learned the scored rows.

    @property
    def scored(self) -> list[int]:
        return sorted(row for fold in self.folds for row in fold.test)


def split(inputs: Inputs, always_folds: bool = False) -> Splits:
    corpus, seed, own = inputs.corpus, inputs.options.seed, list(range(inputs.own_rows))
    given = list(range(inputs.own_rows, len(corpus.texts)))
    candidates, from_scratch, may_be_learned = _new_rows(inputs, given or own)
    tests: list[list[int]] = [candidates] if given else []
    if not given and (always_folds or (inputs.preset.cross_validates and is_small(corpus))):
        tests = parts_of(corpus, candidates, FOLDS, seed)
    if not tests:
        _, held = hold_out(corpus.take(candidates), seed)
        tests = [[candidates[at] for at in held]] if held else []
    chosen = without(own, tests)
    if len(chosen) != 1:
        return Splits(own, [], own, chosen, tests, from_scratch, may_be_learned)
    parts = parts_of(corpus, tests[0], FOLDS, seed) or tests
    return Splits(*chosen[0], own, chosen, parts, from_scratch, may_be_learned)


def is_small(corpus: Corpus) -> bool:
    return len(corpus.texts) <= FEW_ROWS and sum(map(len, corpus.texts)) <= FEW_CHARACTERS


def parts_of(corpus: Corpus, rows: list[int], count: int, seed: int) -> list[list[int]]:
    return [[rows[at] for at in part] for part in folds(corpus.take(rows), count, seed)]


def without(rows: list[int], tests: list[list[int]]) -> list[Fold]:
    """Return a fold for each of `tests`, which trains on the rest of `rows`."""
    return [Fold(np.setdiff1d(rows, test).tolist(), test) for test in tests]


def _new_rows(inputs: Inputs, rows: list[int]) -> tuple[list[int], bool, bool]:
    """Return the rows that may be scored, `from_scratch` and `may_be_learned`."""
    if inputs.earlier is None:
        return rows, False, False
    model = inputs.earlier[0]
    if model.training_checksums is not None:
        known = np.isin(checksums(inputs.corpus.take(rows).texts), model.training_checksums.numpy())
        if len(new := np.array(rows)[~known].tolist()) >= MIN_NEW_SHARE * len(rows):
            if known.any():
                logger.info("%d rows are not scored, since --from has learned them", known.sum())
            return new, False, False
        if not model.hsk.embeddings.own_tokenizer:  # A fine-tuned encoder cannot forget them.
            logger.info("--from has learned these rows, so they are scored by training without it")
            return rows, True, False
    logger.warning(
        "--from may have learned these rows, which raises the scores; pass new ones as --eval"
    )
    return rows, False, True
