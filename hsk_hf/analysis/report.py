"""The totals of a file's predictions, as a page and as JSON: what `hsk report` does."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any, TextIO

from hsk_hf.analysis.key_phrases import KeyPhrases
from hsk_hf.data.table import is_blank
from hsk_hf.document import Document
from hsk_hf.text.display import printable
from hsk_hf.writers.page import render

# A multi-label model's rows without any label, and rows without a text.
NO_LABEL = "-"


class Report:
    """`groups` are those that `groups_of` found in the column `by`."""

    def __init__(
        self, documents: Iterable[Document], by: str | None, groups: tuple[list[str], list[str]]
    ) -> None:
        self._by, (self._group_of, self._groups) = by, groups
        self._columns: list[str] = []
        self._rows: list[list[Any]] = []
        key_phrases, is_rating = KeyPhrases(), False
        for row, document in enumerate(documents):
            self._columns = self._columns or list(document.other_cells)
            self._rows.append(self._row(document))
            key_phrases.add(row, document)
            is_rating = document.value is not None
        self._totals = Counter(label for row in self._rows for label in row[0])
        self._labels = [label for label, _ in self._totals.most_common()]
        if is_rating:
            self._labels.sort(key=lambda label: math.inf if label == NO_LABEL else float(label))
        self._is_rating = is_rating
        self._key_phrases = {label: key_phrases.of(label) for label in self._labels}

    def summary(self) -> dict[str, Any]:
        """Rows count from 1."""
        by_group: dict[str, Counter[str]] = {group: Counter() for group in self._groups}
        for group, row in zip(self._group_of, self._rows, strict=False):
            by_group[group].update(row[0])
        sizes = Counter(self._group_of)
        groups = [{"name": k, "rows": sizes[k], "labels": v} for k, v in by_group.items()]
        return {
            "rows": len(self._rows),
            "unsure": sum(row[2] for row in self._rows),
            "labels": {label: self._totals[label] for label in self._labels},
            "key_phrases": {
                label: [
                    {"text": text, "count": len(rows), "rows": [row + 1 for row in rows]}
                    for text, rows in phrases
                ]
                for label, phrases in self._key_phrases.items()
            },
            **(
                {"by": {"column": self._by, "groups": by_group}, "groups": groups}
                if self._by
                else {}
            ),
        }

    def write(self, stream: TextIO, title: str, language: str) -> None:
        labels = {label: at for at, label in enumerate(self._labels)}
        groups = {group: at for at, group in enumerate(self._groups)}
        data = {
            "labels": list(map(printable, self._labels)),
            "isRating": self._is_rating,
            "by": self._by and printable(self._by),
            "groups": list(map(printable, self._groups)),
            "groupOf": [groups[group] for group in self._group_of],
            "columns": list(map(printable, self._columns)),
            "phrases": [
                [(printable(text), rows) for text, rows in phrases]
                for phrases in self._key_phrases.values()
            ],
            "rows": [[[labels[label] for label in own], *rest] for own, *rest in self._rows],
        }
        render("report.html.jinja", stream, data=data, title=title, language=language)

    def _row(self, document: Document) -> list[Any]:
        """Labels, score, unsure, the text in parts of which every second is evidence, and cells."""
        labels = [document.label] if document.labels is None else document.labels
        text, edges = document.text, [0]
        for span in sorted(document.evidence, key=lambda one: one.start):
            if len(edges) > 1 and not text[edges[-1] : span.start].strip():
                edges[-1] = max(edges[-1], span.end)
            else:
                edges += [span.start, span.end]
        parts = [_shown(text[a:b]) for a, b in zip(edges, [*edges[1:], len(text)], strict=True)]
        score = document.score if document.value is None else document.value
        cells = [_shown(document.cells.get(column)) for column in self._columns]
        labels = labels if labels and document.analysis else [NO_LABEL]
        return [labels, round(score or 0, 2), int(bool(document.unsure)), parts, cells]


def _shown(cell: Any) -> str:
    return "" if is_blank(cell) and not isinstance(cell, str) else printable(cell, one_line=False)
