"""A corpus as a stream of parsed rows, in the light form in which it is searched and counted."""

import functools
import itertools
import operator
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from hsk_hf.errors import InputError
from hsk_hf.text.document import Document
from hsk_hf.text.lemmas import Morphemes, split_lemma
from hsk_hf.text.markup import PlainText, plain_text, strip_markup
from hsk_hf.text.tags import sejong_tag, standard_tag
from hsk_hf.text.words import JAMO_LETTERS

SENTENCES = "sentences"  # The cell in which a saved parse holds its trees.
CACHED_WORDS = 100_000

_HEAD_CONFIDENCE = re.compile(r"\bHeadConfidence=(0(?:\.[0-9]+)?|1(?:\.0*)?)(?![^|\s])")
_WORD_FIELDS = operator.itemgetter("text", "relation", "head", "start", "end", "morphemes")


class Tree(NamedTuple):
    """A sentence as columns, each with an item for each eojeol.

    A lemma and an XPOS join those of the morphemes with `+`, as CoNLL-U does. Most sentences of a
    search match nothing, so offsets and confidences are worked out only when they are asked for.
    """

    words: list[str]
    lemmas: list[str]
    xpos: list[str]
    upos: list[str]
    heads: list[int]  # From 1, with 0 for the root.
    relations: list[str]
    misc: Sequence[str | float | None]  # CoNLL-U's MISC, or the head's confidence itself.
    offsets: list[tuple[int, int]] | None = None  # None if spaces alone join the words.

    def spans(self) -> list[tuple[int, int]]:
        """Return each word's start and end in its row's text."""
        if self.offsets:
            return self.offsets
        edges = itertools.accumulate([len(word) + 1 for word in self.words], initial=0)
        return [(start, after - 1) for start, after in itertools.pairwise(edges)]

    def confidence(self, at: int) -> float | None:
        """Return the probability that a word's head is right, if the parse gives one."""
        if isinstance(misc := self.misc[at], str):
            return float(stated[1]) if (stated := _HEAD_CONFIDENCE.search(misc)) else None
        return misc


class ParsedRow(NamedTuple):
    """A text and its trees. The words are plain text, and their offsets point into `text`."""

    number: int  # From 1.
    text: str
    trees: list[Tree]
    cells: dict[str, Any]  # The user's other columns.
    plain: PlainText | None = None  # Only for a text with markup.

    def excerpt(self, start: int, end: int) -> str:
        """Return `text[start:end]` without its markup."""
        return self.plain.excerpt(start, end) if self.plain else self.text[start:end]


@functools.lru_cache(maxsize=CACHED_WORDS)
def sejong_morphemes(lemma: str, xpos: str) -> Morphemes:
    """Return a word's forms with Sejong's tags, or none if its LEMMA and XPOS do not match."""
    pairs = split_lemma(lemma.translate(JAMO_LETTERS), xpos) if xpos else ()
    return tuple([(form, sejong_tag(form, tag)) for form, tag in pairs if form])


def parsed_rows(
    documents: Iterator[Document],
    parse: Callable[[Iterable[Document]], Iterable[Document]],
    parse_flags: Sequence[str] = (),
) -> tuple[list[str], Iterator[ParsedRow]]:
    """Return the names of the user's other columns, and the rows.

    Texts go through `parse`. A saved parse is taken as given, and so is refused if the user gave
    any `parse_flags`, which only `parse` would obey.
    """
    first = list(itertools.islice(documents, 1))
    documents = itertools.chain(first, documents)
    cells = first[0].other_cells if first else {}
    if not isinstance(cells.get(SENTENCES), list):
        return list(cells), itertools.starmap(parsed_row, enumerate(parse(documents), 1))
    ignored = [*parse_flags, *["--text-column"] * (first[0].text_column != "text")]
    if ignored:
        raise InputError(
            f"the input is already parsed, so {' and '.join(ignored)} would have no effect; "
            "leave that out, or give the texts"
        )
    columns = [name for name in cells if name != SENTENCES]
    return columns, itertools.starmap(parsed_row, enumerate(documents, 1))


def parsed_row(number: int, document: Document) -> ParsedRow:
    """Return a document that was just parsed, or one whose cells hold a saved parse."""
    cells = document.other_cells
    saved = cells.pop(SENTENCES) if document.sentences is None else document.to_dict()[SENTENCES]
    try:
        trees = [
            sentence if isinstance(sentence, Tree) else _from_json(sentence["words"])
            for sentence in saved
            if isinstance(sentence, Tree) or sentence["words"]
        ]
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        message = f"the `{SENTENCES}` of row {number} are not as hsk parse writes them"
        raise InputError(message) from error
    if plain := strip_markup(document.text):
        trees = [_without_markup(tree, plain) for tree in trees]
    return ParsedRow(number, document.text, trees, cells, plain)


def _from_json(words: list[dict[str, Any]]) -> Tree:
    texts, relations, heads, starts, ends, analyses = zip(*map(_WORD_FIELDS, words), strict=True)
    lemmas, xpos = [], []
    for morphemes in analyses:
        lemma = tags = ""
        for morpheme in morphemes:
            lemma = f"{lemma}+{morpheme['form']}"
            tags = f"{tags}+{morpheme.get('sejong') or standard_tag(morpheme['tag'])}"
        lemmas.append(lemma[1:])
        xpos.append(tags[1:])
    if not unicodedata.is_normalized("NFC", " ".join(lemmas)):
        lemmas = [unicodedata.normalize("NFC", lemma) for lemma in lemmas]
    upos = [word.get("upos", "_") for word in words]
    confidences = [word.get("confidence") for word in words]
    # Joining and summing check the types faster than a look at each value would.
    if not "".join([*texts, *relations, *upos]) or not isinstance(sum(heads + starts + ends), int):
        raise TypeError("a word has a field of the wrong type")
    if not 0 <= min(heads) <= max(heads) <= len(words):
        raise ValueError("a head lies outside its sentence")
    if (known := [*filter(None, confidences)]) and not 0 <= min(known) <= max(known) <= 1:
        raise ValueError("a confidence is no probability")
    offsets = list(zip(starts, ends, strict=True))
    return Tree([*texts], lemmas, xpos, upos, [*heads], [*relations], confidences, offsets)


def _without_markup(tree: Tree, plain: PlainText) -> Tree:
    """Return the tree with its words as plain text.

    A parser that does not read markup makes morphemes of it, such as `&+quot+;`. Those go too.
    """
    offsets = tree.spans()
    words = [" ".join(plain.excerpt(*span).split()) for span in offsets]
    lemmas, xpos = [*tree.lemmas], [*tree.xpos]
    for at, word in enumerate(words):
        if word == tree.words[at] or plain_text(word) != word:
            continue
        morphemes = split_lemma(lemmas[at], xpos[at])
        if not morphemes or not word:
            lemmas[at] = word and plain_text(lemmas[at])
        elif stripped := strip_markup("".join(form for form, _ in morphemes)):
            edges = itertools.accumulate((len(form) for form, _ in morphemes), initial=0)
            forms = [stripped.excerpt(*edge).strip() for edge in itertools.pairwise(edges)]
            lemmas[at] = "+".join(filter(None, forms))
            xpos[at] = "+".join(itertools.compress((tag for _, tag in morphemes), forms))
    return tree._replace(words=words, lemmas=lemmas, xpos=xpos, offsets=offsets)
