"""Split a text into normalised eojeols that keep their offsets, and find a text's copies."""

import itertools
import re
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from hsk_hf.config import DEFAULT_SPELLING, DEFAULT_TOKENIZER, TokenizerConfig
from hsk_hf.errors import InputError, choose
from hsk_hf.text.hanja import HANJA, has_korean_hanja, initial_sound, read_hanja
from hsk_hf.text.markup import strip_markup


def _ranges(points: str) -> str:
    """Return hexadecimal code points as a character class, since an export has no `regex`."""
    return re.sub(r"\w+", lambda point: chr(int(point[0], 16)), points).translate({32: "", 10: ""})


SEPARATORS = r"\s\x00-\x1f\x7f-\x9f"  # White space and control characters.
FOOTNOTES = r"(?:\[[^\[\]]{1,8}\]){0,9}"  # A pattern for [1][주 2], or for nothing.
# The format characters that are ignored by default.
INVISIBLE = _ranges("""
    ad 61c 180e 200b-200f 202a-202e 2060-2064 2066-206f feff 1bca0-1bca3 1d173-1d17a e0001
    e0020-e007f
""")
PICTOGRAPHS = _ranges("""
    a9 ae 203c 2049 2122 2139 2194-2199 21a9-21aa 231a-231b 2328 23cf 23e9-23f3 23f8-23fa 24c2
    25aa-25ab 25b6 25c0 25fb-25fe 2600-2604 260e 2611 2614-2615 2618 261d 2620 2622-2623 2626 262a
    262e-262f 2638-263a 2640 2642 2648-2653 265f-2660 2663 2665-2666 2668 267b 267e-267f 2692-2697
    2699 269b-269c 26a0-26a1 26a7 26aa-26ab 26b0-26b1 26bd-26be 26c4-26c5 26c8 26ce-26cf 26d1
    26d3-26d4 26e9-26ea 26f0-26f5 26f7-26fa 26fd 2702 2705 2708-270d 270f 2712 2714 2716 271d 2721
    2728 2733-2734 2744 2747 274c 274e 2753-2755 2757 2763-2764 2795-2797 27a1 27b0 27bf 2934-2935
    2b05-2b07 2b1b-2b1c 2b50 2b55 3030 303d 3297 3299 1f004 1f02c-1f02f 1f094-1f09f 1f0af-1f0b0
    1f0c0 1f0cf-1f0d0 1f0f6-1f0ff 1f170-1f171 1f17e-1f17f 1f18e 1f191-1f19a 1f1af-1f1e5 1f201-1f20f
    1f21a 1f22f 1f232-1f23a 1f23c-1f23f 1f249-1f25f 1f266-1f321 1f324-1f393 1f396-1f397 1f399-1f39b
    1f39e-1f3f0 1f3f3-1f3f5 1f3f7-1f3fa 1f400-1f4fd 1f4ff-1f53d 1f549-1f54e 1f550-1f567 1f56f-1f570
    1f573-1f57a 1f587 1f58a-1f58d 1f590 1f595-1f596 1f5a4-1f5a5 1f5a8 1f5b1-1f5b2 1f5bc 1f5c2-1f5c4
    1f5d1-1f5d3 1f5dc-1f5de 1f5e1 1f5e3 1f5e8 1f5ef 1f5f3 1f5fa-1f64f 1f680-1f6c5 1f6cb-1f6d2
    1f6d5-1f6e5 1f6e9 1f6eb-1f6f0 1f6f3-1f6ff 1f7dc-1f7f0 1f80c-1f80f 1f848-1f84f 1f85a-1f85f
    1f888-1f88f 1f8ae-1f8af 1f8bc-1f8bf 1f8c2-1f8cf 1f8d9-1f8ff 1f90c-1f93a 1f93c-1f945 1f947-1f9ff
    1fa58-1fa5f 1fa6e-1faff 1fc00-1fffd
""")


# Korean as written in the North and in China keeps initial ㄹ and ㄴ, as in 로동 and 녀자.
_LIST = Path(__file__).with_name("northern-words.txt").read_text("utf-8")
_MARKS = dict(re.findall(r"(?m)^([가-힣]+)([*-]?)$", _LIST))
_CONTINUATIONS = "|".join(re.findall(r"(?m)^\+(.+)$", _LIST))
_VERB = (
    "[했됐된될됨됩돼할합적]|하[고기는니다더던도려며면세시여였자지게겠거느므]|한[다것뒤후데]|되[가-힣]"
    "|해[서야도주줘준줄보봐본오온왔달]|시[키켜켰킨킬]|당[하한할해했]|스[럽러런]|(?:하라고?|함[을에은])$"
)
# A name is often a listed word and one syllable (리용호, 리해나, 리유은, 리유한), so few such
# syllables count: no 나 or 인, no 은 after a vowel, and no 한 or 해 in a word led by a surname.
_PARTICLES = (
    "들?(?:(?:에게|에서|한테|으로|부터|까지|보다|처럼|마다|조차|마저|밖에|대로|[에로와과만뿐])"
    "[서써나]?){0,3}(?:[이가는을를의도다]|(?<![유해리화후조야])은|(?<![량려로류륙리림].)[한해]"
    "|이[라란며고나든요]|인[데가지]|(?:이?(?:라[고는며면]|였)|이[었다기므]|이지만|입니|뿐아|[간중별][에의]).*)?$"
)
_FOLLOWERS = {"": f"{_VERB}|{_CONTINUATIONS}|{_PARTICLES}", "-": _VERB, "*": ""}
_FOLLOWS = {mark: re.compile(pattern).match for mark, pattern in _FOLLOWERS.items()}
_INITIALS = "".join({stem[0] for stem in _MARKS})
# After a letter, a number or a closing mark, 로선 and 년말 are endings: LG로선, 2020년말.
_CANDIDATE = re.compile(rf"[{_INITIALS}](?<![\w%)\]’”〉》」』].)(?<!\w['\"].)[가-힣]+")
_LONGEST = max(map(len, _MARKS))


def southern(word: str) -> str:
    """Return a word in Southern Hangul, at the same length: 로동 and 勞動 as 노동."""
    return read_hanja(_southern_initials(word))


def _southern_initials(word: str) -> str:
    """Apply the South's initial-sound rule to known Northern words."""
    return _CANDIDATE.sub(_soften, word)


def _soften(match: re.Match[str]) -> str:
    run = match.group()
    for end in range(2, min(len(run), _LONGEST) + 1):
        if (mark := _MARKS.get(run[:end])) is not None and _FOLLOWS[mark](run, end):
            return initial_sound(run[0]) + run[1:]
    return run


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
# A stop with notes, one of which is too long for `FOOTNOTES` or has a space: .[1][출처 필요]
_NOTE = re.compile(
    r"(?<=[가-힣\u1161-\u11c2)])[.?!](?:\[[^\[\]\s]{1,8}\]){0,9}+(?:\[[^\[\]\n]{1,30}\]){1,9}"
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
    closes_note: bool = False  # Whether it ends a note that follows a sentence's stop.


class Spelling(NamedTuple):
    respell: Callable[[str], str]  # Gives a word its Southern initial.
    cuts_at_stops: bool


# By the name that a saved model uses.
SPELLINGS = {DEFAULT_SPELLING: Spelling(_southern_initials, cuts_at_stops=True)}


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

    The normal form is NFC with plain widths, Southern initials, Hangul for Hanja, and no
    zero-width characters. NFKC would go too far: it turns "ㅋㅠ" into a syllable and "…" into
    three full stops.
    """
    if not config.reads_markup or (plain := strip_markup(text)) is None:
        return _split_plain(text, config)
    return [
        word._replace(
            starts=[plain.starts[start] for start in word.starts],
            ends=[plain.ends[end - 1] for end in word.ends],
        )
        for word in _split_plain(plain.text, config)
    ]


def _split_plain(text: str, config: TokenizerConfig) -> list[NormalForm]:
    words, (respell, cuts_at_stops) = [], choose("the spelling", config.spelling, SPELLINGS)
    is_normal = _is_normal(text)
    may_respell = respell is not _southern_initials or _CANDIDATE.search(text) or not is_normal
    for match in _RUN.finditer(text):
        raw, (start, end) = match[0], match.span()
        if end - start <= MAX_WORD_LENGTH and (is_normal or _is_normal(raw)):
            spelled = respell(raw) if may_respell else raw
            words.append(NormalForm(spelled, range(start, end), range(start + 1, end + 1), raw))
        else:
            parts = _normalize(text, start, end)
            words += (NormalForm(respell(x), starts, ends, x) for x, starts, ends in parts)
    if cuts_at_stops and (not is_normal or _GLUED_STOP.search(text)):
        words = [part for word in words for part in _cut_at_stops(word, respell)]
    if _LINE_BREAK.search(text):
        for at, (word, following) in enumerate(itertools.pairwise(words)):
            if _LINE_BREAK.search(text, word.ends[-1], following.starts[0]):
                words[at] = word._replace(closes_line=True)
    if config.reads_hanja and has_korean_hanja(text if is_normal else _written(words)):
        words = [x._replace(text=read_hanja(x.text)) if HANJA.search(x.text) else x for x in words]
    if config.reads_notes and "[" in text and (ends := {x.end() for x in _NOTE.finditer(text)}):
        words = [word._replace(closes_note=word.ends[-1] in ends) for word in words]
    return words


def _written(words: list[NormalForm]) -> str:
    return "".join(word.written for word in words)


def _cut_at_stops(word: NormalForm, respell: Callable[[str], str]) -> list[NormalForm]:
    if not (cuts := [stop.end() for stop in _GLUED_STOP.finditer(word.written)]):
        return [word]
    return [
        NormalForm(respell(word.written[at]), word.starts[at], word.ends[at], word.written[at])
        for at in itertools.starmap(slice, itertools.pairwise([0, *cuts, None]))
    ]


def _is_normal(text: str) -> bool:
    return unicodedata.is_normalized("NFC", text) and not _NEEDS_WORK.search(text)


def _normalize(
    text: str, start: int, end: int
) -> Iterator[tuple[str, Sequence[int], Sequence[int]]]:
    """Yield each eojeol of a run without spaces, with the starts and the ends of its characters."""
    edges = [start]
    for at in range(start + 1, end):
        is_mark = unicodedata.category(text[at])[0] == "M" or _MERGING.match(text, at)
        if not is_mark or at - edges[-1] > MAX_MARKS:
            edges.append(at)
    edges.append(end)
    for first in range(0, len(edges) - 1, MAX_WORD_LENGTH):
        cuts = edges[first : first + MAX_WORD_LENGTH + 1]
        if _is_normal(raw := text[cuts[0] : cuts[-1]]):
            yield raw, range(cuts[0], cuts[-1]), range(cuts[0] + 1, cuts[-1] + 1)
            continue
        spans = itertools.pairwise(cuts)
        if placed := [(x, *at) for at in spans for x in _normal_letter(text[slice(*at)])]:
            letters, starts, ends = zip(*placed, strict=True)
            yield "".join(letters), starts, ends


def _normal_letter(letter: str) -> str:
    visible = _SURROGATE.sub(REPLACEMENT, _INVISIBLES.sub("", letter))
    return unicodedata.normalize("NFC", _WIDTH_VARIANT.sub(_plain_width, visible))


def _plain_width(match: re.Match[str]) -> str:
    code_points = unicodedata.decomposition(match.group()).split()[1:]
    return "".join(chr(int(point, 16)) for point in code_points) or match.group()


# Saved models and labelling folders hold checksums, so a text's must never change.
_FOR_CHECKSUMS = TokenizerConfig(reads_hanja=False)


def copy_groups(texts: Iterable[str]) -> list[int]:
    """Return a number for each text, which its copies share. They count from 0, in order."""
    numbers: dict[str, int] = {}
    return [numbers.setdefault(_letters(text), len(numbers)) for text in texts]


def rows_of_copies(texts: Iterable[str]) -> list[list[int]]:
    """Return the rows of each group of copies. A text without a copy is a group of one."""
    groups: dict[int, list[int]] = {}
    for row, number in enumerate(copy_groups(texts)):
        groups.setdefault(number, []).append(row)
    return list(groups.values())


def count_copies(texts: Iterable[str], originals: Iterable[str]) -> int:
    """Return how many of `texts` are copies of one of `originals`."""
    known = set(map(_letters, originals))
    return sum(_letters(text) in known for text in texts)


def checksums(texts: Iterable[str]) -> list[int]:
    """Return a signed 32-bit number for each text, which its copies share in any file."""
    return [zlib.crc32(_letters(text).encode()) - 2**31 for text in texts]


def _letters(text: str) -> str:
    """Return the normalised text without spaces, which Korean writers place freely."""
    return "".join(word.text for word in split_words(text, _FOR_CHECKSUMS))
