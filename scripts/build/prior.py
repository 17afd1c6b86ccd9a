"""Rebuild the `treebank` priors that ship in the package, from the `tune` treebanks."""

import argparse
import itertools
import math
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional

from hsk_hf.model.optimization import optimize
from hsk_hf.model.packing import Groups
from hsk_hf.model.priors import PhrasePrior, rules_state, treebank_weights
from hsk_hf.parsing.treebanks import GoldSentence, read_phrases
from hsk_hf.text.analysis import analyze_cached
from hsk_hf.text.analyzers import ANALYZERS
from hsk_hf.text.morphology import morphology_of

BATCH_SENTENCES = 32
EPOCHS = 50
LEARNING_RATE = 4e-3
DROPOUT = 0.6
WEIGHT_DECAY = 0.1
# Adam would move a feature seen once as far as a common one. A large epsilon holds it back.
FEATURE_EPSILON = 1e-2
FEATURE_RATE = 0.1


def eojeol_rows(sentences: Sequence[GoldSentence], analyzer: str) -> list[Tensor]:
    """For each sentence with a word, [eojeols, 1 + features]: a phrase's end, then morphology."""
    rows = []
    texts = [sentence.text for sentence in sentences]
    analyses = analyze_cached(texts, analyzer)
    for sentence, analysis in zip(sentences, analyses, strict=True):
        stops = itertools.accumulate(len(word) + 1 for word in sentence.words)
        cuts = {stop - 1 for stop, end in zip(stops, sentence.ends, strict=True) if end}
        if analysis:
            eojeols = [[w.ends[-1] in cuts, *morphology_of(w.text, found)] for w, found in analysis]
            rows.append(torch.tensor(eojeols))
    return rows


def pack(rows: Sequence[Tensor]) -> tuple[Tensor, Groups]:
    last = [torch.arange(len(row), 0, -1) == 1 for row in rows]
    return torch.cat(list(rows)), Groups(torch.cat(last))


class PriorLoss(nn.Module):
    def __init__(self, prior: PhrasePrior) -> None:
        super().__init__()
        self.prior = prior

    def forward(self, rows: Sequence[Tensor]) -> Tensor:
        batch, texts = pack(rows)
        logits, gaps = self.prior(batch[:, 1:], texts, DROPOUT), ~texts.ends
        return functional.binary_cross_entropy_with_logits(logits[gaps], batch[gaps, 0].float())


def fit_prior(sentences: Sequence[GoldSentence], analyzer: str, seed: int = 0) -> PhrasePrior:
    """Learn where the sentences depart from the rules."""
    rows = [row for row in eojeol_rows(sentences, analyzer) if len(row) > 1]
    torch.manual_seed(seed)
    prior = PhrasePrior(rules_state, corrected=True)
    prior.table = rules_state()["table"]
    for name, weights in prior.named_parameters():
        if name.startswith(("correction.features", "correction.score")):
            nn.init.zeros_(weights)  # A feature that the sentences lack then says nothing.
    features, *layers = prior.parameters()
    groups: list[dict] = [
        {"params": layers},
        {"params": [features], "eps": FEATURE_EPSILON, "lr": FEATURE_RATE},
    ]
    optimizer = torch.optim.AdamW(groups, LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True)

    def batch_at(_: int) -> list[Tensor]:
        return [rows[at] for at in torch.randperm(len(rows))[:BATCH_SENTENCES]]

    steps = range(EPOCHS * math.ceil(len(rows) / BATCH_SENTENCES))
    list(optimize(PriorLoss(prior), optimizer, batch_at, steps))
    return prior


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with treebanks/*-tune.conllu")
    parser.add_argument("--analyzers", nargs="+", choices=ANALYZERS, default=list(ANALYZERS))
    arguments = parser.parse_args()
    files = [arguments.data / "treebanks" / f"{name}-tune.conllu" for name in ("kaist", "klue")]
    sentences = [sentence for file in files for sentence in read_phrases(file)]
    for analyzer in arguments.analyzers:
        state = fit_prior(sentences, analyzer).state_dict()
        save_file({name: x.half() for name, x in state.items()}, treebank_weights(analyzer))


if __name__ == "__main__":
    main()
