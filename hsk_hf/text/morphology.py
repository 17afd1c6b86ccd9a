"""What the phrase prior knows of an eojeol. None of it depends on a vocabulary.

Saved priors index these classes and features, so changing one changes the model format.
"""

import functools
import itertools
import re
import zlib
from collections.abc import Sequence
from enum import IntEnum

from hsk_hf.text.tags import TAGS, Morpheme, tag_id


class Ending(IntEnum):
    """What an eojeol's last particle, ending or mark says about the word that it depends on."""

    NOUN = 0
    SENTENCE = 1
    COMMA = 2
    CONNECTIVE = 3
    ADNOMINAL = 4
    GENITIVE = 5
    DETERMINER = 6
    SUBJECT = 7
    OBJECT = 8
    ADVERBIAL = 9
    TOPIC = 10
    CONJUNCTION = 11
    ADVERB = 12
    INTERJECTION = 13


class Head(IntEnum):
    """What an eojeol can govern."""

    BARE_NOUN = 0
    MARKED_NOUN = 1
    BOUND_NOUN = 2
    COPULA = 3
    PREDICATE = 4
    ADNOMINAL_PREDICATE = 5
    AUXILIARY = 6
    MODIFIER = 7


HASHED_FEATURES = 14
MORPHOLOGY_WIDTH = 2 + HASHED_FEATURES
# The channels of the `morphology` input.
ENDING, HEAD, HASHES = 0, 1, slice(2, None)
# Added to the HEAD channel of an eojeol that is bound to the next.
BOUND = len(Head)

_ENDINGS = {
    **dict.fromkeys(("EFN", "EFQ", "EFO", "EFA", "EFI", "EFR"), Ending.SENTENCE),
    **dict.fromkeys(("ECE", "ECD", "ECS"), Ending.CONNECTIVE),
    **dict.fromkeys(("MDT", "MDN"), Ending.DETERMINER),
    **dict.fromkeys(("JKO", "JKC"), Ending.OBJECT),
    **dict.fromkeys(("JKM", "JKQ"), Ending.ADVERBIAL),
    **dict.fromkeys(("MAC", "IC", "JKI"), Ending.INTERJECTION),
    "ETD": Ending.ADNOMINAL,
    "JKG": Ending.GENITIVE,
    "JKS": Ending.SUBJECT,
    "JX": Ending.TOPIC,
    "JC": Ending.CONJUNCTION,
    "MAG": Ending.ADVERB,
}
_SYMBOLS = {"SY", "SF", "SP", "SS", "SE", "SO", "SW", "EMO"}
_VERBAL = {"VV", "VA", "VXV", "VXA", "VCN", "XSV", "XSA"}
_TOPIC_MARKERS = {"은", "는", "ㄴ"}
# Nouns to Kkma, but without a particle they act as adverbs.
_TIMES = {
    *("어제", "오늘", "내일", "모레", "지금", "현재", "최근", "요즘", "당시", "이날", "전날"),
    *("올해", "작년", "지난해", "지난달", "이후", "후", "뒤", "때", "동안", "경우", "가운데"),
}


@functools.lru_cache(maxsize=50_000)
def morphology_of(text: str, morphemes: tuple[Morpheme, ...]) -> tuple[int, ...]:
    """Return the `MORPHOLOGY_WIDTH` numbers of the eojeol `text`."""
    tagged = [(m.form, TAGS[tag_id(m.tag)]) for m in morphemes]
    core = [pair for pair in tagged if pair[1] not in _SYMBOLS] or tagged
    tags = [tag for _, tag in core]
    letters = "".join(filter(str.isalnum, text))
    ending = _ending(text, tagged[-1][1], *core[-1])
    head = _head(tags, ending)
    stems = [pair for pair in core if pair[1][0] not in "JE"] or core
    marks = ["" if character.isalnum() else character for character in (text[0], text[-1])]
    features = (
        *(f"{ending.value} {head.value}", tags[0], tags[-1], " ".join(tags[-2:]), " ".join(tags)),
        *(" ".join(core[0]), " ".join(core[-1]), " ".join(stems[-1]), " ".join(marks)),
        *(letters, letters[:1], letters[:2], letters[-1:], letters[-2:]),
    )
    hashes = [zlib.crc32(f"{slot} {value}".encode()) >> 1 for slot, value in enumerate(features)]
    return (ending, head, *hashes)


def _ending(text: str, last_tag: str, form: str, tag: str) -> Ending:
    if last_tag in ("SF", "SE"):
        return Ending.SENTENCE
    if text.endswith(","):
        return Ending.COMMA
    if tag == "JX" and form not in _TOPIC_MARKERS:  # 도, 만, 까지 stand close to their verb.
        return Ending.ADVERBIAL
    if tag.startswith("NN") and form in _TIMES:
        return Ending.ADVERB
    return _ENDINGS.get(tag, Ending.NOUN)


def _head(tags: list[str], ending: Ending) -> Head:
    if tags[0] in ("NNB", "NNM"):
        return Head.BOUND_NOUN
    if tags[0] in ("VXV", "VXA"):
        return Head.AUXILIARY
    if _VERBAL.intersection(tags):
        return Head.ADNOMINAL_PREDICATE if ending is Ending.ADNOMINAL else Head.PREDICATE
    if "VCP" in tags:
        return Head.COPULA
    if tags[-1] in ("MAG", "MAC", "MDT", "MDN", "IC"):
        return Head.MODIFIER
    return Head.BARE_NOUN if ending is Ending.NOUN else Head.MARKED_NOUN


# The syllables that end in ㄴ or ㄹ, as a predicate before a noun does.
_ADNOMINAL = "".join(chr(ord("가") + 28 * row + final) for row in range(399) for final in (4, 8))
_START, _END = "(?<![가-힣])", "(?![가-힣])"
_PARTICLE = (
    rf"(?:[은는이가을를도만]|밖에|조차|부터|처럼|으?로|[이인입일였][가-힣]*|[다야죠지]|예요)?{_END}"
)
_BOUND_NOUN = rf"(?:(?:것|거|수|줄|뿐|듯|리|적|척|뻔|따름|만큼){_PARTICLE}|[게건걸]{_END})"
# The end of the first eojeol, in choices that each have one length, and the start of the second.
_RULES = (
    # Negators.
    (f"{_START}[안못]", "[가-힣]"),
    ("[가-힣]", "않|없|못[가-힣]|아[닌님닙녀냐닐]|아니(?!면)[가-힣]"),
    ("[지치진질]|[지치][는도만를가]", f"못|말[아았고라자]|맙|마(?:[라세십요]|{_END})"),
    # Auxiliaries.
    ("고|고[는도만]", "있|싶|계[시신셨십]|말았"),
    (
        "[아어해여와워져려쳐춰]",
        f"있|[줘줬봐봤놓놨]|준다|주[고는다셔셨시었면지]|주세요|버[리렸린려]|드[리립렸]|보(?:[았였인]|세요|자{_END})",
    ),
    ("게", "[되됐돼된될됩]"),
    ("야|야만", f"[했합되됐돼된될됩]|한다|하[고는다며지]|[할해]{_END}"),
    ("기[는도만]|긴", "[하한했합해]"),
    # Bound nouns, and the predicates that complete them.
    (f"[{_ADNOMINAL}]", f"{_BOUND_NOUN}|(?:만|듯|척|뻔)[하한했합해]|[것거]같|수[있없밖]"),
    ("[기]", "때문"),
    (f"{_START}[수줄리적]|{_START}[수줄리적][가는도이은]", "있|알[았고아]|[모몰]"),
    (f"{_START}[것거]|{_START}[것거]만", "같"),
)
_GAPS = (f"(?<={end} )(?={start})" for ends, start in _RULES for end in ends.split("|"))
_BOND = re.compile(f" (?:{'|'.join(_GAPS)})")


def bonds(words: Sequence[str]) -> list[bool]:
    """Return for each eojeol whether it makes one predicate with the next, as in 안 좋다.

    Either half alone may say the opposite of the whole, so phrases and evidence keep them together.
    The rules read the letters alone, and leave out what a noun may look like.
    """
    bound = {gap.end() for gap in _BOND.finditer(" ".join(words))}
    return [end in bound for end in itertools.accumulate([len(word) + 1 for word in words])]
