"""A corpus's recurring phrase patterns, case frames and chains of endings, by group and label."""

import bisect
import functools
import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from hsk_hf.apps.contrast import log_odds_z
from hsk_hf.io.parses import CorpusWord, ParsedRow
from hsk_hf.io.table import cell_name, cell_of
from hsk_hf.text.document import Document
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
_CITED = {"가": "이", "를": "을", "는": "은", "과": "와"}
_CITED |= {f"이{particle}": particle for particle in ("나", "랑", "라고")}
_CITED |= {f"으{particle}": particle for particle in ("로", "로서", "로써", "로부터")}
_CITED_ENDINGS = {"은": "ㄴ", "을": "ㄹ", "음": "ㅁ", "는다": "ㄴ다"}
_CITED_ENDINGS |= {"습니다": "ㅂ니다", "습니까": "ㅂ니까"}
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


EXAMPLES, MAX_EXAMPLE_LENGTH = 3, 60
MIN_COUNT = 2
MIN_Z = 1.96  # Less is within chance.
MAX_GROUPS = 200

Key = tuple[str, str]  # A kind and a pattern.


class Tally:
    """The structures of some of the rows."""

    def __init__(self) -> None:
        self.rows = self.words = 0
        self.counts: Counter[Key] = Counter()
        self.weights: dict[Key, float] = defaultdict(float)
        self._examples: dict[Key, list[tuple[float, str]]] = defaultdict(list)

    def add(self, key: Key, example: str, weight: float = 0.0) -> None:
        self.counts[key] += 1
        self.weights[key] += weight
        kept = self._examples[key]
        if (len(kept) < EXAMPLES or weight > kept[0][0]) and all(x != example for _, x in kept):
            (heapq.heappush if len(kept) < EXAMPLES else heapq.heapreplace)(kept, (weight, example))

    def best(self, scores: Mapping[Key, float], top: int, name: str = "") -> list[dict[str, Any]]:
        """Return each kind's recurring structures with the highest `scores`, given as `name`."""
        records = []
        for kind in KINDS:
            keys = (key for key in scores if key[0] == kind and self.counts[key] >= MIN_COUNT)
            for key in heapq.nlargest(top, keys, key=scores.__getitem__):
                record = {"kind": kind, "pattern": key[1], "count": self.counts[key]}
                score = {name: round(scores[key], 2)} if name else {}
                examples = [text for _, text in sorted(self._examples[key], reverse=True)]
                records.append(record | score | {"examples": examples})
        return records


class Structures:
    """Counts structures in the whole corpus, in the groups of the columns `by`, and by label."""

    def __init__(self, by: list[str]) -> None:
        self._whole, self._sentences = Tally(), 0
        self._groups: dict[str, dict[str, Tally]] = {name: defaultdict(Tally) for name in by}
        self._labels: dict[str, Tally] = defaultdict(Tally)

    def add(self, row: ParsedRow, answer: Document | None = None) -> None:
        """Count a row's structures. `answer` is a classifier's answer for the row's text."""
        groups = (x[cell_name(cell_of(row.cells, by))] for by, x in self._groups.items())
        tallies = [self._whole, *groups]
        decided = self._labels[answer.label or ""] if answer and row.sentences else None
        weights = _word_weights(row, answer) if answer and decided else {}
        for tally in filter(None, [*tallies, decided]):
            tally.rows += 1
            tally.words += sum(len(words) for words in row.sentences)
        self._sentences += len(row.sentences)
        for words in row.sentences:
            for kind, pattern, members in structures_in(words):
                example = _example(words, members)
                for tally in tallies:
                    tally.add((kind, pattern), example)
                if decided:
                    weight = sum(weights[words[at].start] for at in members)
                    decided.add((kind, pattern), example, weight)

    def summary(self, top: int) -> dict[str, Any]:
        """Return the lists of structures, each with at most `top` of each kind."""
        whole = self._whole
        sizes = {"rows": whole.rows, "sentences": self._sentences}
        groups = [
            {"by": by, "name": name, "rows": tally.rows, "structures": self._typical(tally, top)}
            for by, tallies in self._groups.items()
            for name, tally in sorted(tallies.items(), key=lambda x: -x[1].rows)[:MAX_GROUPS]
        ]
        important = [
            {"label": label, "rows": tally.rows, "structures": tally.best(weights, top, "weight")}
            for label, tally in sorted(self._labels.items(), key=lambda pair: -pair[1].rows)
            for weights in [{key: x for key, x in tally.weights.items() if x > 0}]
        ]
        more = {name: x for name, x in {"groups": groups, "important": important}.items() if x}
        return sizes | {"structures": whole.best(whole.counts, top)} | more

    def _typical(self, group: Tally, top: int) -> list[dict[str, Any]]:
        size, whole = group.words, self._whole.words
        scores = {
            key: z
            for key, count in group.counts.items()
            if (z := log_odds_z(count, size, self._whole.counts[key], whole)) >= MIN_Z
        }
        return group.best(scores, top, "z")


def _word_weights(row: ParsedRow, answer: Document) -> dict[int, float]:
    """Map each word's start to its share of its phrase's importance, less the text's mean."""
    starts = [word.start for words in row.sentences for word in words]
    edges = [phrase.start for phrase in answer.phrases]
    owners = [max(bisect.bisect_right(edges, start) - 1, 0) for start in starts]
    sizes = Counter(owners)
    shares = [(answer.phrases[at].importance or 0) / sizes[at] if edges else 0 for at in owners]
    mean = sum(shares) / len(shares)
    return {start: share - mean for start, share in zip(starts, shares, strict=True)}


def _example(words: list[CorpusWord], chosen: tuple[int, ...]) -> str:
    parts = (
        ("… " if n and at > chosen[n - 1] + 1 else "") + words[at].text
        for n, at in enumerate(chosen)
    )
    return " ".join(parts)[:MAX_EXAMPLE_LENGTH]
