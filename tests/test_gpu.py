"""Training and prediction on a CUDA device. They are skipped where there is none.

Most use the small fixtures alone, so they also run in a checkout without the package's weights.
"""

import sys

import pytest
import torch
from datasets import Dataset
from transformers import AutoModelForSequenceClassification, AutoTokenizer, pipeline

from hsk_hf import HSKTrainer, HSKTrainingArguments, model_path, pretrain, train
from hsk_hf.saving.loading import BASE
from tests.helpers import (
    CLASSES,
    FIXTURES,
    LABELS,
    NEW_TEXTS,
    ROOT,
    SAMPLE,
    TEXTS,
    TINY,
    assert_same_predictions,
    flags,
    free_port,
    run,
    table,
)

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
PRECISIONS = ["no", "bf16", "fp16"]
MIXED = [*NEW_TEXTS, "", " ".join(TEXTS[:40])]


def answers(folder, texts=TEXTS, task="phrase-structure", **settings):
    return pipeline(task, str(folder), **{"device": "cuda"} | settings)(texts)


def labels(folder, **settings):
    return [one["label"] for one in answers(folder, **settings)]


def right_labels(folder):
    return sum(map(str.__eq__, labels(folder), LABELS))


def test_the_five_lines_give_a_finished_model(tmp_path):
    base, rows = model_path("base"), Dataset.from_dict({"text": TEXTS, "label": LABELS})
    tokenizer, names = AutoTokenizer.from_pretrained(base), dict(enumerate(CLASSES))
    model = AutoModelForSequenceClassification.from_pretrained(base, id2label=names)
    arguments = HSKTrainingArguments(str(tmp_path))
    trainer = HSKTrainer(model, arguments, train_dataset=rows, processing_class=tokenizer)
    trainer.train()
    trainer.save_model()
    assert (
        model.device.type == "cuda" and model.config.lexicon_size and right_labels(tmp_path) > 105
    )


@pytest.mark.parametrize("name", ["format-1", "format-2", "format-3"])
def test_the_gpu_gives_the_answers_of_the_cpu(name):
    folder = FIXTURES / name
    assert_same_predictions(answers(folder, MIXED), answers(folder, MIXED, device="cpu"))


def test_the_gpu_gives_the_trees_of_the_cpu():
    on_gpu, on_cpu = (
        [one["sentences"][0]["words"] for one in found]
        for device in ("cuda", "cpu")
        for found in [answers(TINY["prior"], NEW_TEXTS, "sentence-structure", device=device)]
    )
    assert on_gpu == on_cpu


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_half_weights_give_the_same_labels(dtype):
    assert labels(FIXTURES / "format-3", dtype=dtype) == labels(FIXTURES / "format-3")


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("base", [TINY["base"], "none"], ids=["base", "none"])
def test_the_network_learns(tmp_path, base, precision):
    options = TINY | {"base": base, "mixed_precision": precision, "eval": SAMPLE}
    train(SAMPLE, tmp_path, no_lexicon=True, max_steps=160, **options)
    assert right_labels(tmp_path) > 90


@pytest.mark.parametrize("precision", PRECISIONS[1:])
@pytest.mark.parametrize("task", ["multi-label", "regression"])
def test_the_other_tasks_learn(tmp_path, task, precision):
    data = table(TEXTS, list(map(CLASSES.index, LABELS)) if task == "regression" else LABELS)
    options = TINY | {"task": task, "mixed_precision": precision, "eval": data}
    scores = train(data, tmp_path, no_lexicon=True, max_steps=160, **options)
    assert scores["pearson" if task == "regression" else "micro_f1"] > 0.8


@pytest.mark.parametrize("precision", PRECISIONS[1:])
def test_pretraining_moves_the_base_and_keeps_it_finite(tmp_path, precision):
    pretrain(SAMPLE, tmp_path, base=TINY["base"], mixed_precision=precision, max_steps=20)
    before, after = (BASE.load(name).context.read.weight for name in (TINY["base"], tmp_path))
    assert 0 < (after - before).abs().max() < 0.1


def test_the_launcher_trains_a_rank_over_nccl(tmp_path):
    address = "--master-addr", "127.0.0.1", "--master-port", free_port()
    script = ROOT / "scripts" / "train.py", SAMPLE, "--out", tmp_path, "--max-steps", 40
    run(sys.executable, "-m", "torch.distributed.run", *address, *script, *flags(TINY))
    assert right_labels(tmp_path) > 90
