"""Training and prediction on a CUDA device. They are skipped where there is none."""

import sys

import pandas
import pytest
import torch
from transformers import pipeline

from hsk_hf import pretrain, train
from hsk_hf.saving.loading import BASE
from tests.helpers import (
    CLASSES,
    LABELS,
    NEW_LABELS,
    NEW_TEXTS,
    ROOT,
    SAMPLE,
    TEXTS,
    assert_same_predictions,
    free_port,
    run,
)

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
PRECISIONS = ["no", "bf16", "fp16"]
MIXED = [*NEW_TEXTS, "", " ".join(TEXTS[:40])]


def answers(folder, texts=NEW_TEXTS, **settings):
    return pipeline("phrase-structure", folder and str(folder), **{"device": "cuda"} | settings)(
        texts
    )


def labels(folder, **settings):
    return [one["label"] for one in answers(folder, **settings)]


def test_the_gpu_gives_the_answers_of_the_cpu():
    assert_same_predictions(answers(None, MIXED), answers(None, MIXED, device="cpu"))
    on_gpu, on_cpu = (
        pipeline("sentence-structure", device=one)(NEW_TEXTS) for one in ("cuda", "cpu")
    )
    assert [one["sentences"][0]["words"] for one in on_gpu] == [
        one["sentences"][0]["words"] for one in on_cpu
    ]


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_half_weights_give_the_same_labels(dtype):
    headlines = (ROOT / "samples" / "headlines.txt").read_text(encoding="utf-8").splitlines()
    assert labels(None, texts=headlines, dtype=dtype) == labels(None, texts=headlines)


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("base", [None, "none"])
def test_the_network_learns(tmp_path, base, precision):
    scores = train(
        SAMPLE, tmp_path, base=base, mixed_precision=precision, no_lexicon=True, max_steps=160
    )
    assert scores["accuracy"] > 0.6
    assert sum(map(str.__eq__, labels(tmp_path, texts=TEXTS), LABELS)) > 90


@pytest.mark.parametrize("precision", PRECISIONS[1:])
@pytest.mark.parametrize("task", ["multi-label", "regression"])
def test_the_other_tasks_learn(tmp_path, task, precision):
    numbers = [CLASSES.index(label) for label in LABELS]
    table = pandas.DataFrame({"text": TEXTS, "label": numbers if task == "regression" else LABELS})
    scores = train(table, tmp_path, task=task, mixed_precision=precision, max_steps=40)
    assert scores["pearson" if task == "regression" else "micro_f1"] > 0.8


@pytest.mark.parametrize("precision", PRECISIONS[1:])
def test_pretraining_moves_the_base_and_keeps_it_finite(tmp_path, precision):
    pretrain(SAMPLE, tmp_path, mixed_precision=precision, max_steps=20)
    before, after = (BASE.load(name).context.read.weight for name in (None, tmp_path))
    assert 0 < (after - before).abs().max() < 0.1


def test_the_launcher_trains_a_rank_over_nccl(tmp_path):
    launcher = (
        "-m",
        "torch.distributed.run",
        "--master-addr",
        "127.0.0.1",
        "--master-port",
        free_port(),
    )
    run(
        sys.executable,
        *launcher,
        ROOT / "scripts" / "train.py",
        SAMPLE,
        "--out",
        tmp_path,
        "--max-steps",
        40,
    )
    assert labels(tmp_path) == NEW_LABELS
