"""Scores of predicted phrases and trees against gold ones, and baselines that a model must beat."""

import itertools
import math
import random
from collections import Counter
from collections.abc import Sequence

from hsk_hf.parsing.treebanks import GoldSentence

# For each word of a sentence, whether a phrase ends with it.
Ends = Sequence[bool]
RANDOM_CUT_PROBABILITY = 0.4


def spans(ends: Ends) -> set[tuple[int, int]]:
    """Return each phrase's first word, and the word after its last."""
    stops = [at for at, end in enumerate(ends, start=1) if end or at == len(ends)]
    return set(itertools.pairwise([0, *stops]))


def phrase_scores(
    predicted: Sequence[Ends],
    gold: Sequence[Ends],
    undecided: Sequence[frozenset[int]] | None = None,
) -> dict[str, float]:
    """Return span F1, boundary F1, the boundaries' MCC, and the number of phrases per word.

    A sentence's end is no boundary. Gaps that are `undecided`, and the phrases that touch one, do
    not count on either side.
    """
    matched = guessed = wanted = phrases = 0
    gaps: Counter[tuple[bool, bool]] = Counter()
    unmarked = undecided or [frozenset()] * len(gold)
    for guess, truth, skipped in zip(predicted, gold, unmarked, strict=True):
        if len(guess) != len(truth):
            raise ValueError(f"a sentence of {len(truth)} words got {len(guess)} predictions")
        guesses, answers = (
            {(a, b) for a, b in spans(ends) if skipped.isdisjoint(range(a - 1, b))}
            for ends in (guess, truth)
        )
        matched += len(guesses & answers)
        guessed, wanted = guessed + len(guesses), wanted + len(answers)
        phrases += len(spans(guess))
        counted = (at for at in range(len(guess) - 1) if at not in skipped)
        gaps.update((bool(guess[at]), bool(truth[at])) for at in counted)
    both, extra, missed, neither = (gaps[a, b] for a in (True, False) for b in (True, False))
    margins = (both + extra) * (both + missed) * (neither + extra) * (neither + missed)
    return {
        "span_f1": 2 * matched / max(guessed + wanted, 1),
        "boundary_f1": 2 * both / max(2 * both + extra + missed, 1),
        "mcc": (both * neither - extra * missed) / math.sqrt(max(margins, 1)),
        "ratio": phrases / sum(map(len, gold)),
    }


def tree_scores(
    predicted: Sequence[Sequence[tuple[int | None, str | None]]], gold: Sequence[GoldSentence]
) -> dict[str, float]:
    """Return the share of words with the right head (UAS), and with the right relation too (LAS).

    `predicted` holds each word's head and relation. Words without a gold arc do not count.
    """
    pairs = [
        (guess, truth)
        for arcs, sentence in zip(predicted, gold, strict=True)
        for guess, truth in zip(arcs, sentence.arcs, strict=False)
        if truth
    ]
    return {
        "uas": sum(guess[0] == truth[0] for guess, truth in pairs) / max(len(pairs), 1),
        "las": sum(guess == truth for guess, truth in pairs) / max(len(pairs), 1),
    }


def baseline_scores(
    gold: Sequence[Ends], undecided: Sequence[frozenset[int]] | None = None
) -> dict[str, dict[str, float]]:
    """Return the scores of cutting at random, at every word, at every other word, and never."""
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
