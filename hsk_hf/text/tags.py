"""The tag sets of morphemes, words and relations, and the mappings between them."""

import functools
import re
from collections.abc import Iterable
from typing import NamedTuple

# Kkma's tags. Saved models index this tuple, so it may only grow at its end.
TAGS = (
    "[PAD]",
    *("NNG", "NNP", "NNB", "NNM", "NR", "NP"),
    *("VV", "VA", "VXV", "VXA", "VCP", "VCN"),
    *("MDN", "MDT", "MAG", "MAC", "IC"),
    *("JKS", "JKC", "JKG", "JKO", "JKM", "JKI", "JKQ", "JX", "JC"),
    *("EPH", "EPT", "EPP", "EFN", "EFQ", "EFO", "EFA", "EFI", "EFR"),
    *("ECE", "ECD", "ECS", "ETN", "ETD"),
    *("XPN", "XPV", "XSN", "XSV", "XSA", "XSM", "XSO", "XR"),
    *("SY", "SF", "SP", "SS", "SE", "SO", "SW"),
    *("UN", "UV", "UE", "OL", "OH", "ON", "EMO"),
)
UNKNOWN_TAG = "UN"
# Sejong's phrase categories: nominal, verbal, copular, adverbial, adnominal, interjection, other.
CATEGORIES = ("NP", "VP", "VNP", "AP", "DP", "IP", "X")
# The nearest of Kkma's tags to the others of the Sejong set, with the analysers' additions.
_SEJONG = {
    **{"VX": "VXV", "MM": "MDT", "MAJ": "MAC", "JKB": "JKM", "JKV": "JKI"},
    **{"EP": "EPT", "EF": "EFN", "EC": "ECE", "ETM": "ETD"},
    **{"SSO": "SS", "SSC": "SS", "SB": "SW", "SL": "OL", "SH": "OH", "SN": "ON"},
    **dict.fromkeys(("W_URL", "W_EMAIL", "W_HASHTAG", "W_MENTION"), "OL"),
    **{"W_SERIAL": "ON", "W_EMOJI": "EMO", "Z_CODA": "EMO", "Z_SIOT": "XSO"},
    **{"NNBC": "NNM", "SC": "SP", "NF": "UN", "NV": "UV", "NA": "UE", "XSB": "XSM"},
    **{"MMD": "MDT", "MMA": "MDT", "MMN": "MDN"},
}
# The nearest of Kkma's tags to each of the KAIST set, which Hannanum uses.
KAIST_TAGS = {
    tag: nearest
    for nearest, tags in {
        **{"NNG": "ncpa ncps ncn ncr", "NNP": "nq nqpa nqpb nqpc nqq", "NNB": "nbn nbs"},
        **{"NNM": "nbu", "NR": "nnc nno", "NP": "npp npd", "IC": "ii", "OL": "f"},
        **{"VV": "pvd pvg", "VA": "pad paa", "VXV": "px", "VCP": "jp"},
        **{"MDT": "mmd mma", "MAG": "mad mag", "MAC": "maj"},
        **{"JKS": "jcs", "JKO": "jco", "JKC": "jcc", "JKG": "jcm", "JKI": "jcv"},
        **{"JKM": "jca jct", "JC": "jcj", "JKQ": "jcr", "JX": "jxc jxf jxt"},
        **{"EPT": "ep", "ECE": "ecc", "ECD": "ecs", "ECS": "ecx", "EFN": "ef"},
        **{"ETN": "etn", "ETD": "etm", "XPN": "xp", "XSV": "xsv xsvv xsva xsvn"},
        **{"XSN": "xsn xsnu xsnca xsncc xsna xsns xsnp xsnx"},
        **{"XSA": "xsm xsms xsmn", "XSM": "xsa xsam xsas"},
        **{"SP": "sp", "SF": "sf", "SS": "sl sr", "SO": "sd", "SE": "se", "SW": "su sy"},
    }.items()
    for tag in tags.split()
}
# The standard Sejong tag for each of Kkma's that differs.
_STANDARD = {
    tag: standard
    for standard, tags in {
        **{"NNB": "NNM", "VX": "VXV VXA", "MM": "MDT MDN", "MAJ": "MAC", "JKB": "JKM"},
        **{"JKV": "JKI", "EP": "EPH EPT EPP", "EF": "EFN EFQ EFO EFA EFI EFR", "ETM": "ETD"},
        **{"EC": "ECE ECD ECS", "XPN": "XPV", "XSB": "XSM", "XSN": "XSO", "SW": "SY EMO"},
        **{"NF": "UN", "NV": "UV", "NA": "UE", "SL": "OL", "SH": "OH", "SN": "ON"},
    }.items()
    for tag in tags.split()
}
# UD's relations of words that have no dependents of their own.
FUNCTION_WORDS = ("aux", "case", "cc", "cop", "det", "fixed", "mark")
_SEJONG_RELATION = re.compile(r"(NP|VP|VNP|AP|DP|IP|X|L|R|S|Q)(_[A-Z]+)?")
PUNCTUATION_TAGS = ("SF", "SP", "SS", "SE", "SO")
# An eojeol's UPOS is the first of these that holds the tag of one of its morphemes.
_UNIVERSAL = {
    kind: set(tags.split())
    for kind, tags in {
        **{"VERB": "VV XSV VCP UV", "ADJ": "VA XSA VCN XR", "AUX": "VXV VXA", "PROPN": "NNP"},
        **{"NOUN": "NNG NNB NNM UN", "PRON": "NP", "NUM": "NR ON MDN", "DET": "MDT"},
        **{"ADV": "MAG", "CCONJ": "MAC", "INTJ": "IC", "X": "OL OH"},
        **{"ADP": "JKS JKC JKG JKO JKM JKI JKQ JX JC", "SYM": "SW SY EMO"},
        "PUNCT": "SF SP SS SE SO",
    }.items()
}
_TAG_IDS = {tag: index for index, tag in enumerate(TAGS)}
_TAG_IDS |= {tag: _TAG_IDS[nearest] for tag, nearest in (_SEJONG | KAIST_TAGS).items()}


class Morpheme(NamedTuple):
    """A base form and the part of its eojeol that it covers. A contraction's parts share one."""

    form: str
    tag: str
    start: int
    end: int


# A word as an analyser gives it: its surface, then the form and the tag of each morpheme in turn.
Tagged = list[str]


def group_by_span(text: str, morphemes: Iterable[tuple[str, str, int, int]]) -> list[Tagged]:
    """Group morphemes whose spans overlap, as those of a contraction do, into words."""
    words: list[Tagged] = []
    covered = 0
    for form, tag, start, end in morphemes:
        if not words or covered <= start < end:
            words.append([""])
        words[-1][0] += text[covered:end]
        words[-1] += [form, tag]
        covered = max(covered, end)
    return words


def whole(word: str) -> tuple[Morpheme, ...]:
    """Return an eojeol as a single morpheme of an unknown kind."""
    return (Morpheme(word, UNKNOWN_TAG, 0, len(word)),)


@functools.cache
def tag_id(tag: str) -> int:
    """Return the index in `TAGS` of the tag that is nearest to any analyser's tag."""
    # Kkma lists undecided tags with commas, and Kiwi marks conjugations after a hyphen.
    return _TAG_IDS.get(tag.partition(",")[0].partition("-")[0], _TAG_IDS[UNKNOWN_TAG])


@functools.cache
def kkma_tag(tag: str) -> str:
    """Return Kkma's name for any analyser's tag. Kkma's lists of undecided tags stay."""
    return tag if "," in tag else TAGS[tag_id(tag)]


@functools.cache
def standard_tag(tag: str) -> str:
    """Return the Sejong corpus's name for any analyser's tag."""
    return _STANDARD.get(nearest := TAGS[tag_id(tag)], nearest)


def sejong_tag(form: str, tag: str) -> str:
    """Return the Sejong tag of a treebank's morpheme. A tag of no known set stays as it is."""
    if tag in ("nnc", "nno") and form[:1].isdigit():  # KAIST's set has no tag for digits,
        return "SN"
    if (form, tag) == ("아니", "paa"):  # and none for the negative copula.
        return "VCN"
    is_known = tag in _TAG_IDS or re.split("[,-]", tag)[0] in _TAG_IDS
    return standard_tag(tag) if is_known else tag or "_"


@functools.lru_cache(maxsize=10_000)
def universal_tag(tags: tuple[str, ...]) -> str:
    """Return the UPOS of an eojeol with these morphemes."""
    known = [TAGS[tag_id(tag)] for tag in tags]
    kinds = (kind for kind, members in _UNIVERSAL.items() if not members.isdisjoint(known))
    return next(kinds, "X")


def relation_scheme(relation: str) -> str:
    """Return "sejong" for a relation such as NP_OBJ, and otherwise "ud"."""
    return "sejong" if _SEJONG_RELATION.fullmatch(relation) else "ud"
