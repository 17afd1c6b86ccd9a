import json
import pickle
import random
import tempfile

import numpy as np
import pandas
import pytest
import torch
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score

from hsk_hf import HSKClassifier, InputError, evaluate
from tests.helpers import CLASSES, FIXTURES, LABELS, NEW_TEXTS, TEXTS, TINY, table

# As text, 10 would come before 2.
NUMBERS = dict(zip(CLASSES, (10, 2, -100, 7), strict=True))


def quick(**settings):
    return HSKClassifier(max_steps=2, **TINY | settings)


@pytest.fixture(scope="module")
def fitted():
    numbers = [NUMBERS[label] for label in LABELS]
    return quick().fit(pandas.Series(TEXTS), numbers)


def test_classes_keep_their_type_and_their_columns(fitted):
    assert fitted.classes_.tolist() == [-100, 2, 7, 10] and is_classifier(fitted)
    assert fitted.score(TEXTS, [NUMBERS[label] for label in LABELS]) > 0.9
    chances = fitted.predict_proba(pandas.DataFrame({"any": [TEXTS[0], None]}))
    assert chances.sum(1) == pytest.approx([1, 1])
    assert fitted.classes_[chances[0].argmax()] == NUMBERS[LABELS[0]]
    assert fitted.predict([]).shape == (0,) and fitted.explain(TEXTS[:1])[0]["evidence"]


def test_a_pickle_and_a_saved_folder_answer_alike(fitted, tmp_path):
    expected = fitted.predict_proba(NEW_TEXTS)
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(fitted)).predict_proba(NEW_TEXTS), expected
    )
    fitted.save_pretrained(tmp_path)
    data = table(TEXTS, [NUMBERS[label] for label in LABELS])
    assert evaluate(tmp_path, data) == evaluate(fitted, data)
    with pytest.raises(InputError, match="already exists"):
        fitted.save_pretrained(tmp_path)


def test_a_pickle_of_an_earlier_release_gives_its_answers():
    folder = FIXTURES / "format-3-estimator"
    expected = json.loads((folder / "expected.json").read_bytes())
    model = pickle.loads((folder / "estimator.pkl").read_bytes())
    assert model.predict(expected["texts"]).tolist() == expected["predict"]
    chances = model.predict_proba(expected["texts"])
    np.testing.assert_allclose(chances, expected["predict_proba"], atol=3e-4)
    assert clone(model).max_steps == expected["params"]["max_steps"]


def test_fitting_leaves_the_generators_alone_and_no_text_behind(tmp_path, monkeypatch):
    def states():
        return (
            random.getstate(),
            pickle.dumps(np.random.get_state()),
            torch.get_rng_state().tolist(),
        )

    monkeypatch.delenv("HSK_CACHE", raising=False)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path)
    monkeypatch.chdir(tmp_path)
    before = states()
    quick(options={"analyze_texts": True, "analyzer": "kiwi"}).fit(TEXTS, LABELS).predict(TEXTS)
    assert states() == before
    assert [file for file in tmp_path.rglob("*") if file.is_file()] == []


def test_a_clone_has_the_parameters_and_no_model(fitted):
    copy = clone(fitted)
    assert copy.max_steps == 2 and copy.base == fitted.base
    with pytest.raises(NotFittedError):
        copy.predict(NEW_TEXTS)


@pytest.mark.slow
def test_cross_validation_and_grid_search():
    model = quick()
    assert cross_val_score(model, TEXTS, LABELS, cv=2, scoring="f1_macro").min() > 0.5
    search = GridSearchCV(model, {"no_lexicon": [True, False]}, cv=2, refit=False).fit(
        TEXTS, LABELS
    )
    assert search.best_params_ == {"no_lexicon": False}  # Two steps teach the network nothing.


@pytest.mark.slow
def test_a_matrix_of_flags_is_several_labels():
    flags = np.array(
        [[label in CLASSES[:2], label in CLASSES[1:3], False] for label in LABELS], int
    )
    predicted = quick().fit(TEXTS, flags).predict(TEXTS)
    assert predicted.shape == flags.shape and (predicted == flags).mean() > 0.9


@pytest.mark.parametrize(
    ("X", "y", "cause"),
    [
        ("비", ["a"], "not one text"),
        ([["비", "눈"]], ["a"], "one column"),
        (["비", 3], ["a", "b"], "row 1 is not a string"),
        (["비", "눈"], ["a", "a "], "differ only in spaces"),
        (["비", "눈"], [0.5, 0.7], "continuous"),
        (["비", "눈"], ["a"], "inconsistent"),
    ],
)
def test_bad_input_names_its_cause(X, y, cause):
    with pytest.raises(ValueError, match=cause):
        quick().fit(X, y)
