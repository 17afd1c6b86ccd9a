"""Samples of the policy's two actions, with the logits that each sample leads to."""

import contextlib
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from hsk_hf.models.classifier import Classifier, Verdict
from hsk_hf.models.encoder import Tokens, on_tokens
from hsk_hf.nn.evidence import Selections


def sample_cuts(model: Classifier, tokens: Tokens, count: int) -> tuple[Tensor, dict[str, Tensor]]:
    """Return [rollouts, tokens], true where a phrase ends, and what the loss needs to know."""
    layout = tokens.layout
    policy, prior = model.hsk.segmentations(tokens)
    sampled = policy.sample(count)
    ends = on_tokens(sampled, layout)
    text_of_window = layout.texts.index[layout.windows.last]
    zeros = torch.zeros(layout.texts.count, device=ends.device)
    return ends, {
        "rollout_ends": layout.unpack(ends.long()),
        "rollout_log_probs": layout.unpack(on_tokens(policy.log_prob(sampled), layout)),
        "entropy": zeros.index_add(0, text_of_window, policy.entropy()),
        "kl": zeros.index_add(0, text_of_window, policy.kl(prior)),
    }


@torch.no_grad()
def logits_under_cuts(model: Classifier, tokens: Tokens, ends: Tensor, verdict: Verdict) -> Tensor:
    """[rollouts, texts, labels], in one batch. Only the network's part depends on the cuts."""
    network = model.read_phrases(model.hsk.hierarchy(tokens.vectors, ends, tokens.layout)).logits
    linear = sum((reading.logits for reading in verdict.readings[1:]), verdict.bias)
    return network.unflatten(0, (len(ends), -1)) + linear


def sample_evidence(
    model: Classifier, verdict: Verdict, targets: Tensor, count: int
) -> dict[str, Tensor]:
    """The dropped eojeols are really gone, so nothing of them leaks through their neighbours."""
    layout = verdict.tokens.layout
    policy = Selections(model.keep_logits(verdict, targets)[0][:, 0], layout.text_eojeols)
    sampled = policy.sample(count)
    kept = layout.unpack(sampled[:, layout.eojeols.index])
    logits = read_again(model, verdict, kept).logits
    texts = layout.text_eojeols
    opens = sampled.T & ~texts.shift(sampled.T, -1)
    return {
        "kept_logits": logits.unflatten(0, (count, -1)),
        "kept_log_probs": policy.log_prob(sampled),
        "kept_share": texts.sum(sampled.T.float()).T / texts.sizes,
        "kept_spans": texts.sum(opens.float()).T / texts.sizes,
    }


@torch.no_grad()
def read_again(model: Classifier, verdict: Verdict, kept: Tensor) -> Verdict:
    """The texts with only the tokens in `kept`, [copies, texts, length], in their old phrases."""
    with evaluating(model.hsk.embeddings):
        rest = model.hsk.embed_batch(verdict.tokens.batch.keeping(kept))
    numbers = verdict.tokens.layout.unpack(verdict.phrases.tokens.index)
    phrase = rest.layout.pack(numbers.repeat(len(kept), 1))
    return model.judge(rest, ((phrase != phrase.roll(-1)) | rest.layout.windows.ends)[None])


@contextlib.contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    was_training = module.training
    module.eval()
    try:
        yield
    finally:
        module.train(was_training)
