"""A concordance: each match of a query in its sentence, the counts, and their output formats."""

import unicodedata
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TextIO

from hsk_hf.apps.corpus.query import NAMES, Query, value_of
from hsk_hf.apps.corpus.vocabulary import checked_rows
from hsk_hf.io.headings import find_heading
from hsk_hf.io.page import write_page
from hsk_hf.io.parses import CorpusWord, ParsedRow
from hsk_hf.io.table import cell_name, cell_of
from hsk_hf.io.writers import tables
from hsk_hf.io.writers.tables import with_cells, write_records
from hsk_hf.io.writers.terminal import styles, words_of
from hsk_hf.text.display import printable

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
        self._matches: dict[str, Counter[str]] = {
            name: Counter() for name in self._columns + self._fields
        }
        self._words: dict[str, Counter[str]] = {name: Counter() for name in self._columns}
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
