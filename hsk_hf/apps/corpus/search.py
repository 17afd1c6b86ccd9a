"""A concordance: each match of a query in its sentence, and the matches' counts."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from hsk_hf.apps.corpus.fields import NAMES, value_of
from hsk_hf.apps.corpus.query import Query
from hsk_hf.apps.corpus.rows import ParsedRow
from hsk_hf.io.headings import find_heading
from hsk_hf.io.parses import Entry
from hsk_hf.io.table import cell_name, cell_of
from hsk_hf.io.writers.json_lines import with_cells

logger = logging.getLogger(__name__)

MATCH = "match"
CONTEXT_WORDS = 40  # On either side. Few sentences are longer.


class Search:
    """`by` names columns, or else fields of the matched words, or `match` for their text."""

    def __init__(self, query: Query, source: str, columns: list[str], by: Sequence[str]) -> None:
        self._query = query
        self._fields = [name for name in by if name in (MATCH, *NAMES) and name not in columns]
        others = (name for name in by if name not in self._fields)
        self._columns = [find_heading(source, columns, name, "--by") for name in others]
        self._matches: dict[str, Counter[str]] = {
            x: Counter() for x in self._columns + self._fields
        }
        self._words: dict[str, Counter[str]] = {name: Counter() for name in self._columns}
        self.totals = Counter(matches=0, sentences=0, words=0)

    def matches(self, rows: Iterable[ParsedRow]) -> Iterator[dict[str, Any]]:
        """`start` and `end` are offsets into the row's text."""
        totals = self.totals
        words: list[Entry] = []
        for row in rows:
            groups = {name: cell_name(cell_of(row.cells, name)) for name in self._columns}
            for number, (words,) in enumerate(row.sentences, start=1):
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
        if words and not totals["matches"]:
            self._explain_absence(words)

    def counts(self) -> list[dict[str, Any]]:
        """Once all matches are read. A column's group also has its size, for comparing them."""
        found = []
        for name, matches in self._matches.items():
            sizes = self._words.get(name)
            for group in sorted(sizes or matches, key=lambda one: (-matches[one], one)):
                words = sizes[group] if sizes else self.totals["words"]
                counted = {"by": name, "group": group, "matches": matches[group], "words": words}
                found.append(counted | {"per_million": round(1e6 * matches[group] / words, 1)})
        return found

    def _explain_absence(self, words: list[Entry]) -> None:
        scheme = "sejong" if words[0].relation.isupper() else "ud"
        if self._query.scheme not in (None, scheme):
            message = "the query names %s relations, but the trees have %s ones, such as %s"
            logger.warning(message, self._query.scheme, scheme, words[0].relation)
        if self._query.fields & {"lemma", "tag", "morpheme"} and words[0].tag in ("", "_"):
            logger.warning("the query asks for morphemes, but the parse has none")


def _match(
    row: ParsedRow, sentence: int, words: list[Entry], start: int, stop: int
) -> dict[str, Any]:
    left, right = words[start].start, words[stop - 1].end
    shown = words[max(start - CONTEXT_WORDS, 0) : stop + CONTEXT_WORDS]
    return {
        "row": row.number,
        "sentence": sentence,
        "left": row.text[shown[0].start : left].rstrip(),
        MATCH: row.text[left:right],
        "right": row.text[right : shown[-1].end].lstrip(),
        "start": left,
        "end": right,
        **{
            name: " ".join(getattr(word, name) for word in words[start:stop])
            for name in ("lemma", "tag", "relation")
        },
        "head_word": _values("head_word", words, start, stop),
    }


def _field(name: str, match: dict[str, Any], words: list[Entry], start: int, stop: int) -> str:
    return match[MATCH] if name == MATCH else _values(name, words, start, stop)


def _values(name: str, words: list[Entry], start: int, stop: int) -> str:
    return " ".join(value_of(name, words, at) or "-" for at in range(start, stop))
