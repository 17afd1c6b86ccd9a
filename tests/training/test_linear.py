"""The linear heads' regression against scikit-learn's, and against the model that gets them."""

import random

import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.linear_model import Ridge

from hsk_hf import train
from hsk_hf.inference import classify, outputs_of
from hsk_hf.model.heads import ENDING, LEAD_EOJEOLS, OPENING, TEXT
from hsk_hf.model.tasks import find_task
from hsk_hf.saving.loading import load
from hsk_hf.training import linear
from hsk_hf.training.examples import encode
from hsk_hf.training.features import Counts, Features, read_frozen
from hsk_hf.training.linear import Fit, Regression
from tests.helpers import TEXTS, TINY, table

NGRAMS, VIEW_SIZES = 30, (3, 8)
each_task = pytest.mark.parametrize("task", ["single-label", "multi-label", "regression"])


def made_up(task, rows=60):
    """Return a regression whose first embedding alone tells the targets, and its rows' copies.

    The classes are uneven, so the rows' weights differ. The copies of a text may disagree.
    """
    draw = np.random.default_rng(0)
    copies = np.r_[np.arange(rows - 12), draw.integers(8, size=12)]
    counts = draw.poisson(0.4, (rows, NGRAMS)).astype(np.float32)[copies]
    counts[:, 0] = 1
    vectors = draw.normal(size=(rows, 1, sum(VIEW_SIZES))).astype(np.float32)[copies] / 2
    scores = torch.tensor(4 * vectors[:, 0, :3] + draw.normal([2, 0, -1], 1, (rows, 3))).float()
    targets = {
        "single-label": torch.eye(3)[scores.argmax(1)],
        "multi-label": (scores > 0).float(),
        "regression": scores[:, :1] + 5,
    }[task]
    features = Features({TEXT: Counts(np.arange(1, NGRAMS + 1), sparse.csr_array(counts))}, vectors)
    return Regression(
        find_task(task), features, targets, copies, np.arange(rows), VIEW_SIZES
    ), copies


@each_task
def test_the_fit_and_leave_one_out_equal_really_refitting_without_a_texts_copies(task, monkeypatch):
    monkeypatch.setattr(linear, "TOLERANCE", 1e-6)
    regression, copies = made_up(task)
    rows = np.arange(5, len(copies))
    regression.weigh_kinds(rows)
    unweighted = regression.logits(Fit(np.eye(NGRAMS + sum(VIEW_SIZES)), 0), rows).numpy()
    inputs = unweighted * np.sqrt(regression.kind_weights).repeat([NGRAMS, *VIEW_SIZES])
    given = regression.targets[rows]
    targets, weights = regression.task.linear_targets(given), regression.task.row_weights(given)

    def refit(kept):
        peer = Ridge(linear.PENALTY).fit(inputs[kept], targets[kept].numpy(), weights[kept].numpy())
        return peer.predict(inputs).reshape(targets.shape)

    fit = regression.fit(rows, given, 0)
    np.testing.assert_allclose(regression.logits(fit, rows), refit(slice(None)), atol=2e-3)
    unseen = [refit(copies[rows] != copies[row])[at] for at, row in enumerate(rows)]
    np.testing.assert_allclose(regression.leave_one_out(rows, 0), unseen, atol=2e-3)


@each_task
def test_the_gradient_of_the_kinds_loss_equals_finite_differences(task, monkeypatch):
    losses, minimize = [], linear.minimize
    monkeypatch.setattr(
        linear, "minimize", lambda loss, *a, **k: losses.append(loss) or minimize(loss, *a, **k)
    )
    made_up(task)[0].weigh_kinds(np.arange(60))
    (loss,), point, step = losses, np.array([0.7, -1.5, 0.4]), 0.02
    differences = [(loss(point + x)[0] - loss(point - x)[0]) / (2 * step) for x in step * np.eye(3)]
    assert loss(point)[1] == pytest.approx(differences, rel=0.01, abs=0.01)


@each_task
def test_a_useless_kind_loses_weight_and_a_useful_one_gains(task):
    regression, _ = made_up(task, rows=200)
    before = regression.kind_weights
    regression.weigh_kinds(np.arange(200))
    ngrams, telling, noise = regression.kind_weights / before
    assert max(ngrams, noise) < 1 < telling


def test_a_sample_of_a_larger_file_does_not_raise_the_weights_sum(monkeypatch):
    def growth():
        regression, _ = made_up("regression", 200)
        regression.kind_weights /= 100
        before = regression.kind_weights.sum()
        regression.weigh_kinds(np.arange(200))
        return regression.kind_weights.sum() / before

    assert growth() > 2
    monkeypatch.setattr(linear, "WEIGHING_ROWS", 150)
    assert growth() == pytest.approx(1)


def test_an_ngram_of_one_class_gains_salience_and_other_rows_labels_do_not_count():
    labels = np.arange(40) % 2
    counts = np.c_[np.ones(40), labels == 0, np.arange(40) % 4 < 2].astype(np.float32)
    features = Features(
        {TEXT: Counts(np.arange(1, 4), sparse.csr_array(counts))}, np.empty((40, 1, 0), np.float32)
    )

    def salience(labels):
        rows, targets = np.arange(40), torch.eye(2)[labels]
        regression = Regression(find_task(None), features, targets, rows, rows, [])
        regression.sharpen(rows[:32])
        return regression.heads(regression.fit(rows, targets, 0), 1)[TEXT].lexicon.salience

    _, telling, even = salience(labels)
    assert telling > 2 * even
    assert salience(np.r_[labels[:32], 1 - labels[32:]]).equal(salience(labels))


def test_a_crowded_lexicon_keeps_the_commonest_ngrams_and_says_so(monkeypatch, caplog):
    monkeypatch.setattr(linear, "MAX_WEIGHTS", 3 * 10)
    regression, _ = made_up("single-label")
    fit = regression.fit(np.arange(60), regression.targets, 0)
    keys = regression.heads(fit, 1)[TEXT].lexicon.keys.tolist()
    assert len(keys) == 10 and 1 in keys
    assert f"room for 10 of the {NGRAMS}" in caplog.text


@pytest.mark.parametrize("lead_boost", [None, 2])
def test_the_models_heads_give_the_logits_that_the_regression_saw(trained, lead_boost):
    model, tokenizer = load(trained)
    model.reset_head()
    model.network_scale.zero_()
    model.config.lead_boost = lead_boost
    texts = ["", "비", *TEXTS[:6], *(" ".join(TEXTS[at : 3 * at]) for at in range(10, 18))]
    examples, rows = encode(tokenizer, texts, [0] * 16), np.arange(16)
    features, _ = read_frozen(model, examples, rows.tolist(), examples[:0], None)
    assert list(features.counts) == ([TEXT] if lead_boost else [TEXT, OPENING, ENDING])
    targets, sizes = torch.eye(4).repeat(4, 1), model.hsk.embeddings.view_sizes
    regression = Regression(model.task, features, targets, rows, rows, sizes)
    shape = regression.fit(rows, targets, 0).weights.shape
    # With random weights, every column of every region counts.
    fit = Fit(np.random.default_rng(0).normal(size=shape).astype(np.float32), np.zeros(4, "f"))
    model.set_linear_heads(regression.heads(fit, 2))
    expected = 2 * regression.logits(fit, rows)
    torch.testing.assert_close(outputs_of(model, examples).logits, expected, atol=2e-3, rtol=0)


@pytest.mark.slow
@pytest.mark.parametrize("region", [OPENING, ENDING])
def test_a_label_that_only_one_region_tells_is_learned(region, tmp_path):
    """Every text holds both cues. Its label is the one that stands in the region."""
    draw, cues = random.Random(0), ["바람", "금리"]

    def text(label):
        words = draw.choices(["오늘", "내일", "경기", "선수"], k=70 if region == OPENING else 5)
        words += [cues[1 - label]] * draw.randint(1, 4) + [cues[label]] * draw.randint(0, 3)
        rest = draw.sample(words, len(words))
        if region == ENDING:
            return " ".join([*rest, cues[label]])
        opening = draw.choices(["오늘", "내일"], k=LEAD_EOJEOLS)
        opening[draw.randrange(LEAD_EOJEOLS)] = cues[label]
        return " ".join(opening + rest)

    labels = [0, 1] * 50
    assert (
        train(table(list(map(text, labels)), labels), tmp_path, max_steps=2, **TINY)["accuracy"]
        > 0.95
    )
    (model, tokenizer), fresh = load(tmp_path), list(map(text, labels))

    def accuracy():
        return np.mean(
            [int(x.label) for x in classify(model, tokenizer, fresh)] == np.array(labels)
        )

    assert accuracy() > 0.95
    del model.regions[region]
    assert accuracy() < 0.75


def test_a_region_that_the_rows_speak_against_gets_no_heads():
    rows, draws = np.arange(900), np.random.default_rng(0)
    targets = torch.eye(2)[rows % 2]
    telling, noise = (np.c_[x, draws.random((900, 30)) < 0.2] for x in (targets, np.ones(900)))

    def regions(ending):
        counts = {
            region: Counts(np.arange(1, x.shape[1] + 1), sparse.csr_array(x.astype("f")))
            for region, x in ((TEXT, noise if ending is telling else telling), (ENDING, ending))
        }
        features = Features(counts, np.zeros((900, 2, 0), "f"))
        regression = Regression(find_task("single-label"), features, targets, rows, rows, [])
        regression.weigh_kinds(rows)
        return list(regression.heads(regression.fit(rows, targets, 0), 1))

    assert regions(ending=telling) == [TEXT, ENDING]
    assert regions(ending=noise) == [TEXT]
