"""`hsk_hf.evaluate`, and the comparison of models."""

import json
from unittest.mock import Mock

import pytest
from transformers import pipeline

from hsk_hf import InputError, evaluate
from hsk_hf.model.tasks import base
from tests.helpers import LABELS, SAMPLE, TEXTS, table, tiny_model


@pytest.fixture(scope="module")
def untrained(tokenizer, tmp_path_factory):
    folder = tmp_path_factory.mktemp("untrained")
    for part in (tiny_model(tokenizer), tokenizer):
        part.save_pretrained(folder)
    return folder


def test_the_function_gives_what_the_command_prints(hsk, trained):
    printed = json.loads(hsk("evaluate", SAMPLE, "--model", trained, "--json").out)
    assert evaluate(trained, SAMPLE) == printed and printed["accuracy"] > 0.9
    frame = table(TEXTS, LABELS).rename(columns={"text": "a", "label": "b"})
    classifier = pipeline("phrase-structure", model=str(trained))
    assert (
        evaluate(classifier, frame, text_column="a", label_column="b")["confusion"]
        == printed["confusion"]
    )


def test_the_interval_is_paired_and_each_model_is_resampled_once(trained, untrained, monkeypatch):
    monkeypatch.setattr(base, "f1_scorer", bootstraps := Mock(wraps=base.f1_scorer))
    found = evaluate([untrained, untrained, trained], SAMPLE)
    assert bootstraps.call_count == 3
    (weak, _, strong), (same, better) = found["models"], found["differences"]
    low, high = weak["interval"]["macro_f1"]
    assert high - low > 0.02 and same["interval"] == [0, 0]  # Each alone is in doubt.
    assert better["gain"] == strong["macro_f1"] - weak["macro_f1"]
    assert 0.3 < better["interval"][0] < better["gain"] < better["interval"][1]


def test_the_command_words_the_comparison(hsk, trained, untrained):
    models = [x for one in (trained, untrained, trained, "sentiment") for x in ("--model", one)]
    worse, same, other_labels = hsk("evaluate", SAMPLE, *models).out.splitlines()[-3:]
    assert worse.endswith("worse") and other_labels.endswith("worse")
    assert same.endswith("macro-F1 +0.0% (95% interval +0.0% to +0.0%), no clear difference")


def test_models_of_different_tasks_are_not_compared(trained, tokenizer, tmp_path):
    for part in (tiny_model(tokenizer, id2label={0: "value"}, label2id=None), tokenizer):
        part.save_pretrained(tmp_path)
    with pytest.raises(InputError, match="different tasks: regression, single-label"):
        evaluate([trained, tmp_path], SAMPLE)
    with pytest.raises(InputError, match="not a dict"):
        evaluate({}, SAMPLE)
