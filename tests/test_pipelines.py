import itertools

import numpy as np
import pandas
import pytest
import shap
import torch
from datasets import Dataset
from transformers import pipeline

from hsk_hf import InputError
from hsk_hf.saving.locations import SHIPPED_MODEL
from tests.helpers import NEW_LABELS, NEW_TEXTS, TEXTS, assert_same_predictions

LONG = " ".join(TEXTS[:40])
MIXED = [*NEW_TEXTS, "", "비", LONG, "ㅋㅋ 좋다😀"]


def test_both_pipelines_agree(trained):
    phrases = pipeline("phrase-structure", model=str(trained))
    labels = pipeline("text-classification", model=str(trained))
    found = phrases(MIXED)
    assert_same_predictions([phrases(text) for text in MIXED], found)
    assert_same_predictions(list(phrases(iter(MIXED), batch_size=3)), found)
    assert list(found[0]) == ["text", "label", "score", "phrases", "scores", "unsure", "evidence"]
    assert phrases([]) == []
    for ours, stock in zip(found, labels(MIXED, batch_size=3), strict=True):
        assert stock == {"label": ours["label"], "score": pytest.approx(ours["score"], abs=1e-5)}


def test_labels_alone_cost_no_explanation(trained, monkeypatch):
    phrases = pipeline("phrase-structure", model=str(trained))
    labels = pipeline("text-classification", model=str(trained))
    keys = "text", "label", "score", "scores", "unsure", "unsure_reason"
    expected = [{key: one[key] for key in keys if key in one} for one in phrases(MIXED)]
    for name in ("importance", "evidence"):
        monkeypatch.delattr(f"hsk_hf.model.explanations.{name}")
    assert phrases(MIXED, labels_only=True) == expected
    together = labels(MIXED, top_k=None)
    for found, text in zip(together, MIXED, strict=True):
        alone = {one["label"]: one["score"] for one in labels(text, top_k=None)}
        assert {one["label"]: one["score"] for one in found} == pytest.approx(alone, abs=1e-5)
    cut = labels([LONG], truncation=True, max_length=3, top_k=None)
    assert cut != [together[MIXED.index(LONG)]]


def test_the_pipeline_defaults_to_the_shipped_model():
    assert pipeline("phrase-structure")("프로야구 개막전서 끝내기 홈런")["label"] == "스포츠"
    assert sum(file.stat().st_size for file in SHIPPED_MODEL.iterdir()) <= 20_000_000


def test_a_model_runs_in_half_precision(trained):
    found = pipeline("phrase-structure", model=str(trained), dtype=torch.bfloat16)(NEW_TEXTS)
    assert [one["label"] for one in found] == NEW_LABELS


def test_a_saved_pipeline_loads_without_remote_code(trained, tmp_path):
    first = pipeline("phrase-structure", model=str(trained))
    first.save_pretrained(tmp_path)
    assert pipeline("phrase-structure", model=str(tmp_path))(TEXTS[0]) == first(TEXTS[0])


@pytest.fixture(scope="module")
def phrases(loaded):
    return pipeline("phrase-structure", model=loaded[0], tokenizer=loaded[1])


@pytest.fixture(scope="module")
def labels(loaded):
    return pipeline("text-classification", model=loaded[0], tokenizer=loaded[1])


@pytest.mark.parametrize(
    "column",
    [
        pandas.Series(NEW_TEXTS, index=[9, 8, 7, 6]),
        np.array(NEW_TEXTS),
        Dataset.from_dict({"text": NEW_TEXTS})["text"],
        tuple(NEW_TEXTS),
    ],
    ids=["series", "array", "dataset", "tuple"],
)
def test_a_column_gets_an_answer_for_every_text(labels, phrases, column):
    for classify in (labels, phrases):
        assert [one["label"] for one in classify(column, padding=True)] == NEW_LABELS


def test_top_k_and_dicts_are_honoured(phrases):
    whole, cut = phrases({"text": NEW_TEXTS[0]}), phrases([{"text": NEW_TEXTS[0]}], top_k=2)[0]
    assert sum(whole["scores"].values()) == pytest.approx(1)
    assert list(cut["scores"].values()) == sorted(whole["scores"].values(), reverse=True)[:2]


def test_max_length_is_obeyed(phrases):
    cut = phrases(LONG, max_length=5)
    end = phrases.tokenizer(LONG, return_offsets_mapping=True)["offset_mapping"][4][1]
    assert cut["text"] == LONG and cut["phrases"][-1]["end"] == end
    assert cut["scores"] == phrases(LONG[:end])["scores"]


def test_what_cannot_be_honoured_is_refused(labels, phrases):
    with pytest.raises(InputError, match="no argument 'topk'"):
        phrases("비", topk=2)
    for classify in (labels, phrases):
        with pytest.raises(InputError, match="join a pair"):
            classify({"text": "비", "text_pair": "눈"})


def test_device_map_auto(trained):
    classify = pipeline("phrase-structure", model=str(trained), device_map="auto")
    assert [one["label"] for one in classify(NEW_TEXTS)] == NEW_LABELS


@pytest.mark.slow
def test_shap_explains_the_pipeline(loaded):
    text = "그러나 내일 기온은 영하"
    classify = pipeline("text-classification", model=loaded[0], tokenizer=loaded[1], top_k=None)
    found = shap.Explainer(classify)([text], silent=True)[0, :, "날씨"]
    (score,) = (one["score"] for one in classify(text)[0] if one["label"] == "날씨")
    assert found.base_values + found.values.sum() == pytest.approx(score, abs=1e-4)
    assert found.values[0] < found.values.max()


@pytest.mark.parametrize("dtype", [object, "str", "string"])
def test_a_column_with_a_missing_cell_can_be_assigned(labels, phrases, dtype):
    frame = pandas.DataFrame({"text": pandas.Series([*NEW_TEXTS, None], [5, 4, 3, 2, 1], dtype)})
    for classify in (labels, phrases):
        found = frame.assign(answer=classify(frame.text)).answer
        assert [one["label"] for one in found[:4]] == NEW_LABELS
    assert (found[1]["phrases"], found[1]["unsure"]) == ([], True)


def test_an_iterator_is_read_lazily(phrases):
    assert next(phrases(itertools.cycle(NEW_TEXTS)))["label"] == NEW_LABELS[0]
