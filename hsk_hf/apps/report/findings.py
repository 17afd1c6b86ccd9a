"""What `hsk report` does: classify a file's rows, and sum them up as a page and as JSON."""

import logging
import math
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TextIO

from hsk_hf.apps.opinions.finder import OpinionFinder, OpinionOptions
from hsk_hf.apps.report.analysis import Json, TextAnalysis
from hsk_hf.apps.report.masking import mask_personal_data
from hsk_hf.apps.report.periods import Grouping, groupings_of
from hsk_hf.apps.report.totals import KOREAN_LABELS, CheckedSample, Total, count_labels
from hsk_hf.errors import InputError
from hsk_hf.inference import classify, load_to_run
from hsk_hf.io.headings import find_heading
from hsk_hf.io.labels import given_labels
from hsk_hf.io.page import answer_row, write_page
from hsk_hf.io.readers import Data
from hsk_hf.io.table import BLANK, cell_of
from hsk_hf.io.writers.tables import shown_cell
from hsk_hf.options import ReadOptions
from hsk_hf.saving.loading import SavedFiles, explaining
from hsk_hf.saving.locations import RESULTS, SHIPPED_MODELS, find_model, model_name, read_object
from hsk_hf.text.display import progress
from hsk_hf.text.document import Document
from hsk_hf.text.markup import plain_text

logger = logging.getLogger(__name__)

SCORES = ("rows", "accuracy", "macro_f1", "micro_f1", "pearson", "mae")
NEWS = "news-topics"
TRIAL_ROWS, TRIAL_CHARACTERS = 50, 200  # Of the texts by which a shipped model is chosen.


class ReportOptions(NamedTuple):
    """The flags of `hsk report` that decide what the report holds."""

    model: str | None = None
    by: Sequence[str] = ()
    period: str | None = None
    opinions: OpinionOptions = OpinionOptions()
    checked: "Data | None" = None
    keep: Sequence[str] = ()
    no_mask: bool = False
    date_order: str | None = None
    time_zone: str | None = None
    evidence_share: float | None = None


class Report:
    """The predictions for the rows of the file `source`, with their opinions and groups.

    A row is reduced to what the page may show as soon as it is classified. Opinions and phrases
    are found in that form, so that nothing masked can come back in one.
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
        self._groupings = groupings_of(
            cells, options.date_order, options.time_zone, self._shown, options.period
        )
        texts = [document.text for document in waiting]
        shown = [self._masked(plain_text(text)) for text in texts]
        foreign = _foreign_shares(texts)
        suited = min(foreign, key=foreign.__getitem__)
        if not options.model:
            logger.info(
                "of the shipped models, %s suits these texts; --model names another", suited
            )
        self._name = options.model or str(SHIPPED_MODELS[suited])
        model, tokenizer = load_to_run(self._name)
        # News praises and blames nothing, so its page shows opinions only if aspects are asked for.
        is_news = foreign[NEWS] < min(foreign["sentiment"], 0.5)
        self._shows_opinions = not is_news or bool(
            options.opinions.aspect or options.opinions.aspect_model
        )
        finder = OpinionFinder(options.opinions)
        self._config, self._validation = model.config, _validation_scores(self._name)
        if read_options.label_column and model.config.task_type == "regression":
            raise InputError("a regression model's report uses no labels; leave out --label-column")
        given = given_labels(source, list(waiting), read_options, model.config)
        self._given = {row: labels for row, labels in enumerate(given) if labels}
        self._checked = None
        if options.checked is not None:
            self._checked = CheckedSample(options.checked, read_options, model, texts, shown, given)
            self._given |= self._checked.labels

        self._rows: list[dict[str, Any]] = []
        rows = (waiting.popleft() for _ in texts)  # Frees each row's analysis.
        answers = classify(model, tokenizer, rows, evidence_share=options.evidence_share)
        for at, document in enumerate(progress("Predicting", answers, total=len(texts))):
            answer = answer_row(document, with_phrases=False)
            self._rows.append(answer | {"text": shown[at], "cells": self._cells(document, at)})
            if self._checked:
                self._checked.add_answer(at, document.scores)
        time = next((grouping for grouping in self._groupings if grouping.times), None)
        self._analysis = TextAnalysis(shown, finder, time)

    def summary(self) -> Json:
        """Return the figures of `--json`. Only `totals` heeds the labels that a person gave."""
        members = defaultdict(list)
        for at, row in enumerate(self._rows):
            for label in row["labels"] or [BLANK]:
                members[label].append(at)
        labels = sorted(members, key=lambda label: -len(members[label]))
        if self._config.task_type == "regression":
            labels.sort(key=lambda label: math.inf if label == BLANK else float(label))
        summary = {
            "rows": len(self._rows),
            "unsure": sum("unsure" in row for row in self._rows),
            "labels": {label: len(members[label]) for label in labels},
            "totals": self._totals(),
            "checked": len(self._checked.labels) if self._checked else 0,
            "validation": self._validation,
            **self._analysis.summary({label: members[label] for label in labels}),
        }
        if not self._groupings:
            return summary
        columns = [{"column": x.column, "groups": self._groups(x)} for x in self._groupings]
        first, groups = self._groupings[0].column, self._groups(self._groupings[0])
        return summary | {
            "by": {"column": first, "groups": {x["name"]: x["labels"] for x in groups}},
            "groups": groups,
            "columns": columns,
            **self._analysis.trends(),
        }

    def write(self, stream: TextIO, title: str, language: str) -> None:
        """Write the page, whose data selection.js describes."""
        numbers = [{name: at for at, name in enumerate(x.groups)} for x in self._groupings]
        analysis, analysed = self._analysis.page_data(self._shows_opinions)

        def complete(at: int, row: Json) -> Json:
            if (given := self._given.get(at)) is not None:
                # The model's evidence is for its own labels.
                row = row if given == row["labels"] else {x: row[x] for x in ("text", "cells")}
                row = row | {"labels": given, "given": True, "unsure": None}
            pairs = zip(numbers, self._groupings, strict=True)
            groups = [number_of[grouping.of_rows[at]] for number_of, grouping in pairs]
            return row | {"groups": groups} | analysed.get(at, {})

        about = {
            "model": model_name(self._name),
            "task": self._config.task_type,
            "labels": self._config.labels,
            "korean_labels": KOREAN_LABELS,
            "range": self._config.value_range,
            "validation": self._validation,
            "columns": [
                {"name": x.column, "groups": x.groups, "period": x.period}
                | {"times": list(x.times.values())}
                for x in self._groupings
            ],
            "checked": self._checked
            and {
                "rows": len(self._checked.labels),
                "is_learned": self._checked.is_learned,
                "totals": self._totals(),
            },
            "aspects_are_named": bool(self._options.opinions.aspect),
            **analysis,
        }
        rows = (complete(at, row) for at, row in enumerate(self._rows))
        write_page("report", stream, rows, lambda: about, self._masked(title), language)

    def _masked(self, text: str) -> str:
        return text if self._options.no_mask else mask_personal_data(text)

    def _shown(self, cell: object) -> str:
        """Return a cell as the page holds it: without markup, and masked."""
        return self._masked(plain_text(shown_cell(cell)))

    def _cells(self, document: Document, at: int) -> dict[str, str]:
        cells = {name: self._shown(cell_of(document.cells, name)) for name in self._kept}
        for grouping in self._groupings:
            cell = cell_of(document.cells, grouping.column)
            # A Unix time can look like a resident registration number.
            is_number = str(cell).replace(".", "", 1).isdecimal()
            is_time = is_number and grouping.of_rows[at] in grouping.times
            cells[grouping.column] = str(cell) if is_time else self._shown(cell)
        return cells

    def _totals(self) -> dict[str, Total]:
        """Count each label. A row counts by the labels that a person gave it, if any."""
        labels = [self._given.get(at, row["labels"]) for at, row in enumerate(self._rows)]
        is_exact = all(at in self._given for at, x in enumerate(self._rows) if x["text"].strip())
        names = () if self._config.task_type == "regression" else self._config.labels
        totals = count_labels(labels, self._given.values(), names, is_exact)
        if self._checked and not is_exact:
            self._checked.correct(totals, labels)
        return totals

    def _groups(self, grouping: Grouping) -> list[Json]:
        counts: dict[str, Counter[str]] = {name: Counter() for name in grouping.groups}
        for name, row in zip(grouping.of_rows, self._rows, strict=True):
            counts[name].update(row["labels"] or [BLANK])
        sizes, aspects = Counter(grouping.of_rows), self._analysis.aspects_by_group(grouping)
        return [
            {"name": name, "rows": sizes[name], "labels": counts[name], "aspects": aspects[name]}
            for name in counts
        ]


def _foreign_shares(texts: Sequence[str]) -> dict[str, float]:
    """Return, for each shipped classifier, the share of some of the texts that it cannot judge."""
    trial = [text[:TRIAL_CHARACTERS] for text in texts[:: math.ceil(len(texts) / TRIAL_ROWS)]]
    shares = {}
    for name in (NEWS, "sentiment"):
        answers = classify(*load_to_run(SHIPPED_MODELS[name]), trial, labels_only=True)
        shares[name] = sum(x.unsure_reason not in (None, "close") for x in answers) / len(trial)
    return shares


def _validation_scores(model: str) -> dict[str, float]:
    """Return a model's saved scores, unless they only tell its agreement with another model."""
    folder = find_model(model)
    with explaining(f"cannot read the scores of {folder}"):
        files = SavedFiles(folder)
        results = read_object(files.path(RESULTS)) if files.has(RESULTS) else {}
    scores = {} if results.get("model_labelled") else results.get("validation", {})
    return {name: scores[name] for name in SCORES if name in scores}
