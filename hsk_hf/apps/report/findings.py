"""What `hsk report` does: classify a file's rows, and sum them up as a page and as JSON."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TextIO

from hsk_hf.apps.report.key_phrases import FALSE_ALARMS, PhraseIndex
from hsk_hf.apps.report.masking import mask_personal_data
from hsk_hf.apps.report.opinions import DASH, phrases_in, polarities
from hsk_hf.apps.report.periods import Grouping, groupings_of
from hsk_hf.errors import InputError
from hsk_hf.inference import best_device, classify, load_to_run, parse
from hsk_hf.io.headings import find_heading
from hsk_hf.io.labels import given_labels
from hsk_hf.io.page import answer_row, write_page
from hsk_hf.io.table import BLANK, cell_of
from hsk_hf.io.writers.tables import shown_cell
from hsk_hf.options import ReadOptions
from hsk_hf.saving.loading import PARSER, SavedFiles, explaining
from hsk_hf.saving.locations import RESULTS, SHIPPED_MODEL, find_model, model_name, read_object
from hsk_hf.text.display import progress
from hsk_hf.text.document import Document
from hsk_hf.text.markup import plain_text
from hsk_hf.text.words import copy_groups

SCORES = ("rows", "accuracy", "macro_f1", "micro_f1", "pearson", "mae")
MAX_JUDGED = 3000  # Opinions whose polarity is found, the commonest first.

Json = dict[str, Any]


class ReportOptions(NamedTuple):
    """The flags of `hsk report` that decide what the report holds."""

    model: str | None = None
    by: Sequence[str] = ()
    keep: Sequence[str] = ()
    no_mask: bool = False
    date_order: str | None = None
    time_zone: str | None = None
    dictionary: str | None = None
    evidence_share: float | None = None


class Report:
    """The predictions for the rows of the file `source`, with their phrases and groups.

    A row is reduced to what the page may show as soon as it is classified. Phrases are found in
    that form, so that nothing masked can come back in one.
    """

    def __init__(
        self,
        source: str,
        documents: Iterable[Document],
        read_options: ReadOptions,
        options: ReportOptions,
    ) -> None:
        if not (waiting := deque(documents)):
            raise InputError(f"{source} has no rows")
        self._options, columns = options, list(waiting[0].cells)
        by = [find_heading(source, columns, name, "--by") for name in options.by]
        self._kept = [find_heading(source, columns, name, "--keep") for name in options.keep]
        cells = {name: [cell_of(document.cells, name) for document in waiting] for name in by}
        self._groupings = groupings_of(cells, options.date_order, options.time_zone, self._shown)
        model, tokenizer = load_to_run(options.model)
        self._config, self._validation = model.config, _validation_scores(options.model)
        if read_options.label_column and model.config.task_type == "regression":
            raise InputError("a regression model's report uses no labels; leave out --label-column")
        self._given = given_labels(source, list(waiting), read_options, model.config)
        self._rows: list[Json] = []

        def shown_texts() -> Iterator[str]:
            rows = (waiting.popleft() for _ in range(len(waiting)))  # Frees each row's analysis.
            for document in classify(model, tokenizer, rows, evidence_share=options.evidence_share):
                self._rows.append(self._page_row(document, len(self._rows)))
                yield self._rows[-1]["text"]

        parser = PARSER.load().to(best_device())
        parsed = parse(parser, shown_texts(), "sejong", dictionary=options.dictionary)
        self._index = PhraseIndex(
            [phrase for sentence in document.sentences or () for phrase in phrases_in(sentence)]
            for document in progress("Predicting", parsed, total=len(waiting))
        )
        opinions = [text for text in self._index.texts if DASH in text][:MAX_JUDGED]
        self._polarity = dict(zip(opinions, polarities(opinions), strict=True))
        self._copies = copy_groups(row["text"] for row in self._rows)
        self._originals = set(_first_rows(self._copies))
        self._compared, self._rising = self._trends()

    def summary(self) -> Json:
        """Return the figures of `--json`. Only `totals` heeds the labels that the user gave."""
        members = defaultdict(list)
        for at, row in enumerate(self._rows):
            for label in row["labels"] or [BLANK]:
                members[label].append(at)
        labels = sorted(members, key=lambda label: -len(members[label]))
        if self._config.task_type == "regression":
            labels.sort(key=lambda label: math.inf if label == BLANK else float(label))
        ordered = {label: members[label] for label in labels}
        summary = {
            "rows": len(self._rows),
            "unsure": sum("unsure" in row for row in self._rows),
            "labels": {label: len(rows) for label, rows in ordered.items()},
            "key_phrases": self._typical(ordered, opinions=False),
            "opinions": self._typical(ordered, opinions=True),
            "totals": self._totals(),
            "validation": self._validation,
        }
        if not self._groupings:
            return summary
        groups = {grouping.column: self._groups(grouping) for grouping in self._groupings}
        first = self._groupings[0].column
        return summary | {
            "by": {"column": first, "groups": {x["name"]: x["labels"] for x in groups[first]}},
            "groups": groups[first],
            "columns": [{"column": column, "groups": groups[column]} for column in groups],
            "compared": self._compared,
            "rising": self._rising,
        }

    def write(self, stream: TextIO, title: str, language: str) -> None:
        """Write the page."""
        numbers = [{name: at for at, name in enumerate(x.groups)} for x in self._groupings]

        def complete(at: int, row: Json) -> Json:
            pairs = zip(numbers, self._groupings, strict=True)
            groups = [number_of[grouping.of_rows[at]] for number_of, grouping in pairs]
            more = {"given": self._given[at], "groups": groups, "copy": at not in self._originals}
            return row | {"terms": self._index.rows[at]} | {k: x for k, x in more.items() if x}

        about = {
            "model": model_name(self._options.model),
            "task": self._config.task_type,
            "labels": self._config.labels,
            "range": self._config.value_range,
            "validation": self._validation,
            "by": [[grouping.column, grouping.groups] for grouping in self._groupings],
            "terms": self._index.texts,
            "polarity": [self._polarity.get(text, 0) for text in self._index.texts],
            "compared": self._compared,
            "rising": [phrase | {"rows": None} for phrase in self._rising],
        }
        rows = (complete(at, row) for at, row in enumerate(self._rows))
        write_page("report", stream, rows, lambda: about, self._masked(title), language)

    def _masked(self, text: str) -> str:
        return text if self._options.no_mask else mask_personal_data(text)

    def _shown(self, cell: object) -> str:
        """Return a cell as the page holds it: without markup, and masked."""
        return self._masked(plain_text(shown_cell(cell)))

    def _page_row(self, document: Document, at: int) -> Json:
        """Return all that the page holds of a row. The evidence points into its plain text."""
        cells = {name: self._shown(cell_of(document.cells, name)) for name in self._kept}
        for grouping in self._groupings:
            cell = cell_of(document.cells, grouping.column)
            # A Unix time can look like a resident registration number.
            is_number = str(cell).replace(".", "", 1).isdecimal()
            is_time = is_number and grouping.of_rows[at] in grouping.times
            cells[grouping.column] = str(cell) if is_time else self._shown(cell)
        row = answer_row(document, with_phrases=False)
        return {"evidence": [], **row, "text": self._masked(str(row["text"])), "cells": cells}

    def _totals(self) -> dict[str, Json]:
        """Count each label. A row counts by the labels that the user gave it, if any."""
        given = Counter(label for labels in self._given for label in labels)
        pairs = zip(self._rows, self._given, strict=True)
        guessed = [row["labels"] for row, labels in pairs if not labels and row["text"].strip()]
        counts = given + Counter(label for labels in guessed for label in labels)
        if self._config.task_type != "regression":
            counts.update(dict.fromkeys(self._config.labels, 0))
        totals: dict[str, Json] = {}
        for label, count in counts.most_common():
            share = count / len(self._rows)
            # A model's errors on other rows do not bound its errors on these.
            interval = None if guessed else [share, share]
            totals[label] = {"count": count, "given": given[label], "estimate": count}
            totals[label] |= {"share": share, "interval": interval}
        return totals

    def _typical(self, members: dict[str, list[int]], opinions: bool) -> dict[str, list[Json]]:
        """List each label's phrases. Copies count once in the ranking, and each in `count`."""
        index, whole = self._index, self._index.counts(self._originals)
        total, typical = whole.total(), {}
        for label, rows in members.items():
            originals = [row for row in rows if row in self._originals]
            holders = index.holders(index.typical(originals, whole, total, opinions), rows)
            typical[label] = [self._phrase(*pair, opinions) for pair in holders.items()]
        return typical

    def _phrase(self, number: int, rows: list[int], is_opinion: bool = False) -> Json:
        text = self._index.texts[number]
        phrase = {"text": text, "count": len(rows), "rows": [row + 1 for row in rows]}
        if is_opinion:
            polarity = ("neutral", "positive", "negative")[self._polarity.get(text, 0)]
            phrase |= {"negated": " " in text.partition(DASH)[2], "polarity": polarity}
        return phrase

    def _groups(self, grouping: Grouping) -> list[Json]:
        counts: dict[str, Counter[str]] = {name: Counter() for name in grouping.groups}
        for name, row in zip(grouping.of_rows, self._rows, strict=True):
            counts[name].update(row["labels"] or [BLANK])
        sizes = Counter(grouping.of_rows)
        return [{"name": name, "rows": sizes[name], "labels": counts[name]} for name in counts]

    def _trends(self) -> tuple[Json | None, list[Json]]:
        """Return the periods that were compared, and the phrases that rose in the recent ones."""
        grouping = next((x for x in self._groupings if len(x.times) > 1), None)
        if grouping is None:
            return None, []
        index, period_of = self._index, grouping.of_rows
        # The copies of a text count once in each period.
        distinct = _first_rows(zip(period_of, self._copies, strict=True))
        every = range(len(period_of))

        def within(periods: list[str], rows: Iterable[int]) -> list[int]:
            wanted = set(periods)
            return [row for row in rows if period_of[row] in wanted]

        comparisons = grouping.comparisons(Counter(period_of[row] for row in distinct))
        level = FALSE_ALARMS / len(comparisons)
        results = [
            (x, index.rising(within(x.recent, distinct), within(x.earlier, distinct), level))
            for x in comparisons
        ]
        compared, rising = next((result for result in results if result[1]), results[0])
        holders = index.holders([x.phrase for x in rising], within(compared.recent, every))
        before = index.counts(within(compared.earlier, every))
        return {"column": grouping.column, **compared._asdict()}, [
            self._phrase(phrase, holders[phrase])
            | {"before": before[phrase], "is_new": not before[phrase]}
            | {"related": [index.texts[number] for number in related]}
            for phrase, _, related in rising
        ]


def _first_rows(keys: Iterable[object]) -> list[int]:
    """Return the row in which each key first appears."""
    firsts: dict[object, int] = {}
    for row, key in enumerate(keys):
        firsts.setdefault(key, row)
    return list(firsts.values())


def _validation_scores(model: str | None) -> dict[str, float]:
    """Return a model's saved scores, unless they only tell its agreement with another model."""
    folder = find_model(model or SHIPPED_MODEL)
    with explaining(f"cannot read the scores of {folder}"):
        files = SavedFiles(folder)
        results = read_object(files.path(RESULTS)) if files.has(RESULTS) else {}
    scores = {} if results.get("model_labelled") else results.get("validation", {})
    return {name: scores[name] for name in SCORES if name in scores}
