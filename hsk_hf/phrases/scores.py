"""Scores of predicted phrases against gold ones, and the baselines that any model must beat."""

import itertools
import random
from collections.abc import Sequence

from sklearn.metrics import f1_score, matthews_corrcoef

# For each word of a sentence, whether a phrase ends with it.
Ends = Sequence[bool]
RANDOM_CUT_PROBABILITY = 0.4


def spans(ends: Ends) -> set[tuple[int, int]]:
    stops = [at for at, end in enumerate(ends, start=1) if end or at == len(ends)]
    return set(itertools.pairwise([0, *stops]))


def phrase_scores(predicted: Sequence[Ends], gold: Sequence[Ends]) -> dict[str, float]:
    """Span F1 counts exact matches. Boundary F1 and MCC leave out each sentence's end."""
    matched = found = wanted = 0
    guesses: list[bool] = []
    answers: list[bool] = []
    for ours, theirs in zip(predicted, gold, strict=True):
        if len(ours) != len(theirs):
            raise ValueError(f"a sentence of {len(theirs)} words got {len(ours)} predictions")
        matched += len(spans(ours) & spans(theirs))
        found += len(spans(ours))
        wanted += len(spans(theirs))
        guesses += map(bool, ours[:-1])
        answers += map(bool, theirs[:-1])
    varied = len({*guesses, *answers}) > 1
    return {
        "span_f1": 2 * matched / (found + wanted),
        "boundary_f1": float(f1_score(answers, guesses, zero_division=0)) if answers else 0.0,
        "mcc": float(matthews_corrcoef(answers, guesses)) if varied else 0.0,
        "ratio": found / sum(map(len, gold)),
    }


def baseline_scores(gold: Sequence[Ends]) -> dict[str, dict[str, float]]:
    draw = random.Random(0).random
    cutters = {
        "random_cuts": lambda remaining: draw() < RANDOM_CUT_PROBABILITY,
        "every_word": lambda remaining: True,
        "every_two_words": lambda remaining: remaining % 2 == 0,
        "whole_sentence": lambda remaining: False,
    }
    return {
        name: phrase_scores([[cut(n) for n in reversed(range(len(ends)))] for ends in gold], gold)
        for name, cut in cutters.items()
    }
