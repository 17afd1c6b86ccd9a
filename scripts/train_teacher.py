"""Fine-tune a pretrained encoder as a teacher for `hsk train --teacher`.

It holds out the rows that `hsk train` holds out of a large file under the same --seed, so that the
student's validation rows are new to its teacher too.
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    Trainer,
    TrainingArguments,
)
from transformers.trainer_utils import get_last_checkpoint

from hsk_hf import LabelMetric
from hsk_hf.io.labels import Corpus, read_corpus
from hsk_hf.io.readers import TRAINING_SPLITS
from hsk_hf.options import ReadOptions, TrainOptions
from hsk_hf.text.words import copy_groups
from hsk_hf.training.splits import hold_out


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="labelled texts, as for hsk train")
    parser.add_argument("--out", type=Path, required=True, help="an interrupted run resumes here")
    parser.add_argument("--model", default="FacebookAI/xlm-roberta-base")
    parser.add_argument("--text-column")
    parser.add_argument("--label-column")
    parser.add_argument("--epochs", type=float, default=2)
    parser.add_argument("--learning-rate", type=float, default=5e-5)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--max-length", type=int, default=256)
    parser.add_argument("--bf16", action="store_true")
    parser.add_argument("--seed", type=int, default=TrainOptions.seed)
    arguments = parser.parse_args()
    if (arguments.out / "config.json").exists():
        parser.error(f"{arguments.out} already holds a model")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    reading = ReadOptions(text_column=arguments.text_column, label_column=arguments.label_column)
    corpus = read_corpus(arguments.data, reading, TRAINING_SPLITS)
    ids = {name: index for index, name in enumerate(corpus.classes)}
    torch.manual_seed(arguments.seed)
    tokenizer: Any = AutoTokenizer.from_pretrained(arguments.model)
    model = AutoModelForSequenceClassification.from_pretrained(
        arguments.model, id2label=dict(enumerate(ids)), label2id=ids, ignore_mismatched_sizes=True
    )
    # In a multilingual encoder these are most of the weights, and few of their rows are met.
    model.get_input_embeddings().requires_grad_(False)

    def encoded(part: Corpus) -> Dataset:
        inputs = tokenizer(part.texts, truncation=True, max_length=arguments.max_length)
        return Dataset.from_dict({**inputs, "labels": [ids[label] for label in part.labels]})

    held = hold_out(copy_groups(corpus.texts), corpus.labels, arguments.seed)
    rest = sorted(set(range(len(corpus.texts))) - set(held))
    training, validation = encoded(corpus.take(rest)), encoded(corpus.take(held))
    settings = TrainingArguments(
        str(arguments.out),
        num_train_epochs=arguments.epochs,
        learning_rate=arguments.learning_rate,
        warmup_steps=0.06,
        per_device_train_batch_size=arguments.batch_size,
        per_device_eval_batch_size=arguments.batch_size,
        train_sampling_strategy="group_by_length",
        save_steps=0.2,
        save_total_limit=2,
        bf16=arguments.bf16,
        use_cpu=not torch.cuda.is_available(),
        seed=arguments.seed,
    )
    trainer = Trainer(model, settings, train_dataset=training, processing_class=tokenizer)
    trainer.train(get_last_checkpoint(arguments.out) if arguments.out.exists() else None)
    (arguments.out / "cost.json").write_text(json.dumps({"cpu_seconds": time.process_time()}))
    trainer.save_model()
    found: Any = trainer.predict(validation)
    guesses = found.predictions.argmax(-1)
    print(json.dumps(LabelMetric().compute(predictions=guesses, references=found.label_ids)))


if __name__ == "__main__":
    main()
