"""The totals of a file's predictions, as a page and as JSON: what `hsk report` does."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TextIO

from propcache import cached_property

from hsk_hf.apps.report.key_phrases import PhraseIndex
from hsk_hf.apps.report.opinions import DASH, phrases_in
from hsk_hf.apps.report.periods import Grouping
from hsk_hf.apps.report.totals import corrected
from hsk_hf.apps.report.trends import rising
from hsk_hf.config import ModelConfig
from hsk_hf.io.page import answer_row, write_page
from hsk_hf.io.table import BLANK
from hsk_hf.text.copies import rows_of_copies
from hsk_hf.text.document import Document

SCORES = ("accuracy", "macro_f1", "micro_f1", "pearson", "mae")
MAX_JUDGED = 3000  # Opinions whose polarity is found, the commonest first.


class ModelFacts(NamedTuple):
    name: str
    config: ModelConfig
    validation: dict[str, Any]  # Its scores on labelled rows, if they are known.


class Report:
    """
    Args:
        documents: Each has a classifier's answer, and `sentences` in the scheme `sejong`.
        given: For each row, the labels that the user gave it, if any.
        polarities: For opinions, whether each is good (1), bad (-1) or neither (0).
    """

    def __init__(
        self,
        documents: Iterable[Document],
        groupings: Sequence[Grouping],
        given: Sequence[list[str]],
        model: ModelFacts,
        polarities: Callable[[list[str]], list[int]],
    ) -> None:
        self._groupings, self._given, self._model = groupings, given, model
        self._rows: list[dict[str, Any]] = []
        self._index = index = PhraseIndex()
        for document in documents:
            self._rows.append(answer_row(document, with_phrases=False))
            index.add(one for sentence in document.sentences or () for one in phrases_in(sentence))
        index.finish()
        opinions = [text for text in index.texts if DASH in text][:MAX_JUDGED]
        self._polarity = dict(zip(opinions, polarities(opinions), strict=True))
        self._labels_of = [row["labels"] or [BLANK] for row in self._rows]
        self._originals = {rows[0] for rows in rows_of_copies(row["text"] for row in self._rows)}
        self._totals, self._rising = self._corrected_totals(), self._rising_phrases()

    def summary(self) -> dict[str, Any]:
        """Rows count from 1. Only `totals` heeds the labels that the user gave."""
        counts = Counter(label for labels in self._labels_of for label in labels)
        labels = [label for label, _ in counts.most_common()]
        if self._model.config.task_type == "regression":
            labels.sort(key=lambda label: math.inf if label == BLANK else float(label))
        found = {
            "rows": len(self._rows),
            "unsure": sum("unsure" in row for row in self._rows),
            "labels": {label: counts[label] for label in labels},
            "key_phrases": {label: self._typical(label, opinions=False) for label in labels},
            "opinions": {label: self._typical(label, opinions=True) for label in labels},
            "totals": self._totals,
            "validation": self._scores(),
        }
        if not self._groupings:
            return found
        columns = [{"column": one.column, "groups": self._groups(one)} for one in self._groupings]
        by_name = {group["name"]: group["labels"] for group in columns[0]["groups"]}  # type: ignore[index]
        return found | {
            "by": {"column": self._groupings[0].column, "groups": by_name},
            "groups": columns[0]["groups"],
            "columns": columns,
            "rising": [one | {"rows": [row + 1 for row in one["rows"]]} for one in self._rising],
        }

    def write(self, stream: TextIO, title: str, language: str) -> None:
        numbers = [{name: at for at, name in enumerate(one.groups)} for one in self._groupings]

        def shown(at: int, row: dict[str, Any]) -> dict[str, Any]:
            groups = [own[x.of_rows[at]] for own, x in zip(numbers, self._groupings, strict=True)]
            more = {"given": self._given[at], "groups": groups, "copy": at not in self._originals}
            return row | {"terms": self._index.rows[at]} | {k: x for k, x in more.items() if x}

        config, texts = self._model.config, self._index.texts
        about = {
            "model": self._model.name,
            "task": config.task_type,
            "labels": config.labels,
            "range": config.value_range,
            "validation": self._scores(),
            "totals": self._totals,
            "by": [[one.column, one.groups, one.is_time] for one in self._groupings],
            "terms": texts,
            "polarity": [self._polarity.get(text, 0) for text in texts],
            "rising": [one | {"rows": None} for one in self._rising],
        }
        rows = (shown(at, row) for at, row in enumerate(self._rows))
        write_page("report", stream, rows, lambda: about, title, language)

    def _typical(self, label: str, opinions: bool) -> list[dict[str, Any]]:
        """Copies of a text count once in the ranking, and each in `count`."""
        index, rows = self._index, [at for at, own in enumerate(self._labels_of) if label in own]
        originals = [row for row in rows if row in self._originals]
        numbers = index.typical(originals, self._whole, opinions)
        found = []
        for number, own in index.holders(numbers, rows).items():
            text = index.texts[number]
            one = {"text": text, "count": len(own), "rows": [row + 1 for row in own]}
            if opinions:
                polarity = ("neutral", "positive", "negative")[self._polarity.get(text, 0)]
                one |= {"negated": " " in text.partition(DASH)[2], "polarity": polarity}
            found.append(one)
        return found

    @cached_property
    def _whole(self) -> Counter[int]:
        return self._index.counts(self._originals)

    def _groups(self, grouping: Grouping) -> list[dict[str, Any]]:
        counts: dict[str, Counter[str]] = {name: Counter() for name in grouping.groups}
        for name, labels in zip(grouping.of_rows, self._labels_of, strict=True):
            counts[name].update(labels)
        sizes = Counter(grouping.of_rows)
        return [{"name": name, "rows": sizes[name], "labels": own} for name, own in counts.items()]

    def _scores(self) -> dict[str, Any]:
        validation = self._model.validation
        return {name: validation[name] for name in ("rows", *SCORES) if name in validation}

    def _corrected_totals(self) -> dict[str, dict[str, Any]]:
        given = Counter(label for labels in self._given for label in labels)
        pairs = zip(self._rows, self._given, strict=True)
        others = [row["labels"] for row, own in pairs if not own and row["text"].strip()]
        predicted = Counter(label for labels in others for label in labels)
        estimates, totals = corrected(predicted, len(others), self._model.validation), {}
        for label in dict.fromkeys([*(given + predicted), *estimates]):
            own = estimates.get(label, [predicted[label]])
            share, *ends = ((given[label] + count) / len(self._rows) for count in own)
            totals[label] = {
                **{"count": given[label] + predicted[label], "given": given[label]},
                **{"estimate": round(share * len(self._rows)), "share": share},
                "interval": ends or None,
            }
        return dict(sorted(totals.items(), key=lambda pair: -pair[1]["count"]))

    def _rising_phrases(self) -> list[dict[str, Any]]:
        if not (grouping := next((one for one in self._groupings if one.is_time), None)):
            return []
        last, earlier = grouping.last_period()
        return [
            {"text": self._index.texts[one.phrase], "count": len(one.rows), "before": one.before}
            | {"is_new": not one.before, "related": [self._index.texts[x] for x in one.related]}
            | {"rows": one.rows}
            for one in rising(self._index, last, earlier)
        ]
