"""Groups in a file without labels, or classes from their names alone: what `hsk discover` does."""

import logging
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypedDict

import numpy as np

from hsk_hf.apps.discover.grouping import ROWS_PER_GROUP, Assignment, assign
from hsk_hf.apps.discover.wording import subjects_of_doubtful, typical_words, without_boilerplate
from hsk_hf.errors import InputError
from hsk_hf.io.guesses import CHECKED, GUESS
from hsk_hf.io.labels import Name
from hsk_hf.io.writers.tables import out_of_the_way
from hsk_hf.text.document import Document
from hsk_hf.text.markup import plain_text
from hsk_hf.text.words import copy_groups
from hsk_hf.training.unlabeled import Pool

logger = logging.getLogger(__name__)

REST = "기타"
MIN_ROWS, MIN_SPLIT_ROWS = 20, 4
MAX_TOPICS = 100
SAMPLE_ROWS = 10_000  # The groups are found in so many texts, and the others are assigned to them.
# Below these cosines to the nearest texts, a name that no text holds is refused, or warned of.
UNKNOWN, UNLIKE = 0.1, 0.3
NAME_WORDS, EXAMPLES = 3, 3
TRAINING_ROWS = 10_000  # More of the model's own guesses teach it nothing.


class Group(TypedDict):
    name: str
    rows: int
    words: list[str]
    examples: list[str]


class Discovery(NamedTuple):
    labels: list[str | None]  # For each row. One without a text has none.
    fits: list[float]  # How clearly it belongs there, from 0 to 1. The rest has 0.
    groups: list[Group]

    def records(self, documents: Sequence[Document]) -> Iterator[dict[str, object]]:
        """Yield each row with its label, and a copy by which a corrected label can be told."""
        for document, label, fit in zip(documents, self.labels, self.fits, strict=True):
            ours = {"text": document.text, "label": label, "fit": round(fit, 2)}
            ours |= {CHECKED: None, GUESS: label}
            yield out_of_the_way(document.other_cells, ours) | ours

    def train(self, texts: Sequence[str], folder: str, overwrite: bool, seed: int) -> None:
        """Train and save a model that gives these labels."""
        import pandas

        from hsk_hf.training.recipe import train

        rows = [(text, label) for text, label in zip(texts, self.labels, strict=True) if label]
        drawn = random.Random(seed).sample(rows, min(len(rows), TRAINING_ROWS))
        table = pandas.DataFrame(drawn, columns=["text", "label"])
        train(table, folder, overwrite=overwrite, seed=seed, model_labelled=True)
        logger.info("saved the model to %s; label some rows to learn how good it is", folder)


def discover(
    texts: Sequence[str], names: Sequence[Name] = (), topics: int | None = None, seed: int = 42
) -> Discovery:
    """Group the texts, or give each one of `names`. Copies count once, and share their label.

    Non-answers, and texts that fit no group, get the label `REST`.
    """
    _check_options(names, topics)
    if len(names) > 2:
        names = [name for name in names if name != Name(REST)]
    distinct, places = _distinct(texts, seed)
    subjects = subjects_of_doubtful(distinct)
    count = len(names) or topics or 2
    needed = max(MIN_ROWS, ROWS_PER_GROUP * count)
    rows = [row for row in range(len(distinct)) if row not in subjects]
    if len(rows) < max(needed, len(distinct) / 4):  # The file's answers are mostly of that form.
        subjects = {row: subject for row, subject in subjects.items() if not subject}
        rows = [row for row in range(len(distinct)) if row not in subjects]
    if len(rows) < needed:
        raise InputError(
            f"too few rows: {count} groups need {needed} different texts, not {len(rows)}"
            + ", beside non-answers" * bool(subjects)
        )
    pool = Pool([distinct[row] for row in rows[:SAMPLE_ROWS]])
    if names:
        _check_names(pool, names)
    assignment = assign(pool, rows[:SAMPLE_ROWS], distinct, subjects, names, topics, seed)
    discovery = _described(distinct, places, assignment, [name.label for name in names])
    used = set(discovery.labels)
    if unused := [name.label for name in names if name.label not in used]:
        logger.warning("no row matches these names: %s", ", ".join(unused))
    return discovery


def split_group(texts: Sequence[str], seed: int = 42) -> Discovery:
    """Split a group's texts into two groups, without a rest."""
    distinct, places = _distinct(texts, seed)
    if len(distinct) < MIN_SPLIT_ROWS:
        raise InputError(f"a split needs {MIN_SPLIT_ROWS} different texts, not {len(distinct)}")
    pool = Pool(distinct[:SAMPLE_ROWS])
    halves = assign(pool, range(len(pool)), distinct, {}, (), 2, seed)
    return _described(distinct, places, halves._replace(is_rest=np.zeros(len(distinct), bool)), [])


def _distinct(texts: Sequence[str], seed: int) -> tuple[list[str], list[int | None]]:
    """Return the different texts, shuffled and cleaned, and each row's place among them."""
    copies = copy_groups(texts)
    plain = {number: plain_text(text) for number, text in zip(copies, texts, strict=True)}
    order = [number for number, text in plain.items() if text.strip()]
    random.Random(seed).shuffle(order)
    places = {number: place for place, number in enumerate(order)}
    return without_boilerplate([plain[number] for number in order]), list(map(places.get, copies))


def _check_options(names: Sequence[Name], topics: int | None) -> None:
    if names and topics not in (None, len(names)):
        raise InputError("with --name the groups are those names; leave out --topics")
    if len(names) == 1:
        raise InputError("names are told from each other, so give at least two")
    if topics is not None and not 2 <= topics <= MAX_TOPICS:
        raise InputError(f"--topics must lie between 2 and {MAX_TOPICS}, not {topics}")


def _check_names(pool: Pool, names: Sequence[Name]) -> None:
    """Refuse a name that matches no text, and warn of one that matches none closely."""
    for name, nearness in zip(names, pool.nearness(names), strict=True):
        is_held = any(word in text for word in name.words.split() for text in pool.texts)
        advice = f"add Korean words that its texts would use, as in '{name.label}: WORD, WORD'"
        if not name.is_korean or (nearness < UNKNOWN and not is_held):
            raise InputError(f"the name {name.label} matches nothing; {advice}")
        if nearness < UNLIKE and not is_held:
            logger.warning("the name %s matches nothing closely; %s", name.label, advice)


def _described(
    texts: list[str], places: list[int | None], assignment: Assignment, names: list[str]
) -> Discovery:
    """Name the groups of the different `texts`, and hand their labels on to the file's rows."""
    rest = names.index(REST) if REST in names else -1
    chosen = np.where(assignment.is_rest, rest, assignment.groups).tolist()
    fits = np.where(assignment.is_rest, 0, assignment.fits).tolist()
    sizes = Counter(chosen[place] for place in places if place is not None)
    order = sorted(sizes, key=lambda group: (group == rest, -sizes[group], group))
    members: dict[int, list[int]] = {group: [] for group in order}
    for row, group in enumerate(chosen):
        members[group].append(row)
    words = typical_words({group: [texts[row] for row in members[group]] for group in order})
    titles = dict(enumerate(names)) | {rest: REST}
    for number, group in enumerate(order, 1):
        title = "·".join(words[group][:NAME_WORDS])
        is_free = title and title not in titles.values()
        titles.setdefault(group, title if is_free else f"{title} {number}".strip())
    copies, groups = Counter(places), []
    for group, rows in members.items():
        rows.sort(key=lambda row: -(copies[row] if group == rest else assignment.typicality[row]))
        examples = [texts[row] for row in rows[:EXAMPLES]]
        groups.append(
            Group(name=titles[group], rows=sizes[group], words=words[group], examples=examples)
        )
    labels = [None if place is None else titles[chosen[place]] for place in places]
    return Discovery(labels, [0.0 if place is None else fits[place] for place in places], groups)
