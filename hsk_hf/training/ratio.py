"""Hold the number of phrases per eojeol at its target."""

from collections.abc import Callable, Sequence

import torch

from hsk_hf.inference import in_eval_mode
from hsk_hf.model.batches import Example, batches
from hsk_hf.model.priors import PAPER_RATIO
from hsk_hf.model.segmentations import Segmentations
from hsk_hf.modeling_hsk import HSKModel

SAMPLE_TOKENS = 20_000
TOLERANCE = 0.01
MAX_BIAS = 16.0
# A policy that has hardly moved goes from no cuts to all of them within a tiny range of biases.
BISECTIONS = 26


def ratio_sample(dataset: Sequence[Example]) -> list[Example]:
    """The same rows in every process and every run, from all over the data."""
    sample, tokens = [], 0
    for row in torch.randperm(len(dataset), generator=torch.Generator().manual_seed(0)):
        sample.append(dataset[int(row)])
        if (tokens := tokens + len(sample[-1]["input_ids"])) >= SAMPLE_TOKENS:
            break
    return sample


def set_target_ratio(model: HSKModel, sample: list[Example], wanted: float | None) -> None:
    """Take the prior's own ratio as the target, or move the prior to the ratio that is wanted.

    A prior that says the same of every gap has no ratio of its own, and gets the paper's.
    """
    model.ratio_bias.zero_()
    model.decoding_bias.zero_()
    priors = [prior for _, prior in _distributions(model, sample)]
    if wanted is None and (
        model.config.prior != "none" or model.get_buffer("prior.table").diff().any()
    ):
        model.config.target_ratio = round(_decoded_ratio(priors, 0.0), 3)
        return
    model.config.target_ratio = target = wanted or PAPER_RATIO
    model.ratio_bias.fill_(_solve(lambda bias: _sampled_ratio(priors, bias), target))


def fit_decoding(model: HSKModel, sample: list[Example]) -> None:
    """The most probable cuts of an unsure policy are too few, and this bias makes up for it."""
    policies = [policy for policy, _ in _distributions(model, sample)]
    target = model.config.target_ratio or PAPER_RATIO
    model.decoding_bias.fill_(_solve(lambda bias: _decoded_ratio(policies, bias), target))


@torch.no_grad()
def _distributions(
    model: HSKModel, sample: list[Example]
) -> list[tuple[Segmentations, Segmentations]]:
    """Return the policy's distribution and the prior's, for each batch of the sample."""
    model, distributions = in_eval_mode(model), []
    for _, inputs in batches(sample, SAMPLE_TOKENS, model.device):
        tokens = model.embed(model.pack(**inputs))
        (policy, prior), sizes = model.cut_logits(tokens), tokens.layout.window_eojeols.sizes
        distributions.append((Segmentations(policy, sizes), Segmentations(prior, sizes)))
    return distributions


def _decoded_ratio(parts: list[Segmentations], bias: float) -> float:
    return sum(int(part.shifted(bias).argmax().sum()) for part in parts) / _eojeols(parts)


def _sampled_ratio(parts: list[Segmentations], bias: float) -> float:
    return sum(float(part.shifted(bias).mean_count().sum()) for part in parts) / _eojeols(parts)


def _eojeols(parts: list[Segmentations]) -> int:
    return sum(int(part.lengths.sum()) for part in parts)


def _solve(ratio: Callable[[float], float], target: float) -> float:
    """Bisect from a bias of zero. The ratio rises in steps, so return the nearest that was met."""
    low, high = -MAX_BIAS, MAX_BIAS
    misses = {}
    for _ in range(BISECTIONS):
        bias = (low + high) / 2
        miss = ratio(bias) - target
        misses[bias] = abs(miss)
        if abs(miss) <= TOLERANCE:
            break
        low, high = (bias, high) if miss < 0 else (low, bias)
    return min(misses, key=misses.__getitem__)
