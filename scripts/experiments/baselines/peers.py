"""What users would pick today: the SVM, fastText and a fine-tuned encoder."""

import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification

from hsk_hf.io.labels import Corpus
from hsk_hf.training.teacher import teacher_logits
from scripts.experiments.baselines.svm import fit_svm
from scripts.experiments.baselines.tuning import Fitted
from scripts.experiments.trial import Trial, split
from scripts.runs import Figures, label_scores

# It averages a text's n-grams, so long texts need the high rates.
FASTTEXT_RATES = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0)


def score_svm(training: Corpus, test: Corpus) -> Figures:
    began = time.process_time()
    svm = fit_svm(training)
    cost = {"cpu_seconds": time.process_time() - began, "parameters": svm[-1].coef_.size}
    return label_scores(svm.predict(test.texts), test.labels) | cost


def fit_fasttext(trial: Trial, seed: int) -> Callable[[float], Fitted]:
    import fasttext

    training, validation = split(trial.corpus, seed)
    marks = [f"__label__{index}" for index in range(len(trial.classes))]

    def line(text: str) -> str:
        return " ".join(text.replace("__label__", "").split())

    def fit(learning_rate: float) -> Fitted:
        with tempfile.TemporaryDirectory() as folder:
            rows = zip(training.texts, map(trial.classes.index, training.labels), strict=True)
            source = Path(folder, "training.txt")
            source.write_text("".join(f"{marks[at]} {line(text)}\n" for text, at in rows), "utf-8")
            shape = {"minn": 1, "maxn": 3, "dim": 50, "bucket": 500_000}
            try:
                model = fasttext.train_supervised(
                    str(source), lr=learning_rate, epoch=15, thread=1, seed=seed, verbose=0, **shape
                )
            except RuntimeError as error:  # Its way to report NaN.
                raise FloatingPointError(learning_rate) from error

        def score(rows: Corpus) -> Figures:
            found = zip(*model.predict(list(map(line, rows.texts)), k=-1), strict=True)
            chances = [[odds[names.index(mark)] for mark in marks] for names, odds in found]
            return trial.score(np.log(chances), rows)

        size = model.get_input_matrix().size + model.get_output_matrix().size
        return Fitted(
            score(validation)["macro_f1"], lambda: score(trial.test) | {"parameters": size}
        )

    return fit


def score_teacher(trial: Trial, folder: Path) -> Figures:
    """`folder` holds a model from train_teacher.py."""
    logits = teacher_logits(str(folder), trial.test.texts, trial.classes, torch.device("cpu"))
    size = AutoModelForSequenceClassification.from_pretrained(folder).num_parameters()
    cost = json.loads((folder / "cost.json").read_bytes())
    return trial.score(logits, trial.test) | {"parameters": size} | cost
