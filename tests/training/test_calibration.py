import numpy as np
import pytest
import torch
from scipy import stats
from scipy.special import softmax

from hsk_hf.evaluation import intervals, rare_classes
from hsk_hf.model.tasks import find_task
from hsk_hf.model.tasks.base import Predictions
from hsk_hf.training.calibration import calibrate, cross_calibrated, fit_novelty
from hsk_hf.training.splits import parts_of

SINGLE, MULTI = find_task(None), find_task("multi-label")


def test_calibration_recovers_the_true_scales():
    draw = np.random.default_rng(0)
    heads = draw.normal(size=(2, 20_000, 3))
    chances = softmax(0.5 * heads[0] + 2 * heads[1], -1)
    labels = (draw.random((20_000, 1)) > chances.cumsum(-1)).sum(-1)
    fitted = calibrate(SINGLE, torch.tensor(heads).float(), torch.eye(3)[labels])
    assert fitted.scales.tolist() == pytest.approx([0.5, 2], rel=0.06)


def test_no_row_is_scored_with_a_calibration_that_saw_its_label():
    torch.manual_seed(0)
    heads = torch.randn(2, 60, 4)
    targets, parts = heads.sum(0).sigmoid().bernoulli(), np.array_split(np.arange(60)[::-1], 5)
    changed = targets.clone()
    changed[parts[0].copy()] = 1
    parts = [part.copy() for part in parts]
    first, second = (cross_calibrated(MULTI, heads, one, parts) for one in (targets, changed))
    assert torch.equal(first.targets, targets)
    for name in ("logits", "thresholds"):
        ours, theirs = getattr(first, name), getattr(second, name)
        assert torch.equal(ours[parts[0]], theirs[parts[0]])
        assert not torch.equal(ours[parts[1]], theirs[parts[1]])


def test_a_rare_class_is_named_and_stays_in_every_resample(caplog):
    targets = torch.eye(2)[[0] * 198 + [1] * 2]
    found = Predictions.of(torch.eye(2)[[0] * 200], targets)
    assert intervals(SINGLE, found)["macro_f1"] == pytest.approx([0.4975] * 2, abs=1e-3)
    assert rare_classes(found, ["흔함", "드묾"], ["흔함", "드묾"]) == ["드묾"]
    assert "드묾 (2)" in caplog.text


@pytest.mark.parametrize("rows", [10, 100])
def test_faultless_rows_leave_the_doubt_of_the_exact_binomial_interval(rows):
    targets = torch.eye(2)[torch.arange(rows) % 2]
    ends = intervals(SINGLE, Predictions.of(targets, targets))
    exact = stats.binomtest(rows, rows).proportion_ci()
    assert ends["accuracy"] == ends["macro_f1"] == pytest.approx(list(exact))


def test_an_interval_has_the_width_of_the_binomial_one():
    answers = torch.arange(1000) % 2
    guesses = torch.where(torch.arange(1000) < 800, answers, 1 - answers)
    found = Predictions.of(torch.eye(2)[guesses], torch.eye(2)[answers])
    margin = 1.96 * (0.8 * 0.2 / 1000) ** 0.5
    assert intervals(SINGLE, found)["accuracy"] == pytest.approx(
        [0.8 - margin, 0.8 + margin], abs=0.006
    )


def test_the_parts_hold_each_row_once_and_keep_copies_together():
    copies = np.random.default_rng(0).integers(30, size=100)
    parts = parts_of(copies, 5)
    assert (len(parts), sorted(np.concatenate(parts))) == (5, list(range(100)))
    assert sum(len(set(copies[part])) for part in parts) == len(set(copies))


def test_novelty_passes_new_texts_of_the_same_kind_and_no_others():
    torch.manual_seed(0)
    spread = torch.linspace(0.1, 3, 40)
    novelty = fit_novelty(torch.randn(200, 40) * spread)
    assert 0.9 < (novelty(torch.randn(2000, 40) * spread) < 1).float().mean() < 1
    assert (novelty(torch.randn(2000, 40) * spread.flip(0)) > 1).float().mean() > 0.95
