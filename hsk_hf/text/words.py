"""Split a text into normalised eojeols that remember where they came from."""

import itertools
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from hsk_hf.config import DEFAULT_SPELLING, DEFAULT_TOKENIZER, TokenizerConfig
from hsk_hf.errors import InputError, choose
from hsk_hf.text.characters import FOOTNOTES, INVISIBLE, SEPARATORS
from hsk_hf.text.markup import strip_markup
from hsk_hf.text.northern import southern

MAX_TEXT_LENGTH = 250_000
# A longer run without a space counts as several eojeols, which keeps every later step linear.
MAX_WORD_LENGTH = 100
REPLACEMENT = "\ufffd"
# For `str.translate`: the jamo that make up a syllable, as letters that can stand alone.
JAMO_LETTERS = {
    point: unicodedata.lookup(f"HANGUL LETTER {unicodedata.name(chr(point)).split()[-1]}")
    for point in (*range(0x1100, 0x1113), *range(0x1161, 0x1176), *range(0x11A8, 0x11C3))
}

# A letter takes up to this many of the marks and jamo that NFC may merge into it.
MAX_MARKS = 8

_RUN = re.compile(f"[^{SEPARATORS}]+")
# The end of a sentence that the next one follows at once. After other letters than these, a full
# stop is more often part of a word, as in 한.미 or 아.진.짜.
_GLUED_STOP = re.compile(
    r"(?:(?<=[가-힣])[?!][?!.]*+|(?<=[가-힣ㄱ-ㅣ][다요죠까네군음함임듯지라자어아야용])[.…。][?!.…]*+)"
    rf"(?:{FOOTNOTES}(?=[가-힣A-Z\d“‘「『])|[”」』](?=[“「『]))"
    r"(?!이?라[고는며면]|하[고며는면](?![가-힣])|[고며을를은는이가의에로과와도](?![가-힣]))"
)
_MERGING = re.compile(r"[\u1160-\u11ff\uff9e\uff9f]")
_WIDTH_VARIANT = re.compile(r"[\uff01-\uffee]")
_NEEDS_WORK = re.compile(rf"[{INVISIBLE}\uff01-\uffee\ud800-\udfff]")
_INVISIBLES = re.compile(f"[{INVISIBLE}]")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_LINE_BREAK = re.compile(r"[\n-\r\x85\u2028\u2029]")


class NormalForm(NamedTuple):
    """An eojeol in normal form. Character i of `text` came from source[starts[i]:ends[i]]."""

    text: str
    starts: Sequence[int]
    ends: Sequence[int]
    written: str  # As `text`, and as long, but in the writer's spelling.
    closes_line: bool = False


class Spelling(NamedTuple):
    respell: Callable[[str], str]  # Gives a word its Southern initial.
    cuts_at_stops: bool


# By the name that a saved model uses.
SPELLINGS = {DEFAULT_SPELLING: Spelling(southern, cuts_at_stops=True)}


def check_text(text: object, name: str = "the text") -> str:
    """Return `text` if it can be analysed; otherwise raise an error that calls it `name`."""
    if not isinstance(text, str):
        raise InputError(f"{name} is not a string but {type(text).__name__}: {text!r:.40}")
    if len(text) > MAX_TEXT_LENGTH:
        raise InputError(f"{name} has {len(text):,} characters; the limit is {MAX_TEXT_LENGTH:,}")
    return text


def check_texts(texts: Sequence[object]) -> list[str]:
    """Apply `check_text` to rows, which its errors count from zero."""
    return [check_text(text, f"the text in row {row}") for row, text in enumerate(texts)]


def split_words(text: str, config: TokenizerConfig = DEFAULT_TOKENIZER) -> list[NormalForm]:
    """Cut at white space, control characters and a sentence's stop, and normalise each word.

    The normal form is NFC with plain widths, Southern initials and no zero-width characters.
    NFKC would go too far: it turns "ㅋㅠ" into a syllable and "…" into three full stops.
    """
    if not config.reads_markup or (plain := strip_markup(text)) is None:
        return _split_plain(text, config.spelling)
    return [
        word._replace(
            starts=[plain.starts[start] for start in word.starts],
            ends=[plain.ends[end - 1] for end in word.ends],
        )
        for word in _split_plain(plain.text, config.spelling)
    ]


def _split_plain(text: str, spelling: str) -> list[NormalForm]:
    words, (respell, cuts_at_stops) = [], choose("the spelling", spelling, SPELLINGS)
    is_normal = _is_normal(text)
    for match in _RUN.finditer(text):
        raw, (start, end) = match[0], match.span()
        if len(raw) <= MAX_WORD_LENGTH and (is_normal or _is_normal(raw)):
            words.append(
                NormalForm(respell(raw), range(start, end), range(start + 1, end + 1), raw)
            )
        else:
            found = _normalize(text, start, end)
            words += (NormalForm(respell(one), starts, ends, one) for one, starts, ends in found)
    if cuts_at_stops and (not is_normal or _GLUED_STOP.search(text)):
        words = [part for word in words for part in _cut_at_stops(word, respell)]
    if _LINE_BREAK.search(text):
        for at, (word, following) in enumerate(itertools.pairwise(words)):
            if _LINE_BREAK.search(text, word.ends[-1], following.starts[0]):
                words[at] = word._replace(closes_line=True)
    return words


def _cut_at_stops(word: NormalForm, respell: Callable[[str], str]) -> list[NormalForm]:
    if not (cuts := [found.end() for found in _GLUED_STOP.finditer(word.written)]):
        return [word]
    return [
        NormalForm(respell(word.written[own]), word.starts[own], word.ends[own], word.written[own])
        for own in itertools.starmap(slice, itertools.pairwise([0, *cuts, None]))
    ]


def _is_normal(text: str) -> bool:
    return unicodedata.is_normalized("NFC", text) and not _NEEDS_WORK.search(text)


def _normalize(text: str, start: int, end: int) -> Iterator[tuple[str, Any, Any]]:
    """Yield each eojeol of a run without spaces, with the starts and the ends of its characters."""
    edges = [start]
    for at in range(start + 1, end):
        is_mark = unicodedata.category(text[at])[0] == "M" or _MERGING.match(text, at)
        if not is_mark or at - edges[-1] > MAX_MARKS:
            edges.append(at)
    edges.append(end)
    for first in range(0, len(edges) - 1, MAX_WORD_LENGTH):
        own = edges[first : first + MAX_WORD_LENGTH + 1]
        if _is_normal(raw := text[own[0] : own[-1]]):
            yield raw, range(own[0], own[-1]), range(own[0] + 1, own[-1] + 1)
            continue
        spans = itertools.pairwise(own)
        if found := [(x, *at) for at in spans for x in _normal_letter(text[slice(*at)])]:
            letters, starts, ends = zip(*found, strict=True)
            yield "".join(letters), starts, ends


def _normal_letter(letter: str) -> str:
    visible = _SURROGATE.sub(REPLACEMENT, _INVISIBLES.sub("", letter))
    return unicodedata.normalize("NFC", _WIDTH_VARIANT.sub(_plain_width, visible))


def _plain_width(match: re.Match[str]) -> str:
    code_points = unicodedata.decomposition(match.group()).split()[1:]
    return "".join(chr(int(point, 16)) for point in code_points) or match.group()
