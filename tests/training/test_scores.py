"""The scores of training and of the audit come from rows that the model had not learned."""

import numpy as np
import pytest

from hsk_hf import InputError, train
from hsk_hf.apps.audit import audit
from hsk_hf.inference import classify
from hsk_hf.training import finishing, splits
from tests.helpers import CLASSES, LABELS, TEXTS, TINY, table, with_only

pytestmark = pytest.mark.slow
NOISE = np.random.default_rng(0).integers(2, size=len(TEXTS)).astype(str).tolist()
RESPACED = [text.replace(" ", "", 1) for text in TEXTS]
WITH_COPIES = table(TEXTS + RESPACED, NOISE * 2)


@pytest.mark.parametrize("way", ["leave-one-out", "unlabeled", "from", "a slice", "in parts"])
def test_labels_that_can_only_be_memorised_are_not_scored_as_learned(way, tmp_path, monkeypatch):
    options = TINY | {"max_steps": 10}
    if way == "unlabeled":
        options["unlabeled"] = table([f"또 {text}" for text in TEXTS * 2], None)[["text"]]
    elif way == "from":
        train(table(TEXTS, NOISE), tmp_path / "earlier", **options)
        options = {"from_model": tmp_path / "earlier", "max_steps": 10}
    elif way == "a slice":
        monkeypatch.setattr(splits, "FEW_ROWS", 10)
        monkeypatch.setattr(splits, "VALIDATION_SHARE", 0.5)
    elif way == "in parts":
        monkeypatch.setattr(finishing, "FEW_ROWS", 10)
    scores = train(WITH_COPIES, tmp_path / "model", **options)
    low, high = scores["interval"]["macro_f1"]
    assert low < scores["macro_f1"] < high < 0.75
    assert all(part["macro_f1"] < 0.7 for part in scores["parts"].values())
    assert (scores["rows"] < len(WITH_COPIES)) == (way == "a slice")
    model, tokenizer = with_only("lexicon", tmp_path / "model")
    model.logit_bias.zero_()
    memorised = [document.label for document in classify(model, tokenizer, TEXTS)]
    assert np.mean(np.array(memorised) == NOISE) > 0.9


def test_the_audit_does_not_score_memorised_labels_either():
    result = audit(WITH_COPIES)
    assert (
        result["macro_f1"]["low"] < result["macro_f1"]["mean"] < result["macro_f1"]["high"] < 0.75
    )
    assert all(point["macro_f1"] < 0.7 for point in result["learning_curve"])
    assert result["duplicates"] == [[row, row + 100] for row in range(1, 101)]
    assert not result["conflicts"]


@pytest.mark.parametrize("task", ["single-label", "multi-label", "regression"])
def test_the_audit_puts_wrong_labels_first(task):
    right = [10 * (x in CLASSES[:2]) for x in LABELS] if task == "regression" else LABELS
    labels, wrong = list(right), [4, 41, 78]
    for row in wrong:
        labels[row] = next(label for label in right[row:] if label != right[row])
    result = audit(table([*TEXTS, TEXTS[4]], [*labels, right[4]]), task=task)
    suspects = {suspect["row"] - 1: suspect for suspect in result["suspects"][:5]}
    assert set(wrong) <= set(suspects)
    if task == "single-label":
        assert [suspects[row]["suggested"] for row in wrong] == [right[row] for row in wrong]
    assert result["conflicts"] == [[5, 101]]
    first, *_, last = result["learning_curve"]
    assert first["rows"] < last["rows"] and first[result["metric"]] < last[result["metric"]]


def test_an_audit_needs_several_different_texts():
    with pytest.raises(InputError, match="different texts"):
        audit(table(TEXTS[:2] * 10, LABELS[:2] * 10))
