"""The splitter "stops", which knows no footnotes and few of the endings of speech."""

import functools
import itertools
import json
import re
from pathlib import Path

import regex

from hsk_hf.text.sentences import quoted_gaps

WEIGHTS = Path(__file__).with_name("sentence-ends.json")
# The log-odds from which a gap without a stop ends a sentence. A writer who ends the line with a
# stop would mostly have put one here too.
UNSTOPPED, AMONG_STOPS = 1.4, 6.0
AFTER_ELLIPSIS = -2.0

_CLOSING = r"""["'”’」』)\]》〉]*"""
_EMOTION = r"[ㄱ-ㅣ~^;♡♥★☆\p{Extended_Pictographic}\ufe0f]*"
_EMOTIVE = regex.compile(_EMOTION)
_STOP = regex.compile(rf"(?:[?!。]\.*|(?<![.…])\.){_CLOSING}{_EMOTION}$")
_ELLIPSIS = regex.compile(rf"(?:\.\.|…\.?){_CLOSING}{_EMOTION}$")
# An initial, an abbreviation, a number in a list or a date, or a letter that heads an item.
_SHORTENED = regex.compile(
    r"(?:^|[^\p{L}\d])(?:(?:[A-Za-z]\.)+|(?:Mrs?|Ms|Dr|St|No|Jr|vs|Inc|Co|Ltd|Prof|Vol|pp)\.)$"
    r"|^[(\[]?(?:\d{1,4}\.)+$|^[가나다라마바]\.$"
)
_QUOTATIVE = regex.compile(r"(?:이?라(?:고|며|는|면서)|하(?:고|며|는|면서)|고|며|면서)[도는,]?")
_ONLY_MARKS = regex.compile(rf"[.…,?!”’」』)\]{_EMOTION[1:-2]}]+")
_STEM = regex.compile(rf"(.*[가-힣])(?:[.…]*{_EMOTION})")
_PAIRS = {"“": "”", "‘": "’", "「": "」", "『": "』", "(": ")", '"': '"', "'": "'"}
_QUOTE_MARK = re.compile("[" + "".join({*_PAIRS, *_PAIRS.values()}) + "]")


def _gap_features(before: str, word: str, after: str) -> list[str]:
    """What tells whether a sentence ends with `word`, which is given without any marks."""
    return [
        *(f"{size} {f' {word}'[-size:]}" for size in range(1, min(len(word) + 1, 5) + 1)),
        *(f"+{size} {f'{after} '[:size]}" for size in range(1, min(len(after) + 1, 3) + 1)),
        f"< {before[-1:]} {word[-2:]}",
        f"> {word[-1]} {after[:2]}",
    ]


@functools.cache
def _weights() -> dict[str, float]:
    return json.loads(WEIGHTS.read_bytes())


def line_ends(words: list[str]) -> list[bool]:
    threshold = AMONG_STOPS if _STOP.search(words[-1]) else UNSTOPPED
    quoted, ends = quoted_gaps(words, _QUOTE_MARK, _PAIRS), []
    pending = False  # Marks that stand apart, as in "좋다 ㅋㅋ", belong to the sentence before.
    for at, (word, after) in enumerate(itertools.pairwise(words)):
        if not (pending and _ONLY_MARKS.fullmatch(word)):
            pending = _closes(words[at - 1] if at else "", word, after, threshold)
        goes_on = at in quoted or _ONLY_MARKS.fullmatch(after) if pending else True
        ends.append(not goes_on)
    return [*ends, True]


def _closes(before: str, word: str, after: str, threshold: float) -> bool:
    if not word[-1].isalpha() or "ㄱ" <= word[-1] <= "ㅣ":
        if _QUOTATIVE.fullmatch(after):
            return False
        if _ELLIPSIS.search(word):
            threshold = AFTER_ELLIPSIS
        elif _STOP.search(word):
            return not _SHORTENED.search(word) or (len(word) == 2 and "가" <= before[-1:] <= "힣")
        else:
            threshold = min(threshold, UNSTOPPED)
        if (stem := _STEM.fullmatch(word)) is None:
            return False
        word = stem[1]
    if word.endswith("니다") and not word.endswith("아니다"):  # The formal ending is always final.
        return not _QUOTATIVE.fullmatch(after)
    weights = _weights()
    if f"1 {word[-1]}" not in weights:
        return False
    if _EMOTIVE.fullmatch(after):  # "좋아요 ㅋㅋ" ends as readily as "좋아요..." does.
        threshold = AFTER_ELLIPSIS
    features = _gap_features(before, word, after)
    return weights[""] + sum(weights.get(feature, 0) for feature in features) > threshold
