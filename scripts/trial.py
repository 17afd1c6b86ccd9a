"""The data of an experiment, split and tokenised in the same way for every system."""

import functools
import hashlib
import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from datasets import Dataset
from runs import Figures, label_scores, remember

from hsk_hf import InputError
from hsk_hf.data.corpus import Corpus
from hsk_hf.data.splits import hold_out
from hsk_hf.data.treebanks import GoldSentence
from hsk_hf.training.classifier.inputs import read_inputs
from hsk_hf.training.classifier.start import Start, make_start
from hsk_hf.training.options import TrainOptions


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

    @functools.cached_property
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


@functools.lru_cache(maxsize=1)
def paper_inputs(trial: Trial, seed: int) -> Start:
    """The tokens and GloVe vectors that the `paper` preset starts from."""
    options = TrainOptions(preset="paper", seed=seed)
    return make_start(read_inputs(trial.dataset, options), options, torch.device("cpu"))
