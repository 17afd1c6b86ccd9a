"""Split a text into normalised eojeols that remember where they came from."""

import itertools
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import regex

from hsk_hf.config import DEFAULT_SPELLING
from hsk_hf.errors import InputError, choose
from hsk_hf.text.northern import southern

MAX_TEXT_LENGTH = 250_000
# A longer run without a space counts as several eojeols, which keeps every later step linear.
MAX_WORD_LENGTH = 100
REPLACEMENT = "\ufffd"
# The rules that give a word its Southern spelling, by the name that a saved model uses.
SPELLINGS: dict[str, Callable[[str], str]] = {DEFAULT_SPELLING: southern}
# For `str.translate`: the jamo that make up a syllable, as letters that can stand alone.
JAMO_LETTERS = {
    point: unicodedata.lookup(f"HANGUL LETTER {unicodedata.name(chr(point)).split()[-1]}")
    for point in (*range(0x1100, 0x1113), *range(0x1161, 0x1176), *range(0x11A8, 0x11C3))
}

_INVISIBLE = r"[\p{Cf}&&\p{Default_Ignorable_Code_Point}]"
# A letter with the marks and jamo that NFC may merge into it.
_LETTER = r"[^\s\p{Cc}][\p{M}\u1160-\u11ff\uff9e\uff9f]{0,8}"
_WORD = regex.compile(rf"(?:{_LETTER}){{1,{MAX_WORD_LENGTH}}}")
_LETTERS = regex.compile(_LETTER)
_WIDTH_VARIANT = regex.compile(r"[\uff01-\uffee]")
_NEEDS_WORK = regex.compile(rf"(?V1){_INVISIBLE}|[\uff01-\uffee\p{{Cs}}]")
_INVISIBLES = regex.compile(rf"(?V1){_INVISIBLE}")
_SURROGATE = regex.compile(r"\p{Cs}")
_LINE_BREAK = regex.compile(r"[\n-\r\x85\u2028\u2029]")


class NormalForm(NamedTuple):
    """An eojeol in normal form. Character i of `text` came from source[starts[i]:ends[i]]."""

    text: str
    starts: Sequence[int]
    ends: Sequence[int]
    written: str  # As `text`, and as long, but in the writer's spelling.
    closes_line: bool = False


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


def split_words(text: str, spelling: str = DEFAULT_SPELLING) -> list[NormalForm]:
    """Cut at white space and control characters, and normalise each word.

    The normal form is NFC with plain widths, Southern initials and no zero-width characters.
    NFKC would go too far: it turns "ㅋㅠ" into a syllable and "…" into three full stops.
    """
    words, respell = [], choose("the spelling", spelling, SPELLINGS)
    for match in _WORD.finditer(text):
        raw, (start, end) = match.group(), match.span()
        if unicodedata.is_normalized("NFC", raw) and not _NEEDS_WORK.search(raw):
            places = range(start, end), range(start + 1, end + 1)
            words.append(NormalForm(respell(raw), *places, raw))
        elif characters := list(_normalize(raw, start)):
            letters, starts, ends = zip(*characters, strict=True)
            words.append(NormalForm(respell(written := "".join(letters)), starts, ends, written))
    if _LINE_BREAK.search(text):
        for at, (word, following) in enumerate(itertools.pairwise(words)):
            if _LINE_BREAK.search(text, word.ends[-1], following.starts[0]):
                words[at] = word._replace(closes_line=True)
    return words


def _normalize(raw: str, offset: int) -> Iterator[tuple[str, int, int]]:
    for match in _LETTERS.finditer(raw):
        letter = _SURROGATE.sub(REPLACEMENT, _INVISIBLES.sub("", match.group()))
        for character in unicodedata.normalize("NFC", _WIDTH_VARIANT.sub(_plain_width, letter)):
            yield character, offset + match.start(), offset + match.end()


def _plain_width(match: "regex.Match[str]") -> str:
    code_points = unicodedata.decomposition(match.group()).split()[1:]
    return "".join(chr(int(point, 16)) for point in code_points) or match.group()
