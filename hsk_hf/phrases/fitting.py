"""Fit a prior on sentences whose phrases are known."""

import itertools
import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional
from tqdm.auto import trange

from hsk_hf.data.treebanks import GoldSentence
from hsk_hf.errors import InputError
from hsk_hf.nn.layout import Groups
from hsk_hf.phrases.prior import PhrasePrior
from hsk_hf.text.cache import analyze_cached
from hsk_hf.tokens.morphology import morphology_of

BATCH_SENTENCES = 32
EPOCHS = 50
MIN_STEPS = 50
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
    analyses = analyze_cached(texts, analyzer, "Analysing phrases")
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


def fit_prior(sentences: Sequence[GoldSentence], analyzer: str, seed: int = 0) -> PhrasePrior:
    """Learn where the sentences depart from the rules."""
    rows = [row for row in eojeol_rows(sentences, analyzer) if len(row) > 1]
    if not rows:
        raise InputError("a prior needs sentences of at least two words")
    steps = max(MIN_STEPS, EPOCHS * math.ceil(len(rows) / BATCH_SENTENCES))
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        prior = PhrasePrior.named("custom", analyzer)
        features, *layers = prior.parameters()
        groups: list[dict] = [
            {"params": layers},
            {"params": [features], "eps": FEATURE_EPSILON, "lr": FEATURE_RATE},
        ]
        optimizer = torch.optim.AdamW(groups, LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True)
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, steps)
        for _ in trange(steps, desc="Fitting the prior", delay=2):
            chosen = torch.randperm(len(rows))[:BATCH_SENTENCES]
            batch, texts = pack([rows[at] for at in chosen])
            gaps = ~texts.ends
            logits = prior(batch[:, 1:], texts, DROPOUT)
            loss = functional.binary_cross_entropy_with_logits(logits[gaps], batch[gaps, 0].float())
            loss.backward()
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
    return prior
