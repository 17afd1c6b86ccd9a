"""The phrase patterns, case frames and chains of endings in a sentence, however it is spaced."""

import functools
import itertools
import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from hsk_hf.io.parses import CACHED_WORDS, Tree, sejong_morphemes
from hsk_hf.text.lemmas import (
    MARK_TAGS,
    PREDICATE_TAGS,
    Morphemes,
    dictionary_form,
    stem_and_rest,
    with_whole_verbs,
)

PHRASE, FRAME, ENDINGS = KINDS = "phrase", "frame", "endings"
MAX_PHRASE_WORDS = 3
_CLASSES = {
    **dict.fromkeys(("VV", "XSV"), "V"),
    **dict.fromkeys(("VA", "XSA"), "A"),
    **{"MAG": "ADV", "MAJ": "ADV", "XSB": "ADV", "MM": "DET", "IC": "INTJ"},
}
_COMPLETING = ("있다", "없다", "같다")  # After a bound noun, as in 수 있다 and 것 같다.
_NEGATORS = (("안", "MAG"), ("못", "MAG"))
_CASE_ORDER = ("이", "은")  # Then the others, and the object last, as they are usually written.
# A particle's forms after a consonant, after a vowel, and after a class such as N.
_PARTICLES = {
    form: forms
    for forms in (
        *(("이", "가", "이"), ("을", "를", "을"), ("은", "는", "은"), ("과", "와", "와")),
        *((f"이{form}", form, form) for form in ("나", "랑", "라고", "라도", "나마", "란", "든지")),
        *((f"으{form}", form, form) for form in ("로", "로서", "로써", "로부터")),
    )
    for form in forms
}
_PARTICLES |= {"ㄴ": _PARTICLES["은"], "ㄹ": _PARTICLES["을"]}
# How an ending begins after a consonant, and after a vowel. The first that fits is taken.
_ENDING_STARTS = (
    *(("는다", "ㄴ다"), ("습니", "ㅂ니"), ("은", "ㄴ"), ("을", "ㄹ"), ("음", "ㅁ"), ("읍", "ㅂ")),
    *((f"으{start}", start) for start in ("면", "며", "므로", "니까", "시", "세요", "려", "러")),
)


class Structure(NamedTuple):
    kind: str
    pattern: str
    anchor: int  # The word by which a query finds it: a phrase's last, or else the predicate.
    words: tuple[int, ...]  # Counted from 0, as the anchor is.


class Unit(NamedTuple):
    """An eojeol as standard spacing would have it: a stem, and its particles and endings."""

    stem: str  # Its class, or for a bound noun, an auxiliary or a negator its own form.
    whole: str
    rest: Morphemes
    first_tag: str
    last_tag: str
    is_predicate: bool
    cited: str  # Its dictionary form.


@functools.lru_cache(maxsize=CACHED_WORDS)
def units_of(lemma: str, xpos: str) -> tuple[Unit | None, ...]:
    """Split a word such as 볼수있다 where its spaces are missing. None stands for no stem."""
    groups: list[list[tuple[str, str]]] = [[]]
    for form, tag in with_whole_verbs(sejong_morphemes(lemma, xpos)):
        if tag in MARK_TAGS:
            continue
        before = groups[-1][-1][1] if groups[-1] else "_"
        if (form, tag) == ("요", "JX") and before[0] == "E":  # Analysers differ on 어요 and 어+요.
            groups[-1][-1] = (f"{groups[-1][-1][0]}요", before)
            continue
        follows_grammar = _is_grammar(before) and not _is_grammar(tag) and tag[:2] != "XS"
        follows_word = before in ("NNB", "MAG") and tag in ("VV", "VA", "VX", "VCN")
        if follows_grammar or follows_word or (groups[-1] and (form, tag) in _NEGATORS):
            groups.append([])
        groups[-1].append((form, tag))
    return tuple(map(_unit, groups))


def _is_grammar(tag: str) -> bool:
    return tag[0] in "JE" or tag == "VCP"


def _unit(morphemes: Morphemes) -> Unit | None:
    stem, rest = stem_and_rest(morphemes)
    if not stem or not all(_is_grammar(tag) for _, tag in rest):
        return None
    is_bound, rest = stem[0][1] in ("NNB", "VX", "VCN") or stem[-1] in _NEGATORS, tuple(rest)
    name = "".join(form for form, _ in stem) if is_bound else _CLASSES.get(stem[-1][1], "N")
    is_predicate = stem[-1][1] in PREDICATE_TAGS or (bool(rest) and rest[0][1] == "VCP")
    tags = stem[0][1], morphemes[-1][1]
    return Unit(name, _spelled(name, rest), rest, *tags, is_predicate, dictionary_form(morphemes))


@functools.lru_cache(maxsize=CACHED_WORDS)
def _spelled(stem: str, rest: Morphemes) -> str:
    """Return a stem with each particle and ending in the form that the sound before it asks for.

    After a class such as N or V, one form stands for them all. So 보아서는 and 먹어선 are both
    V-어서는, whichever forms the analyser gives.
    """
    for form, tag in rest:
        stem += _particle(form, stem) if tag[0] == "J" else f"-{_ending(form, stem)}"
    return stem


def _final(text: str) -> str | None:
    """Return the consonant that ends a text, "" for a vowel, or None if it is no Hangul."""
    name = unicodedata.name(unicodedata.normalize("NFD", text[-1:] or " ")[-1], "").split()
    return None if name[:1] != ["HANGUL"] else "" if name[1] == "JUNGSEONG" else name[-1]


def _particle(form: str, before: str) -> str:
    after_consonant, after_vowel, cited = _PARTICLES.get(form, (form,) * 3)
    if (final := _final(before)) is None:
        return cited
    takes_long_form = final and not (final == "RIEUL" and after_consonant[0] == "으")
    return after_consonant if takes_long_form else after_vowel


def _ending(form: str, before: str) -> str:
    if form[0] in "어아여었았였ㅆ":
        is_bright = re.search(
            "[\u1161\u1169][^\u11bb]?$", unicodedata.normalize("NFD", before[-1:])
        )
        vowels = "여였" if before[-1:] == "하" else "아았" if is_bright else "어었"
        return vowels[form[0] not in "어아여"] + form[1:]
    takes_long_form = _final(before) not in (None, "", "RIEUL")
    for starts in _ENDING_STARTS:
        for start in filter(form.startswith, starts):
            return starts[not takes_long_form] + form.removeprefix(start)
    return form if takes_long_form else form.removeprefix("으") or form


def structures_in(tree: Tree) -> list[Structure]:
    """Return a sentence's structures. A word is the anchor of a pattern at most once."""
    units: list[Unit | None] = []
    owners: list[int] = []  # The word of each unit.
    for at, parts in enumerate(map(units_of, tree.lemmas, tree.xpos)):
        for unit in parts:
            before = units[-1] if units else None
            # Analysers and treebanks call these 있 a verb, an adjective or an auxiliary.
            if unit and unit.cited in _COMPLETING and before and before.first_tag == "NNB":
                unit = unit._replace(stem=unit.cited[0], whole=_spelled(unit.cited[0], unit.rest))
            units.append(unit)
            owners.append(at)
    structures = itertools.chain(
        _phrases(units, owners, tree.heads),
        _frames(units, owners, tree.heads),
        _chains(units, owners),
    )
    return list({structure[:3]: structure for structure in structures}.values())


def _phrases(units: list[Unit | None], owners: list[int], heads: list[int]) -> Iterator[Structure]:
    """Yield neighbours that arcs link, up to the last one's stem: N의 N, or N을 V-ㄴ N."""
    for first in range(len(units)):
        written = ""
        for last in range(first, min(first + MAX_PHRASE_WORDS, len(units))):
            word = owners[last]
            is_linked = (
                owners[last - 1] == word or heads[word - 1] == word + 1 or heads[word] == word
            )
            if not (unit := units[last]) or (written and not is_linked):
                break
            if written:
                words = tuple(range(owners[first], word + 1))
                yield Structure(PHRASE, written + unit.stem, word, words)
            written += f"{unit.whole} "


def _frames(units: list[Unit | None], owners: list[int], heads: list[int]) -> Iterator[Structure]:
    """Yield each verb or adjective with the particles of its dependents: N이 N에 N을 주다."""
    predicates = {at: unit for at, unit in enumerate(units) if unit and unit.stem in ("V", "A")}
    first_in_word = {owners[at]: at for at in reversed(predicates)}
    arguments: dict[int, dict[str, int]] = {}
    for at, (unit, word) in enumerate(zip(units, owners, strict=True)):
        if unit and unit.last_tag[0] == "J" and unit.last_tag not in ("JKG", "JC"):
            inside = [
                later for later in (at + 1, at + 2) if later in predicates and owners[later] == word
            ]
            head = inside[0] if inside else first_in_word.get(heads[word] - 1, -1)
            if head > at and head in predicates:
                case = next(_particle(form, "N") for form, tag in unit.rest if tag[0] == "J")
                arguments.setdefault(head, {})[case] = word
    for at, cases in arguments.items():
        order = sorted(cases, key=lambda case: (case not in _CASE_ORDER, case == "을", case))
        negator = [unit.stem for unit in units[at - 1 : at] if unit and unit.stem in ("안", "못")]
        pattern = " ".join([*(f"N{case}" for case in order), *negator, predicates[at].cited])
        yield Structure(FRAME, pattern, owners[at], tuple(sorted({*cases.values(), owners[at]})))


def _chains(units: list[Unit | None], owners: list[int]) -> Iterator[Structure]:
    """Yield what follows each predicate's stem, through its auxiliaries: -고 있-었-다."""
    first = 0
    while first < len(units):
        stop = first + 1
        if (unit := units[first]) and unit.is_predicate:
            parts = [_spelled("", unit.rest)]
            while added := _continuation(units[stop - 1], units[stop : stop + 2]):
                parts, stop = parts + added, stop + len(added)
            if len(parts) > 1 or len(unit.rest) > 1:
                words = tuple(range(owners[first], owners[stop - 1] + 1))
                yield Structure(ENDINGS, " ".join(parts).strip(), owners[first], words)
        first = stop


def _continuation(last: Unit | None, following: list[Unit | None]) -> list[str]:
    after, later = [*following, None, None][:2]
    if not last or not after:
        return []
    if after.first_tag == "VX":
        return [after.whole]
    if after.first_tag != "NNB" or last.last_tag not in ("ETM", "ETN"):
        return []
    if after.is_predicate:  # 것이다, 때문이다
        return [after.whole]
    return [after.whole, later.whole] if later and later.cited in _COMPLETING else []
