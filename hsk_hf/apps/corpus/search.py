"""A concordance: each match of a query in its sentence, the counts, and their output formats."""

import unicodedata
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TextIO

import regex

from hsk_hf.apps.corpus.query import NAMES, VALUE_SECONDS, Comparison, Query, value_of
from hsk_hf.errors import InputError
from hsk_hf.io.headings import find_heading
from hsk_hf.io.page import write_page
from hsk_hf.io.parses import CorpusWord, ParsedRow
from hsk_hf.io.table import cell_name, cell_of
from hsk_hf.io.writers import tables
from hsk_hf.io.writers.tables import with_cells, write_records
from hsk_hf.io.writers.terminal import styles, words_of
from hsk_hf.text.display import printable
from hsk_hf.text.tags import KAIST_TAGS, TAGS, relation_scheme, standard_tag

FORMATS = ("text", "jsonl", "csv", "tsv", "xlsx", "html")
MATCH = "match"
CONTEXT_WIDTH = 36  # In a terminal's columns, of which a syllable takes two.
CONTEXT_WORDS = 40  # On either side. Few sentences are longer.


class Search:
    """Finds a query's matches, and counts them by columns, by fields, or by `match` itself."""

    def __init__(self, query: Query, source: str, columns: list[str], by: Sequence[str]) -> None:
        self._query = query
        self._fields = [name for name in by if name in (MATCH, *NAMES) and name not in columns]
        others = (name for name in by if name not in self._fields)
        self._columns = [find_heading(source, columns, name, "--by") for name in others]
        self._matches = {name: Counter[str]() for name in self._columns + self._fields}
        self._words = {name: Counter[str]() for name in self._columns}
        self.totals = Counter(matches=0, sentences=0, words=0)

    def matches(self, rows: Iterable[ParsedRow]) -> Iterator[dict[str, Any]]:
        """Yield each match as plain text. Its `start` and `end` point into the row's own text."""
        totals = self.totals
        for row in checked_rows(self._query, rows):
            groups = {name: cell_name(cell_of(row.cells, name)) for name in self._columns}
            for number, words in enumerate(row.sentences, start=1):
                totals["sentences"] += 1
                totals["words"] += len(words)
                for name, group in groups.items():
                    self._words[name][group] += len(words)
                for start, stop in self._query.matches(words):
                    match = _match(row, number, words, start, stop)
                    totals["matches"] += 1
                    for name, counts in self._matches.items():
                        counts[groups.get(name) or _field(name, match, words, start, stop)] += 1
                    yield with_cells(match, row.cells)

    def counts(self) -> list[dict[str, Any]]:
        """Return each group's matches and its size in words, once all matches have been read."""
        records = []
        for name, matches in self._matches.items():
            sizes = self._words.get(name)
            for group in sorted(sizes or matches, key=lambda group: (-matches[group], group)):
                words = sizes[group] if sizes else self.totals["words"]
                record = {"by": name, "group": group, "matches": matches[group], "words": words}
                records.append(record | {"per_million": round(1e6 * matches[group] / words, 1)})
        return records

    def write(
        self, rows: Iterable[ParsedRow], format: str, stream: TextIO, only_counts: bool
    ) -> None:
        """Search the rows and write the result. The caller prints the counts of `text`."""
        matches = self.matches(rows)
        if only_counts:
            deque(matches, 0)

        def counts() -> Iterator[dict[str, Any]]:  # Lazy, since the matches are read first.
            yield from self.counts()

        if format == "text":
            _write_lines(matches, stream)
        elif format == "html":
            write_page("search", stream, map(_shown, matches), lambda: {"counts": self.counts()})
        elif format != "xlsx":
            write_records(format, counts() if only_counts else matches, stream)
        elif only_counts:
            tables.xlsx_records(counts(), stream)
        else:
            tables.xlsx_records(matches, stream, counts=counts())


def _match(
    row: ParsedRow, sentence: int, words: list[CorpusWord], start: int, stop: int
) -> dict[str, Any]:
    left, right = words[start].start, words[stop - 1].end
    shown = words[max(start - CONTEXT_WORDS, 0) : stop + CONTEXT_WORDS]
    return {
        "row": row.number,
        "sentence": sentence,
        "left": row.excerpt(shown[0].start, left).rstrip(),
        MATCH: row.excerpt(left, right),
        "right": row.excerpt(right, shown[-1].end).lstrip(),
        "start": left,
        "end": right,
        **{
            name: " ".join(getattr(word, name) for word in words[start:stop])
            for name in ("lemma", "tag", "relation")
        },
        "head_word": _values("head_word", words, start, stop),
    }


def _field(name: str, match: dict[str, Any], words: list[CorpusWord], start: int, stop: int) -> str:
    if name == MATCH:
        return unicodedata.normalize("NFC", " ".join(match[MATCH].split()))
    return _values(name, words, start, stop)


def _values(name: str, words: list[CorpusWord], start: int, stop: int) -> str:
    return " ".join(value_of(name, words, at) or "-" for at in range(start, stop))


def _fitted(text: str) -> tuple[str, int]:
    """Return as much of the text's start as fits, and the number of columns left over."""
    room = CONTEXT_WIDTH
    for at, letter in enumerate(text):
        if (width := 1 + (unicodedata.east_asian_width(letter) in "WF")) > room:
            return text[:at], room
        room -= width
    return text, room


def _write_lines(matches: Iterable[dict[str, Any]], stream: TextIO) -> None:
    bold, _, plain = styles(stream)
    for record in matches:
        left, room = _fitted(words_of(unicodedata.normalize("NFC", record["left"]))[::-1])
        match, (right, _) = words_of(record["match"]), _fitted(words_of(record["right"]))
        line = f"{record['row']:>7}  {' ' * room}{left[::-1]} {bold}[{match}]{plain} {right}"
        stream.write(line.rstrip() + "\n")


def _shown(match: dict[str, Any]) -> dict[str, str]:
    return {
        printable(name): "" if cell is None else printable(cell) for name, cell in match.items()
    }


HELD_ROWS = 2000  # While a value is in doubt, the matches of this many rows are held back.

_UD = """acl advcl advmod amod appos aux case cc ccomp clf compound conj cop csubj dep det discourse
dislocated expl fixed flat goeswith iobj list mark nmod nmod:poss nsubj nummod obj obl orphan
parataxis punct reparandum root vocative xcomp"""
_UPOS = "ADJ ADP ADV AUX CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB X"
RELATIONS = {
    "ud": _UD.split(),
    "sejong": [
        category + function
        for category in ("NP", "VP", "VNP", "AP", "DP", "IP", "X", "L", "R")
        for function in ("", "_SBJ", "_OBJ", "_MOD", "_AJT", "_CMP", "_CNJ")
    ],
}
_SEJONG_TAGS = sorted(set(map(standard_tag, TAGS[1:])))


def checked_rows(query: Query, rows: Iterable[ParsedRow]) -> Iterator[ParsedRow]:
    """Yield the rows, and raise `InputError` if no word in them can have one of the query's values.

    Such a value would match nothing under `=`, and every word under `!=`. A value can occur if the
    corpus's scheme or tag set has it, or else if some word of the corpus has it. The error comes
    before the first row, unless the corpus is long and the value is of no scheme.
    """
    rows, held = iter(rows), []
    sample: CorpusWord | None = None
    doubts = query.comparisons
    for row in rows:
        held.append(row)
        words = [word for sentence in row.sentences for word in sentence]
        if words and sample is None:
            sample = max(words, key=lambda word: len(word.tag))
            doubts = [doubt for doubt in doubts if not _is_possible(doubt, sample)]
        doubts = [doubt for doubt in doubts if not any(map(doubt.test, words))]
        if not doubts:
            break
        if row.number >= HELD_ROWS:
            for doubt in doubts:
                if sample and doubt.field == "relation" and _schemes_with(doubt):
                    raise _refusal(doubt, sample)
            yield from held
            held.clear()
    if doubts and sample:
        raise _refusal(doubts[0], sample)
    yield from held
    yield from rows


def _is_possible(comparison: Comparison, sample: CorpusWord) -> bool:
    """Return whether a word with the scheme and the tag set of `sample` could match."""
    field, value = comparison.field, comparison.pattern.pattern
    if field == "relation":
        scheme = relation_scheme(sample.relation)
        return _is_annotated(sample.relation) and scheme in _schemes_with(comparison)
    if field == "upos":
        return _is_annotated(sample.upos) and _matches_any(comparison, _UPOS.split())
    # Only a saved parse can have a word that is empty or holds a space.
    if not value or regex.fullmatch(r"\w* [\w ]*", value):
        return False
    if field in ("word", "southern"):
        return True
    if field == "lemma":
        return _is_annotated(sample.lemma) and not regex.fullmatch(r"\w+(\+\w+)+", value)
    if not _is_annotated(sample.tag):
        return False
    if field == "morpheme":
        tagged = regex.fullmatch(r".+/(\w+)", value)
        return not tagged or tagged[1] in _SEJONG_TAGS
    if sample.tag.islower():
        tags = list(KAIST_TAGS)
    else:
        tags = [*_SEJONG_TAGS, *{value}.intersection(TAGS)]  # Kkma's names are translated.
    beginnings = [f"{tag}+" for tag in tags]
    return _matches_any(comparison, tags) or _matches_any(comparison, beginnings, partial=True)


def _is_annotated(value: str) -> bool:
    return bool(value.strip("_+"))


def _schemes_with(comparison: Comparison) -> list[str]:
    return [scheme for scheme, names in RELATIONS.items() if _matches_any(comparison, names)]


def _matches_any(comparison: Comparison, values: list[str], partial: bool = False) -> bool:
    match = comparison.pattern.fullmatch
    try:
        return any(match(value, partial=partial, timeout=VALUE_SECONDS) for value in values)
    except (TimeoutError, MemoryError):
        return False  # The test on the corpus's own words refuses a slow pattern.


def _refusal(comparison: Comparison, sample: CorpusWord) -> InputError:
    field, value = comparison.field, comparison.pattern.pattern
    example = {"word": sample.text, "southern": sample.text, "morpheme": sample.tag}.get(field)
    example = getattr(sample, field) if example is None else example
    if not _is_annotated(example):
        reason = f"the parse has no {field}s; parse the texts again with hsk parse"
    elif field == "relation":
        reason = f"the trees have {relation_scheme(example)} relations, such as {example}"
        if schemes := _schemes_with(comparison):
            reason += f"; use those, or parse the texts with --scheme {schemes[0]}"
    elif " " in value:
        reason = "each word needs its own bracket"
    elif regex.search(r"\w\+\w", value):
        reason = r"write \+ for the plus between morphemes"
    elif field == "morpheme":
        reason = f"a morpheme's tag is one of {', '.join(_SEJONG_TAGS)}"
    else:
        reason = f"its {field}s look like {example}"
    return InputError(f'no word of the corpus can have {field}="{value:.60}": {reason:.300}')
