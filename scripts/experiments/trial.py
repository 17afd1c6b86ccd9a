"""The data of an experiment, split and tokenised in the same way for every system."""

import functools
import hashlib
import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from datasets import Dataset
from propcache import cached_property

from hsk_hf import InputError
from hsk_hf.io.labels import Corpus
from hsk_hf.options import TrainOptions
from hsk_hf.parsing.treebanks import GoldSentence
from hsk_hf.training.inputs import read
from hsk_hf.training.preparing import Prepared, prepare
from hsk_hf.training.splits import Splits, hold_out, split
from scripts.runs import Figures, label_scores, remember


@dataclass(eq=False)
class Trial:
    corpus: Corpus  # The training and the validation rows.
    test: Corpus
    treebanks: dict[str, list[GoldSentence]]
    out: Path

    def __post_init__(self) -> None:
        rows = [[part.texts, part.labels] for part in (self.corpus, self.test)]
        digest = hashlib.sha256(
            json.dumps([rows, self.treebanks], default=sorted).encode()
        ).hexdigest()
        self.out.mkdir(parents=True, exist_ok=True)
        if remember(self.out / "data.json", lambda: digest) != digest:
            raise InputError(f"{self.out} holds runs on other data; give another --out")

    @cached_property
    def classes(self) -> list[str]:
        return Corpus(self.corpus.texts, self.corpus.labels).classes  # As `dataset` orders them.

    @property
    def dataset(self) -> Dataset:
        return Dataset.from_dict({"text": self.corpus.texts, "label": self.corpus.labels})

    def split(self, seed: int) -> tuple[Corpus, Corpus]:
        """The training and the validation rows of `hsk train --seed`."""
        training, validation = hold_out(self.corpus, seed)
        return self.corpus.take(training), self.corpus.take(validation)

    def score(self, logits: np.ndarray, rows: Corpus) -> Figures:
        """For a system that learned the classes' shares: as it is, and with them taken out."""
        counts = Counter(self.corpus.labels)
        balanced = logits - np.log([counts[name] for name in self.classes])
        plain, even = (
            label_scores([self.classes[best] for best in scores.argmax(-1)], rows.labels)
            for scores in (logits, balanced)
        )
        return plain | {"balanced_macro_f1": even["macro_f1"]}


def prepared_for(data: Dataset, **options: Any) -> tuple[Prepared, Splits]:
    """Run the steps of `hsk train` that come before training."""
    inputs = read(data, TrainOptions(**options))
    splits = split(inputs)
    return prepare(inputs, splits, torch.device("cpu")), splits


@functools.lru_cache(maxsize=1)
def paper_inputs(trial: Trial, seed: int) -> tuple[Prepared, Splits]:
    """The tokens and GloVe vectors that the `paper` preset starts from."""
    return prepared_for(trial.dataset, preset="paper", seed=seed)
