"""Samples of the policy's two actions, with the logits that each sample leads to."""

import contextlib
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from hsk_hf.network.classifier import Classifier, Verdict
from hsk_hf.network.reader import Tokens, on_tokens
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
    with torch.no_grad(), evaluating(model.hsk.embeddings):
        rest = model.hsk.embed_batch(verdict.tokens.batch.keeping(kept))
        phrase = rest.layout.pack(layout.unpack(verdict.phrases.tokens.index).repeat(count, 1))
        ends = (phrase != phrase.roll(-1)) | rest.layout.windows.ends
        logits = model.judge(rest, ends[None]).logits
    texts = layout.text_eojeols
    opens = sampled.T & ~texts.shift(sampled.T, -1)
    return {
        "kept_logits": logits.unflatten(0, (count, -1)),
        "kept_log_probs": policy.log_prob(sampled),
        "kept_share": texts.sum(sampled.T.float()).T / texts.sizes,
        "kept_spans": texts.sum(opens.float()).T / texts.sizes,
    }


@contextlib.contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    was_training = module.training
    module.eval()
    try:
        yield
    finally:
        module.train(was_training)
