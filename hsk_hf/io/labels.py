"""Texts and labels out of a table, with an account of every row that is left out."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from hsk_hf.config import ModelConfig
from hsk_hf.errors import InputError
from hsk_hf.io.headings import find_column, label_columns, listed, match_column, text_columns
from hsk_hf.io.readers import open_table
from hsk_hf.io.table import UNSEEN, cell_of, is_blank
from hsk_hf.io.texts import Places, text_of
from hsk_hf.model.tasks import TASKS
from hsk_hf.model.tasks.base import LabelError, Task
from hsk_hf.options import ReadOptions
from hsk_hf.text.display import label_name
from hsk_hf.text.document import Document

logger = logging.getLogger(__name__)

_YES = {"1", "1.0", "true", "yes", "y", "o"}
_NO = {"0", "0.0", "false", "no", "n", "x"}


@dataclass
class Corpus:
    texts: list[str]
    labels: list[Any]  # As the task reads them.
    skipped: int = 0
    class_order: list[str] = field(default_factory=list)
    task: Task = TASKS[0]
    rows: list[int] = field(default_factory=list, compare=False)  # In the table, from 1.
    separator: str | None = field(default=None, compare=False)  # Between the labels in a cell.

    @property
    def classes(self) -> list[str]:
        """The names of a model's outputs, in the order of a `ClassLabel` if there is one."""
        present = self.task.outputs(self.labels)
        known = set(present)
        return [name for name in self.class_order if name in known] or present

    def take(self, rows: Sequence[int]) -> "Corpus":
        texts, labels = ([column[row] for row in rows] for column in (self.texts, self.labels))
        return Corpus(texts, labels, task=self.task)


def read_corpus(
    source: Any, options: ReadOptions, splits: Sequence[str], task: Task = TASKS[0]
) -> Corpus:
    table = open_table(source, options, splits)
    texts_from = text_columns(table, options)
    labels_from = label_columns(table, options, texts_from)
    if len(labels_from) > 1 and not task.blank_is_answer:
        raise InputError("several label columns need --task multi-label")
    places, texts, cells = [], [], []
    for where, row in table.rows:
        places.append(where)
        texts.append(text_of(table, where, row, texts_from))
        cells.append(_label_cell(f"{table.name}, {where}", row, labels_from))
    try:
        written = [None if cell is UNSEEN else cell for cell in cells]
        separator = task.separator(written, options.label_separator)
        labels = task.read(written, separator)
    except LabelError as error:
        raise InputError(f"{table.name}, {places[error.row]}: {error}") from error
    order = table.class_names.get(labels_from[0], []) if len(labels_from) == 1 else labels_from
    corpus = Corpus(
        [], [], class_order=list(map(label_name, order)), task=task, separator=separator
    )
    lacking = {"text": Places(), "a label": Places()}
    for at, (text, label) in enumerate(zip(texts, labels, strict=True)):
        if not text.strip() or label is None or cells[at] is UNSEEN:
            lacking["a label" if text.strip() else "text"].add(places[at])
        else:
            corpus.texts.append(text)
            corpus.labels.append(label)
            corpus.rows.append(at + 1)
    corpus.skipped = len(texts) - len(corpus.texts)
    for what, found in lacking.items():
        if found.count:
            logger.warning("%s: left out %s without %s", table.name, found, what)
    if not corpus.texts:
        raise InputError(f"{table.name} has no row with both a text and a label")
    logger.info(
        "%s: %d rows, texts from %s and labels from %s",
        *(table.name, len(corpus.texts), listed(texts_from), listed(labels_from)),
    )
    _suggest_task(task, [cell for cell in cells if cell is not UNSEEN], labels_from[0])
    return corpus


def given_labels(
    source: str, documents: Sequence[Document], options: ReadOptions, config: ModelConfig | None
) -> list[list[str]]:
    """The labels that rows already have. With a model's `config`, only those that it knows count.

    A column that `hsk predict` or `hsk discover` wrote holds guesses, unless it is named.
    """
    columns = list(documents[0].other_cells)
    named = [find_column(source, columns, "label", one) for one in options.wanted("label")]
    if not named and {"score", "fit"}.isdisjoint(columns):
        named = [columns[at] for at in [match_column(columns, "label", None)] if at is not None]
    if not named or (config and config.task_type == "regression"):
        return [[] for _ in documents]
    known, mark = config and set(config.labels), options.label_separator
    mark, found = mark or (config and config.label_separator) or "|", []
    for number, document in enumerate(documents, start=1):
        cell = _label_cell(f"{source}, row {number}", document.cells, named)
        is_whole = not isinstance(cell, str) or cell in (known or ())
        parts = cell if isinstance(cell, list) else [cell] if is_whole else cell.split(mark)
        names = [label_name(part) for part in parts if not is_blank(part)]
        found.append(list(dict.fromkeys(x for x in names if not known or x in known)))
    if count := sum(map(bool, found)):
        logger.info("%s: %d rows already have a label in %s", source, count, listed(named))
    return found


def _label_cell(where: str, row: dict[str, Any], columns: list[str]) -> Any:
    """Several columns of 0 and 1 give the names of those that hold a 1."""
    if len(columns) > 1:
        return [column for column in columns if _is_set(where, column, cell_of(row, column))]
    cell = cell_of(row, columns[0])
    if isinstance(cell, dict) and cell:
        field = f"{columns[0]}.{next(iter(cell))}"
        raise InputError(
            f"{where}: the label is a dict; name a field, as in --label-column {field}"
        )
    items = cell if isinstance(cell, list) else [cell]
    if kind := next((type(one) for one in items if isinstance(one, list | dict | bytes)), None):
        raise InputError(f"{where}: the label holds a {kind.__name__}")
    return cell if cell is UNSEEN or not is_blank(cell) else None


def _is_set(where: str, column: str, cell: Any) -> bool:
    said = "0" if is_blank(cell) else str(cell).strip().lower()
    if said not in _YES | _NO:
        raise InputError(f"{where}: {column!r} holds {cell!r:.40}, which is neither 0 nor 1")
    return said in _YES


def _suggest_task(chosen: Task, cells: list[Any], column: str) -> None:
    likely = [task for task in TASKS if task.resembles(cells, column)]
    # The default task comes first, and the others' signs are surer.
    if likely and likely[-1] is not chosen:
        name = likely[-1].name
        logger.warning("the labels look like %s data; if so, pass --task %s", name, name)
