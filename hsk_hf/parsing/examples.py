"""Annotated sentences as targets for each of the parser's output layers."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hsk_hf.model.batches import MAX_SENTENCE_WORDS
from hsk_hf.model.parser import SEJONG, UPOS, Parser
from hsk_hf.parsing.treebanks import GoldSentence
from hsk_hf.parsing.trees import Eojeols
from hsk_hf.text.analysis import Analysis, Eojeol, read_cached
from hsk_hf.text.sentences import sentence_ends
from hsk_hf.text.tags import CATEGORIES

UNKNOWN = -100


class ParserExample(NamedTuple):
    """`targets` may hold "ends", "categories", "ud heads", "ud relations" and so on."""

    eojeols: Eojeols
    without_stop: Eojeols  # Without its full stop, as headlines and reviews are written.
    targets: dict[str, np.ndarray]


def parser_examples(
    sentences: Sequence[GoldSentence], scheme: str | None, parser: Parser
) -> tuple[list[GoldSentence], list[ParserExample]]:
    """Return the sentences as the parser would meet them, and an example for each.

    A text without a tree is split into its sentences. One that would be parsed in pieces, or whose
    words are not eojeols, is left out.
    """
    analyses = read_cached([sentence.text for sentence in sentences], parser.tokenizer_config)
    pairs = [
        pair
        for gold, found in zip(sentences, analyses, strict=True)
        if len(found) == len(gold.words)
        for pair in (
            [(gold, found)]
            if gold.arcs
            else by_sentence(gold, found, parser.tokenizer_config.splitter)
        )
        if len(pair[1]) <= MAX_SENTENCE_WORDS
    ]
    read = functools.partial(Eojeols.of, with_morphemes=parser.needs_analyzer)
    return [gold for gold, _ in pairs], [
        ParserExample(read(found), read(_without_stop(found)), _targets(gold, scheme, parser))
        for gold, found in pairs
    ]


def by_sentence(
    gold: GoldSentence, analysis: Analysis, splitter: str
) -> Iterator[tuple[GoldSentence, Analysis]]:
    closing = sentence_ends([word for word, _ in analysis], splitter)
    stops = [at + 1 for at, closes in enumerate(closing) if closes and gold.ends[at]]
    for start, stop in itertools.pairwise([0, *stops]):
        undecided = frozenset(at - start for at in range(start, stop - 1) if at in gold.undecided)
        if len(undecided) < stop - start - 1 or stop - start == 1:
            part = GoldSentence(gold.words[start:stop], gold.ends[start:stop], (), undecided)
            yield part, analysis[start:stop]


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


def _without_stop(analysis: Analysis) -> Analysis:
    word, morphemes = analysis[-1]
    if len(word.text) < 2 or word.text[-1] != "." or word.text[-2] == ".":
        return analysis
    rest = tuple(one for one in morphemes if one.form != ".")
    return [*analysis[:-1], Eojeol(word._replace(text=word.text[:-1]), rest or morphemes)]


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
    elif gold.upos:
        targets["upos"] = _numbered(gold.upos, UPOS)
    return targets


def _numbered(names: Sequence[str | None], known: Sequence[str]) -> np.ndarray:
    return np.array([known.index(name) if name in known else UNKNOWN for name in names])
