"""The page of `hsk label`, with a simulated user who gives each row its reference label."""

import random
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas

from hsk_hf import train
from hsk_hf.apps.label.choices import Choices
from hsk_hf.apps.label.session import Session
from hsk_hf.apps.label.views import Views
from hsk_hf.evaluation import evaluate_labels
from hsk_hf.inference import classify
from hsk_hf.io.labels import Corpus, Name
from hsk_hf.saving.loading import load
from hsk_hf.text.document import Document
from scripts.runs import Figures, Place, read

FILE_ROWS, RANDOM_LABELS, SAVED_AT = 5000, 1000, (300, 600)
# The score is tried on small files, where the rows that are left differ most from fresh ones.
TRIAL_ROWS, FRESH_ROWS, SCORED_AT = 600, 1000, (100, 300)
TRIAL_DATA = ("ynat", "nsmc", "abuse")  # The seeds take them in turn.
LABELS_PER_FIT = 20  # A person gives far fewer while the model learns.
LARGE_FILE, TIMED_STEPS = 20_000, 100


class User:
    """Labels the rows that the page offers. The model learns in between, in the same thread."""

    def __init__(self, rows: Corpus, folder: Path) -> None:
        self._rows, self._folder = rows, folder
        self.choices = Choices(folder, list(map(Document, rows.texts)))
        self._numbers = {name: self.choices.add_class(Name(name), "") for name in rows.classes}
        self.session = Session(self.choices)
        self.session.catch_up()
        self.stopped_at: int | None = None

    def step(self) -> None:
        row = self.choices.rows[self.session.next_group("") or 0][0]
        self.choices.label({row: [self._numbers[self._rows.labels[row]]]}, "")

    def label_up_to(self, count: int, with_curve: bool = False) -> None:
        while (given := len(self.choices.state.labels)) < count:
            for _ in range(min(LABELS_PER_FIT, count - given)):
                self.step()
            self.session.catch_up()
            while with_curve and self.session.extend_curve():
                pass
            if self.choices.state.is_enough:
                self.stopped_at = self.stopped_at or len(self.choices.state.labels)

    def saved_model(self) -> Path:
        assert self.session.learner
        assert self.session.findings
        self.session.learner.save(self.session.findings.fit, self._folder / "model")
        return self._folder / "model"


@contextmanager
def labelling(rows: Corpus) -> Iterator[User]:
    with tempfile.TemporaryDirectory() as folder:
        yield User(rows, Path(folder))


def drawn(data: str, seed: int, place: Place, *sizes: int) -> list[Corpus]:
    """Return parts of a training file that share no row."""
    whole = read(place.data / data / "train.tsv")
    rows = iter(random.Random(seed).sample(range(len(whole.texts)), sum(sizes)))
    return [whole.take([next(rows) for _ in range(size)]) for size in sizes]


def labels_needed(name: str, seed: int, place: Place) -> Figures:
    """The saved model's macro-F1 on ynat's test file, against `hsk train` on random rows."""
    (rows,), test = drawn("ynat", seed, place, FILE_ROWS), read(place.data / "ynat" / "test.tsv")
    with tempfile.TemporaryDirectory() as folder:
        table = pandas.DataFrame({"text": rows.texts, "label": rows.labels})
        train(table[:RANDOM_LABELS], folder, seed=seed)
        figures = {"random": evaluate_labels(*load(folder), test)["macro_f1"]}
    with labelling(rows) as user:
        for count in SAVED_AT:
            user.label_up_to(count, with_curve=True)
            figures[f"page_{count}"] = evaluate_labels(*load(user.saved_model()), test)["macro_f1"]
        return figures | {"stopped_at": user.stopped_at}


def honest_score(name: str, seed: int, place: Place) -> Figures:
    """The page's score and its interval, against the saved model's accuracy on fresh rows."""
    data = TRIAL_DATA[seed % len(TRIAL_DATA)]
    rows, fresh = drawn(data, seed, place, TRIAL_ROWS, FRESH_ROWS)
    figures: Figures = {"data": data}
    with labelling(rows) as user:
        for count in SCORED_AT:
            user.label_up_to(count)
            findings, learner = user.session.findings, user.session.learner
            assert findings and findings.score and learner
            answers = classify(*load(user.saved_model()), fresh.texts, labels_only=True)
            saved = [str(answer.label) for answer in answers]
            names, shown = user.choices.state.classes, findings.score["accuracy"]
            guesses = [
                names[x.classes[0]].label for x in learner.explain(findings.fit, fresh.texts)
            ]
            truth = statistics.mean(map(str.__eq__, saved, fresh.labels))
            sure = [(user.choices.rows[x][0], findings.fit.guesses[x][0]) for x in findings.sure]
            figures |= {
                f"sure_{count}": len(sure),
                f"sure_right_{count}": sum(names[x].label == rows.labels[at] for at, x in sure),
                f"shown_{count}": shown["share"],
                f"fresh_{count}": truth,
                f"holds_{count}": int(shown["low"] <= truth <= shown["high"]),
                f"same_guess_{count}": statistics.mean(map(str.__eq__, saved, guesses)),
            }
    return figures


def step(name: str, seed: int, place: Place) -> Figures:
    """Seconds from a label to the next row with its guess, while the model learns beside it."""
    with labelling(drawn("ynat", seed, place, LARGE_FILE)[0]) as user:
        session, views, seconds = user.session, Views(user.session), []
        session.start()
        for _ in range(TIMED_STEPS):
            time.sleep(0.2)
            began = time.perf_counter()
            with session.lock:
                user.step()
                session.learn()
                views.progress("")
                views.row(session.next_group(""))
            seconds.append(time.perf_counter() - began)
        while session.stage:
            time.sleep(0.2)
    return {"median": statistics.median(seconds), "slowest": max(seconds)}
