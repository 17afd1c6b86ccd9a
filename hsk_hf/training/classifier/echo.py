"""Fit `echo`, two factors that correct the network's `importance` towards real deletion."""

import torch
from scipy.optimize import nnls

from hsk_hf.models.classifier import Classifier
from hsk_hf.models.rollouts import score_kept
from hsk_hf.nn.heads.pooled import NetworkOutput
from hsk_hf.tokens.batches import batches
from hsk_hf.training.examples import Examples

SAMPLE_TOKENS = 8000


@torch.no_grad()
def fit_echo(model: Classifier, examples: Examples) -> list[float]:
    """Delete one phrase from each text of a sample, and take the echo of least squares."""
    device = model.logit_bias.device
    draws, rows = torch.Generator().manual_seed(0), []
    sample = examples.take(examples.sample(SAMPLE_TOKENS, seed=0))
    for _, inputs in batches(sample, device=device):
        tokens = model.eval().hsk.embed(**inputs)
        state = model.score(tokens, model.hsk.cut(tokens))
        phrases, texts = state.phrases, state.phrases.texts
        places = torch.rand(texts.count, generator=draws).to(device) * texts.sizes
        gone = texts.first + places.long()
        kept = tokens.layout.unpack(~torch.isin(phrases.tokens.index, gone))
        real = score_kept(model, state, kept[None]).heads[0].logits
        head = phrases, model.classifier.weight, model.network_scale
        plain, *echoed = (
            NetworkOutput(*head, echo).without(phrases.tokens, None)[gone]
            for echo in ((0, 0), (1, 0), (0, 1))
        )
        # What counts is the change in the log-odds of the answer.
        favoured, others = state.logits.argmax(-1), state.logits - state.heads[0].logits
        margins = [model.task.margin(others + one, favoured) for one in (plain, *echoed, real)]
        rows.append(torch.stack(margins[1:], 1) - margins[0][:, None])
    changes = torch.cat(rows).double().cpu().numpy()
    return nnls(changes[:, :2], changes[:, 2])[0].round(2).tolist()
