"""Scores of predicted phrases and trees against gold ones, and baselines that a model must beat."""

import itertools
import math
import random
from collections import Counter
from collections.abc import Sequence
from typing import Any

# For each word of a sentence, whether a phrase ends with it.
Ends = Sequence[bool]
RANDOM_CUT_PROBABILITY = 0.4


def spans(ends: Ends) -> set[tuple[int, int]]:
    stops = [at for at, end in enumerate(ends, start=1) if end or at == len(ends)]
    return set(itertools.pairwise([0, *stops]))


def phrase_scores(
    predicted: Sequence[Ends],
    gold: Sequence[Ends],
    undecided: Sequence[frozenset[int]] | None = None,
) -> dict[str, float]:
    """Span F1 counts exact matches. Boundary F1 and MCC leave out each sentence's end.

    Gaps that are `undecided`, and the phrases that touch one, do not count on either side.
    """
    matched = found = wanted = phrases = 0
    gaps: Counter[tuple[bool, bool]] = Counter()
    unmarked = undecided or [frozenset()] * len(gold)
    for ours, theirs, skipped in zip(predicted, gold, unmarked, strict=True):
        if len(ours) != len(theirs):
            raise ValueError(f"a sentence of {len(theirs)} words got {len(ours)} predictions")
        guesses, answers = (
            {(a, b) for a, b in spans(ends) if skipped.isdisjoint(range(a - 1, b))}
            for ends in (ours, theirs)
        )
        matched += len(guesses & answers)
        found, wanted = found + len(guesses), wanted + len(answers)
        phrases += len(spans(ours))
        counted = (at for at in range(len(ours) - 1) if at not in skipped)
        gaps.update((bool(ours[at]), bool(theirs[at])) for at in counted)
    both, extra, missed, neither = (gaps[a, b] for a in (True, False) for b in (True, False))
    margins = (both + extra) * (both + missed) * (neither + extra) * (neither + missed)
    return {
        "span_f1": 2 * matched / max(found + wanted, 1),
        "boundary_f1": 2 * both / max(2 * both + extra + missed, 1),
        "mcc": (both * neither - extra * missed) / math.sqrt(max(margins, 1)),
        "ratio": phrases / sum(map(len, gold)),
    }


def tree_scores(predicted: Sequence[Sequence[tuple]], gold: Sequence[Any]) -> dict[str, float]:
    """The share of words with the right head (UAS), and with the right relation too (LAS).

    `predicted` holds each word's head and relation. Words without a gold arc do not count.
    """
    pairs = [
        (ours, theirs)
        for arcs, sentence in zip(predicted, gold, strict=True)
        for ours, theirs in zip(arcs, sentence.arcs, strict=False)
        if theirs
    ]
    return {
        "uas": sum(ours[0] == theirs[0] for ours, theirs in pairs) / max(len(pairs), 1),
        "las": sum(ours == theirs for ours, theirs in pairs) / max(len(pairs), 1),
    }


def baseline_scores(
    gold: Sequence[Ends], undecided: Sequence[frozenset[int]] | None = None
) -> dict[str, dict[str, float]]:
    draw = random.Random(0).random
    cutters = {
        "random_cuts": lambda remaining: draw() < RANDOM_CUT_PROBABILITY,
        "every_word": lambda remaining: True,
        "every_two_words": lambda remaining: remaining % 2 == 0,
        "whole_sentence": lambda remaining: False,
    }
    return {
        name: phrase_scores(
            [[cut(n) for n in reversed(range(len(ends)))] for ends in gold], gold, undecided
        )
        for name, cut in cutters.items()
    }
