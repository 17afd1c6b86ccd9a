"""An eojeol's morphemes, as people cite them."""

import functools
import re
import unicodedata
from collections.abc import Sequence

from hsk_hf.text.tags import standard_tag
from hsk_hf.text.words import JAMO_LETTERS

Morphemes = Sequence[tuple[str, str]]  # Forms, with Sejong's tags.

PREDICATE_TAGS = {"VV", "VA", "VX", "VCP", "VCN", "XSV", "XSA"}
MARK_TAGS = {"SF", "SP", "SS", "SE", "SO", "SW"}
_SECOND_VERBS = {"지", "가", "오", "나", "내", "들", "서", "하"}
# A stem's last vowel with the ending: ㅏ, ㅓ, ㅐ, ㅔ and ㅕ stay, and ㅣ, ㅜ, ㅗ and ㅚ change.
_LAST_VOWELS = "\u1161\u1165\u1162\u1166\u1167\u1175\u116e\u1169\u116c"
_CONTRACTIONS = dict(zip(_LAST_VOWELS, f"{_LAST_VOWELS[:5]}\u1167\u116f\u116a\u116b", strict=True))
_IRREGULAR = {
    "하": "해",
    "걷어": "걸어",
    "듣어": "들어",
    "싣어": "실어",
    "잇어": "이어",
    "짓어": "지어",
    "낫아": "나아",
    "풔": "퍼",
}


@functools.lru_cache(maxsize=100_000)
def morphemes_of(lemma: str, tag: str) -> tuple[tuple[str, str], ...]:
    """Return the forms and Sejong tags of a LEMMA and an XPOS, or none if those do not match."""
    pairs = split_lemma(unicodedata.normalize("NFC", lemma).translate(JAMO_LETTERS), tag)
    return tuple((form, standard_tag(name)) for form, name in pairs)


def split_lemma(lemma: str, tag: str) -> list[tuple[str, str]]:
    """Pair the forms of a LEMMA with the tags of its XPOS. A plus may itself be a form."""
    forms = [form.replace("\0", "+") for form in f"+{lemma}".replace("++", "+\0").split("+")[1:]]
    tags = tag.split("+")
    return list(zip(forms, tags, strict=True)) if len(forms) == len(tags) and tag != "_" else []


def stem_and_rest(morphemes: Morphemes) -> tuple[Morphemes, Morphemes]:
    """Split the stem and its suffixes from the particles, copula and endings. Marks are dropped."""
    kept = [pair for pair in morphemes if pair[1] not in MARK_TAGS]
    grammar = (at for at, (_, tag) in enumerate(kept) if tag[0] in "JE" or tag == "VCP")
    size = next(grammar, len(kept))
    return kept[:size], kept[size:]


def with_whole_verbs(morphemes: Morphemes) -> Morphemes:
    """Join compound verbs again, so that 떨+어+지 is cited as 떨어지다 and not as 떨다."""
    whole: list[tuple[str, str]] = []
    for form, tag in morphemes:
        is_second = tag == "VX" and form in _SECOND_VERBS and len(whole) > 1
        if is_second and whole[-1] in (("어", "EC"), ("아", "EC")) and whole[-2][1] in ("VV", "VA"):
            whole[-2:] = [(_linking_form(whole[-2][0]) + form, "VV")]
        else:
            whole.append((form, tag))
    return whole


def _linking_form(stem: str) -> str:
    """Return a stem with the ending 어 or 아: 먹어, 내려, 흘러, 어려워."""
    letters = unicodedata.normalize("NFD", stem)
    vowels = re.findall("[\u1161-\u1175]", letters.replace("\u1173", ""))
    vowel = "\u1161" if vowels[-1:] in (["\u1161"], ["\u1169"]) else "\u1165"  # ㅏ after ㅏ and ㅗ.
    if letters[-1] in _CONTRACTIONS:
        letters = letters[:-1] + _CONTRACTIONS[letters[-1]]
    elif stem[-1] == "르" and len(stem) > 1 and stem[-2] not in "따치들":
        letters = f"{letters[:-2]}\u11af\u1105{vowel}"
    elif letters[-1] == "\u1173":  # ㅡ is dropped.
        letters = letters[:-1] + vowel
    elif letters[-1] == "\u11b8" and stem[-1] not in "잡입접씹좁뽑업굽집":  # So is most ㅂ.
        letters = letters[:-1] + ("와" if stem[-1] in "돕곱" else "워")
    else:
        letters = f"{letters}\u110b{vowel}"
    linked = unicodedata.normalize("NFC", letters)
    return re.sub(f"({'|'.join(_IRREGULAR)})$", lambda match: _IRREGULAR[match[0]], linked)


def dictionary_form(morphemes: Morphemes) -> str:
    """Return the citation form: 선물 for 선물들을, and 공부하다 for 공부했다."""
    stem, _ = stem_and_rest(with_whole_verbs(morphemes))
    form = "".join(form for form, tag in stem if (form, tag) != ("들", "XSN"))
    return f"{form}다" if stem and stem[-1][1] in PREDICATE_TAGS else form
