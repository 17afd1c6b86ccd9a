"""What a query can ask of an eojeol. A field gives each value by which the eojeol may match."""

import functools
import unicodedata
from collections.abc import Callable

import regex

from hsk_hf.io.parses import Entry
from hsk_hf.text.lemmas import dictionary_form, morphemes_of
from hsk_hf.text.northern import southern

HEAD = "head_"
_EDGE_MARKS = regex.compile(r"^\p{P}+|\p{P}+$")

Values = tuple[str, ...]


@functools.lru_cache(maxsize=100_000)
def _wordings(text: str) -> Values:
    whole = unicodedata.normalize("NFC", text)
    return _EDGE_MARKS.sub("", whole) or whole, whole


@functools.lru_cache(maxsize=100_000)
def _lemmas(lemma: str, tag: str) -> Values:
    whole = unicodedata.normalize("NFC", lemma)
    return dictionary_form(morphemes_of(lemma, tag)) or whole, whole


@functools.lru_cache(maxsize=100_000)
def _morphemes(lemma: str, tag: str) -> Values:
    pairs = morphemes_of(lemma, tag)
    return (*(f"{form}/{name}" for form, name in pairs), *(form for form, _ in pairs))


# The first value is the one that matches are counted by.
FIELDS: dict[str, Callable[[Entry], Values]] = {
    "word": lambda word: _wordings(word.text),
    "lemma": lambda word: _lemmas(word.lemma, word.tag),
    "tag": lambda word: (word.tag,),
    "relation": lambda word: (word.relation,),
    "upos": lambda word: (word.upos,),
    "morpheme": lambda word: _morphemes(word.lemma, word.tag),
    "southern": lambda word: tuple(map(southern, _wordings(word.text))),
}
# A value without wildcards also matches one of these.
PARTS: dict[str, Callable[[Entry], list[str]]] = {
    "lemma": lambda word: word.lemma.split("+"),
    "tag": lambda word: word.tag.split("+"),
}
NAMES = (*FIELDS, *(HEAD + name for name in FIELDS))


def value_of(name: str, words: list[Entry], at: int) -> str:
    """The root has no head, and so no value for a head's field."""
    at = words[at].head - 1 if name.startswith(HEAD) else at
    return "" if at < 0 else next(iter(FIELDS[name.removeprefix(HEAD)](words[at])), "")
