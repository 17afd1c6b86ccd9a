"""The structures in one sentence: phrase patterns, case frames, and chains of endings."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

from hsk_hf.io.parses import CorpusWord
from hsk_hf.text.lemmas import (
    PREDICATE_TAGS,
    dictionary_form,
    morphemes_of,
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
# Each particle and ending is cited in one of its forms.
_CITED = {
    **{
        "가": "이",
        "를": "을",
        "는": "은",
        "과": "와",
        "이나": "나",
        "이랑": "랑",
        "이라고": "라고",
    },
    **{f"으{particle}": particle for particle in ("로", "로서", "로써", "로부터")},
}
_CITED_ENDINGS = {
    "은": "ㄴ",
    "을": "ㄹ",
    "음": "ㅁ",
    "습니다": "ㅂ니다",
    "습니까": "ㅂ니까",
    "는다": "ㄴ다",
}
_CASE_ORDER = ("이", "은")  # Then the others, and the object last, as they are usually written.


class Structure(NamedTuple):
    kind: str
    pattern: str
    words: tuple[int, ...]  # Counted from 0.


class _Shape(NamedTuple):
    """An eojeol as a pattern shows it: its stem, and the particles and endings after that."""

    stem: str  # Its class, or for a bound noun or an auxiliary its own form.
    rest: tuple[str, ...]
    tags: tuple[str, ...]  # Of the stem's first and last morphemes, and of the word's last.
    cited: str

    @property
    def whole(self) -> str:
        return self.stem + "".join(self.rest)

    @property
    def is_predicate(self) -> bool:
        return self.tags[1] in PREDICATE_TAGS or self.rest[:1] == ("-이",)


@functools.lru_cache(maxsize=100_000)
def _shape(lemma: str, tag: str) -> _Shape | None:
    stem, rest = stem_and_rest(morphemes := with_whole_verbs(morphemes_of(lemma, tag)))
    if not stem or any(tag[0] not in "JE" and tag not in ("VCP", "VX") for _, tag in rest):
        return None  # Marks alone, or several words without their spaces.
    is_bound = stem[0][1] in ("NNB", "VX", "VCN")
    name = "".join(form for form, _ in stem) if is_bound else _CLASSES.get(stem[-1][1], "N")
    tags = stem[0][1], stem[-1][1], [*stem, *rest][-1][1]
    return _Shape(name, tuple(_cited(*pair) for pair in rest), tags, dictionary_form(morphemes))


def _cited(form: str, tag: str) -> str:
    if tag[0] == "J":
        return _CITED.get(form, form)
    form = _CITED_ENDINGS.get(form, form.removeprefix("으") or form)
    first = {"아": "어", "여": "어", "았": "었", "였": "었"}.get(form[0], form[0])
    return f"-{first}{form[1:]}"


def structures_in(words: list[CorpusWord]) -> Iterator[Structure]:
    """Yield the phrase patterns, case frames and chains of endings in a sentence."""
    shapes = [_shape(word.lemma, word.tag) for word in words]
    yield from _phrases(words, shapes)
    yield from _frames(words, shapes)
    yield from _chains(shapes)


def _phrases(words: list[CorpusWord], shapes: list[_Shape | None]) -> Iterator[Structure]:
    """Yield neighbours that arcs link, up to the last one's stem: N의 N, or N을 V-ㄴ N."""
    for first in range(len(words)):
        written = ""
        for last in range(first, min(first + MAX_PHRASE_WORDS, len(words))):
            is_linked = words[last - 1].head == last + 1 or words[last].head == last
            if not (shape := shapes[last]) or (written and not is_linked):
                break
            if written:
                yield Structure(PHRASE, written + shape.stem, tuple(range(first, last + 1)))
            written += f"{shape.whole} "


def _frames(words: list[CorpusWord], shapes: list[_Shape | None]) -> Iterator[Structure]:
    """Yield each verb or adjective with the particles of its dependents: N이 N에 N을 주다."""
    arguments: dict[int, dict[str, int]] = {}
    for at, (word, shape) in enumerate(zip(words, shapes, strict=True)):
        head = shapes[word.head - 1] if word.head > at else None
        if head and head.stem in ("V", "A") and shape and shape.tags[2] not in ("JKG", "JC"):
            particles = [form for form in shape.rest if form[0] != "-"]
            if particles and shape.tags[2][0] == "J":
                arguments.setdefault(word.head - 1, {})[particles[0]] = at
    for at, cases in arguments.items():
        order = sorted(cases, key=lambda case: (case not in _CASE_ORDER, case == "을", case))
        pattern = "".join(f"N{case} " for case in order) + shapes[at].cited  # type: ignore[union-attr]
        yield Structure(FRAME, pattern, (*sorted(cases.values()), at))


def _chains(shapes: list[_Shape | None]) -> Iterator[Structure]:
    """Yield what follows each predicate's stem, through its auxiliaries: -고 있-었-다."""
    first = 0
    while first < len(shapes):
        stop = first + 1
        if (shape := shapes[first]) and shape.is_predicate:
            parts = ["".join(shape.rest)]
            while added := _continuation(shapes[stop - 1], shapes[stop : stop + 2]):
                parts, stop = parts + added, stop + len(added)
            if len(parts) > 1 or len(shape.rest) > 1:
                yield Structure(ENDINGS, " ".join(parts), tuple(range(first, stop)))
        first = stop


def _continuation(last: _Shape | None, following: list[_Shape | None]) -> list[str]:
    after, later = [*following, None, None][:2]
    if not last or not after:
        return []
    if after.tags[0] == "VX":
        return [after.whole]
    if after.tags[0] != "NNB" or last.tags[2] not in ("ETM", "ETN"):
        return []
    if after.is_predicate:  # 것이다, 때문이다
        return [after.whole]
    if later and later.cited in ("있다", "없다", "같다"):
        return [after.whole, later.cited[0] + "".join(later.rest)]
    return []
