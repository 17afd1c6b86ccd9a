"""Fit the network's part of `importance` to what real deletion does."""

from typing import Any

import torch
from scipy.optimize import nnls

from hsk_hf.network.rollouts import read_again
from hsk_hf.nn.heads.pooled import NetworkReading
from hsk_hf.tokens.batches import batches
from hsk_hf.training.examples import Examples

SAMPLE_TOKENS = 8000


@torch.no_grad()
def fit_echo(model: Any, examples: Examples) -> list[float]:
    """Delete one phrase from each text of a sample, and take the echo of least squares."""
    draws, rows = torch.Generator().manual_seed(0), []
    for _, inputs in batches(examples.take(examples.sample(SAMPLE_TOKENS, seed=0))):
        tokens = model.eval().hsk.embed(**{k: one.to(model.device) for k, one in inputs.items()})
        verdict = model.judge(tokens, model.hsk.cut(tokens))
        phrases, texts = verdict.phrases, verdict.phrases.texts
        places = torch.rand(texts.count, generator=draws).to(model.device) * texts.sizes
        gone = texts.first + places.long()
        kept = tokens.layout.unpack(~torch.isin(phrases.tokens.index, gone))
        real = read_again(model, verdict, kept[None]).readings[0].logits
        head = phrases, model.classifier.weight, model.network_scale
        plain, *echoed = (
            NetworkReading(*head, echo).without(phrases.tokens, None)[gone]
            for echo in ((0, 0), (1, 0), (0, 1))
        )
        # What counts is the change in the log-odds of the answer.
        favoured, others = verdict.logits.argmax(-1), verdict.logits - verdict.readings[0].logits
        margins = [model.task.margin(others + one, favoured) for one in (plain, *echoed, real)]
        rows.append(torch.stack(margins[1:], 1) - margins[0][:, None])
    changes = torch.cat(rows).double().cpu().numpy()
    return nnls(changes[:, :2], changes[:, 2])[0].round(2).tolist()
