import numpy as np

from hsk_hf.apps.label import session
from hsk_hf.training.unlabeled import fit_ridge


def test_the_estimate_is_that_of_leaving_each_random_row_out():
    random = np.random.default_rng(0)
    targets, vectors = np.eye(3)[random.integers(3, size=40)], random.normal(size=(40, 30))
    start, is_judge = random.normal(size=(40, 3)) / 10, np.arange(40) % 2 == 0
    errors, hits = targets - 1 / 3 - start, 0
    for row in np.flatnonzero(is_judge):
        weights = fit_ridge(np.delete(vectors, row, 0), np.delete(errors, row, 0))
        hits += targets[row, (start[row] + vectors[row] @ weights).argmax()]
    found = session._estimate(vectors, errors, targets, start, is_judge)
    assert (found["accuracy"], found["rows"]) == (hits / 20, 20)
    assert found["accuracy"] < 0.7  # The rows that it has learned would give 1.
