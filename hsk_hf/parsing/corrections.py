"""Sentences that a user corrected, which an adapted parser gives back just so."""

import functools
import itertools
import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from hsk_hf.parsing.decoding import are_trees
from hsk_hf.parsing.treebanks import GoldSentence
from hsk_hf.parsing.trees import PUNCTUATION, Tree

CORRECTED = "corrected"  # The key in a parser's shape, with a JSON string for each sentence.


class Correction(NamedTuple):
    """An entry for each eojeol, or None where the user said nothing."""

    words: Sequence[str]  # In their normal form.
    scheme: str | None
    ends: Sequence[bool | None]
    arcs: Sequence[Any]
    upos: Sequence[str | None]
    morphemes: Sequence[Any]

    @classmethod
    def of(cls, gold: GoldSentence, words: list[str], scheme: str | None) -> "Correction":
        ends = [None if at in gold.undecided else end for at, end in enumerate(gold.ends)]
        return cls(words, scheme, ends, gold.arcs, gold.upos, gold.morphemes)

    def applied(self, tree: Tree, scheme: str) -> Tree:
        ends, cuts = list(tree.ends), list(tree.cuts)
        for at, end in enumerate(self.ends):
            if end is not None:
                ends[at], cuts[at] = end, float(end)
        tree = tree._replace(ends=ends, cuts=cuts)
        if scheme != self.scheme or not self.arcs:
            return tree
        arcs = [
            (arc[0], arc[1] or relation) if arc else (head, relation)
            for arc, head, relation in zip(self.arcs, tree.heads, tree.relations, strict=True)
        ]
        heads, relations = map(list, zip(*arcs, strict=True))
        if not are_trees(np.array([heads]), projective=False)[0]:  # Ours and theirs do not fit.
            return tree
        upos = [
            "PUNCT" if relation == PUNCTUATION else theirs or ours
            for theirs, ours, relation in itertools.zip_longest(self.upos, tree.upos, relations)
        ]
        return tree._replace(heads=heads, relations=relations, upos=upos)


def with_corrections(shape: dict[str, Any], new: Sequence[Correction]) -> dict[str, Any]:
    """A later correction of a sentence replaces the earlier one."""
    kept = {tuple(one.words): one for one in (*_read(shape.get(CORRECTED, ())), *new)}
    return shape | {CORRECTED: [json.dumps(one, ensure_ascii=False) for one in kept.values()]}


def _read(stored: Sequence[str]) -> Iterator[Correction]:
    return (Correction(*json.loads(one)) for one in stored)


class Corrections:
    """Finds corrected sentences in a text, also where the splitter would have cut otherwise."""

    def __init__(self, stored: Sequence[str]) -> None:
        self._by_words = {tuple(one.words): one for one in _read(stored)}
        self._lengths = sorted(set(map(len, self._by_words)), reverse=True)

    @staticmethod
    @functools.lru_cache(maxsize=2)
    def of(stored: tuple[str, ...]) -> "Corrections":
        return Corrections(stored)

    def get(self, words: Sequence[str]) -> Correction | None:
        return self._by_words.get(tuple(words))

    def sentence_ends(self, words: list[str], ends: list[bool]) -> list[bool]:
        """A corrected sentence counts if an end, or another such sentence, is on either side."""
        ends, start = list(ends), 0
        while start < len(words):
            stops = (x for x in self._stops(words, start) if ends[x - 1] or self._stops(words, x))
            stop = next(stops, None) or ends.index(True, start) + 1
            ends[start:stop] = [*[False] * (stop - start - 1), True]
            start = stop
        return ends

    def _stops(self, words: list[str], start: int) -> list[int]:
        stops = (start + length for length in self._lengths if start + length <= len(words))
        return [stop for stop in stops if self.get(words[start:stop])]
