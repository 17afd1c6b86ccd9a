"""What goes on while the page is open: learning in the background, and choosing each tab's row."""

import contextlib
import itertools
import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple

from hsk_hf.apps.label import groups as grouping
from hsk_hf.apps.label.choices import Choices
from hsk_hf.apps.label.score import Guesses, Lesson, Score, accuracy, is_enough, point_sizes, score
from hsk_hf.errors import HSKError
from hsk_hf.text.markup import plain_text

if TYPE_CHECKING:
    from hsk_hf.apps.label.model import Explanation, Fit, Learner

logger = logging.getLogger(__name__)

# Of a larger file, the model reads a random sample, and whatever else gets a label. Groups are
# found, labels spread and rows chosen in a smaller sample, the pool.
MAX_TEXTS, MAX_CHARACTERS = 20_000, 3_000_000
POOL_TEXTS, POOL_CHARACTERS, POOL_LABELS, MIN_TEXTS = 5000, 1_000_000, 2000, 200
LEASE_SECONDS = 90  # For so long after its last word, a tab's row is given to no other.
SURE, SURPRISING = 0.9, 0.85  # Probabilities of the guess, and against the label.
DOUBTED_SHARE, MIN_DOUBTED, MIN_CLASS_ROWS = 0.1, 5, 5
EXAMPLES = 3
# The next rows of either kind are explained ahead, since a request would wait for a running fit.
AHEAD_ROWS, AHEAD_CHARACTERS = 40, 5000


class Point(NamedTuple):
    """A point of the learning curve: the guesses after the first labels."""

    labels: dict[int, list[int]]
    guesses: Guesses


class Findings(NamedTuple):
    """A fit, and what the page shows of it."""

    fit: "Fit"
    score: Score | None
    sizes: dict[int, float]  # The rows of the file that each class seems to have.
    examples: dict[int, list[str]]
    doubted: list[int]  # Labelled groups, the least likely first.
    sure: list[int]  # Unlabelled groups, the surest first.
    explained: dict[int, "Explanation"]


class Session:
    """Keeps a model in step with the choices. Hold `lock` around an act and the view after it.

    Attributes:
        stage: What the background thread is doing, as a key of the page's wording, or None.
        error: Why it failed last, unless it has succeeded since.
    """

    def __init__(self, choices: Choices) -> None:
        self.choices, self.lock = choices, threading.RLock()
        self.findings: Findings | None = None
        self.learner: Learner | None = None
        self.stage: str | None = "reading"
        self.error = ""
        self.curve: list[dict[str, float]] = []
        self._points: dict[int, Point] = {}
        self._leases: dict[str, tuple[int, float]] = {}
        self._waiting: list[Callable[[], None]] = []
        self._changed = threading.Event()

    def start(self) -> None:
        self._changed.set()
        threading.Thread(target=self._work, daemon=True).start()

    def learn(self, then: Callable[[], None] | None = None) -> None:
        """Have the model catch up in the background, and call `then` when it has, or has failed."""
        self._waiting += [then] if then else []
        self.stage = self.stage or "learning"
        self._changed.set()

    def next_group(self, tab: str) -> int | None:
        """Return the next group in the random order if the score needs one, or the most useful."""
        choices, now = self.choices, time.monotonic()
        leases = self._leases.items()
        shown = {group for other, (group, until) in leases if other != tab and until > now}
        useful = self.findings.fit.queue if self.findings and not self._needs_draw() else []
        waiting = filter(choices.is_open, itertools.chain(useful, choices.order))
        first = next(waiting, None)
        return next((x for x in itertools.chain([first], waiting) if x not in shown), first)

    def lease(self, tab: str, group: int | None) -> None:
        self._leases.pop(tab, None)
        if group is not None:
            self._leases[tab] = group, time.monotonic() + LEASE_SECONDS

    def guess(self, group: int) -> list[int]:
        """Return the model's classes for a group. The fit may be older than a merge or a drop."""
        guesses = self.findings.fit.guesses.get(group, ()) if self.findings else ()
        return self.choices.state.surviving(guesses)

    def explain(self, group: int) -> tuple[list[int], list[tuple[int, int]]]:
        """Return the model's classes for any group, and the spans of its evidence."""
        if not ((findings := self.findings) and self.learner):
            return [], []
        if group not in findings.explained:
            try:
                (findings.explained[group],) = self.learner.explain(
                    findings.fit, [self._text(group)]
                )
            except (RuntimeError, MemoryError):  # The act is saved, so the page must move on.
                return [], []
        classes, evidence = findings.explained[group]
        return self.choices.state.surviving(classes), evidence

    def catch_up(self) -> None:
        """Fit the model to the choices as they are now."""
        choices = self.choices
        if self.learner is None:
            self.learner = self._begin()
        with self.lock:
            lesson, self.stage = Lesson.of(choices), "learning"
        if self.findings and self.findings.fit.lesson == lesson:
            return
        places = self.learner.places
        self.learner.read({x: self._text(x) for x in lesson.labels if x not in places})
        fit = self.learner.fit(lesson)
        self.findings = self._findings_of(fit, self.learner) if fit else None

    def extend_curve(self) -> bool:
        """Fit one point that is missing or out of date, and return whether there was any."""
        if not (self.findings and self.findings.score and self.learner):
            self.curve = []
            return False
        fit, lesson = self.findings.fit, self.findings.fit.lesson
        sizes = point_sizes(lesson.effort)[:-1]
        points = {size: self._points[size] for size in sizes if size in self._points}
        earlier = {size: lesson.first(size) for size in sizes}
        stale = [x for x in sizes if x not in points or points[x].labels != earlier[x].labels]
        for size in stale[:1]:
            then = fit if earlier[size].labels == lesson.labels else self.learner.fit(earlier[size])
            points[size] = Point(earlier[size].labels, then.guesses if then else {})
        self._points = points
        curve = {size: point.guesses for size, point in points.items() if point.guesses}
        self.curve = [
            {"labels": size} | accuracy(guesses, fit.targets, lesson.sample)
            for size, guesses in sorted((curve | {lesson.effort: fit.guesses}).items())
        ]
        if not stale[1:] and not self.choices.state.is_enough and is_enough(curve, lesson):
            with self.lock, contextlib.suppress(OSError):  # It is found again on the next start.
                if self.choices.state.classes == lesson.classes:
                    self.choices.append({"kind": "enough"})
        return bool(stale)

    def _work(self) -> None:
        while self._changed.wait():
            with self.lock:
                self._changed.clear()
                waiting, self._waiting = self._waiting, []
            self._attempt(self.catch_up)
            for then in waiting:
                then()
            # Each fit is followed by a point at least, or quick labelling would starve the curve.
            while not self.error and self._attempt(self.extend_curve):
                if self._changed.is_set():
                    break
            with self.lock:
                self.stage = "learning" if self._changed.is_set() else None

    def _attempt(self, step: Callable[[], bool | None]) -> bool | None:
        """Whatever goes wrong here, labelling goes on, and the page says so."""
        try:
            result, self.error = step(), ""
        except Exception as error:
            self.findings, self.curve, self.error, result = None, [], describe(error), None
            logger.warning("the model could not learn: %s", self.error)
        return result

    def _begin(self) -> "Learner":
        choices = self.choices
        pool = self._first(choices.order, POOL_TEXTS, POOL_CHARACTERS)
        if not choices.state.numbers:  # The folder has never had a class.
            self.stage = "grouping"
            events = grouping.first_classes(choices, pool)
            with self.lock:
                if events and not choices.state.numbers:
                    choices.append(*events)
        with self.lock:
            self.stage, labelled = "reading", list(choices.labels())
        from hsk_hf.apps.label.model import Learner  # The page need not wait for transformers.

        pool |= self._first(labelled, POOL_LABELS, POOL_CHARACTERS)
        return Learner(pool | self._first(choices.order, MAX_TEXTS, MAX_CHARACTERS), len(pool))

    def _text(self, group: int) -> str:
        return plain_text(self.choices.text_of(group))

    def _first(
        self, groups: Iterable[int], count: int, characters: int, least: int = MIN_TEXTS
    ) -> dict[int, str]:
        texts = {}
        for group in itertools.islice(groups, count):
            texts[group] = self._text(group)
            if (characters := characters - len(texts[group])) < 0 and len(texts) >= least:
                break
        return texts

    def _needs_draw(self) -> bool:
        """The first rows are random, then one in four, and past 300 labels one in ten."""
        state = self.choices.state
        given = len(state.labels.keys() - state.confirmed)
        return len(self.choices.sample()) < min(20 + given / 4, 65 + given / 10)

    def _findings_of(self, fit: "Fit", learner: "Learner") -> Findings:
        rows, labels = self.choices.rows, fit.lesson.labels
        surest = sorted(fit.guesses.keys() - labels.keys(), key=lambda x: -fit.confidence[x])
        counts = Counter(number for classes in labels.values() for number in classes)
        unread = sum(len(rows[x]) for x in rows.keys() - fit.guesses.keys())
        scale = 1 + unread / max(sum(len(rows[group]) for group in surest), 1)
        sizes = dict.fromkeys(fit.lesson.classes, 0.0)
        examples: dict[int, list[str]] = {number: [] for number in fit.lesson.classes}
        for group in [*labels, *surest]:
            for number in labels.get(group) or fit.guesses[group]:
                sizes[number] += len(rows[group]) * (1 if group in labels else scale)
                if len(examples[number]) < EXAMPLES:
                    examples[number].append(self._text(group)[:120])
        doubted = [
            group
            for group in sorted(fit.surprise, key=lambda x: -fit.surprise[x])
            if fit.surprise[group] >= SURPRISING
            and not (fit.guesses[group] and set(fit.guesses[group]) <= set(labels[group]))
            # Without one of its few rows, a class can hardly be learned.
            and all(counts[number] >= MIN_CLASS_ROWS for number in labels[group])
        ][: max(round(DOUBTED_SHARE * len(labels)), MIN_DOUBTED)]
        ahead: dict[int, str] = {}
        for groups in (fit.queue, self.choices.order):
            ahead |= self._first(
                filter(self.choices.is_open, groups), AHEAD_ROWS, AHEAD_CHARACTERS, 1
            )
        explained = dict(zip(ahead, learner.explain(fit, ahead.values()), strict=True))
        judged = score(fit.guesses, fit.targets, fit.lesson)
        sure = [x for x in surest if judged and fit.guesses[x] and fit.confidence[x] >= SURE]
        return Findings(fit, judged, sizes, examples, doubted, sure, explained)


def describe(error: Exception) -> str:
    """Return one line on a failure, for the page."""
    message = str(error).strip().partition("\n")[0]
    is_plain = isinstance(error, HSKError | OSError)
    return message if is_plain else f"{type(error).__name__} {message}".strip()
