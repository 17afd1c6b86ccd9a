"""The policy's second action: keep a unit as evidence, or drop it.

A unit is an eojeol, or a predicate with the negators and auxiliaries that are bound to it.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hsk_hf.config import ModelConfig
from hsk_hf.nn.layout import Groups

DEFAULT_SHARE = 0.4
# By default a long document, too, gets no more eojeols than a person would care to read.
DEFAULT_MOST = 40
# Where the policy starts: the weights of a unit's own support, its neighbours' and its phrase's.
START = (2.0, 0.5, 0.5, 0.5)
START_BIAS = -0.7  # Samples then keep about as much as answers do.


def support_features(support: Tensor, texts: Groups, phrases: Groups) -> Tensor:
    """Return each unit's support, its neighbours' and its phrase's, scaled within its text.

    `support` is [units, labels], and the result [units, labels, len(START)].
    """
    spread = (texts.sum(support.square()) / texts.sizes[:, None]).sqrt().clamp(min=1e-9)
    own = support / spread[texts.index]
    of_phrase = (phrases.sum(own) / phrases.sizes[:, None])[phrases.index]
    return torch.stack([own, texts.shift(own, -1), texts.shift(own, 1), of_phrase], -1)


def smoothed(features: Tensor) -> Tensor:
    return (features * features.new_tensor(START)).sum(-1)


def starting_logits(features: Tensor, texts: Groups) -> Tensor:
    """The untrained policy's."""
    scores = smoothed(features)
    means = texts.sum(scores) / texts.sizes[:, None]
    return scores - means[texts.index] + START_BIAS


class EvidencePolicy(nn.Module):
    """How far to depart from the starting logits. `score` starts at zero."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.word = nn.Linear(config.hidden_size, config.evidence_size)
        self.support = nn.Linear(len(START), config.evidence_size)
        self.score = nn.Linear(config.evidence_size, 1)

    def forward(self, features: Tensor, units: Tensor) -> Tensor:
        hidden = self.word(units)[:, None] + self.support(features.to(self.support.weight.dtype))
        return self.score(hidden.relu())[..., 0].float()


class Selections:
    """A distribution over which units are kept, from a logit for each."""

    def __init__(self, logits: Tensor, texts: Groups) -> None:
        self.logits, self._texts = logits, texts

    def sample(self, count: int) -> Tensor:
        """[count, units], true where one is kept."""
        draws = torch.rand(count, len(self.logits), device=self.logits.device)
        return draws < self.logits.sigmoid()

    def log_prob(self, kept: Tensor) -> Tensor:
        """[count, texts]."""
        return self._texts.sum(functional.logsigmoid(self.logits * (2 * kept - 1)).T).T


def best_evidence(
    logits: Tensor, helps: Tensor, sizes: Tensor, texts: Groups, share: float | None
) -> Tensor:
    """[units, labels]: a text's best unit, and the next that help, up to `share` of its eojeols."""
    budget = (texts.sum(sizes.float()) * (share or DEFAULT_SHARE) + 1e-4).floor()
    budget = budget if share else budget.clamp(max=DEFAULT_MOST)
    # Padding is zero, and must come last.
    order = texts.pad(logits.clamp(-100, 100) + 400 * helps + 101).argsort(dim=1, descending=True)
    ranks, padded = order.argsort(dim=1), texts.pad(sizes[:, None].float().expand_as(logits))
    spent = texts.unpad(padded.gather(1, order).cumsum(1).gather(1, ranks))
    return (texts.unpad(ranks) == 0) | (helps & (spent <= budget[texts.index, None]))
