"""Several labels and ratings, from a table to the answers."""

import io
import json
import random

import numpy as np
import pandas
import pytest
import torch
from datasets import Dataset
from scipy.stats import pearsonr
from torch.nn import functional
from transformers import pipeline

from hsk_hf import HSKTrainer, HSKTrainingArguments, InputError, LabelMetric, train
from hsk_hf.io.labels import read_corpus
from hsk_hf.model.tasks import find_task
from hsk_hf.model.tasks.base import Predictions
from hsk_hf.options import ReadOptions
from tests.helpers import CLASSES, NEW_LABELS, NEW_TEXTS, ROWS, TEXTS, TINY, table, tiny_model

SINGLE, MULTI, REGRESSION = map(find_task, ("single-label", "multi-label", "regression"))
SETS = [("가", "나"), ("나",), (), ("가", "다")]


def labels_in(columns, task, **options):
    frame = pandas.DataFrame({"text": TEXTS[: len(next(iter(columns.values())))], **columns})
    return read_corpus(frame, ReadOptions(**options), [], task).labels


@pytest.mark.parametrize(
    "cells",
    [
        ["가|나", "나", "", "다|가"],
        ["가, 나", "나", None, "가,다,"],
        ["가#나", "나", "", "가#다"],
        ["가;나", "나", " ", "가;다"],
        [["가", "나"], ["나"], [], ["다", "가"]],
        ["['가', '나']", "['나']", "[]", "['가', '다']"],
    ],
)
def test_labels_in_one_cell(cells):
    assert labels_in({"labels": cells}, MULTI) == SETS


def test_labels_as_columns_of_0_and_1():
    columns = {"가": [1, 0, 0, 1], "나": ["1", "1", "", "0"], "다": [False, False, False, True]}
    assert labels_in(columns, MULTI, label_column=list(columns)) == SETS
    with pytest.raises(InputError, match="row 1: '다' holds 2, which is neither"):
        labels_in(columns | {"다": [2] * 4}, MULTI, label_column=list(columns))
    with pytest.raises(InputError, match="need --task multi-label"):
        labels_in(columns, find_task(None), label_column=list(columns))


@pytest.mark.parametrize(
    ("columns", "chosen", "advice"),
    [
        ({"label": ["0,2", "1", "0", "2"]}, None, "multi-label"),
        ({"rating": [1, 2, 4, 5]}, None, "regression"),
        ({"label": ["가", "나", "다", "가"]}, "multi-label", "single-label"),
        ({"label": [0, 1, 0, 1]}, "regression", "single-label"),
        ({"label": [0, 1, 2, 3]}, None, None),
        ({"label": ["문화, 예술", "경제", "문화, 예술", "정치"]}, None, None),
    ],
)
def test_data_that_looks_like_another_task_says_so(caplog, columns, chosen, advice):
    labels_in(columns, find_task(chosen))
    assert caplog.text.partition("--task ")[2].strip() == (advice or "")


def test_the_limit_on_classes_is_stated():
    with pytest.raises(InputError, match="5,001 classes; the limit is 5,000"):
        find_task(None).check([str(number) for number in range(5001)] * 2)


def test_single_label_scores_count_a_class_that_the_model_lacks():
    answers, guesses = [0, 0, 0, 1, 3], [0, 0, 1, 1, 0]  # Class 2 never occurs.
    predictions = Predictions.of(torch.eye(3)[guesses] * np.log(8), torch.eye(4)[answers])
    scores = SINGLE.score(predictions)
    assert scores == pytest.approx({"accuracy": 0.6, "macro_f1": 4 / 9, "ece": 0.8 - 0.6})
    details = SINGLE.details(predictions, list("가나다라"))
    assert details["confusion"] == [[2, 1, 0, 0], [0, 1, 0, 0], [0] * 4, [1, 0, 0, 0]]
    assert details["per_class"]["나"] == {"precision": 0.5, "recall": 1, "f1": 2 / 3, "support": 1}
    metric = LabelMetric().compute(predictions=guesses, references=answers)
    assert metric == {name: scores[name] for name in ("accuracy", "macro_f1")}


def test_multi_label_scores_follow_the_thresholds_and_leave_out_an_absent_label():
    chances = torch.tensor([[0.9, 0.3, 0.1], [0.9, 0.1, 0.1], [0.1, 0.1, 0.1]])
    answers = torch.tensor([[1.0, 1, 0, 0], [0, 0, 0, 1], [0, 0, 0, 0]])
    predictions = Predictions.of(chances.logit(), answers, [0.5, 0.2, 0.5])
    expected = {"accuracy": 2 / 3, "micro_f1": 2 / 3, "macro_f1": 5 / 9, "ece": 2.1 / 9}
    assert MULTI.score(predictions) == pytest.approx(expected)
    by_label = MULTI.details(predictions, list("가나다라"))["per_class"]
    assert by_label["가"] == {"precision": 0.5, "recall": 1, "f1": 2 / 3, "support": 1}


def test_regression_scores():
    values, answers = torch.tensor([[1.0], [2], [4]]), torch.tensor([[2.0], [1], [8]])
    expected = {"pearson": pearsonr(values[:, 0], answers[:, 0])[0], "mae": 2}
    assert REGRESSION.score(Predictions.of(values, answers)) == pytest.approx(expected)


@pytest.mark.parametrize("task", [SINGLE, MULTI], ids=lambda task: task.name)
@pytest.mark.parametrize("size", [1, 6, 80])
def test_the_bootstrap_scores_a_resample_as_scikit_learn_does(task, size):
    torch.manual_seed(0)
    logits = torch.randn(80, 7) - 1
    noisy = logits + torch.randn(80, 7)
    targets = (noisy > 0).float() if task is MULTI else torch.eye(7)[noisy.argmax(1)]
    predictions = Predictions.of(logits[:, :6], targets)
    for rows in np.random.default_rng(0).integers(80, size=(4, size)):
        expected, scores = (
            task.score(predictions.take(rows)),
            task.resample_scorer(predictions)(rows),
        )
        assert all(
            scores[name] == pytest.approx(expected[name]) for name in expected.keys() - {"ece"}
        )


def test_a_rare_label_gets_a_lower_threshold():
    torch.manual_seed(0)
    logits = torch.randn(5000, 2) * torch.tensor([3, 1]) + torch.tensor([0, -3])
    common, rare = MULTI.calibrate(logits, logits.sigmoid().bernoulli())[1]
    assert rare < 0.2 < 0.3 < common


@pytest.mark.parametrize(
    ("task", "labels", "stock"),
    [
        ("single-label", torch.tensor([0, 3]), functional.cross_entropy),
        ("multi-label", torch.eye(4)[:2], functional.binary_cross_entropy_with_logits),
        ("regression", torch.tensor([[1.0, 2, 3, -100]] * 2), functional.mse_loss),
    ],
)
def test_the_models_loss_follows_problem_type(tokenizer, task, labels, stock):
    model = tiny_model(tokenizer, problem_type=find_task(task).problem_type)
    output = model(**tokenizer(TEXTS[:2], padding=True, return_tensors="pt"), labels=labels)
    torch.testing.assert_close(output.loss, stock(output.logits, labels))


@pytest.mark.slow
def test_the_trainer_takes_flags_for_several_labels(tokenizer, tmp_path):
    flags = [[float(name == label) for name in CLASSES] for _, label in ROWS]
    data = Dataset.from_dict({"text": TEXTS, "labels": flags})
    settings = {"max_steps": 40, "learning_rate": 0.02, "adversarial_norm": 0, "use_cpu": True}
    args = HSKTrainingArguments(str(tmp_path), eval_strategy="steps", eval_steps=20, **settings)
    model = tiny_model(tokenizer, problem_type=MULTI.problem_type)
    trainer = HSKTrainer(model, args, None, data, data, tokenizer)
    trainer.train()
    assert trainer.evaluate()["eval_micro_f1"] > 0.8


@pytest.mark.slow
def test_a_multi_label_model_gives_each_label_its_own_evidence(hsk, tmp_path):
    draw = random.Random(0)
    groups = [draw.sample(ROWS, draw.choice([1, 2])) for _ in range(150)]
    rows = [
        (" ".join(text for text, _ in one), "|".join(label for _, label in one)) for one in groups
    ]
    rows += [(f"그냥 그렇다 {number}", "") for number in range(15)]
    pandas.DataFrame(rows, columns=["text", "labels"]).to_csv(
        file := tmp_path / "a.csv", index=False
    )
    hsk(
        "train",
        file,
        "--out",
        model := tmp_path / "model",
        "--task",
        "multi-label",
        "--max-steps",
        20,
    )
    both, neither = pipeline("phrase-structure", str(model))(
        [" ".join(NEW_TEXTS[:2]), "그냥 그렇다"]
    )
    assert (set(both["labels"]), neither["labels"]) == (set(NEW_LABELS[:2]), [])
    middles = [
        np.mean([span["start"] for span in both["evidence"] if span["label"] == label])
        for label in NEW_LABELS[:2]
    ]
    assert middles[0] < len(NEW_TEXTS[0]) < middles[1]
    stock = pipeline("text-classification", str(model), top_k=None)(both["text"])[0]
    assert {one["label"]: one["score"] for one in stock} == pytest.approx(both["scores"], abs=1e-5)
    assert json.loads(hsk("evaluate", file, "--model", model, "--json").out)["micro_f1"] > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("no_lexicon", [False, True])
def test_ratings_come_out_in_the_users_units(hsk, tmp_path, no_lexicon):
    values = [1000 + 100 * CLASSES.index(label) for _, label in ROWS]
    frame = pandas.DataFrame({"text": TEXTS, "score": values})
    scores = train(frame, tmp_path, task="regression", max_steps=40, no_lexicon=no_lexicon)
    assert scores["pearson"] > 0.8
    found = pipeline("phrase-structure", str(tmp_path))(NEW_TEXTS)
    expected = [1000 + 100 * CLASSES.index(label) for label in NEW_LABELS]
    assert [one["value"] for one in found] == pytest.approx(expected, abs=90)
    assert all(1000 <= one["value"] <= 1300 and one["evidence"] for one in found)
    assert "value" in hsk("predict", "비", "--model", tmp_path, "--format", "csv").out


def test_each_class_is_made_up_for_by_its_share():
    task = find_task("single-label")
    targets = torch.eye(4).repeat_interleave(torch.tensor([5000, 3000, 1900, 100]), 0)
    assert task.offsets(task.target_stats(targets)).exp().tolist() == pytest.approx(
        [0.5, 0.3, 0.19, 0.01], abs=1e-3
    )


def test_a_sign_that_belongs_to_a_name_is_no_separator():
    assert labels_in({"labels": ["C#,F#", "#신상"]}, MULTI) == [("C#", "F#"), ("#신상",)]


def test_a_list_of_one_label_is_that_label():
    assert labels_in({"label": [["가"], ["나"], []]}, find_task(None)) == ["가", "나"]
    with pytest.raises(InputError, match="row 2: it has several labels"):
        labels_in({"label": [["가"], ["가", "나"]]}, find_task(None))


@pytest.mark.slow
def test_the_separator_is_saved_and_another_one_is_warned_of(hsk, tmp_path):
    cells = ["비, 눈#바람", "비, 눈", "바람", "바람#비, 눈"] * 3
    given = table(TEXTS[20:22], cells[1:3])
    options = {"task": "multi-label", "max_steps": 2, "eval": given}
    scores = train(table(TEXTS[:12], cells), tmp_path / "model", **options | TINY)
    assert (scores["labels"], scores["rows"]) == (["바람", "비, 눈"], 2)
    given.to_csv(tmp_path / "a.csv", index=False)  # Alone, this file would be split at its comma.
    command = ("evaluate", tmp_path / "a.csv", "--model", tmp_path / "model", "--json")
    printed = hsk(*command)
    assert json.loads(printed.out)["unseen_labels"] == []
    assert "split at '#' alone, but some hold ','" in printed.err
    assert json.loads(hsk(*command, "--label-separator", ",").out)["unseen_labels"] == ["눈", "비"]


@pytest.mark.slow
def test_values_far_from_zero_or_far_apart_are_learned_as_small_ones_are(hsk, tmp_path):
    def learned(origin, unit):
        values, folder = [origin + unit * CLASSES.index(x) for _, x in ROWS], tmp_path / str(origin)
        data = table(TEXTS, values)
        scores = train(data[:80], folder, task="regression", max_steps=4, eval=data[80:], **TINY)
        found = pipeline("phrase-structure", str(folder))(NEW_TEXTS)
        sheet = hsk("predict", *NEW_TEXTS, "--model", folder, "--format", "csv").out
        written = pandas.read_csv(io.StringIO(sheet))
        assert written["value"].tolist() == pytest.approx(
            [x["value"] for x in found], abs=unit / 50
        )
        assert (written["label"] - written["value"]).abs().max() <= unit / 2
        data[80:].to_csv(file := tmp_path / "a.csv", index=False)
        again = json.loads(hsk("evaluate", file, "--model", folder, "--json").out)
        figures = scores["pearson"], scores["mae"] / unit, again["pearson"], again["mae"] / unit
        return [*figures, *((one["value"] - origin) / unit for one in found)]

    small = learned(1, 1)
    assert small[0] > 0.7
    for origin, unit in ((1_700_000_001, 1), (0, 1e13)):
        assert learned(origin, unit) == pytest.approx(small, abs=0.02)
