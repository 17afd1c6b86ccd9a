"""Texts and labels out of a table, with an account of every row that is left out."""

import logging
import random
import statistics
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from hsk_hf.data.columns import find_column
from hsk_hf.data.copies import copy_groups
from hsk_hf.data.options import ReadOptions
from hsk_hf.data.tables import Table, is_blank, open_table
from hsk_hf.errors import InputError
from hsk_hf.text.words import check_text

logger = logging.getLogger(__name__)

TRAINING_SPLITS = ("train",)
EVALUATION_SPLITS = ("test", "validation", "dev")
VALIDATION_SHARE = 0.1
MAX_VALIDATION_ROWS = 3000


@dataclass
class Corpus:
    texts: list[str]
    labels: list[str]
    skipped: int = 0
    class_order: list[str] = field(default_factory=list)

    @property
    def classes(self) -> list[str]:
        """In the order of a `ClassLabel`; else sorted, whole numbers by their value."""
        present = set(self.labels)
        if self.class_order:
            return [name for name in self.class_order if name in present]
        if all(name.removeprefix("-").isdecimal() for name in present):
            return sorted(present, key=lambda name: (int(name), name))
        return sorted(present)

    def take(self, rows: Sequence[int]) -> "Corpus":
        return Corpus([self.texts[row] for row in rows], [self.labels[row] for row in rows])


def read_corpus(source: Any, options: ReadOptions, splits: Sequence[str]) -> Corpus:
    table = open_table(source, options, splits)
    text_column = find_column(table.name, table.columns, "text", options.text_column)
    label_column = find_column(table.name, table.columns, "label", options.label_column)
    corpus = Corpus([], [], class_order=table.class_names.get(label_column, []))
    lacking = defaultdict(list)
    for where, row in table.rows:
        text = _text(table, where, row.get(text_column))
        label = _string(table, where, "label", row.get(label_column)).strip()
        if not text.strip() or not label:
            lacking["a label" if text.strip() else "text"].append(where)
        else:
            corpus.texts.append(text)
            corpus.labels.append(unicodedata.normalize("NFC", label))
    for what, places in lacking.items():
        corpus.skipped += len(places)
        logger.warning("%s: left out %s without %s", table.name, _count(places), what)
    if not corpus.texts:
        raise InputError(f"{table.name} has no row with both a text and a label")
    logger.info(
        "%s: %d rows, texts from %r and labels from %r",
        *(table.name, len(corpus.texts), text_column, label_column),
    )
    return corpus


def read_texts(
    source: Any, options: ReadOptions, splits: Sequence[str]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Stream each row's text and its other cells. A row without text keeps its place."""
    table = open_table(source, options, splits)
    column = find_column(table.name, table.columns, "text", options.text_column)

    def rows() -> Iterator[tuple[str, dict[str, Any]]]:
        lacking = []
        for where, row in table.rows:
            text = _text(table, where, row.pop(column, None))
            if not text.strip():
                lacking.append(where)
            yield text, dict.fromkeys(name for name in table.columns if name != column) | row
        if lacking:
            logger.warning("%s: found %s without text", table.name, _count(lacking))

    return rows()


def hold_out(corpus: Corpus, seed: int) -> tuple[list[int], list[int]]:
    """The rows to train on, and a stratified validation slice.

    Copies of a text stay on one side, and every class keeps a row to train on.
    """
    share = min(VALIDATION_SHARE, MAX_VALIDATION_ROWS / len(corpus.texts))
    sizes = Counter(corpus.labels)
    left = sizes.copy()
    held: set[int] = set()

    def hold(group: list[int]) -> None:
        taken = Counter(corpus.labels[row] for row in group)
        if all(left[label] > count for label, count in taken.items()):
            left.subtract(taken)
            held.update(group)

    draw = random.Random(seed)
    for label, groups in _copies_by_class(corpus).items():
        quota = min(max(1, round(share * sizes[label])), sizes[label] - 1)
        drawn = draw.sample(groups, min(quota, len(groups)))
        for group in drawn:
            if sizes[label] - left[label] + len(group) <= quota:
                hold(group)
        if drawn and left[label] == sizes[label]:
            hold(min(groups, key=len))  # Better a few rows too many than a class unvalidated.
    return [row for row in range(len(corpus.texts)) if row not in held], sorted(held)


def folds(corpus: Corpus, count: int, seed: int) -> list[int]:
    """Each row's fold, from 0. Folds are stratified, and copies of a text share one.

    A fold is empty only if the corpus has fewer than `count` different texts.
    """
    fold_of = [0] * len(corpus.texts)
    totals = [0] * count
    draw = random.Random(seed)
    for groups in _copies_by_class(corpus).values():
        draw.shuffle(groups)
        of_class = [0] * count
        for group in sorted(groups, key=len, reverse=True):
            *_, fold = min(zip(of_class, totals, range(count), strict=True))
            of_class[fold] += len(group)
            totals[fold] += len(group)
            for row in group:
                fold_of[row] = fold
    return fold_of


def _copies_by_class(corpus: Corpus) -> dict[str, list[list[int]]]:
    """The rows of each group of copies, filed under the label that most of them have."""
    groups = defaultdict(list)
    for row, number in enumerate(copy_groups(corpus.texts)):
        groups[number].append(row)
    by_class = defaultdict(list)
    for rows in groups.values():
        by_class[statistics.mode(corpus.labels[row] for row in rows)].append(rows)
    return by_class


def _text(table: Table, where: str, cell: object) -> str:
    return check_text(_string(table, where, "text", cell), f"{table.name}, {where}: the text")


def _string(table: Table, where: str, role: str, cell: object) -> str:
    if isinstance(cell, list | dict | bytes):
        raise InputError(f"{table.name}, {where}: the {role} is a {type(cell).__name__}")
    return cell if isinstance(cell, str) else "" if is_blank(cell) else str(cell)


def _count(places: list[str]) -> str:
    shown = ", ".join(places[:3]) + (", ..." if len(places) > 3 else "")
    return f"{len(places)} row{'s' * (len(places) > 1)} ({shown})"
