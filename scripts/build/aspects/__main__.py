"""Train the scorer of aspects on the model-written examples beside this file.

A step takes one field, such as hotels, and some of its aspects. Each is shown as a user would give
it, by its name and a few words, and the field's other words and clauses must find theirs.
"""

import argparse
import random
import statistics
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional

from hsk_hf.apps.opinions.meanings import ASPECT_VIEWS, ASPECT_WEIGHTS, AspectScorer, word_vectors
from hsk_hf.apps.opinions.words import stem_of
from hsk_hf.model.optimization import optimize
from scripts.runs import read_cells

NO_ASPECT = "-"
STEPS, RATE, DECAY = 1200, 2e-3, 0.3
MOST_WORDS, SHOWN_SHARE = 4, 0.8  # Beside an aspect's name; and of a field's aspects.
FOLDS, TRIALS = 4, 20


class Examples(NamedTuple):
    name: str
    vectors: Tensor  # Of its name, its words and then its clauses.
    words: int


Field = list[Examples]


def read_fields() -> list[Field]:
    fields = defaultdict(list)
    for file in sorted(Path(__file__).parent.glob("*.tsv")):
        for field, name, cell, clauses in zip(*read_cells(file), strict=True):
            words = [stem_of(word.strip()) for word in cell.split(",")]
            vectors = word_vectors([name, *words, *clauses.split(" | ")], ASPECT_VIEWS)
            fields[field].append(Examples(name, torch.from_numpy(vectors), len(words)))
    return list(fields.values())


def trial(scorer: AspectScorer, field: Field, draws: random.Random) -> tuple[Tensor, Tensor]:
    """Return the logits of a field's examples for a draw of its aspects, and the right columns."""
    named = [at for at, aspect in enumerate(field) if aspect.name != NO_ASPECT]
    shown = [at for at in named if draws.random() < SHOWN_SHARE] or named
    embedded = scorer.embed(torch.cat([x.vectors for x in field]))
    parts = embedded.split([len(x.vectors) for x in field])
    aspects = [
        parts[at][[0, *draws.sample(range(1, field[at].words), draws.randint(0, MOST_WORDS))]]
        for at in shown
    ]
    columns = [shown.index(at) if at in shown else len(shown) for at in range(len(field))]
    answers = torch.tensor(columns).repeat_interleave(torch.tensor(list(map(len, parts))))
    return scorer(embedded, aspects), answers


class Loss(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.scorer, self._draws = AspectScorer(), random.Random(0)

    def forward(self, field: Field) -> Tensor:
        return functional.cross_entropy(*trial(self.scorer, field, self._draws))


def trained(fields: list[Field]) -> AspectScorer:
    torch.manual_seed(0)
    loss, order = Loss(), random.Random(0).choices(fields, k=STEPS)
    optimizer = torch.optim.AdamW(loss.parameters(), RATE, weight_decay=DECAY)
    for _ in optimize(loss, optimizer, order.__getitem__, range(STEPS)):
        pass
    return loss.scorer


@torch.no_grad()
def accuracy(scorer: AspectScorer, fields: list[Field]) -> float:
    draws = random.Random(0)
    trials = (trial(scorer, field, draws) for field in fields * TRIALS)
    return statistics.fmean((x.argmax(1) == answers).float().mean() for x, answers in trials)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--validate", action="store_true", help="score on fields left out, instead")
    is_validating, fields = parser.parse_args().validate, read_fields()
    if not is_validating:
        weights = {name: x.half() for name, x in trained(fields).state_dict().items()}
        return save_file(weights, ASPECT_WEIGHTS)
    for fold in range(FOLDS):
        scorer = trained([x for at, x in enumerate(fields) if at % FOLDS != fold])
        print(f"fold {fold}: accuracy {accuracy(scorer, fields[fold::FOLDS]):.3f}")


if __name__ == "__main__":
    main()
