"""Sentences that a user corrected, which an adapted parser returns exactly as corrected."""

import functools
import itertools
import json
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from hsk_hf.parsing.decoding import are_trees
from hsk_hf.parsing.treebanks import Arc, GoldSentence
from hsk_hf.parsing.trees import PUNCTUATION, Tree
from hsk_hf.text.lemmas import Morphemes

CORRECTED = "corrected"  # The key in a parser's shape, with a JSON string for each sentence.
CERTAIN = math.inf  # The chance of a corrected head, which calibration leaves alone.


class Correction(NamedTuple):
    """A corrected sentence. Each field has an entry for each eojeol, None where not annotated."""

    words: Sequence[str]  # In their normal form.
    scheme: str | None
    ends: Sequence[bool | None]
    arcs: Sequence[Arc | None]
    upos: Sequence[str | None]
    morphemes: Sequence[Morphemes | None]

    @classmethod
    def of(cls, gold: GoldSentence, words: list[str], scheme: str | None) -> "Correction":
        ends = [None if at in gold.undecided else end for at, end in enumerate(gold.ends)]
        return cls(words, scheme, ends, gold.arcs, gold.upos, gold.morphemes)

    def applied(self, tree: Tree, scheme: str) -> Tree:
        """Return the tree with the user's phrases, and their arcs if those are in this scheme."""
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
        if not are_trees(np.array([heads]), projective=False)[0]:  # Mixed arcs may be no tree.
            return tree
        upos = [
            "PUNCT" if relation == PUNCTUATION else corrected or predicted
            for corrected, predicted, relation in itertools.zip_longest(
                self.upos, tree.upos, relations
            )
        ]
        chances = [CERTAIN if arc else x for arc, x in zip(self.arcs, tree.chances, strict=True)]
        return tree._replace(heads=heads, relations=relations, upos=upos, chances=chances)


def with_corrections(shape: dict[str, Any], new: Sequence[Correction]) -> dict[str, Any]:
    """Return a parser's shape with more corrections. A later one replaces an earlier one."""
    kept = {tuple(entry.words): entry for entry in (*_read(shape.get(CORRECTED, ())), *new)}
    return shape | {CORRECTED: [json.dumps(entry, ensure_ascii=False) for entry in kept.values()]}


def _read(stored: Sequence[str]) -> Iterator[Correction]:
    return (Correction(*json.loads(line)) for line in stored)


class Corrections:
    """Finds corrected sentences in a text, also where the splitter would have cut otherwise."""

    def __init__(self, stored: Sequence[str]) -> None:
        self._by_words = {tuple(entry.words): entry for entry in _read(stored)}
        self._lengths = sorted(set(map(len, self._by_words)), reverse=True)

    @staticmethod
    @functools.lru_cache(maxsize=2)
    def of(stored: tuple[str, ...]) -> "Corrections":
        return Corrections(stored)

    def get(self, words: Sequence[str]) -> Correction | None:
        return self._by_words.get(tuple(words))

    def sentence_ends(self, words: list[str], ends: list[bool]) -> list[bool]:
        """Return the splitter's `ends`, changed to keep each corrected sentence whole.

        A corrected sentence must have a sentence end, or another such sentence, on either side.
        """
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
