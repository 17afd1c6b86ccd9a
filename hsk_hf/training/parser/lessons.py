"""Annotated sentences as targets for each of the parser's output layers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hsk_hf.data.treebanks import GoldSentence
from hsk_hf.nn.parser import CATEGORIES, SEJONG, Parser
from hsk_hf.phrases.parsing import PIECE_WORDS, Eojeols
from hsk_hf.text.analysis import Analysis, Eojeol
from hsk_hf.text.cache import analyze_cached

UNKNOWN = -100


class Lesson(NamedTuple):
    """`targets` may hold "ends", "categories", "ud heads", "ud relations" and so on."""

    eojeols: Eojeols
    unstopped: Eojeols  # Without its full stop, as headlines and reviews are written.
    targets: dict[str, np.ndarray]


def lessons_from(
    sentences: Sequence[GoldSentence], scheme: str | None, parser: Parser
) -> list[Lesson]:
    """Sentences that would be parsed in pieces, or whose words are not eojeols, are left out."""
    analyses = analyze_cached([sentence.text for sentence in sentences])
    return [
        Lesson(Eojeols.of(found), Eojeols.of(_unstopped(found)), _targets(gold, scheme, parser))
        for gold, found in zip(sentences, analyses, strict=True)
        if len(found) == len(gold.words) <= PIECE_WORDS
    ]


def head_final(heads: np.ndarray) -> np.ndarray:
    """Recast a UD tree in Sejong's manner: a word and its later dependents form a chain."""
    final = heads.copy()
    for at in np.flatnonzero((heads > 0) & (heads <= np.arange(len(heads)))):
        last = heads[at] - 1
        while last < final[last] - 1 < at:
            last = final[last] - 1
        final[last], final[at] = at + 1, final[last]
    return _reachable(final)


def _reachable(heads: np.ndarray) -> np.ndarray:
    """Forget the arcs that a head-final scheme cannot have."""
    numbers = np.arange(1, len(heads) + 1)
    return np.where((heads > numbers) | ((heads == 0) & (numbers == len(heads))), heads, UNKNOWN)


def _unstopped(analysis: Analysis) -> Analysis:
    word, morphemes = analysis[-1]
    if len(morphemes) < 2 or morphemes[-1].form != ".":
        return analysis
    return [*analysis[:-1], Eojeol(word._replace(text=word.text[:-1]), morphemes[:-1])]


def _targets(gold: GoldSentence, scheme: str | None, parser: Parser) -> dict[str, np.ndarray]:
    ends = np.array(gold.ends, int)
    ends[[*gold.undecided, -1]] = UNKNOWN
    if scheme is None or not gold.arcs:
        return {"ends": ends}
    heads, relations = zip(*(arc or (UNKNOWN, None) for arc in gold.arcs), strict=True)
    targets = {
        "ends": ends,
        f"{scheme} heads": np.array(heads),
        f"{scheme} relations": _numbered(relations, parser.shape["relations"][scheme]),
    }
    if scheme == SEJONG:
        targets[f"{scheme} heads"] = _reachable(np.array(heads))
        categories = [(relation or "").partition("_")[0] for relation in relations]
        targets["categories"] = _numbered(categories, CATEGORIES)
    return targets


def _numbered(names: Sequence[str | None], known: Sequence[str]) -> np.ndarray:
    return np.array([known.index(name) if name in known else UNKNOWN for name in names])
