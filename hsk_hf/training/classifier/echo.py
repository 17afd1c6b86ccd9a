"""Fit `echo`, two factors that correct the network's `importance` towards real deletion."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy.optimize import nnls

from hsk_hf.models.classifier import Classifier
from hsk_hf.models.rollouts import score_kept
from hsk_hf.nn.heads.pooled import NetworkOutput
from hsk_hf.tokens.batches import Example, batches
from hsk_hf.tokens.rows import COLUMNS
from hsk_hf.training.examples import Examples

SAMPLE_TOKENS, SPLICES_PER_TEXT = 8000, 3


@torch.no_grad()
def fit_echo(model: Classifier, examples: Examples) -> list[float]:
    """Delete one phrase from each text of a sample, and take the echo of least squares."""
    device = model.logit_bias.device
    draws, rows = torch.Generator().manual_seed(0), []
    sample = examples.take(examples.sample(SAMPLE_TOKENS, seed=0))
    for _, inputs in batches([*sample, *splices(sample, SAMPLE_TOKENS - sample.lengths.sum())]):
        tokens = model.eval().hsk.embed(**{k: one.to(device) for k, one in inputs.items()})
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


def splices(examples: Examples, tokens: int) -> Iterator[Example]:
    """Texts that begin as one example and end as another, up to about this many tokens.

    They fill a small file's sample. The network memorises such a file, so that deleting a
    phrase from its own texts moves next to nothing, and a fit to them alone is mostly noise.
    """
    pairs = np.random.default_rng(0).choice(len(examples), (SPLICES_PER_TEXT * len(examples), 2))
    for first, second in pairs:
        if tokens <= 0:
            return
        head, tail = examples[first], examples[second]
        end, start = _middle(head), _middle(tail)
        splice = {name: np.concatenate([head[name][:end], tail[name][start:]]) for name in COLUMNS}
        tokens -= len(splice["input_ids"])
        yield splice


def _middle(example: Example) -> int:
    """The number of tokens in the first half of the eojeols."""
    edges = np.flatnonzero(np.r_[1, example["eojeol_ends"]])
    return int(edges[len(edges) // 2])
