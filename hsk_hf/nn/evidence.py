"""The policy's second action: keep an eojeol as evidence, or drop it."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hsk_hf.config import ModelConfig
from hsk_hf.nn.layout import Groups

DEFAULT_SHARE = 0.4
# By default a long document, too, gets no more eojeols than a person would care to read.
DEFAULT_MOST = 40
# Where the policy starts: the weights of an eojeol's own support, its neighbours' and its phrase's.
START = (2.0, 0.5, 0.5, 0.5)
START_BIAS = -0.7  # Samples then keep about as much as answers do.


def support_features(support: Tensor, texts: Groups, phrases: Groups) -> Tensor:
    """Return each eojeol's support, its neighbours' and its phrase's, scaled within its text.

    `support` is [eojeols, labels], and the result [eojeols, labels, len(START)].
    """
    spread = (texts.sum(support.square()) / texts.sizes[:, None]).sqrt().clamp(min=1e-9)
    own = support / spread[texts.index]
    of_phrase = (phrases.sum(own) / phrases.sizes[:, None])[phrases.index]
    return torch.stack([own, texts.shift(own, -1), texts.shift(own, 1), of_phrase], -1)


def starting_logits(features: Tensor, texts: Groups) -> tuple[Tensor, Tensor]:
    """Return the untrained policy's logits, and whether each eojeol speaks for the answer."""
    scores = (features * features.new_tensor(START)).sum(-1)
    means = texts.sum(scores) / texts.sizes[:, None]
    return scores - means[texts.index] + START_BIAS, scores > 0


class EvidencePolicy(nn.Module):
    """How far to depart from the starting logits. `score` starts at zero."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.word = nn.Linear(config.hidden_size, config.evidence_size)
        self.support = nn.Linear(len(START), config.evidence_size)
        self.score = nn.Linear(config.evidence_size, 1)

    def forward(self, features: Tensor, eojeols: Tensor) -> Tensor:
        hidden = self.word(eojeols)[:, None] + self.support(features.to(self.support.weight.dtype))
        return self.score(hidden.relu())[..., 0].float()


class Selections:
    """A distribution over which eojeols are kept, from a logit for each."""

    def __init__(self, logits: Tensor, texts: Groups) -> None:
        self.logits, self._texts = logits, texts

    def sample(self, count: int) -> Tensor:
        """[count, eojeols], true where one is kept."""
        draws = torch.rand(count, len(self.logits), device=self.logits.device)
        return draws < self.logits.sigmoid()

    def log_prob(self, kept: Tensor) -> Tensor:
        """[count, texts]."""
        return self._texts.sum(functional.logsigmoid(self.logits * (2 * kept - 1)).T).T


def best_evidence(logits: Tensor, helps: Tensor, texts: Groups, share: float | None) -> Tensor:
    """[eojeols, labels]: a text's best eojeol, and the next ones that help, up to `share` of it."""
    budget = (texts.sizes * (share or DEFAULT_SHARE) + 1e-4).floor()
    budget = budget if share else budget.clamp(max=DEFAULT_MOST)
    # Padding is zero, and must come last.
    scores = texts.pad(logits.clamp(-100, 100) + 400 * helps + 101)
    ranks = texts.unpad(scores.argsort(dim=1, descending=True).argsort(dim=1))
    return (ranks == 0) | (helps & (ranks < budget[texts.index, None]))
