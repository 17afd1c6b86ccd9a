import numpy as np
import pytest

from hsk_hf import InputError
from hsk_hf.apps.label import learner
from hsk_hf.apps.label.choices import FILE, Choices, Refusal
from hsk_hf.text.names import Name
from hsk_hf.training.unlabeled import fit_ridge

TEXTS = ["가", "나", "다"]


def names(choices):
    return [choices.names_of(row) for row in range(len(TEXTS))]


def test_every_change_can_be_undone_and_is_there_after_a_restart(tmp_path):
    choices = Choices(tmp_path, TEXTS)
    choices.begin([Name("배송", "택배")], [["품질"], [], []])
    quality, delivery = choices.classes
    choices.label({1: [delivery, quality]})
    choices.rename(delivery, Name("배달"))
    merge = choices.merge(quality, delivery)
    late = choices.label({2: [quality]})  # From a tab that has not heard of the merger.
    assert names(Choices(tmp_path, TEXTS)) == [["배달"]] * 3
    assert (choices.undo(late), choices.undo(merge), choices.undo(delivery)) == (2, None, None)
    again = Choices(tmp_path, TEXTS)
    again.begin([Name("배송")], [])  # The same command must not bring the old name back.
    assert names(again) == names(choices) == [["품질"], ["배달", "품질"], []]
    assert list(again.classes.values()) == [Name("품질"), Name("배달", "택배")]
    with pytest.raises(Refusal, match="nameTaken"):
        choices.add_class(Name("배달"))


def test_a_line_that_a_kill_cut_short_is_dropped(tmp_path):
    Choices(tmp_path, TEXTS).begin([], [["가"], [], []])
    with (tmp_path / FILE).open("a") as file:
        file.write('{"kind": "label", "ro')
    Choices(tmp_path, TEXTS).label({2: [1]})
    assert names(Choices(tmp_path, TEXTS)) == [["가"], [], ["가"]]
    with pytest.raises(InputError, match="labels of other texts"):
        Choices(tmp_path, TEXTS[::-1])


def test_the_estimate_is_that_of_leaving_each_random_row_out():
    random = np.random.default_rng(0)
    targets, vectors = np.eye(3)[random.integers(3, size=40)], random.normal(size=(40, 30))
    start, is_judge = random.normal(size=(40, 3)) / 10, np.arange(40) % 2 == 0
    errors, hits = targets - 1 / 3 - start, 0
    for row in np.flatnonzero(is_judge):
        weights = fit_ridge(np.delete(vectors, row, 0), np.delete(errors, row, 0))
        hits += targets[row, (start[row] + vectors[row] @ weights).argmax()]
    found = learner._estimate(vectors, errors, targets, start, is_judge)
    assert (found["accuracy"], found["rows"]) == (hits / 20, 20)
    assert found["accuracy"] < 0.7  # The rows that it has learned would give 1.
