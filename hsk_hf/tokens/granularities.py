"""The paper's five granularities: what an eojeol is cut into before it meets the vocabulary."""

import unicodedata
from collections.abc import Callable

from hsk_hf.errors import choose
from hsk_hf.text.tags import Morpheme

Units = tuple[Morpheme, ...]


def _jamo(text: str, morphemes: Units) -> Units:
    return tuple(
        syllable._replace(form=jamo)
        for syllable in _syllables(text, morphemes)
        for jamo in unicodedata.normalize("NFD", syllable.form)
    )


def _syllables(text: str, morphemes: Units) -> Units:
    """Each letter as written, with the tag of the last morpheme that it spells."""
    tags = {at: one.tag for one in morphemes for at in range(one.start, one.end)}
    return tuple(Morpheme(letter, tags[at], at, at + 1) for at, letter in enumerate(text))


def _morphemes(text: str, morphemes: Units) -> Units:
    return morphemes


def _eojeol(text: str, morphemes: Units) -> Units:
    return (Morpheme(text, morphemes[-1].tag, 0, len(text)),)


# Its units are morphemes, which WordPiece cuts further. Any other unit is one token.
SUBWORD = "subword"
GRANULARITIES: dict[str, Callable[[str, Units], Units]] = {
    "jamo": _jamo,
    "syllable": _syllables,
    SUBWORD: _morphemes,
    "morpheme": _morphemes,
    "eojeol": _eojeol,
}


def find_granularity(name: str) -> Callable[[str, Units], Units]:
    return choose("the granularity", name, GRANULARITIES)
