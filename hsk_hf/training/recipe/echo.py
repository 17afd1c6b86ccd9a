"""Fit the network's part of `importance` to what real deletion does."""

from typing import Any

import torch

from hsk_hf.network.rollouts import read_again
from hsk_hf.nn.heads.pooled import NetworkReading
from hsk_hf.tokens.batches import batches
from hsk_hf.training.examples import Examples

SAMPLE_TOKENS = 8000
MAX_ECHO = 4.0


@torch.no_grad()
def fit_echo(model: Any, examples: Examples) -> float:
    """Delete one phrase from each text of a sample, and take the echo of least squares."""
    draws, agreement, size = torch.Generator().manual_seed(0), 0.0, 1e-9
    for _, inputs in batches(examples.take(examples.sample(SAMPLE_TOKENS, seed=0))):
        tokens = model.eval().hsk.embed(**{k: one.to(model.device) for k, one in inputs.items()})
        verdict = model.judge(tokens, model.hsk.cut(tokens))
        phrases, texts = verdict.phrases, verdict.phrases.texts
        places = torch.rand(texts.count, generator=draws).to(model.device) * texts.sizes
        gone = texts.first + places.long()
        kept = tokens.layout.unpack(~torch.isin(phrases.tokens.index, gone))
        real = read_again(model, verdict, kept[None]).readings[0].logits
        plain, echoed = (
            NetworkReading(phrases, model.classifier.weight, model.network_scale, echo).without(
                phrases.tokens, None
            )[gone]
            for echo in (0.0, 1.0)
        )
        agreement += float(((real - plain) * (echoed - plain)).sum())
        size += float((echoed - plain).square().sum())
    return round(min(max(agreement / size, 0.0), MAX_ECHO), 2)
