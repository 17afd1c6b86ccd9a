"""The model behind the page, its score and its advice, with the fits run in the test's thread."""

import itertools
import random

import pytest

from hsk_hf.apps.label import groups, score
from hsk_hf.apps.label import session as sessions
from hsk_hf.apps.label.score import Lesson
from hsk_hf.apps.label.views import Views
from hsk_hf.inference import classify
from hsk_hf.io.labels import Name
from hsk_hf.saving.loading import load
from tests.apps.label.harness import labels_of, resume, write_csv
from tests.helpers import CLASSES, LABELS, TEXTS

pytestmark = pytest.mark.slow


def opened(tmp_path, labels, *names, texts=TEXTS):
    file = write_csv(tmp_path / "a.csv", itertools.zip_longest(texts, labels, fillvalue=""))
    session = sessions.Session(resume(file, tmp_path / "out", *names))
    session.catch_up()
    return session


def listed(session, show, search="", number=None):
    return [row["number"] for row in Views(session).listing(show, search, number, 0)["rows"]]


def guesses_of(session, texts):
    answers = session.learner.explain(session.findings.fit, texts)
    return [[session.choices.state.classes[x].label for x in row.classes] for row in answers]


def test_labels_that_mean_nothing_score_as_chance_though_the_model_has_learned_them(tmp_path):
    session = opened(tmp_path, labels := random.Random(0).choices("ABCD", k=len(TEXTS)))
    accuracy = session.findings.score["accuracy"]
    # Three standard errors, since each new base draws another of these chance scores.
    assert (accuracy["rows"], accuracy["share"]) == (100, pytest.approx(0.25, abs=0.13))
    guesses = guesses_of(session, TEXTS)
    assert sum(guess == [label] for guess, label in zip(guesses, labels, strict=True)) > 80
    assert session.findings.sure == []


def test_labels_that_were_not_drawn_at_random_give_no_score(tmp_path):
    session = opened(tmp_path, LABELS[:40])
    assert session.findings.score is None
    assert session.next_group("a") == next(filter(session.choices.is_open, session.choices.order))


def test_second_looks_and_a_screenful(tmp_path):
    session = opened(tmp_path, [], *CLASSES)
    choices, numbers = session.choices, session.choices.state.numbers
    *rows, wrong, skipped = (choices.rows[group][0] for group in choices.order[:62])
    given = {row: [numbers[LABELS[row]]] for row in rows}
    choices.label(given | {wrong: [numbers[LABELS[wrong - 1]]], skipped: []}, "a")
    session.catch_up()
    assert (listed(session, "doubted")[0], listed(session, "skipped")) == (wrong + 1, [skipped + 1])
    choices.label({wrong: [numbers[LABELS[wrong - 1]]]}, "a")  # The user insists.
    assert wrong + 1 not in listed(session, "doubted")

    sure = Views(session).listing("sure", "", None, 0)["rows"]
    assert len(sure) > 10
    assert all(row["guess"] == [numbers[LABELS[row["number"] - 1]]] for row in sure)
    assert not any(row["classes"] or row["is_skipped"] for row in sure)
    assert listed(session, "all", TEXTS[7].replace(" ", "")) == [8]
    assert listed(session, "all", "8")[0] == 8
    assert {LABELS[row - 1] for row in listed(session, "unlabelled", "", numbers["날씨"])} == {
        "날씨"
    }


def test_the_next_rows_are_the_unclear_ones_once_the_score_has_its_sample(tmp_path):
    vague = ["그런 일이 있었다", "나는 모르겠어요", "안녕하세요 여러분", "음 그렇구나"]
    session = opened(tmp_path, [], *CLASSES, texts=TEXTS + vague)
    choices = session.choices
    for row in (choices.rows[group][0] for group in choices.order[:60]):
        choices.label({row: [choices.state.numbers[x] for x in LABELS[row : row + 1]]}, "a")
    session.catch_up()
    drawn = next(filter(choices.is_open, choices.order))
    chosen, confidence = session.next_group("a"), session.findings.fit.confidence
    waiting = sorted(filter(choices.is_open, choices.order), key=confidence.get)
    assert chosen != drawn
    assert chosen in waiting[: len(waiting) // 3]
    session.lease("a", chosen)
    assert session.next_group("b") != chosen


def test_a_row_that_the_model_has_not_read_can_be_labelled_and_is_learned(tmp_path, monkeypatch):
    monkeypatch.setattr(sessions, "MAX_TEXTS", 50)
    monkeypatch.setattr(sessions, "POOL_TEXTS", 40)
    session = opened(tmp_path, [], *CLASSES)
    choices, last = session.choices, session.choices.order[-1]
    assert sum(session.findings.sizes.values()) == pytest.approx(len(TEXTS))
    choices.label({choices.rows[last][0]: [choices.add_class(Name("B2B"), "a")]}, "a")
    session.catch_up()
    assert guesses_of(session, [choices.text_of(last)]) == [["B2B"]]


@pytest.mark.parametrize("pairs", [1, 25])
def test_the_saved_model_gives_several_labels_about_as_often_as_the_user(tmp_path, pairs):
    def rows(first, count, joined):
        """The first `joined` rows of each hundred hold two texts, of different classes."""
        for at in range(first, first + count):
            row, other = at % 100, (at + 1 + 4 * (at // 100)) % 100
            parts = (row, other) if at % 100 < joined else (row,)
            text = " ".join(TEXTS[x] for x in parts)
            yield f"{text} {at}", "|".join(LABELS[x] for x in parts)

    texts, labels = zip(*rows(0, 200, pairs), strict=True)
    session = opened(tmp_path, labels[:100], texts=texts)
    session.learner.save(session.findings.fit, tmp_path / "model")
    fresh = [text for text, _ in rows(200, 100, pairs)]
    answers = [x.labels or [x.label] for x in classify(*load(tmp_path / "model"), fresh)]
    assert sum(len(row) > 1 for row in answers) == pytest.approx(pairs, abs=8)
    on_page = guesses_of(session, fresh)
    assert sum(set(x) == set(y) for x, y in zip(answers, on_page, strict=True)) >= 90


def test_a_class_is_split_without_turning_a_guess_into_a_label(tmp_path):
    mixed = ["섞임" if label in ("날씨", "스포츠") else label for label in LABELS]
    session = opened(tmp_path, mixed[:60])
    choices, number = session.choices, session.choices.state.numbers["섞임"]
    members = [x for x in choices.order if mixed[choices.rows[x][0]] == "섞임"]
    halves = groups.halves_of({group: choices.text_of(group) for group in members})
    event = groups.split(choices, number, members, halves, "a")
    freed = {LABELS[choices.rows[group][0]] for group in choices.state.skipped}
    assert (len(freed), choices.counts()[event]) == (1, 0)
    session.catch_up()
    guessed = [LABELS[choices.rows[x][0]] for x in choices.order if session.guess(x) == [event]]
    assert guessed.count(*freed) > 0.8 * max(len(guessed), 20)
    choices.undo(event, "a")
    assert labels_of(choices)[:60] == mixed[:60]


def test_the_advice_to_stop_comes_once_guesses_settle_and_stays(tmp_path):
    texts = [f"{text} {copy}" for copy in range(3) for text in TEXTS]
    session = opened(tmp_path, [], *CLASSES, texts=texts)
    choices, advice = session.choices, []
    for count in (30, 80, 150):
        rows = (choices.rows[group][0] for group in choices.order[:count])
        choices.label({row: [choices.state.numbers[LABELS[row % 100]]] for row in rows}, "a")
        session.catch_up()
        while session.extend_curve():
            pass
        advice.append(Views(session).progress("a")["advice"])
    assert advice == ["goOn", "goOn", "enough"]
    assert [point["labels"] for point in session.curve] == [25, 35, 50, 71, 100, 141, 150]
    assert session.curve[-1]["share"] == session.findings.score["accuracy"]["share"]
    assert resume(tmp_path / "a.csv", tmp_path / "out").state.is_enough
    choices.add_class(Name("문화"), "a")
    session.catch_up()
    while session.extend_curve():
        pass
    assert Views(session).progress("a")["advice"] == "goOn"


@pytest.mark.parametrize(("changed", "expected"), [(2, True), (10, False)])
def test_labels_are_enough_only_if_their_doubling_changed_few_guesses(changed, expected):
    lesson = Lesson({}, {group: [0] for group in range(120)}, {}, set(), {}, {})
    before = dict.fromkeys(range(100), (0,))
    after = before | dict.fromkeys(range(changed), (1,))
    assert score.is_enough({50: before, 100: after}, lesson) == expected
