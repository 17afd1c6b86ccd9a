"""What the base learns from plain text, in two stages. No label is involved."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hsk_hf.nn.base import Base
from hsk_hf.nn.layout import Groups, sum_bags
from hsk_hf.training.base.stream import Pairs

TEMPERATURE = 0.14
START_SPREAD, TRAINED_SPREAD = 0.1, 0.3
HIDDEN_SHARE = 0.1
HIDDEN_WEIGHT = 0.2


def matching_loss(first: Tensor, second: Tensor) -> Tensor:
    """Each row of either side must pick its partner out of all rows of the other (InfoNCE)."""
    scores = functional.normalize(first) / TEMPERATURE @ functional.normalize(second).T
    partners = torch.arange(len(scores), device=scores.device)
    return (
        functional.cross_entropy(scores, partners) + functional.cross_entropy(scores.T, partners)
    ) / 2


class TableStage(nn.Module):
    """Two neighbouring passages share their subject and tone, so their sums should be alike.

    `weights` damp the common runs, whose vectors would otherwise drown the rest. An empty table
    starts at random. A trained one moves in steps that suit the size of its values.
    """

    weights: Tensor

    def __init__(self, vectors: Tensor, weights: Tensor) -> None:
        super().__init__()
        if vectors.any():
            weights = weights * vectors.std() / TRAINED_SPREAD
            is_new = ~vectors.any(1, keepdim=True)  # Among rows of zeros there is no gradient.
            noise = START_SPREAD / 10 * torch.randn_like(vectors)
            self.unweighted = nn.Parameter(torch.where(is_new, noise, vectors / weights[:, None]))
        else:
            self.unweighted = nn.Parameter(START_SPREAD * torch.randn_like(vectors))
        self.register_buffer("weights", weights)

    @property
    def vectors(self) -> Tensor:
        return self.unweighted.detach() * self.weights[:, None]

    def forward(self, pairs: Pairs) -> Tensor:
        passages = torch.repeat_interleave(pairs.passage_sizes).repeat_interleave(pairs.word_sizes)
        weights = self.weights[pairs.rows]
        sums = sum_bags(self.unweighted, pairs.rows, passages, len(pairs.passage_sizes), weights)
        return matching_loss(sums[0::2], sums[1::2])


class ContextStage(nn.Module):
    """The layers correct each eojeol's vector for the same end, and guess hidden eojeols."""

    def __init__(self, base: Base) -> None:
        super().__init__()
        self.base = base
        self.guess = nn.Linear(base.shape["width"], base.widths[0])

    def forward(self, pairs: Pairs) -> Tensor:
        passages, words = Groups.of_sizes(pairs.passage_sizes), len(pairs.word_sizes)
        owners = torch.repeat_interleave(pairs.word_sizes)
        views = self.base.table.sum_rows(pairs.rows, owners, words, names=self.base.topic_views)
        hidden = torch.rand(words, device=pairs.rows.device) < HIDDEN_SHARE
        hidden[0] = True  # So that a tiny batch has one too.
        shown = [view * ~hidden[:, None] for view in views]
        states = self.base.context(shown, passages)
        sums = passages.sum(self.base.in_context(shown, states))
        guessing = matching_loss(self.guess(states[hidden]), views[0][hidden])
        return matching_loss(sums[0::2], sums[1::2]) + HIDDEN_WEIGHT * guessing
