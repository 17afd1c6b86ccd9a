"""Where sentences end: at line breaks, at stops outside quotations, and where the words say so."""

import functools
import json
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from hsk_hf.config import DEFAULT_SPLITTER
from hsk_hf.errors import choose
from hsk_hf.text.words import FOOTNOTES, PICTOGRAPHS, NormalForm

WEIGHTS = Path(__file__).with_name("sentence-ends.json")
# A quotation mark that is not closed within this many eojeols is taken for a stray one.
MAX_QUOTED = 60

_CLOSING = r""""'”’」』)\]》〉>"""
_EMOJI = rf"♡♥★☆{PICTOGRAPHS}\U0001f3fb-\U0001f3ff\ufe0f"
_EMOTION = rf"(?:[:;]-?[()DP]|>[_.]?<|-_-|[ㄱ-ㅣ~^;{_EMOJI}])"
_TAIL = rf"[{_CLOSING}]*{FOOTNOTES}{_EMOTION}{{0,30}}$"
_STOP = re.compile(rf"(?:[?!。]\.{{0,9}}|(?<![.…])\.){_TAIL}")
# An initial, an abbreviation, a number in a list or a date, or a letter that heads an item.
_SHORTENED = re.compile(
    r"(?:^|[\W_])(?:(?:[A-Za-z]\.)+|(?:Mrs?|Ms|Dr|St|No|Jr|vs|Inc|Co|Ltd|Prof|Vol|pp)\.)$"
    r"|^[(\[]?(?:\d{1,4}\.)+$"
)
_ITEM = re.compile(r"[가나다라마바]\.")
_QUOTATIVE = re.compile(r"(?:이?라(?:고|며|는|면서)|하(?:고|며|는|면서)|고|며|면서)[도는,]?")
_CONJUNCTION = "그(?:래도|래서|런데|러나|러니까|리고|렇지만)|근데|하지만|물론|다만|게다가"
# A word that belongs to the one before it: marks that are no bullet, or a part of "[주 1]".
_TRAILING = re.compile(
    rf"(?![▶◀▪▫◼◾☑✔➡]|[\"']$)(?:[.…,?!{_CLOSING}]|{_EMOTION})+|\d+\]{FOOTNOTES}"
)
_MARKS = re.compile(rf"(?:[.…,]|{_EMOTION}|[{_CLOSING}])*")
_STEM = re.compile(rf"(?!(?:{_CONJUNCTION})[^가-힣]*$).*[가-힣]")  # Those end no sentence.
_MARK_KINDS = re.compile(rf"(\.\.|…)|([ㅋㅎ])|([ㅠㅜ])|(~)|(,)|([\"”])|([{_CLOSING}])|({_EMOTION})")
_PAIRS = dict(zip("“‘「『(《〈<\"'", "”’」』)》〉>\"'", strict=True))
_QUOTE_MARK = re.compile(f"(?<![:;_>])[{''.join({*_PAIRS, *_PAIRS.values()})}]")

Gap = tuple[int, list[str] | None]


def sentence_ends(words: Sequence[NormalForm], splitter: str = DEFAULT_SPLITTER) -> list[bool]:
    """Return for each eojeol whether a sentence ends with it."""
    split = choose("the splitter", splitter, SPLITTERS)
    ends: list[bool] = []
    texts = [word.text for word in words]
    for stop, word in enumerate(words, start=1):
        if word.closes_line or word.closes_note or stop == len(texts):
            ends += split(texts[len(ends) : stop])
    return ends


def gaps(words: list[str], letters: Callable[[str], bool]) -> Iterator[Gap]:
    """Yield the eojeols of a line after which a sentence may end, but for the last one.

    Each comes with the features that decide, or with None for a stop. A word without any
    marks is asked about only if `letters` accepts its last one.
    """
    units, lasts = [words[0]], [0]
    for at, word in enumerate(words[1:], start=1):
        if "가" <= word[0] <= "힣" or not _TRAILING.fullmatch(word):
            units.append(word)
            lasts.append(at)
        else:  # Its first marks say enough.
            units[-1], lasts[-1] = units[-1] + word * (len(units[-1]) < 100), at
    style, quoted = "", set[int]()
    for at, word in enumerate(units[:-1]):
        is_bare = "가" <= word[-1] <= "힣"
        if is_bare and not letters(word[-1]):
            continue
        if not style:  # Many lines have no gap that gets this far.
            style, quoted = _style(units[-1]), quoted_gaps(words, _QUOTE_MARK, _PAIRS)
        if lasts[at] in quoted:
            continue
        after = units[at + 1]
        before = units[at - 1] if at else ""
        if not is_bare and _QUOTATIVE.fullmatch(after):
            continue
        if not is_bare and _STOP.search(word):
            heads_item = _ITEM.fullmatch(word) and not "가" <= before[-1:] <= "힣"
            if not (heads_item or _SHORTENED.search(word)):
                yield lasts[at], None
        elif (stem := _STEM.match(word)) and _MARKS.fullmatch(word, stem.end()):
            yield lasts[at], _features(before, stem[0], word[stem.end() :], after, style)


def _style(last: str) -> str:
    """Return how a line's last word ends, which shows how its writer ends other sentences."""
    if _STOP.search(last):
        return "."
    letter = (_STEM.match(last) or "-")[0][-1]
    return "ㅁ" if _final(letter) == _final("음") else letter if letter in "다요" else "-"


@functools.cache
def _final(letter: str) -> int:
    """Return the index of a syllable's final consonant, or -1 for any other character."""
    return (ord(letter) - ord("가")) % 28 if "가" <= letter <= "힣" else -1


def _features(before: str, stem: str, marks: str, after: str, style: str) -> list[str]:
    left, right, last = f" {stem}", f"{after} ", stem[-1]
    kinds = {match.lastindex for match in _MARK_KINDS.finditer(marks)} if marks else (0,)
    return [
        f"1 {last}",
        f"2 {left[-2:]}",
        *[f"{size} {left[-size:]}" for size in (3, 4) if size <= len(left)],
        f"+1 {after[0]}",
        f"+2 {right[:2]}",
        *[f"+3 {right[:3]}"] * (len(right) > 2),
        *[f"m{kind} {letter}" for kind in kinds for letter in ("", last)],
        f"f {_final(left[-2])} {last}",
        f"< {before[-1:]} {stem[-2:]}",
        f"> {last} {after[:2]}",
        f"s {style} {last}",
        f"s {style} {_final(last)}",
    ]


@functools.cache
def _weights() -> tuple[dict[str, float], Callable[[str], bool]]:
    stored = json.loads(WEIGHTS.read_bytes())
    return stored["weights"], frozenset(stored["letters"]).__contains__


def _line_ends(words: list[str]) -> list[bool]:
    (weights, letters), ends = _weights(), [False] * (len(words) - 1)
    for at, features in gaps(words, letters):
        ends[at] = not features or weights[""] + sum(filter(None, map(weights.get, features))) > 0
    return [*ends, True]


def quoted_gaps(words: list[str], marks: re.Pattern[str], pairs: dict[str, str]) -> set[int]:
    """Return the eojeols after which a quotation or a bracket is open, and is soon closed.

    The splitter of earlier releases uses this too, so its answers must not change.
    """
    inside: set[int] = set()
    if not marks.search("".join(words)):
        return inside
    opened: dict[str, int] = {}  # By the mark that would close it.
    for at, word in enumerate(words):
        for match in marks.finditer(word):
            mark, opens_word = match[0], match.start() == 0 and len(word) > 1
            if mark in opened and not (opens_word and mark in pairs):
                if at - (start := opened.pop(mark)) <= MAX_QUOTED:
                    inside.update(range(start, at))
            elif mark in pairs and (match.start() == 0 or pairs[mark] != mark):
                opened[pairs[mark]] = at
    return inside


# By the name that a saved model uses. Each takes the eojeols of one line.
SPLITTERS: dict[str, Callable[[list[str]], list[bool]]] = {DEFAULT_SPLITTER: _line_ends}
