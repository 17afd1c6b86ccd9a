"""Texts and labels out of a table, with an account of every row that is left out."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from hsk_hf.config import ModelConfig
from hsk_hf.errors import InputError
from hsk_hf.io.dates import names_dates
from hsk_hf.io.guesses import CHECKED, NO, YES, GuessColumn, guess_columns, user_columns
from hsk_hf.io.headings import (
    RATINGS,
    find_column,
    fold,
    listed,
    only_column,
    text_columns,
    usual_label_column,
)
from hsk_hf.io.readers import Data, counted_rows, open_table, refuse_unused_options, text_of
from hsk_hf.io.table import (
    HEAD_ROWS,
    UNSEEN,
    Cells,
    Row,
    Table,
    cell_of,
    is_blank,
    unescape_formula,
)
from hsk_hf.options import ReadOptions
from hsk_hf.text.display import label_name
from hsk_hf.text.document import Document

if TYPE_CHECKING:
    from hsk_hf.model.tasks.base import Task

logger = logging.getLogger(__name__)

_OTHER_INPUTS = ("eval", "unlabeled", "prior")
_TO_CONFIRM = (
    f"put a mark in a column {CHECKED} beside each that is right, "
    "or take them all with --label-column {}"
)


def _tasks() -> Sequence["Task"]:
    from hsk_hf.model.tasks import TASKS  # It imports torch, which `given_labels` does without.

    return TASKS


@dataclass
class Corpus:
    """Labelled texts."""

    texts: list[str]
    labels: list[Any]  # As the task reads them.
    skipped: int = 0
    class_order: list[str] = field(default_factory=list)
    task: "Task" = field(default_factory=lambda: _tasks()[0])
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
    source: Data, options: ReadOptions, splits: Sequence[str], task: "Task | None" = None
) -> Corpus:
    """Return the rows that have a text and a person's label.

    Our own guesses count only if their column is named, or with `--model-labelled`.
    """
    from hsk_hf.model.tasks.base import LabelError

    task = task or _tasks()[0]
    table = open_table(source, options, splits)
    if all(getattr(options, file, None) is None for file in _OTHER_INPUTS):
        refuse_unused_options(table, options)  # With a second file, they may be meant for that.
    texts_from, guesses = text_columns(table, options), guess_columns(table.columns, table.head())
    labels_from = _named_columns(table.name, table.columns, options, guesses)
    if shared := set(labels_from) & set(texts_from):
        raise InputError(f"{table.name}: {shared.pop()!r} cannot be both text and label")
    if len(labels_from) > 1 and not task.blank_is_answer:
        raise InputError("several label columns need --task multi-label")
    if options.label_separator and not task.blank_is_answer:
        raise InputError("--label-separator needs --task multi-label")
    if guesses and not labels_from and getattr(options, "model_labelled", False):
        labels_from = [_latest(guesses).name]
    if labels_from:
        guesses = []
    else:
        labels_from = _default_columns(table, texts_from, guesses)

    places, texts, rows = [], [], []
    needed = {*labels_from, *(column.partition(".")[0] for column in labels_from)}
    for where, row in table.rows:
        places.append(where)
        texts.append(text_of(table, where, row, texts_from))
        rows.append((where, row if guesses else {key: row[key] for key in needed & row.keys()}))
    cells, labels_from = _label_cells(table.name, rows, labels_from, guesses)
    try:
        written = [None if cell is UNSEEN else cell for cell in cells]
        separator = task.separator(written, options.label_separator)
        labels = task.read(written, separator)
    except LabelError as error:
        raise InputError(f"{table.name}, {places[error.row]}: {error}") from error

    is_one_hot = len(labels_from) > 1 and not guesses
    order = labels_from if is_one_hot else table.class_names.get(labels_from[0], [])
    corpus = Corpus(
        [], [], class_order=list(map(label_name, order)), task=task, separator=separator
    )
    lacking: dict[str, list[str]] = {"text": [], "a label": []}
    for at, (text, label) in enumerate(zip(texts, labels, strict=True)):
        if not text.strip() or label is None or cells[at] is UNSEEN:
            lacking["a label" if text.strip() else "text"].append(places[at])
        else:
            corpus.texts.append(text)
            corpus.labels.append(label)
            corpus.rows.append(at + 1)
    corpus.skipped = len(texts) - len(corpus.texts)
    if guesses and not corpus.texts:
        name = _latest(guesses).name
        raise InputError(
            f"{table.name}: the column {name!r} holds hsk's own guesses, and no row shows that "
            f"a person corrected or confirmed it; {_TO_CONFIRM.format(name)}"
        )
    for what, left_out in lacking.items():
        if left_out:
            logger.warning("%s: left out %s without %s", table.name, counted_rows(left_out), what)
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
    """Return the labels that a person gave each row. Our own guesses count only if they are named.

    With a model's `config`, only the labels that it knows count.
    """
    columns = list(documents[0].cells)
    guesses = guess_columns(columns, [document.cells for document in documents[:HEAD_ROWS]])
    if labels_from := _named_columns(source, columns, options, guesses):
        guesses = []
    else:
        # Stars are labels only for a model whose classes they are.
        other_matters = ("score",) if config else RATINGS
        usual = {
            heading: name
            for heading, name in user_columns(columns, guesses).items()
            if heading != documents[0].text_column and fold(name) not in other_matters
        }
        labels_from = [column] if (column := usual_label_column(usual)) else []
    if not (labels_from or guesses) or (config and config.task_type == "regression"):
        return [[] for _ in documents]
    rows = [(f"row {number}", document.cells) for number, document in enumerate(documents, 1)]
    cells, labels_from = _label_cells(source, rows, labels_from, guesses)
    known = set(config.labels) if config else set()
    mark, given = options.label_separator or (config and config.label_separator) or "|", []
    for cell in cells:
        is_whole = not isinstance(cell, str) or cell in known
        parts = cell if isinstance(cell, list) else [cell] if is_whole else cell.split(mark)
        names = [label_name(part) for part in parts if not is_blank(part)]
        given.append(list(dict.fromkeys(name for name in names if not known or name in known)))
    if count := sum(map(bool, given)):
        logger.info("%s: %d rows already have a label in %s", source, count, listed(labels_from))
    return given


def _named_columns(
    source: str, columns: list[str], options: ReadOptions, guesses: list[GuessColumn]
) -> list[str]:
    named = [find_column(source, columns, "label", name) for name in options.wanted("label")]
    if taken := [column.name for column in guesses if column.name in named]:
        logger.warning("%s: hsk's own guesses in %r count as labels", source, taken[0])
    return named


def _default_columns(table: Table, texts: list[str], guesses: list[GuessColumn]) -> list[str]:
    """Return the user's label column: one with a usual name, or else the only one that is left."""
    others = user_columns(table.columns, guesses)
    others = {heading: name for heading, name in others.items() if heading not in texts}
    if column := usual_label_column(others):
        return [column]
    column = only_column([heading for heading in others if heading not in table.inherited])
    head = table.head()
    if not guesses and column and _holds_dates(column, head):
        raise InputError(
            f"{table.name} has no labels, only the dates in {column!r}; label some rows with "
            "hsk label, or pass --label-column if those are the labels"
        )
    if not guesses:
        return [column or find_column(table.name, table.columns, "label", None)]
    classes = _latest(guesses).classes(head)
    shared = sum(label_name(row.get(column)) in classes for row in head) if column else 0
    return [column] if column and 2 * shared > len(head) else []


def _holds_dates(column: str, rows: Sequence[Cells]) -> bool:
    """A date has four digits or more. Its heading alone may be chance, as in 스타일."""
    dated = sum(sum(map(str.isdecimal, str(row.get(column)))) >= 4 for row in rows)
    return names_dates(column) and 2 * dated > len(rows)


def _latest(guesses: list[GuessColumn]) -> GuessColumn:
    return min(guesses, key=lambda column: len(column.name))


def _label_cells(
    source: str, rows: list[Row], columns: list[str], guesses: list[GuessColumn]
) -> tuple[list[Any], list[str]]:
    """Return each row's label cell, or `UNSEEN`, and the columns that the cells came from.

    A corrected or confirmed guess goes before the label in the user's own `columns`.
    """
    cells = [
        _label_cell(f"{source}, {where}", row, columns) if columns else UNSEEN
        for where, row in rows
    ]
    for guess in sorted(guesses, key=lambda column: -len(column.name)):
        edits = [
            _label_cell(f"{source}, {where}", {guess.name: guess.label(row)}, [guess.name])
            for where, row in rows
        ]
        if all(edit is UNSEEN for edit in edits):
            continue
        classes = guess.classes(row for _, row in rows)
        if classes.isdisjoint(label_name(cell) for cell in cells if not is_blank(cell)):
            cells, columns = edits, [guess.name]  # The user's column is another matter, as stars.
        else:
            cells = [old if new is UNSEEN else new for old, new in zip(cells, edits, strict=True)]
            columns = [guess.name, *columns]
    if guesses and 0 < (count := sum(cell is UNSEEN for cell in cells)) < len(cells):
        advice = _TO_CONFIRM.format(_latest(guesses).name)
        logger.warning("%s: %d rows hold only hsk's own guess; %s", source, count, advice)
    return cells, columns or [guesses[0].name]


def _label_cell(where: str, row: Cells, columns: list[str]) -> Any:
    """Return a row's label cell. Several columns of 0 and 1 give the names of those with a 1."""
    if len(columns) > 1:
        return [column for column in columns if _is_set(where, column, cell_of(row, column))]
    cell = cell_of(row, columns[0])
    if isinstance(cell, dict) and cell:
        field = f"{columns[0]}.{next(iter(cell))}"
        raise InputError(
            f"{where}: the label is a dict; name a field, as in --label-column {field}"
        )
    for item in cell if isinstance(cell, list) else [cell]:
        if isinstance(item, list | dict | bytes):
            raise InputError(f"{where}: the label holds a {type(item).__name__}")
    if isinstance(cell, str):
        cell = unescape_formula(cell)
    return cell if cell is UNSEEN or not is_blank(cell) else None


def _is_set(where: str, column: str, cell: object) -> bool:
    flag = "0" if is_blank(cell) else str(cell).strip().lower()
    if flag not in YES | NO:
        raise InputError(f"{where}: {column!r} holds {cell!r:.40}, which is neither 0 nor 1")
    return flag in YES


def _suggest_task(chosen: "Task", cells: list[Any], column: str) -> None:
    likely = [task for task in _tasks() if task.resembles(cells, column)]
    # The default task comes first, and the others' signs are surer.
    if likely and likely[-1] is not chosen:
        name = likely[-1].name
        logger.warning("the labels look like %s data; if so, pass --task %s", name, name)


MAX_NAMES = 100
_IN_KOREAN = {"positive": "긍정", "negative": "부정", "neutral": "중립"}


class Name(NamedTuple):
    label: str
    description: str = ""

    @classmethod
    def of(cls, written: str) -> "Name":
        """Read `NAME` or `NAME: WORDS`. The colon of a time or a ratio, as in 10:30, is text."""
        label, *description = re.split(r"=|(?<!\d)[:：]|[:：](?!\d)", written, maxsplit=1)
        if not label.strip():
            raise InputError(f"the name {written!r:.40} is blank; write NAME or NAME: WORDS")
        return cls(label_name(label), "".join(description).strip())

    @property
    def words(self) -> str:
        """The label and its description, as the words that are embedded."""
        label = _IN_KOREAN.get(self.label.lower(), self.label)
        return " ".join(re.findall(r"[^\W_]+", f"{label} {self.description}"))

    @property
    def is_korean(self) -> bool:
        return bool(re.search("[가-힣]", self.words))


def read_names(written: Sequence[str]) -> list[Name]:
    """Read the values of `--name`, which must differ."""
    names = list(map(Name.of, written))
    labels = [name.label for name in names]
    if twice := [label for label in labels if labels.count(label) > 1]:
        raise InputError(f"the name {twice[0]} is given twice")
    if len(names) > MAX_NAMES:
        raise InputError(f"there are {len(names)} names; the limit is {MAX_NAMES}")
    return names
