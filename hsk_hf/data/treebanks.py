"""Sentences with gold phrases and, from CoNLL-U, gold trees."""

import itertools
import logging
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import conllu
from conllu.exceptions import ParseException

from hsk_hf.data.comitatives import mend_comitatives
from hsk_hf.errors import InputError
from hsk_hf.text.lemmas import split_lemma

logger = logging.getLogger(__name__)

_SEJONG_RELATION = re.compile(r"(NP|VP|VNP|AP|DP|IP|X|L|R|S|Q)(_[A-Z]+)?")
_COLUMNS_TO_RELATION = 8

Numbered = list[tuple[int, conllu.Token]]  # Each token with the number of its line.


class GoldSentence(NamedTuple):
    words: list[str]
    ends: list[bool]  # Whether a phrase ends with each word.
    # Each word's head, counted from 1 with 0 for the root, and its relation. None is unknown.
    arcs: tuple[tuple[int, str | None] | None, ...] = ()
    undecided: frozenset[int] = frozenset()  # Words whose `ends` nobody marked.
    line_ends: frozenset[int] = frozenset()  # Words that a line break follows.
    is_sentence: bool = True  # False for a text of several, which a parser has to split.
    is_continued: bool = False  # Whether the next sentence belongs to the same text.
    upos: tuple[str | None, ...] = ()  # Each word's part of speech.
    morphemes: tuple[Any, ...] = ()  # Each word's forms and tags, or None.

    @property
    def text(self) -> str:
        gaps = ("\n" if at in self.line_ends else " " for at in range(len(self.words)))
        return "".join(word + gap for word, gap in zip(self.words, gaps, strict=True))[:-1]

    def word_numbers(self, ends: Iterable[int]) -> list[int]:
        """The word, counted from 1, in which each of these end offsets into `text` falls."""
        stops = list(itertools.accumulate(len(word) + 1 for word in self.words))
        return [bisect_left(stops, end) + 1 for end in ends]

    def flags(self, offsets: set[int]) -> list[bool]:
        """For each word, whether one of these end offsets falls in it."""
        numbers = set(self.word_numbers(offsets))
        return [number in numbers for number in range(1, len(self.words) + 1)]

    @classmethod
    def from_phrases(cls, phrases: list[str]) -> "GoldSentence":
        split = [words for phrase in phrases if (words := phrase.split())]
        ends = [at == len(words) for words in split for at in range(1, len(words) + 1)]
        return cls(list(itertools.chain.from_iterable(split)), ends)


def whole_texts(sentences: list[GoldSentence]) -> Iterator[GoldSentence]:
    """Joins the sentences of each text, since an analyser reads a word by its neighbours."""
    text = None
    for number, one in enumerate(sentences, start=1):
        if text is not None:
            shift = len(text.words)
            arcs = (arc and (arc[0] and arc[0] + shift, arc[1]) for arc in one.arcs)
            one = one._replace(
                words=text.words + one.words,
                ends=text.ends + one.ends,
                arcs=(*text.arcs, *arcs),
                undecided=text.undecided.union(at + shift for at in one.undecided),
                line_ends=text.line_ends.union(at + shift for at in one.line_ends),
                is_sentence=False,
                upos=text.upos + one.upos,
                morphemes=text.morphemes + one.morphemes,
            )
        text = one if one.is_continued and number < len(sentences) else None
        if text is None:
            yield one


def scheme_of(sentences: list[GoldSentence]) -> str | None:
    """The scheme that the sentences' relations belong to, or None if they have no trees."""
    arcs = [arc for sentence in sentences for arc in sentence.arcs if arc]
    sejong = sum(bool(_SEJONG_RELATION.fullmatch(relation or "")) for _, relation in arcs)
    return None if not arcs else "sejong" if 2 * sejong > len(arcs) else "ud"


def parse_conllu(content: str) -> list[GoldSentence]:
    """Neighbouring words share a phrase if an arc other than `punct` links them."""
    sentences, mended = [], 0
    for tokens in _numbered_tokens(content):
        nodes = [(number, token) for number, token in tokens if isinstance(token["id"], int)]
        _check_tree(nodes)
        mended += mend_comitatives([token for _, token in nodes])
        sentences.append(_from_tokens(tokens, nodes))
    if mended:
        message = "%d words tagged jct are coordinated with their predicate, and are read as obl"
        logger.warning(message, mended)
    return sentences


def _numbered_tokens(content: str) -> Iterator[Numbered]:
    lines = enumerate(content.split("\n"), start=1)
    for is_filled, block in itertools.groupby(lines, key=lambda line: bool(line[1].strip())):
        tokens = [(n, _token(line, n)) for n, line in block if is_filled and line[0] != "#"]
        if tokens:
            yield tokens


def _token(line: str, number: int) -> conllu.Token:
    try:
        token = conllu.parser.parse_line(line.strip(), conllu.parser.DEFAULT_FIELDS)
    except (ParseException, ValueError) as error:
        raise InputError(f"line {number} is not valid CoNLL-U: {error}") from error
    if len(token) < _COLUMNS_TO_RELATION or token["id"] is None or not token["form"].strip():
        raise InputError(f"line {number} is not valid CoNLL-U: it lacks a column")
    return token


def _from_tokens(tokens: Numbered, nodes: Numbered) -> GoldSentence:
    words, word_of = _join_words([token for _, token in tokens], len(nodes))
    arcs: list[tuple[int, str | None] | None] = [None] * len(words)
    upos: list[str | None] = [None] * len(words)
    parts: list[list[Any]] = [[] for _ in words]
    linked, headless, stated = set(), set(), {}
    for _, token in nodes:
        word, relation = word_of[token["id"]], token["deprel"]
        if said := (token.get("misc") or {}).get("PhraseEnd"):
            stated[word] = said == "Yes"
        if upos[word] in (None, "PUNCT"):
            upos[word] = None if token["upos"] == "_" else token["upos"]
        parts[word].append(split_lemma(token["lemma"], token["xpos"] or "_"))
        if token["head"] is None:
            headless.add(word)
        elif relation != "punct" and (head := word_of.get(token["head"], -1)) != word:
            arcs[word] = (head + 1, None if relation == "_" else relation)
            linked.add(frozenset((word, head)))
    ends = [stated.get(at, frozenset((at, at + 1)) not in linked) for at in range(len(words))]
    undecided = (at for at in range(len(words) - 1) if ends[at] and {at, at + 1} & headless)
    after = (tokens[-1][1].get("misc") or {}).get("NextSentence")
    line_ends = frozenset([len(words) - 1] if after == "NewLine" else [])
    morphemes = tuple(list(itertools.chain(*own)) if all(own) else None for own in parts)
    found = words, ends, tuple(arcs), frozenset(undecided), line_ends
    return GoldSentence(*found, True, bool(after), tuple(upos), morphemes)


def _check_tree(nodes: Numbered) -> None:
    for expected, (number, token) in enumerate(nodes, start=1):
        if token["id"] != expected:
            raise InputError(f"line {number} has the ID {token['id']}, where {expected} is due")
        if token["head"] is not None and not 0 <= token["head"] <= len(nodes):
            raise InputError(f"line {number} has a HEAD, {token['head']}, outside its sentence")
    above = [0, *(token["head"] or 0 for _, token in nodes)]
    for _ in range(len(nodes).bit_length()):
        above = [above[head] for head in above]
    if on_cycle := max(above):
        raise InputError(f"line {nodes[on_cycle - 1][0]} lies on a cycle of HEADs")


def _join_words(tokens: list[conllu.Token], nodes: int) -> tuple[list[str], dict[int, int]]:
    """Return the eojeols, and which of them each token belongs to."""
    words: list[str] = []
    word_of: dict[int, int] = {}
    joined = False
    for token in tokens:
        index = token["id"]
        if index in word_of or (isinstance(index, tuple) and index[1] == "."):
            continue  # Part of a multiword token, or an empty node: neither is in the text.
        form = "".join(token["form"].split())
        if joined:
            words[-1] += form
        else:
            words.append(form)
        first, last = (index[0], min(index[2], nodes)) if isinstance(index, tuple) else [index] * 2
        word_of |= dict.fromkeys(range(max(first, 1), last + 1), len(words) - 1)
        joined = (token.get("misc") or {}).get("SpaceAfter") == "No"
    return words, word_of
