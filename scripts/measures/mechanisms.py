"""Train the default model with one mechanism changed, and score it on other rows.

It reads only the `train` files. Each run leaves its figures under --out and is not repeated.
"""

import argparse
import random
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np

from hsk_hf import train
from hsk_hf.inference import classify
from hsk_hf.io.labels import Corpus
from hsk_hf.presets import ON_BACKBONE
from hsk_hf.saving.loading import load
from hsk_hf.training import features
from hsk_hf.training.linear import Regression
from scripts.runs import Figures, dataset_of, label_scores, read, remember, summary

# The rows that are learned, and those that are scored.
ROWS = {"ynat": (1000, 2000), "nsmc": (1000, 2000), "abuse": (1000, 2000), "finance": (600, 400)}
RESPACED_TEXTS = 500
CHANGES: dict[str, Callable[[], AbstractContextManager]] = {
    "nothing": nullcontext,
    "weights": lambda: patch.object(Regression, "weigh_kinds"),
    "regions": lambda: patch.object(features, "MAX_LABELS_WITH_REGIONS", 0),
    "unspaced": lambda: patch.dict(ON_BACKBONE["base"], unspaced_share=0),
    "layer": lambda: patch.dict(ON_BACKBONE["base"], num_hidden_layers=1),
    "adversarial": lambda: patch.dict(ON_BACKBONE["base"], adversarial_norm=0.05),
}


def score(learned: Corpus, scored: Corpus, seed: int) -> Figures:
    """Return the macro-F1, and how often a label stays when half of the spaces are dropped."""
    with tempfile.TemporaryDirectory() as folder:
        train(dataset_of(learned), folder, seed=seed)
        model, tokenizer = load(folder)
    draws = random.Random(0)
    joined = [
        "".join(word + draws.choice([" ", ""]) for word in text.split(" "))
        for text in scored.texts[:RESPACED_TEXTS]
    ]
    plain, respaced = (
        [str(document.label) for document in classify(model, tokenizer, texts)]
        for texts in (scored.texts, joined)
    )
    return {
        "score": label_scores(plain, scored.labels)["macro_f1"],
        "respaced": np.mean(np.array(plain[:RESPACED_TEXTS]) == respaced),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/results.md describes")
    parser.add_argument("--out", type=Path, default=Path("runs/mechanisms"))
    parser.add_argument("--changes", nargs="+", choices=CHANGES, default=list(CHANGES))
    parser.add_argument("--sets", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    for name in arguments.sets:
        whole, seed, size = read(arguments.data / name / "train.tsv"), arguments.seed, ROWS[name][0]
        rows = random.Random(seed).sample(range(len(whole.texts)), sum(ROWS[name]))
        for change in arguments.changes:
            with CHANGES[change]():
                file = arguments.out / f"{name}-{change}-{seed}.json"
                figures = remember(
                    file, score, whole.take(rows[:size]), whole.take(rows[size:]), seed
                )
            print(f"{name}, {change}: {summary([figures])}", flush=True)


if __name__ == "__main__":
    main()
