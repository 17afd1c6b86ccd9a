"""Totals with a checked sample."""

import json

import numpy as np
import pytest
from scipy.special import expit

from hsk_hf.apps.report.totals import prediction_powered, recalibrated
from tests.helpers import FIXTURES, LABELS, SAMPLE, TEXTS


@pytest.mark.parametrize("share", [0.5, 0.1])
@pytest.mark.parametrize(
    ("skill", "bias", "width"), [(3, 0, 0.7), (3, 3, 0.7), (0, 0, 1), (-3, 0, 1)]
)
def test_intervals_hold_for_any_model_and_are_narrower_for_a_good_one(share, skill, bias, width):
    draw = np.random.default_rng(0)
    truths = (draw.random((3000, 1)) < share).astype(float)
    chances = expit(3 * (skill * (truths - 0.5) + draw.normal(size=(3000, 1))) + bias)
    samples = [draw.choice(3000, 150, replace=False) for _ in range(1000)]

    def intervals(chances):
        means = recalibrated(chances).mean(1)
        return np.hstack([prediction_powered(truths[x], chances[x], means, 3000) for x in samples])

    (_, lows, highs), (_, plain_lows, plain_highs) = intervals(chances), intervals(0 * chances)
    assert ((lows <= truths.mean()) & (truths.mean() <= highs)).mean() >= 0.93
    assert (highs - lows).mean() <= 1.01 * width * (plain_highs - plain_lows).mean()


def table(path, rows):
    path.write_text("\n".join(map("\t".join, [("text", "label"), *rows])), "utf-8")
    return path


@pytest.fixture
def report(hsk, tmp_path):
    def run(file, checked, model="sentiment", status=0):
        options = ("--checked", table(tmp_path / "checked.tsv", checked), "--model", model)
        output = ("--output", tmp_path / "a.html", "--json")
        printed = hsk("report", "--input", file, *options, *output, status=status)
        return printed.err if status else json.loads(printed.out)

    return run


def test_checked_rows_correct_a_model_that_is_always_wrong(report, tmp_path):
    texts = [f"{n}번 봐도 {'정말 최고예요' if n % 4 else '너무 지루해요'}" for n in range(200)]
    file = table(tmp_path / "a.tsv", [(text, "") for text in texts])
    # The labels may be written as the page shows them, and the spaces may have changed.
    checked = [(f" {texts[n]}", "부정" if n % 4 else "긍정") for n in range(0, 200, 5)]
    summary = report(file, checked)
    assert (summary["labels"]["negative"], summary["checked"]) == (50, 40)
    total = summary["totals"]["negative"]
    assert (total["share"], total["estimate"], total["given"]) == (0.75, 150, 30)
    assert 0.6 < total["interval"][0] < 0.7 < 0.8 < total["interval"][1] < 0.9


def test_a_model_gets_no_credit_for_checked_rows_that_it_learned(report, trained, tmp_path):
    file = table(tmp_path / "a.tsv", [(text, "") for text in TEXTS])
    checked = [*zip(TEXTS, LABELS, strict=True)][:22]
    total = report(file, checked, trained)["totals"][LABELS[0]]
    assert total["share"] == pytest.approx(6 / 22)
    assert total["interval"][1] - total["interval"][0] > 0.25
    assert report(SAMPLE, checked, trained)["totals"][LABELS[0]]["interval"] == [0.25, 0.25]


def test_a_blank_is_an_answer_for_several_labels_but_not_after_the_last_label(report, tmp_path):
    model = FIXTURES / "format-3-multi-label"
    first, second, *_ = json.loads((model / "config.json").read_bytes())["label2id"]
    file = table(tmp_path / "a.tsv", [(text, "") for text in TEXTS])
    labels = ["", f"{first}|{second}"] * 6 + [""] * 20
    summary = report(file, zip(TEXTS, labels, strict=False), model)
    assert (summary["checked"], summary["totals"][second]["given"]) == (12, 6)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("다른 파일의 글", "positive")], "is not in the input"),
        ([(text, "5") for text in TEXTS], "none of the model's labels"),
        ([(text, "positive") for text in TEXTS[:3]], "needs 10 checked rows"),
        ([(text, "negative" * (n % 2)) for n, text in enumerate(TEXTS)], "no random sample"),
    ],
)
def test_a_sample_that_cannot_stand_for_the_input_is_refused(report, rows, message):
    assert message in report(SAMPLE, rows, status=2)
