"""The policy network: how far to depart from the prior, for every possible phrase."""

import torch
from torch import Tensor, nn

from hsk_hf.config import ModelConfig
from hsk_hf.nn.attention import TransformerLayer
from hsk_hf.nn.layout import Groups, Layout

# Leaves room for tags that other analysers may bring.
TAG_SLOTS = 128


def by_phrase(padded: Tensor, reach: int) -> Tensor:
    """[windows, eojeols, ...] to [windows, start, extent, ...]: the value at start + extent."""
    filler = padded.new_zeros(padded.shape[0], reach - 1, *padded.shape[2:])
    return torch.cat([padded, filler], 1).unfold(1, reach, 1).movedim(-1, 2)


class Policy(nn.Module):
    """Self-attention over a window's eojeols, then a score for each pair of start and end.

    `score` starts at zero, so an untrained policy is its prior.
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        width = config.policy_size
        self.tokens = nn.Linear(config.hidden_size, width)
        self.tags = nn.Embedding(TAG_SLOTS, width)
        self.eojeol = nn.Linear(2 * width, width)
        self.context = TransformerLayer(width, config.num_attention_heads, 2 * width)
        self.norm = nn.LayerNorm(width)
        self.start = nn.Linear(width, width)
        self.gap = nn.Linear(2 * width, width)
        self.extents = nn.Embedding(config.max_phrase_length, width)
        self.score = nn.Linear(width, 1)

    def forward(self, vectors: Tensor, tag_ids: Tensor, layout: Layout, reach: int) -> Tensor:
        """Return logits [windows, start, extent] for extents below `reach`."""
        windows = layout.window_eojeols
        tokens = self.tokens(vectors) + self.tags(tag_ids)
        edges = [tokens.index_select(0, at) for at in (layout.eojeols.first, layout.eojeols.last)]

        def score(rows: slice, part: Groups) -> Tensor:
            eojeols = self.eojeol(torch.cat([edge[rows] for edge in edges], -1))
            states = self.norm(self.context(eojeols, part))
            gaps = self.gap(part.around(states, (0, 1)))
            # Rows past a window's end belong to phrases that cannot be, so any row will do there.
            ends = by_phrase(gaps[None], reach)[0]
            hidden = self.start(states)[:, None] + ends + self.extents.weight[:reach]
            return self.score(hidden.relu())[..., 0]

        return windows.pad(windows.in_parts(score, None))
