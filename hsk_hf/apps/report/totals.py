"""Each label's true share of a file, from a model's counts and its known confusions."""

from typing import Any

import numpy as np

DRAWS, ROUNDS = 400, 200
# New texts are never quite like the validation rows, so a class's count as at most this many.
TRUSTED_ROWS = 100


def true_shares(counts: np.ndarray, confusion: np.ndarray) -> np.ndarray:
    """Return [3, labels]: the estimates, and the low and high ends of their 95% intervals.

    `confusion` is [true, predicted]. Both arguments are drawn anew many times, and each draw gives
    the shares that would most likely lead to its counts (Saerens et al. 2002).
    """
    random, size = np.random.default_rng(0), len(counts)
    trusted = confusion * np.minimum(TRUSTED_ROWS / confusion.sum(1, keepdims=True).clip(1), 1)
    rates = random.gamma(trusted + 1 / size, size=(DRAWS, size, size))
    seen = random.gamma(counts + 0.5, size=(DRAWS, size))
    rates, seen = (one / one.sum(-1, keepdims=True) for one in (rates, seen))
    shares = np.full_like(seen, 1 / size)
    for _ in range(ROUNDS):
        expected = (shares[:, None] @ rates)[:, 0]
        shares *= (rates @ (seen / expected.clip(1e-12))[..., None])[..., 0]
    # New texts may be clearer than the validation rows were, and then need no correction at all.
    low, high = np.quantile([shares, seen], [0.025, 0.975], axis=1)
    return np.stack([shares.mean(0), low.min(0), high.max(0)])


def corrected(predicted: dict[str, int], rows: int, validation: dict[str, Any]) -> dict[str, Any]:
    """For each label, its rows among these `rows`: an estimate, and the ends of its interval.

    `validation` holds the model's scores. If they tell no confusions, the result is empty.
    """
    names, found = validation.get("labels", []), {}
    if "confusion" in validation:
        counts = np.array([predicted.get(name, 0) for name in names], float)
        shares = true_shares(counts, np.array(validation["confusion"], float))
        found = dict(zip(names, counts.sum() * shares.T, strict=True))
    elif "micro_f1" in validation:  # Each label is there or not.
        for name, own in validation["per_class"].items():
            hits, count = own["recall"] * own["support"], predicted.get(name, 0)
            alarms = hits / own["precision"] - hits if own["precision"] else 0
            absent = validation["rows"] - own["support"]
            confusion = np.array([[hits, own["support"] - hits], [alarms, absent - alarms]]).clip(0)
            found[name] = rows * true_shares(np.array([count, rows - count]), confusion)[:, 0]
    return {name: ends.tolist() for name, ends in found.items()}
