"""A concordance: each match of a query in its sentence, their counts, and their word sketch."""

import bisect
import functools
import itertools
import logging
import math
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TextIO

from hsk_hf.apps.corpus.fields import (
    NAMES,
    Comparison,
    counted_value,
    once_per_tree,
    structures_by_anchor,
    values_of,
)
from hsk_hf.apps.corpus.matching import Bracket, Match
from hsk_hf.apps.corpus.patterns import KINDS
from hsk_hf.apps.corpus.query import Query
from hsk_hf.errors import InputError
from hsk_hf.io.headings import find_heading
from hsk_hf.io.parses import ParsedRow, Tree, sejong_morphemes
from hsk_hf.io.table import Cells, cell_name, cell_of
from hsk_hf.io.writers.tables import with_cells
from hsk_hf.io.writers.terminal import one_line, styles

logger = logging.getLogger(__name__)

MATCH = "match"
ORDERS = ("left", "right", MATCH, "confidence")
CONTEXT_WIDTH = 36  # In a terminal's columns, of which a syllable takes two.
CONTEXT_WORDS = 40  # On either side. Few sentences are longer.
HELD_ROWS = 2000  # While a value is in doubt, the matches of this many rows are held back.


class Group(NamedTuple):
    by: str
    name: str


class Collocate(NamedTuple):
    relation: str  # Such as obj for a dependent of the match, and obj_of for its head.
    lemma: str


class Hit(NamedTuple):
    """A match, and the counts that it adds to."""

    row: ParsedRow
    sentence: int  # From 1.
    words: Sequence[int]  # Only a case frame has gaps.
    groups: list[Group]
    collocates: list[Collocate]

    @property
    def tree(self) -> Tree:
        return self.row.trees[self.sentence - 1]

    @property
    def confidence(self) -> float | None:
        """The lowest confidence of its words' heads."""
        known = (x for x in map(self.tree.confidence, self.words) if x is not None)
        return min(known, default=None)


class Search:
    """Finds a query's matches, and counts them by columns, by fields, or by `match` itself."""

    def __init__(
        self, query: Query, source: str, columns: list[str], by: Sequence[str], sketch: bool = False
    ) -> None:
        self._query, self._with_sketch = query, sketch
        self._fields = {name: x for name in by if name not in columns and (x := self._field(name))}
        others = (name for name in by if name not in self._fields)
        self._columns = list({find_heading(source, columns, name, "--by"): 0 for name in others})
        self._restrictions = [
            (
                find_heading(source, columns, min(names, key=lambda x: x not in columns), "within"),
                pattern,
                is_negated,
            )
            for names, pattern, is_negated in query.restrictions
        ]
        self._matches = {name: Counter[str]() for name in [*self._columns, *self._fields]}
        self._words = {name: Counter[str]() for name in self._columns}
        self._collocates, self._in_relation = Counter[Collocate](), Counter[str]()
        self._analyses = Counter[tuple[str, str]]()
        self.totals = {"matches": 0, "sentences": 0, "words": 0}

    def _field(self, name: str) -> tuple[str, str] | None:
        """Return the label, if any, and the field that `lemma`, `a.lemma` or `a` names."""
        label, _, field = (f"{name}.word" if name in self._query.labels else name).rpartition(".")
        if field not in (MATCH, *NAMES) or (label and label not in self._query.labels):
            return None
        return label, field

    def hits(self, rows: Iterable[ParsedRow]) -> Iterator[Hit]:
        """Yield each match, and count it."""
        totals, matches = self.totals, self._query.matches
        rows = self._checked(rows)
        for row in filter(self._is_within, rows) if self._restrictions else rows:
            groups = [Group(name, cell_name(cell_of(row.cells, name))) for name in self._columns]
            for number, tree in enumerate(row.trees, start=1):
                totals["sentences"] += 1
                totals["words"] += len(tree.words)
                for by, name in groups:
                    self._words[by][name] += len(tree.words)
                if self._with_sketch:
                    self._analyses.update(zip(tree.lemmas, tree.xpos, strict=True))
                for match in matches(tree):
                    yield self._counted(Hit(row, number, _widened(match, tree), groups, []), match)
        if self._restrictions and not totals["sentences"]:
            names = " and ".join(column for column, *_ in self._restrictions)
            raise InputError(
                f"no row has the {names} that `within` asks for; --by lists the values"
            )
        failed = [str(x) for x in self._query.comparisons if x.has_only_failed]
        if failed and not totals["matches"]:
            logger.info("no word in its place has %s", " or ".join(failed[:5]))

    def _is_within(self, row: ParsedRow) -> bool:
        return all(
            pattern.accepts([cell_name(cell_of(row.cells, column))]) != is_negated
            for column, pattern, is_negated in self._restrictions
        )

    def _checked(self, rows: Iterable[ParsedRow]) -> Iterator[ParsedRow]:
        """Yield the rows, and raise `InputError` if no word can have one of the query's values.

        Such a value would match nothing under `=`, and every word under `!=`. A value can occur if
        the corpus's scheme or tag set has it, or else if some word of the corpus has it. The error
        comes before the first row, unless the corpus is long and the value is of no scheme.
        """
        rows, held = iter(rows), []
        values = [x for comparison in self._query.comparisons for x in comparison.alternatives()]
        doubts: dict[Comparison, str] | None = None
        for row in rows:
            held.append(row)
            for tree in row.trees:
                if doubts is None:
                    doubts = {x: reason for x in values if (reason := x.objection(tree))}
                doubts = {x: reason for x, reason in doubts.items() if 1 not in x.flags(tree)}
            if doubts == {}:
                break
            if row.number >= HELD_ROWS:
                _refuse(
                    {
                        x: why
                        for x, why in (doubts or {}).items()
                        if x.field == "relation" and x.schemes()
                    }
                )
                yield from held
                held.clear()
        _refuse(doubts or {})
        yield from held
        yield from rows

    def _counted(self, hit: Hit, match: Match) -> Hit:
        self.totals["matches"] += 1
        if self._fields:
            groups = [Group(name, _value(hit, match, *x)) for name, x in self._fields.items()]
            hit = hit._replace(groups=hit.groups + groups)
        for by, name in hit.groups:
            self._matches[by][name] += 1
        if self._with_sketch:
            hit.collocates.extend(_collocates(hit.tree, hit.words))
            self._collocates.update(hit.collocates)
            self._in_relation.update(collocate.relation for collocate in hit.collocates)
        return hit

    def counts(self) -> Iterator[dict[str, Any]]:
        """Yield each group's matches and its size in words, once all hits have been read."""
        for name, matches in self._matches.items():
            sizes = self._words.get(name)
            for group in sorted(sizes or matches, key=lambda group: (-matches[group], group)):
                words = sizes[group] if sizes else self.totals["words"]
                record = {"by": name, "group": group, "matches": matches[group], "words": words}
                yield record | {"per_million": round(1e6 * matches[group] / words, 1)}

    def sketch(self) -> Iterator[dict[str, Any]]:
        """Yield each relation's collocates by falling logDice (Rychlý 2008), once all are read."""
        frequencies = Counter[str]()
        for analysis, count in self._analyses.items():
            frequencies[counted_value("lemma", analysis)] += count
        by_relation = defaultdict(list)
        for (relation, lemma), count in self._collocates.items():
            dice = 2 * count / (self._in_relation[relation] + frequencies[lemma])
            by_relation[relation].append((-dice, lemma, count))
        for relation, _ in self._in_relation.most_common():
            for negated_dice, lemma, count in sorted(by_relation[relation]):
                record = {"relation": relation, "collocate": lemma, "matches": count}
                yield record | {"log_dice": round(14 + math.log2(-negated_dice), 2)}


def _refuse(doubts: dict[Comparison, str]) -> None:
    for comparison, reason in doubts.items():
        raise InputError(f"no word of the corpus can have {comparison}: {reason:.400}")


def _widened(match: Match, tree: Tree) -> Sequence[int]:
    """Return the words that matched, with the others of each structure that the query names."""
    others = [
        word
        for at, bracket in enumerate(match.brackets, match.start)
        for comparison in bracket.wanted
        if comparison.field in KINDS
        for structure in structures_by_anchor(tree)[at]
        if structure.kind == comparison.field and comparison.pattern.accepts([structure.pattern])
        for word in structure.words
    ]
    return sorted({*others, *match.words}) if others else match.words


def _value(hit: Hit, match: Match, label: str, field: str) -> str:
    """Return the group of a match by a field of its words, or of those with the label."""
    tree, pairs = hit.tree, enumerate(match.brackets, match.start)
    taken = {at: bracket for at, bracket in pairs if not label or label in bracket.labels}
    if field == MATCH:
        values = [
            unicodedata.normalize("NFC", tree.words[x]) for x in (label and taken) or hit.words
        ]
    elif field == "morpheme":
        values = [_morphemes(tree, at, bracket) for at, bracket in taken.items()]
    elif field in KINDS:
        values = [_structures(tree, at, bracket, field) for at, bracket in taken.items()]
    else:
        values = values_of(field, tree, taken)
    return " ".join(value or "-" for value in values) or "-"


def _morphemes(tree: Tree, at: int, bracket: Bracket) -> str:
    """Return the morphemes of a word that meet the most of its bracket's conditions."""
    morphemes = sejong_morphemes(tree.lemmas[at], tree.xpos[at])
    scores = [
        sum(comparison.takes_morpheme(*morpheme, own_tag) for comparison in bracket.wanted)
        for morpheme, own_tag in zip(morphemes, tree.xpos[at].split("+"), strict=False)
    ]
    best = max(scores, default=0)
    return "+".join(
        "/".join(x) for x, score in zip(morphemes, scores, strict=True) if score == best
    )


def _structures(tree: Tree, at: int, bracket: Bracket, kind: str) -> str:
    """Return the word's patterns of a kind that its bracket names, or else all of that kind."""
    patterns = [x.pattern for x in structures_by_anchor(tree)[at] if x.kind == kind]
    tests = [x.pattern.accepts for x in bracket.wanted if x.field == kind]
    return " | ".join([x for x in patterns if any(test([x]) for test in tests)] or patterns)


@once_per_tree
def _dependents(tree: Tree) -> dict[int, list[int]]:
    dependents = defaultdict(list)
    for at, head in enumerate(tree.heads):
        dependents[head].append(at)
    return dependents


def _collocates(tree: Tree, words: Sequence[int]) -> list[Collocate]:
    """Return the head and the dependents of the last matched word that depends on no other."""
    heads, relations = tree.heads, tree.relations
    node = next((at for at in reversed(words) if heads[at] - 1 not in words), words[-1])
    arcs = [(relations[at], at) for at in _dependents(tree)[node + 1]]
    arcs += [(f"{relations[node]}_of", heads[node] - 1)] if heads[node] else []
    collocates = (
        Collocate(relation, counted_value("lemma", (tree.lemmas[at], tree.xpos[at])))
        for relation, at in arcs
        if relation != "punct" and at not in words
    )
    return list(dict.fromkeys(collocates))


def in_order(hits: Iterable[Hit], order: str) -> list[Hit]:
    """Sort by one of `ORDERS`. A context is compared word by word, outwards from the match."""

    def words(places: Callable[[Hit], Sequence[int]]) -> Callable[[Hit], list[str]]:
        return lambda hit: [
            counted_value("word", hit.tree.words[x]).lower() for x in places(hit)[:CONTEXT_WORDS]
        ]

    if order == "confidence":
        rated = [(hit.confidence, hit) for hit in hits]
        if rated and all(confidence is None for confidence, _ in rated):
            raise InputError("the parse has no confidences; parse the texts again with hsk parse")
        return [hit for _, hit in sorted(rated, key=lambda x: 1 if x[0] is None else x[0])]
    keys = {
        "left": words(lambda hit: range(hit.words[0])[::-1]),
        "right": words(lambda hit: range(hit.words[-1] + 1, len(hit.tree.words))),
        MATCH: words(lambda hit: hit.words),
    }
    return sorted(hits, key=keys[order])


_spans = once_per_tree(Tree.spans)


def _line(hit: Hit) -> tuple[str, str, str, int, int]:
    """Return the left context, the match and the right context, and then the match's offsets."""
    spans, first, last = _spans(hit.tree), hit.words[0], hit.words[-1]
    start, end, excerpt = spans[first][0], spans[last][1], hit.row.excerpt
    left = excerpt(spans[max(first - CONTEXT_WORDS, 0)][0], start).rstrip()
    right = excerpt(end, spans[min(last + CONTEXT_WORDS, len(spans) - 1)][1]).lstrip()
    return left, excerpt(start, end), right, start, end


def record_of(hit: Hit) -> Cells:
    """Return a match as plain text. Its `start` and `end` point into the row's own text."""
    tree, words = hit.tree, range(hit.words[0], hit.words[-1] + 1)
    record = {
        "row": hit.row.number,
        "sentence": hit.sentence,
        **dict(zip(("left", MATCH, "right", "start", "end"), _line(hit), strict=True)),
        "lemma": " ".join(tree.lemmas[words.start : words.stop]),
        "tag": " ".join(values_of("tag", tree, words)),
        "relation": " ".join(tree.relations[words.start : words.stop]),
        "head_word": " ".join(word or "-" for word in values_of("head_word", tree, words)),
    }
    if (confidence := hit.confidence) is not None:
        record["confidence"] = round(confidence, 3)
    return with_cells(record, hit.row.cells)


def _fitted(text: str) -> tuple[str, int]:
    """Return as much of the text's start as fits, and the number of columns left over."""
    edges = [0, *itertools.accumulate(map(_width, text[:CONTEXT_WIDTH]))]
    size = bisect.bisect_right(edges, CONTEXT_WIDTH) - 1
    return text[:size], CONTEXT_WIDTH - edges[size]


@functools.cache
def _width(letter: str) -> int:
    return 1 + (unicodedata.east_asian_width(letter) in "WF")


def write_lines(hits: Iterable[Hit], stream: TextIO) -> None:
    """Write a line for each match, with the matches one below the other."""
    bold, _, plain = styles(stream)
    for hit in hits:
        left, match, right = (unicodedata.normalize("NFC", x) for x in _line(hit)[:3])
        if not (letters := f"{left}.{match}.{right}").isprintable() or "  " in letters:
            left, match, right = map(one_line, (left, match, right))
        (left, room), (right, _) = _fitted(left[::-1]), _fitted(right)
        line = f"{hit.row.number:>7}  {' ' * room}{left[::-1]} {bold}[{match}]{plain} {right}"
        stream.write(line.rstrip() + "\n")
