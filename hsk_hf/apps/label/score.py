"""What the model learns from, how good it is, and whether more labels are worth the work."""

import itertools
import math
from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple, TypedDict

from scipy.stats import binomtest

from hsk_hf.apps.label.choices import Choices
from hsk_hf.io.labels import Name

MIN_JUDGED = 10
FIRST_POINT = 25  # Of the learning curve. Every second point has twice as many labels.
# More labels are worth the work while NEXT_LABELS of them should gain WORTHWHILE_GAIN.
NEXT_LABELS, WORTHWHILE_GAIN, MIN_LABELS = 100, 0.005, 100
GAIN_PER_CHANGE = 0.2  # Of the guesses that a doubling changes, about this share is the net gain.

Classes = tuple[int, ...]  # A row's, sorted.
Guesses = Mapping[int, Classes]  # By group.
Share = dict[str, float]  # With the ends of its interval, and the rows that it is a share of.


class Lesson(NamedTuple):
    """All that a fit depends on. `State` and `Choices` describe the fields that it shares."""

    classes: dict[int, Name]
    labels: dict[int, list[int]]  # In the order in which they were first given.
    sample: dict[int, int]
    confirmed: set[int]
    examples: dict[int, list[int]]  # Groups, by class.
    made_at: dict[int, int]

    @classmethod
    def of(cls, choices: Choices) -> "Lesson":
        state = choices.state
        # A file's own labels came all at once, and may be sorted, so they take the random order.
        labelled = [group for group in choices.order if group in state.labels]
        labelled.sort(key=state.first_labelled_by.__getitem__)
        wanted = {x for number in state.classes for x in state.examples.get(number, ())}
        groups = {x: group for group, x in choices.checksums.items() if x in wanted}
        examples = {
            number: [groups[x] for x in members if x in groups]
            for number, members in state.examples.items()
        }
        labels = {group: state.labels[group] for group in labelled}
        made_at = {number: min(state.made_at[number], len(labels)) for number in state.classes}
        confirmed = state.confirmed & labels.keys()
        return cls(dict(state.classes), labels, choices.sample(), confirmed, examples, made_at)

    @property
    def effort(self) -> int:
        """The labels that were given one by one. Those that the model was sure of teach little."""
        return len(self.labels) - len(self.confirmed)

    def first(self, count: int) -> "Lesson":
        """Return the lesson as it stood after `count` labels that were given one by one."""
        given = (pair for pair in self.labels.items() if pair[0] not in self.confirmed)
        labels = dict(itertools.islice(given, count))
        sample = {group: rows for group, rows in self.sample.items() if group in labels}
        return self._replace(labels=labels, sample=sample, confirmed=set())


class Score(TypedDict):
    accuracy: Share
    classes: dict[int, dict[str, Share | None]]  # Each one's recall and precision.


def accuracy(guesses: Guesses, targets: Guesses, sample: Collection[int]) -> Share:
    """Return the share of the sample whose guess is wholly right, with its 95% Wilson interval."""
    return _share(sum(guesses.get(group) == targets[group] for group in sample), len(sample))


def score(guesses: Guesses, targets: Guesses, lesson: Lesson) -> Score | None:
    """Return the accuracy on the random sample, and each class's recall and precision there."""
    if len(sample := lesson.sample) < MIN_JUDGED:
        return None
    true = Counter(number for group in sample for number in targets[group])
    said = Counter(number for group in sample for number in guesses[group])
    both = Counter(x for group in sample for x in targets[group] if x in guesses[group])
    classes = {
        number: {
            "recall": _share(both[number], true[number]) if true[number] else None,
            "precision": _share(both[number], said[number]) if said[number] else None,
        }
        for number in lesson.classes
    }
    return {"accuracy": accuracy(guesses, targets, sample), "classes": classes}


def _share(hits: int, rows: int) -> Share:
    low, high = binomtest(hits, rows).proportion_ci(method="wilson")
    return {"share": hits / rows, "low": float(low), "high": float(high), "rows": rows}


def point_sizes(most: int) -> list[int]:
    """Return the numbers of labels at which the curve has points, and the first one past `most`."""
    sizes = [FIRST_POINT]
    while sizes[-1] <= most:
        sizes.append(round(FIRST_POINT * 2 ** (len(sizes) / 2)))
    return sizes


def is_enough(curve: Mapping[int, Guesses], lesson: Lesson) -> bool:
    """Return whether, at any point of the curve, more labels had stopped being worth the work.

    A gain of a point or two is lost in the noise of a sample of a hundred rows. How many of the
    file's guesses the last doubling changed is known closely, and needs no labels (compare
    Bloodgood and Vijay-Shanker 2009).
    """
    sizes, newest = point_sizes(lesson.effort)[:-1], max(lesson.made_at.values(), default=0)
    for half, size in zip(sizes, sizes[2:], strict=False):
        before, after = curve.get(half), curve.get(size)
        if before and after and size >= MIN_LABELS and half >= newest - len(lesson.confirmed):
            changed = sum(after.get(group) != guess for group, guess in before.items())
            doublings = math.log2(1 + NEXT_LABELS / size)
            if GAIN_PER_CHANGE * changed / len(before) * doublings < WORTHWHILE_GAIN:
                return True
    return False
