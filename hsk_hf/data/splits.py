"""Validation slices and folds."""

import random
import statistics
from collections import Counter, defaultdict

from hsk_hf.data.copies import copy_groups
from hsk_hf.data.corpus import Corpus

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


def folds(corpus: Corpus, count: int, seed: int) -> list[int]:
    """Each row's fold, from 0. Folds are stratified, and copies of a text share one.

    A fold is empty only if the corpus has fewer than `count` different texts.
    """
    fold_of = [0] * len(corpus.texts)
    totals = [0] * count
    draw = random.Random(seed)
    for groups in _copies_by_class(corpus).values():
        draw.shuffle(groups)
        of_class = [0] * count
        for group in sorted(groups, key=len, reverse=True):
            *_, fold = min(zip(of_class, totals, range(count), strict=True))
            of_class[fold] += len(group)
            totals[fold] += len(group)
            for row in group:
                fold_of[row] = fold
    return fold_of


def _copies_by_class(corpus: Corpus) -> dict[str, list[list[int]]]:
    """The rows of each group of copies, filed under the label that most of them have."""
    groups = defaultdict(list)
    for row, number in enumerate(copy_groups(corpus.texts)):
        groups[number].append(row)
    by_class, strata = defaultdict(list), corpus.task.strata(corpus.labels)
    for rows in groups.values():
        by_class[statistics.mode(strata[row] for row in rows)].append(rows)
    return by_class
