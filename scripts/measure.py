"""Train on the reference data, and measure what docs/results.md reports.

Each run leaves its model and its figures under --out and is not repeated. Several copies of this
script may share that folder, if they are given different runs.
"""

import argparse
import csv
import functools
import random
from collections.abc import Callable, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from baselines.svm import fit_svm
from runs import label_scores, network_macro_f1, read, remember, summary

from hsk_hf import train
from hsk_hf.data.corpus import Corpus
from hsk_hf.data.phrase_files import read_phrases
from hsk_hf.evaluation import evaluate_labels, evaluate_phrases
from hsk_hf.inference import predict, predict_logits
from hsk_hf.persistence.loading import load
from hsk_hf.text.cache import analyze_cached

RUNS = (
    *("ynat", "nsmc", "petitions", "ynat-1000", "ynat-teacher"),
    *("ynat-rules", "ynat-none", "ynat-100-sentences"),
)
FAITHFULNESS_TEXTS = 1000


def train_run(name: str, seed: int, arguments: argparse.Namespace) -> tuple[Path, Corpus]:
    data_set, _, variant = name.partition("-")
    folder = arguments.out / f"{name}-{seed}"
    source = arguments.data / data_set / "train.tsv"
    options: dict[str, Any] = {}
    if variant == "1000":
        header, *lines = source.read_text(encoding="utf-8").splitlines(keepends=True)
        source = folder.with_suffix(".tsv")
        source.write_text(header + "".join(random.Random(seed).sample(lines, 1000)), "utf-8")
    elif variant == "teacher":
        options["teacher"] = arguments.teacher
    elif variant == "100-sentences":
        tune = (arguments.data / "treebanks" / "klue-tune.conllu").read_text(encoding="utf-8")
        options["prior"] = folder.with_suffix(".conllu")
        options["prior"].write_text("\n\n".join(tune.split("\n\n")[:100]), encoding="utf-8")
    elif variant:
        options["prior"] = variant
    train(source, folder, seed=seed, resume=True, **options)
    return folder, read(source)


def faithfulness(model: Any, tokenizer: Any, texts: Sequence[str]) -> dict[str, float]:
    """How much more the label's probability falls without the top phrase than without any one."""
    draw = random.Random(0)
    found = [one for one in predict(model, tokenizer, texts) if len(one["phrases"]) >= 3]
    labels = [model.config.label2id[one["label"]] for one in found]
    drops, words = [], []
    for pick in (functools.partial(max, key=itemgetter("importance")), draw.choice):
        picked = [(one["text"], pick(one["phrases"])) for one in found]
        rest = analyze_cached([text[: p["start"]] + text[p["end"] :] for text, p in picked])
        after = predict_logits(model, list(map(tokenizer.encode_analysis, rest))).softmax(-1)
        drops.append([one["score"] for one in found] - after[range(len(found)), labels].numpy())
        words.append(np.array([len(p["text"].split()) for _, p in picked]))
    return {
        "top_drop": drops[0].mean(),
        "random_drop": drops[1].mean(),
        "top_drop_per_word": drops[0].sum() / words[0].sum(),
        "random_drop_per_word": drops[1].sum() / words[1].sum(),
    }


def agreement(label: Callable[[list[str]], Any], pairs: Path) -> float:
    with pairs.open(encoding="utf-8", newline="") as stream:
        _, *rows = csv.reader(stream, delimiter="\t", quoting=csv.QUOTE_NONE)
    north, south = (np.array(label(list(side))) for side in zip(*rows, strict=True))
    return float((north == south).mean())


def measure(name: str, seed: int, arguments: argparse.Namespace) -> dict[str, float]:
    folder, training = train_run(name, seed, arguments)
    model, tokenizer = load(folder)
    data_set, _, variant = name.partition("-")
    test = read(arguments.data / data_set / "test.tsv")
    scores = evaluate_labels(model, tokenizer, test)
    figures = {
        key: scores[key] for key in ("accuracy", "macro_f1", "ece", "phrase_ratio", "target_ratio")
    }
    for treebank in ("klue", "kaist"):
        gold = read_phrases(arguments.data / "treebanks" / f"{treebank}-test.conllu")
        figures[f"{treebank}_span_f1"] = evaluate_phrases(model, tokenizer, gold)["span_f1"]
    if variant in ("", "1000"):
        svm = fit_svm(training)
        figures["svm_macro_f1"] = label_scores(svm.predict(test.texts), test.labels)["macro_f1"]
    if name in ("ynat", "nsmc"):
        figures |= faithfulness(model, tokenizer, test.texts[:FAITHFULNESS_TEXTS])
    if name in ("ynat", "ynat-teacher"):
        pairs = arguments.data / "north_south" / "pairs.tsv"
        figures["north_south"] = agreement(
            lambda texts: [one["label"] for one in predict(model, tokenizer, texts)], pairs
        )
    if name == "ynat":
        figures["svm_north_south"] = agreement(svm.predict, pairs)
    return figures | {"network_macro_f1": network_macro_f1(model, tokenizer, test)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/results.md describes")
    parser.add_argument("--out", type=Path, default=Path("runs/measure"))
    parser.add_argument("--runs", nargs="+", choices=RUNS, default=RUNS[:4])
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--teacher", help="for ynat-teacher: a model from train_teacher.py")
    arguments = parser.parse_args()
    if "ynat-teacher" in arguments.runs and not arguments.teacher:
        parser.error("ynat-teacher needs --teacher")
    arguments.out.mkdir(parents=True, exist_ok=True)
    for name in arguments.runs:
        results = [
            remember(arguments.out / f"{name}-{seed}.json", measure, name, seed, arguments)
            for seed in arguments.seeds
        ]
        print(f"{name}: {summary(results)}", flush=True)


if __name__ == "__main__":
    main()
