"""The priors that read morphology alone: none, the rules, and the rules with a correction."""

import math
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from hsk_hf.nn.batch import Batch
from hsk_hf.nn.layout import Groups
from hsk_hf.phrases.rules import PAPER_RATIO, boundary_probability
from hsk_hf.tokens.morphology import BOUND, ENDING, HASHES, HEAD, Ending, Head

BUCKETS, FEATURE_SIZE, HIDDEN_SIZE = 2**15, 32, 96
# Each layer reads these neighbours, which together reach two eojeols back and five ahead.
NEIGHBOURS = ((-1, 0, 1, 2), (-1, 0, 1, 3))


def treebank_weights(analyzer: str) -> Path:
    return Path(__file__).parent / f"treebank-{analyzer}.safetensors"


def treebank_state(analyzer: str) -> dict[str, Tensor]:
    return {name: x.float() for name, x in load_file(treebank_weights(analyzer)).items()}


def even_state() -> dict[str, Tensor]:
    return {"table": torch.full((len(Ending), len(Head)), logit(PAPER_RATIO))}


def rules_state() -> dict[str, Tensor]:
    rules = [[logit(boundary_probability(ending, head)) for head in Head] for ending in Ending]
    return {"table": torch.tensor(rules)}


def logit(probability: float) -> float:
    return math.log(probability / (1 - probability))


class Correction(nn.Module):
    """What annotation adds to the rules: a small convolution over the eojeols' features."""

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Embedding(BUCKETS, FEATURE_SIZE)
        self.first = nn.Linear(len(NEIGHBOURS[0]) * FEATURE_SIZE, HIDDEN_SIZE)
        self.second = nn.Linear(len(NEIGHBOURS[1]) * HIDDEN_SIZE, HIDDEN_SIZE)
        self.score = nn.Linear(HIDDEN_SIZE, 1)

    def forward(self, hashes: Tensor, texts: Groups, dropout: float = 0.0) -> Tensor:
        def around(states: Tensor, layer: int) -> Tensor:
            states = functional.dropout(states, dropout / 2, dropout > 0)
            return texts.around(states, NEIGHBOURS[layer])

        kept = functional.dropout(self.features.weight.new_ones(hashes.shape), dropout, dropout > 0)
        states = (self.features(hashes % BUCKETS) * kept[..., None]).sum(1)
        states = functional.gelu(self.first(around(states, 0)))
        states = states + functional.gelu(self.second(around(states, 1)))
        return self.score(states)[:, 0]


class PhrasePrior(nn.Module):
    """A table of rules, plus a learned correction for the priors that come from annotation."""

    table: Tensor

    def __init__(self, start: Callable[[], dict[str, Tensor]], corrected: bool = False) -> None:
        """`start` gives the weights of a new model. A loaded one has its own."""
        super().__init__()
        self.initial_state = start
        self.register_buffer("table", torch.empty(len(Ending), len(Head)))
        self.correction = Correction() if corrected else None

    def cuts(self, batch: Batch, encoded: Tensor | None) -> tuple[Tensor, None]:
        return self(batch.morphology, batch.layout.text_eojeols), None

    def forward(self, morphology: Tensor, texts: Groups, dropout: float = 0.0) -> Tensor:
        """`morphology` is [eojeols, features], and `texts` groups those eojeols."""
        following = texts.shift(morphology[:, HEAD, None] % BOUND, 1)[:, 0]
        logits = self.table[morphology[:, ENDING], following]
        if self.correction is not None:
            logits = logits + self.correction(morphology[:, HASHES], texts, dropout)
        return logits
