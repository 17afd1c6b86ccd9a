"""Take each mechanism out of the default model, and score it by two-fold cross-validation.

It reads only the `train` files, and every other `north_south` pair. Each run leaves its figures
under --out and is not repeated.
"""

import argparse
import itertools
import random
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from datasets import Dataset
from torch import Tensor

from hsk_hf import train
from hsk_hf.inference import classify
from hsk_hf.io.labels import Corpus
from hsk_hf.model.backbones import OnBase
from hsk_hf.model.tasks.base import TargetStats
from hsk_hf.model.tasks.single_label import SingleLabel
from hsk_hf.saving.loading import load
from hsk_hf.training.splits import folds
from scripts.measures.evidence import against_deletion
from scripts.measures.labels import TASKS
from scripts.runs import Figures, read, read_cells, remember, summary

# The rows that are drawn from each set.
ROWS = {
    **{"ynat": 2000, "nsmc": 2000, "finance": 1000, "abuse": 2000, "petitions": 1000},
    **{"kote": 2000, "ratings": 2000, "ynat-few": 224, "ynat-many": 10_000},
}
EXPLAINED_WORDS, RESPACED_TEXTS = 2000, 300
_CONFIG, _ARGUMENTS = OnBase.preset["config"], OnBase.preset["arguments"]
_balanced = SingleLabel.offsets


def _limited(task: SingleLabel, stats: TargetStats) -> Tensor:
    """A rare class is trained as if it had half of an average class's rows."""
    return _balanced(task, stats._replace(mean=stats.mean.clamp(min=0.5 / len(stats.mean))))


# Every run has the opening's weight and limited balancing, which the default lacks, unless it is
# the run without them.
WITHOUT: dict[str, Callable[[], Any]] = {
    "nothing": lambda: patch.dict(_CONFIG),
    "opening": lambda: patch.dict(_CONFIG, lead_boost=None),
    "unspaced": lambda: patch.dict(_CONFIG, unspaced_share=0),
    "space_dropout": lambda: patch.dict(_ARGUMENTS, space_dropout=0.0),
    "length": lambda: patch.dict(_CONFIG, weighs_length=False),
    "limit": lambda: patch.object(SingleLabel, "offsets", _balanced),
    "echo": lambda: patch("hsk_hf.training.stacking.fit_echo", lambda *_: None),
}


def cross_validate(corpus: Corpus, task: str | None, seed: int, pairs: list[list[str]]) -> Figures:
    halves = [corpus.take(rows) for rows in folds(corpus, 2, seed)]
    found = [_score(one, other, task, seed, pairs) for one, other in itertools.permutations(halves)]
    return {key: float(np.mean([one[key] for one in found])) for key in found[0]}


def _score(
    learned: Corpus, scored: Corpus, task: str | None, seed: int, pairs: list[list[str]]
) -> Figures:
    data, given = (
        Dataset.from_dict({"text": part.texts, "label": part.labels}) for part in (learned, scored)
    )
    with tempfile.TemporaryDirectory() as folder:
        scores = train(data, folder, eval=given, task=task, seed=seed, save_steps=10_000)
        model, tokenizer = load(folder)
    figures = {"score": scores[model.task.metric]}
    if task is not None:
        return figures
    if pairs:
        north, south = ([one.label for one in classify(model, tokenizer, x)] for x in pairs)
        figures["north_south"] = np.mean(np.array(north) == south)
    texts = scored.texts[: max(RESPACED_TEXTS, len(scored.texts) * 3 // 10)]
    draws = random.Random(0)
    joined = ["".join(word + draws.choice([" ", ""]) for word in one.split(" ")) for one in texts]
    plain, respaced = (list(classify(model, tokenizer, one)) for one in (texts, joined))
    figures["respaced"] = np.mean(
        [a.label == b.label for a, b in zip(plain, respaced, strict=True)]
    )
    explained = max(EXPLAINED_WORDS * len(texts) // sum(len(one.split()) for one in texts), 1)
    short = [one for one in plain if len(one.analysis) < 200][:explained]
    return figures | {"r_squared": against_deletion(model, tokenizer, short)["r_squared"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/results.md describes")
    parser.add_argument("--out", type=Path, default=Path("runs/mechanisms"))
    parser.add_argument("--without", nargs="+", choices=WITHOUT, default=list(WITHOUT))
    parser.add_argument("--sets", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    for name in arguments.sets:
        whole, seed = (
            read(arguments.data / name.partition("-")[0] / "train.tsv", TASKS.get(name)),
            arguments.seed,
        )
        corpus = whole.take(random.Random(seed).sample(range(len(whole.texts)), ROWS[name]))
        sides = read_cells(arguments.data / "north_south" / "pairs.tsv")
        pairs = [side[::2] for side in sides] if name == "ynat-many" else []
        for mechanism in arguments.without:
            with (
                patch.dict(_CONFIG, lead_boost=3),
                patch.object(SingleLabel, "offsets", _limited),
                WITHOUT[mechanism](),
            ):
                file = arguments.out / f"{name}-{mechanism}-{seed}.json"
                figures = remember(file, cross_validate, corpus, TASKS.get(name), seed, pairs)
            print(f"{name} without {mechanism}: {summary([figures])}", flush=True)


if __name__ == "__main__":
    main()
