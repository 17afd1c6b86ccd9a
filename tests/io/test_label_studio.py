"""Exports of Label Studio, as phrases and as class labels."""

import json

import pytest

from hsk_hf.errors import InputError
from hsk_hf.io.labels import Corpus, read_corpus
from hsk_hf.model.tasks import find_task
from hsk_hf.options import ReadOptions
from hsk_hf.parsing.treebanks import GoldSentence, read_phrases

TEXT = "나는 새 책을 읽었다"


def answer(label, end, **flags):
    region = {"start": 0, "end": end, "text": TEXT[:end], "labels": ["PHRASE"]}
    results = [
        {"from_name": "topic", "to_name": "text", "type": "choices", "value": {"choices": [label]}},
        {"from_name": "phrases", "to_name": "text", "type": "labels", "value": region},
        {"from_id": "a", "to_id": "b", "type": "relation"},
    ]
    return {"result": results, **flags}


def export(folder, *tasks):
    (folder / "export.json").write_text(json.dumps(tasks), encoding="utf-8")
    return folder / "export.json"


def task(*annotations, data=None, predictions=(7, 8)):
    return {"data": data or {"text": TEXT}, "annotations": annotations, "predictions": predictions}


def test_the_ground_truth_wins_and_then_the_last_annotation(tmp_path):
    file = export(
        tmp_path,
        task(answer("가", 2, ground_truth=True), answer("나", 7)),
        task(answer("가", 2), answer("나", 7), answer("다", 4, was_cancelled=True)),
        task(),
        task(predictions=[3, answer("다", 4)]),
    )
    cuts = [["나는", "새 책을 읽었다"], ["나는 새 책을", "읽었다"], ["나는 새", "책을 읽었다"]]
    expected = map(GoldSentence.from_phrases, cuts)
    assert [one[:2] for one in read_phrases(file)] == [one[:2] for one in expected]


def test_corrected_labels_are_trainable_and_predictions_are_not(tmp_path):
    file = export(
        tmp_path,
        task(answer("가", 2, ground_truth=True), answer("나", 7), data={"글": TEXT, "label": "다"}),
        task(answer("나", 2)),
        task(predictions=[answer("다", 4)]),
    )
    assert read_corpus(file, ReadOptions(), []) == Corpus([TEXT] * 2, ["가", "나"], skipped=1)
    assert read_corpus(file, ReadOptions(), [], find_task("multi-label")).labels == [
        ("가",),
        ("나",),
    ]


def test_a_gap_that_no_region_touches_is_undecided(tmp_path):
    (found,) = read_phrases(export(tmp_path, task(answer("가", 2))))
    assert (found.ends[0], found.undecided) == (True, {1, 2})


@pytest.mark.parametrize("data", [{"$undefined$": TEXT}, {"text": "메모", "글": TEXT, "id": 3}])
def test_the_text_of_phrases_may_be_under_any_key(tmp_path, data):
    (found,) = read_phrases(export(tmp_path, task(answer("가", 2), data=data)))
    assert found.text == TEXT


@pytest.mark.parametrize(
    ("value", "message"),
    [("[" * 5000, "nested more than"), ("[" * 200 + "]" * 200, "nested"), ("9" * 5000, "too long")],
    ids=["unclosed", "deep", "digits"],
)
def test_json_past_the_limits_is_refused(tmp_path, value, message):
    (tmp_path / "a.json").write_text(f'[{{"data": {value}}}]')
    with pytest.raises(InputError, match=message):
        read_phrases(tmp_path / "a.json")
