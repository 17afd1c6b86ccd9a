"""Scores of trained classifiers on the test files."""

import functools
import itertools
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression

from hsk_hf import model_path, pretrain, train
from hsk_hf.evaluation import evaluate_labels, score_phrases
from hsk_hf.inference import classify
from hsk_hf.io.labels import Corpus
from hsk_hf.model.batches import batches
from hsk_hf.model.hsk import Classifier
from hsk_hf.parsing.treebanks import read_phrases
from hsk_hf.saving.loading import load
from hsk_hf.text.tokenizer import TextEncoder
from hsk_hf.training.teacher import teacher_logits
from scripts.build.base.teacher import teacher_vectors
from scripts.experiments.baselines.svm import fit_svm
from scripts.runs import Figures, Place, dataset_of, label_scores, read, read_cells

RUNS = (
    *("ynat-16", "ynat-1000", "ynat", "nsmc-16", "nsmc-1000", "nsmc", "petitions", "kote"),
    *("ratings", "nsmc-1000-none", "nsmc-1000-rules", "nsmc-1000-treebank", "ynat-teacher"),
    "nsmc-1000-parser",
    *("finance", "finance-16", "ynat-1000-taught", "finance-pretrained"),
)
COVERAGE = ("coverage-ynat-150", "coverage-ynat-1000", "coverage-abuse-500")
FRESH_ROWS, UNLABELED_ROWS = 3000, 10_000
TASKS = {"kote": "multi-label", "ratings": "regression"}
MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def training_file(name: str, seed: int, place: Place) -> Path:
    """With 16 rows per class, each seed has a draw of its own."""
    data_set, *variants = name.split("-")
    size = f"-16-{seed - 1}" if "16" in variants else "-1000" if "1000" in variants else ""
    if name == "finance-16":
        return _draw(place.data / "finance" / "train.tsv", place.out / f"finance{size}.tsv", seed)
    return place.data / data_set / f"train{size}.tsv"


def _draw(source: Path, file: Path, seed: int) -> Path:
    rows, draws = list(zip(*read_cells(source), strict=True)), random.Random(seed)
    drawn = []
    for label in sorted({label for _, label in rows}):
        drawn += draws.sample([row for row in rows if row[1] == label], 16)
    return _write(file, drawn)


def _write(file: Path, rows: list[Any]) -> Path:
    file.write_text("".join(f"{a}\t{b}\n" for a, b in [("text", "label"), *rows]), encoding="utf-8")
    return file


def trained(name: str, seed: int, place: Place, **options: Any) -> Path:
    folder, task = place.out / f"{name}-{seed}", TASKS.get(name.partition("-")[0])
    file = training_file(name, seed, place)
    train(file, folder, seed=seed, resume=True, task=task, **options)
    return folder


def measure(name: str, seed: int, place: Place) -> Figures:
    data_set, last = name.partition("-")[0], name.rpartition("-")[2]
    options = {"prior": last} if last in ("none", "rules", "treebank", "parser") else {}
    options |= {"teacher": place.teacher or ""} if last == "teacher" else {}
    options |= _with_more_text(name, seed, place) if last in ("taught", "pretrained") else {}
    folder = trained(name, seed, place, **options)
    model, tokenizer = load(folder)
    test = read(place.data / data_set / "test.tsv", TASKS.get(data_set))
    scores = evaluate_labels(model, tokenizer, test)
    figures = {key: value for key, value in scores.items() if isinstance(value, float)}
    if data_set in TASKS:
        return figures
    if name == "ynat" or name.startswith("nsmc-1000"):
        for treebank in ("klue", "kaist"):
            gold = read_phrases(place.data / "treebanks" / f"{treebank}-test.conllu")
            found = classify(model, tokenizer, (sentence.text for sentence in gold))
            figures[f"{treebank}_span_f1"] = score_phrases(found, gold)["span_f1"]
    svm = _svm(training_file(name, seed, place))
    figures["svm_macro_f1"] = label_scores(svm.predict(test.texts), test.labels)["macro_f1"]
    if name == "ynat":
        pairs = place.data / "north_south" / "pairs.tsv"
        figures["svm_north_south"] = _agreement(svm.predict, pairs)
        figures["north_south"] = _agreement(
            lambda texts: [one.label for one in classify(model, tokenizer, texts)], pairs
        )
    return figures | _parts_alone(model, tokenizer, test)


def _with_more_text(name: str, seed: int, place: Place) -> Figures:
    """Return the options for a teacher and unlabelled rows, or for a base continued on them."""
    texts = read(place.data / name.partition("-")[0] / "train.tsv").texts[-UNLABELED_ROWS:]
    file = place.out / f"{name}.txt"
    file.write_text("\n".join(texts), encoding="utf-8")
    if name.endswith("taught"):
        return {"teacher": model_path("news-topics"), "unlabeled": file}
    pretrain(file, place.out / f"{name}-base-{seed}", seed=seed, resume=True)
    return {"base": place.out / f"{name}-base-{seed}"}


@torch.inference_mode()
def _parts_alone(model: Classifier, tokenizer: TextEncoder, test: Corpus) -> Figures:
    """Return the macro-F1 of the network without the linear heads, and of those without it."""
    network, linear = (torch.empty(len(test.texts), len(model.config.labels)) for _ in range(2))
    for rows, inputs in batches(list(tokenizer.encode_texts(test.texts))):
        tokens = model.hsk.embed(model.hsk.pack(**inputs))
        state = model.score(tokens, model.hsk.cut(tokens))
        network[rows] = state.heads[0].logits + model.network_scale * model.classifier.bias
        linear[rows] = state.logits - network[rows]
    guesses = {
        name: [model.config.labels[best] for best in logits.argmax(1)]
        for name, logits in (("network", network), ("linear", linear))
    }
    return {f"{x}_macro_f1": label_scores(guesses[x], test.labels)["macro_f1"] for x in guesses}


def measure_coverage(name: str, seed: int, place: Place) -> Figures:
    """Train on a draw from a `train` file, and compare the stated score with that on other rows."""
    _, data_set, size = name.split("-")
    whole = read(place.data / data_set / "train.tsv")
    rows = random.Random(seed).sample(range(len(whole.texts)), int(size) + FRESH_ROWS)
    learned, fresh = whole.take(rows[FRESH_ROWS:]), whole.take(rows[:FRESH_ROWS])
    with tempfile.TemporaryDirectory() as folder:
        stated = train(dataset_of(learned), folder, seed=seed)
        real = evaluate_labels(*load(folder), fresh)["macro_f1"]
    low, high = stated["interval"]["macro_f1"]
    return {"stated": stated["macro_f1"], "real": real, "inside": float(low <= real <= high)}


def measure_encoder(name: str, seed: int, place: Place) -> Figures:
    """MiniLM as `--base`, trained or frozen, or fine-tuned plainly on the same rows."""
    test = read(place.data / "ynat" / "test.tsv")
    if not name.endswith("alone"):
        folder = trained(name, seed, place, base=MINILM, freeze_encoder=name.endswith("frozen"))
        scores = evaluate_labels(*load(folder), test)
        return {key: scores[key] for key in ("accuracy", "macro_f1", "ece")}
    folder, source = place.out / f"{name}-{seed}", training_file(name, seed, place)
    script = Path(__file__).parents[1] / "train_teacher.py"
    flags = {"--out": folder, "--model": MINILM, "--seed": seed, "--epochs": 4, "--batch-size": 16}
    if not (folder / "config.json").exists():
        command = [sys.executable, script, source, *itertools.chain(*flags.items())]
        subprocess.run(list(map(str, command)), check=True)
    logits = teacher_logits(folder, test.texts, test.classes, torch.device("cpu"))
    return label_scores([test.classes[best] for best in logits.argmax(1)], test.labels)


def measure_frozen_peer(name: str, seed: int, place: Place) -> Figures:
    """Where SetFit starts: a logistic regression on the vectors of the base's teacher."""
    learned, test = (read(place.data / "ynat" / f"{part}.tsv") for part in ("train", "test"))
    head = LogisticRegression(max_iter=1000, class_weight="balanced")
    head.fit(teacher_vectors(learned.texts), learned.labels)
    return label_scores(head.predict(teacher_vectors(test.texts)), test.labels)


@functools.lru_cache(maxsize=1)
def _svm(file: Path) -> Any:
    return fit_svm(read(file))


def _agreement(label: Callable[[list[str]], Any], pairs: Path) -> float:
    north, south = (np.array(label(side)) for side in read_cells(pairs))
    return float((north == south).mean())
