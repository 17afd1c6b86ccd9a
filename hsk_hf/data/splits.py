"""Validation slices and folds."""

import random
import statistics
import warnings
from collections import Counter, defaultdict

from hsk_hf.config import DEFAULT_SPELLING
from hsk_hf.data.copies import copy_groups, rows_of_copies
from hsk_hf.data.corpus import Corpus

VALIDATION_SHARE = 0.1
MAX_VALIDATION_ROWS = 3000


def hold_out(
    corpus: Corpus, seed: int, spelling: str = DEFAULT_SPELLING
) -> tuple[list[int], list[int]]:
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
    for label, groups in _copies_by_class(corpus, spelling).items():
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


def _copies_by_class(corpus: Corpus, spelling: str) -> dict[str, list[list[int]]]:
    """The rows of each group of copies, filed under the label that most of them have."""
    by_class, strata = defaultdict(list), corpus.task.strata(corpus.labels)
    for rows in rows_of_copies(corpus.texts, spelling):
        by_class[statistics.mode(strata[row] for row in rows)].append(rows)
    return by_class
