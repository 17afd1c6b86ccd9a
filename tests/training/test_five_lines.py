"""The Auto classes and `HSKTrainer` give the model that `hsk train` gives."""

import pytest
from datasets import Dataset
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import hsk_hf
from hsk_hf import HSKTrainer, HSKTrainingArguments
from hsk_hf.model.tasks import find_task
from hsk_hf.saving.loading import load
from tests.helpers import (
    CLASSES,
    LABELS,
    NEW_TEXTS,
    TEXTS,
    assert_same_predictions,
    assert_same_weights,
    predict,
)

CELLS = {
    "single-label": LABELS[:40],
    "multi-label": [sorted({label, LABELS[row // 3]}) for row, label in enumerate(LABELS[:40])],
    "regression": [1.5 + CLASSES.index(label) for label in LABELS[:40]],
}


@pytest.mark.slow
@pytest.mark.parametrize("task", CELLS)
def test_the_five_lines_give_the_model_of_hsk_train(hsk, task, tmp_path):
    rows = Dataset.from_dict({"text": TEXTS[:40], "label": CELLS[task]})
    rows.to_json(file := tmp_path / "rows.jsonl")
    hsk("train", file, "--out", tmp_path / "command", "--task", task, "--max-steps", 6)
    names = load(tmp_path / "command")[0].config.id2label

    base = hsk_hf.model_path("base")
    tokenizer = AutoTokenizer.from_pretrained(base)
    model = AutoModelForSequenceClassification.from_pretrained(
        base, id2label=names, problem_type=find_task(task).problem_type
    )
    args = HSKTrainingArguments(str(tmp_path / "lines"), max_steps=6)
    trainer = HSKTrainer(model, args, train_dataset=rows, processing_class=tokenizer)
    trainer.train()
    trainer.save_model()

    assert_same_weights(tmp_path / "lines", tmp_path / "command")
    ours, theirs = (list(predict(*load(tmp_path / x), NEW_TEXTS)) for x in ("lines", "command"))
    assert_same_predictions(ours, theirs)
    assert model.config.lexicon_size and trainer.validation_scores["rows"] == 40
