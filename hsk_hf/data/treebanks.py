"""Sentences with gold phrases, from CoNLL-U or from plain text with ` | ` between phrases."""

import itertools
from typing import NamedTuple

import conllu
from conllu.exceptions import ParseException

from hsk_hf.errors import InputError


class GoldSentence(NamedTuple):
    words: list[str]
    ends: list[bool]  # Whether a phrase ends with each word.

    @property
    def text(self) -> str:
        return " ".join(self.words)

    def flags(self, offsets: set[int]) -> list[bool]:
        """For each word, whether it ends at one of these offsets into `text`."""
        return [
            stop - 1 in offsets for stop in itertools.accumulate(len(w) + 1 for w in self.words)
        ]

    @classmethod
    def from_phrases(cls, phrases: list[str]) -> "GoldSentence":
        split = [words for phrase in phrases if (words := phrase.split())]
        ends = [at == len(words) for words in split for at in range(1, len(words) + 1)]
        return cls(list(itertools.chain.from_iterable(split)), ends)


def parse_conllu(content: str) -> list[GoldSentence]:
    """Neighbouring words share a phrase if an arc other than `punct` links them."""
    try:
        return [_from_tree(tree) for tree in conllu.parse(content) if tree]
    except ParseException as error:
        raise InputError(f"not valid CoNLL-U: {error}") from error


def _from_tree(tree: conllu.TokenList) -> GoldSentence:
    words: list[str] = []
    word_of: dict[int, int] = {}
    joined = False
    for token in tree:
        index = token["id"]
        if index in word_of or (isinstance(index, tuple) and index[1] == "."):
            continue  # Part of a multiword token, or an empty node: neither is in the text.
        form = "".join(token["form"].split())
        if joined:
            words[-1] += form
        else:
            words.append(form)
        covered = range(index[0], index[2] + 1) if isinstance(index, tuple) else [index]
        word_of |= dict.fromkeys(covered, len(words) - 1)
        joined = (token.get("misc") or {}).get("SpaceAfter") == "No"
    nodes = [token for token in tree if isinstance(token["id"], int)]
    if any(token.get("head") is None for token in nodes):
        raise InputError(f"the sentence {' '.join(words)!r:.60} has a word without a HEAD")
    linked = {
        frozenset((word_of[token["id"]], word_of[token["head"]]))
        for token in nodes
        if token["head"] in word_of and token.get("deprel") != "punct"
    }
    return GoldSentence(words, [frozenset((at, at + 1)) not in linked for at in range(len(words))])
