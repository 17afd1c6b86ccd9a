"""Samples of the policy's two actions, with the logits that each sample leads to."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from hsk_hf.model.explanations import Selections, keep_logits, units_of

if TYPE_CHECKING:
    from hsk_hf.model.hsk import Classifier, ClassifierState, PhraseEncoder, Tokens


def sample_cuts(
    encoder: PhraseEncoder, tokens: Tokens, count: int
) -> tuple[Tensor, dict[str, Tensor]]:
    """Return [rollouts, tokens], true where a phrase ends, and what the loss needs to know."""
    layout = tokens.layout
    policy, prior = encoder.segmentations(tokens)
    sampled = policy.sample(count)
    ends = layout.from_windows(sampled)
    text_of_window = layout.texts.index[layout.windows.last]
    zeros = torch.zeros(layout.texts.count, device=ends.device)
    return ends, {
        "rollout_ends": layout.unpack(ends.long()),
        "rollout_log_probs": layout.unpack(layout.from_windows(policy.log_prob(sampled))),
        "entropy": zeros.index_add(0, text_of_window, policy.entropy()),
        "kl": zeros.index_add(0, text_of_window, policy.kl(prior)),
    }


@torch.no_grad()
def logits_under_cuts(
    model: Classifier, tokens: Tokens, ends: Tensor, state: ClassifierState
) -> Tensor:
    """[rollouts, texts, labels], in one batch. Only the network's part depends on the cuts."""
    network = model.network_head(model.hsk.hierarchy(tokens.vectors, ends, tokens.layout)).logits
    linear = sum((head.logits for head in state.heads[1:]), state.bias)
    return network.unflatten(0, (len(ends), -1)) + linear


def sample_evidence(
    model: Classifier, state: ClassifierState, targets: Tensor, count: int
) -> dict[str, Tensor]:
    """Sample evidence, and classify it with the other eojeols deleted, so that they cannot leak."""
    layout, (units, by_text) = state.tokens.layout, units_of(state)
    policy = Selections(keep_logits(state, model.task, model.keeper, targets)[0][:, 0], by_text)
    chosen = policy.sample(count)
    sampled = chosen[:, units.index]
    kept = layout.unpack(sampled[:, layout.eojeols.index])
    logits = score_kept(model, state, kept).logits
    texts = layout.text_eojeols
    opens = sampled.T & ~texts.shift(sampled.T, -1)
    return {
        "kept_logits": logits.unflatten(0, (count, -1)),
        "kept_log_probs": policy.log_prob(chosen),
        "kept_share": texts.sum(sampled.T.float()).T / texts.sizes,
        "kept_spans": texts.sum(opens.float()).T / texts.sizes,
    }


@torch.no_grad()
def score_kept(model: Classifier, state: ClassifierState, kept: Tensor) -> ClassifierState:
    """Classify only the tokens in `kept`, [copies, texts, length], in their old phrases."""
    with evaluating(model.hsk.embeddings):
        rest = model.hsk.embed_batch(state.tokens.batch.keeping(kept))
    numbers = state.tokens.layout.unpack(state.phrases.tokens.index)
    phrase = rest.layout.pack(numbers.repeat(len(kept), 1))
    return model.score(rest, ((phrase != phrase.roll(-1)) | rest.layout.windows.ends)[None])


@contextlib.contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    was_training = module.training
    module.eval()
    try:
        yield
    finally:
        module.train(was_training)
