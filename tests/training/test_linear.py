import numpy as np
import torch
from scipy import sparse
from sklearn.linear_model import Ridge

from hsk_hf.inference import outputs_of
from hsk_hf.saving.loading import load
from hsk_hf.training import linear, stacking
from hsk_hf.training import stacking as stacker
from hsk_hf.training.calibration import fit_novelty
from hsk_hf.training.examples import encode
from hsk_hf.training.linear import VECTORS, count_ngrams
from tests.helpers import TEXTS


def test_ridge_equals_scikit_learns(monkeypatch):
    monkeypatch.setattr(linear, "TOLERANCE", 1e-8)
    draw = np.random.default_rng(0)
    scattered, dense = (
        sparse.random_array((60, 90), density=0.1, rng=draw).tocsr(),
        draw.normal(size=(60, 4)),
    )
    targets, weights = draw.normal(size=(60, 3)) + 5, draw.random(60) + 0.5
    peer = Ridge(2).fit(np.hstack([scattered.toarray(), dense]), targets, weights)
    found, bias = linear.ridge(scattered, dense, targets, weights, 2)
    np.testing.assert_allclose(found, peer.coef_.T, atol=1e-5)
    np.testing.assert_allclose(bias, peer.intercept_, atol=1e-5)


def test_the_model_gives_the_logits_that_validation_saw(trained, monkeypatch, caplog):
    model, tokenizer = load(trained)
    model.reset_head()
    examples, rows = encode(tokenizer, TEXTS, [0] * 100), list(range(100))
    alone = outputs_of(model, examples)
    features = linear.Features(
        model.task,
        rows,
        torch.eye(4).repeat(25, 1),
        *count_ngrams(examples),
        alone.text_vectors.numpy(),
    )
    fits = [features.fit(rows[:60], kind) for kind in features.kinds]
    weighed = stacker.Stacker(torch.tensor([0.5, 2, 3]), torch.arange(4.0))
    expected = weighed.logits(
        torch.stack([alone.logits, *(features.logits(fit, rows) for fit in fits)])
    )
    stacking.set_heads(model, weighed, fits)
    torch.testing.assert_close(outputs_of(model, examples).logits, expected, atol=1e-3, rtol=0)
    monkeypatch.setattr(linear, "MAX_WEIGHTS", 40)
    features.warn_if_crowded()
    assert "room for 10 of" in caplog.text


def test_novelty_passes_new_texts_of_the_same_kind_and_no_others():
    torch.manual_seed(0)
    spread = torch.linspace(0.1, 3, 40)
    novelty = fit_novelty(torch.randn(200, 40) * spread)
    assert 0.9 < (novelty(torch.randn(2000, 40) * spread) < 1).float().mean() < 1
    assert (novelty(torch.randn(2000, 40) * spread.flip(0)) > 1).float().mean() > 0.95


def test_the_probes_head_start_fades_with_the_amount_of_text():
    assert [VECTORS.prior_weight(tokens) for tokens in (50, 100_000, 200_000, 10**7)] == [
        6,
        6,
        3,
        1,
    ]
