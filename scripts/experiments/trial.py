"""The data of an experiment, split and tokenised in the same way for every system."""

import functools
import hashlib
import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from propcache import cached_property

from hsk_hf import HSKForSequenceClassification, HSKTokenizer, InputError
from hsk_hf.io.labels import Corpus
from hsk_hf.model.tasks.base import NO_LABEL
from hsk_hf.options import TrainOptions
from hsk_hf.parsing.treebanks import GoldSentence
from hsk_hf.text.words import copy_groups
from hsk_hf.training.examples import Examples
from hsk_hf.training.recipe import Inputs
from hsk_hf.training.splits import hold_out
from scripts.runs import Figures, dataset_of, label_scores, remember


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
        return Corpus(self.corpus.texts, self.corpus.labels).classes  # As training orders them.

    def score(self, logits: np.ndarray, rows: Corpus) -> Figures:
        """For a system that learned the classes' shares: as it is, and with them taken out."""
        counts = Counter(self.corpus.labels)
        balanced = logits - np.log([counts[name] for name in self.classes])
        plain, even = (
            label_scores([self.classes[best] for best in scores.argmax(-1)], rows.labels)
            for scores in (logits, balanced)
        )
        return plain | {"balanced_macro_f1": even["macro_f1"]}


def split(corpus: Corpus, seed: int) -> tuple[Corpus, Corpus]:
    """Return the training rows, and the validation slice that `hsk train --seed` holds out."""
    held = hold_out(copy_groups(corpus.texts), corpus.task.strata(corpus.labels), seed)
    return corpus.take(sorted(set(range(len(corpus.texts))) - set(held))), corpus.take(held)


class Prepared(NamedTuple):
    """The untrained model of `hsk train`, and its encoded rows."""

    model: HSKForSequenceClassification
    tokenizer: HSKTokenizer
    examples: Examples  # The training rows, and then any without a label.
    validation: Examples

    @property
    def labelled(self) -> Examples:
        return self.examples.take(np.flatnonzero(self.examples.labels != NO_LABEL))


def prepare(training: Corpus, validation: Corpus, **options: Any) -> Prepared:
    """Run the steps of `hsk train` that come before training."""
    inputs = Inputs.read(dataset_of(training), TrainOptions(eval=dataset_of(validation), **options))
    model, tokenizer = inputs.start()
    examples, given = inputs.rows(None).encode(tokenizer, None)
    return Prepared(model, tokenizer, examples, given or examples.take(()))


@functools.lru_cache(maxsize=1)
def paper_inputs(trial: Trial, seed: int) -> Prepared:
    """Return the tokens and GloVe vectors that the `paper` preset starts from."""
    return prepare(*split(trial.corpus, seed), preset="paper", seed=seed)
