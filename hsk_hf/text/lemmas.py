"""An eojeol's morphemes, as people cite them."""

import functools
import unicodedata
from collections.abc import Sequence

from hsk_hf.text.tags import standard_tag
from hsk_hf.text.words import JAMO_LETTERS

Morphemes = Sequence[tuple[str, str]]  # Forms, with Sejong's tags.

PREDICATE_TAGS = {"VV", "VA", "VX", "VCP", "VCN", "XSV", "XSA"}
MARK_TAGS = {"SF", "SP", "SS", "SE", "SO", "SW"}


@functools.lru_cache(maxsize=100_000)
def morphemes_of(lemma: str, tag: str) -> tuple[tuple[str, str], ...]:
    """From a LEMMA and an XPOS in any tag set. There are none if the two do not match."""
    pairs = split_lemma(unicodedata.normalize("NFC", lemma).translate(JAMO_LETTERS), tag)
    return tuple((form, standard_tag(name)) for form, name in pairs)


def split_lemma(lemma: str, tag: str) -> list[tuple[str, str]]:
    """A plus may itself be a form."""
    forms = [form.replace("\0", "+") for form in f"+{lemma}".replace("++", "+\0").split("+")[1:]]
    tags = tag.split("+")
    return list(zip(forms, tags, strict=True)) if len(forms) == len(tags) and tag != "_" else []


def stem_and_rest(morphemes: Morphemes) -> tuple[Morphemes, Morphemes]:
    """The stem with its suffixes, and then the particles, the copula and the endings. No marks."""
    kept = [pair for pair in morphemes if pair[1] not in MARK_TAGS]
    is_grammar = (tag[0] in "JE" or tag == "VCP" for _, tag in kept)
    size = next((at for at, found in enumerate(is_grammar) if found), len(kept))
    return kept[:size], kept[size:]


def dictionary_form(morphemes: Morphemes) -> str:
    """선물 for 선물들을, and 공부하다 for 공부했다."""
    stem, _ = stem_and_rest(morphemes)
    form = "".join(form for form, tag in stem if (form, tag) != ("들", "XSN"))
    return f"{form}다" if stem and stem[-1][1] in PREDICATE_TAGS else form
