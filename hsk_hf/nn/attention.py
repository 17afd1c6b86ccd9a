"""Pre-norm attention layers over packed items."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hsk_hf.nn.layout import Groups


class SelfAttention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.project = nn.Linear(width, 3 * width)
        self.output = nn.Linear(width, width)

    def forward(self, states: Tensor, windows: Groups, blocks: Groups | None = None) -> Tensor:
        """Let each item attend to its window, or only to its block in that window.

        `windows` may cover several copies of `states`, one per rollout. They share a projection.
        """
        projected = self.project(self.norm(states))
        if (copies := len(windows.index) // len(states)) > 1:
            states, projected = states.repeat(copies, 1), projected.repeat(copies, 1)
        heads = windows.pad(projected).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        if blocks is None:
            allowed = windows.pad(torch.ones_like(windows.ends))[:, None, None]
        else:
            block = windows.pad(blocks.index + 1)[:, None]
            allowed = block[..., None] == block[..., None, :]
        query, key, value = heads.unbind()
        mixed = functional.scaled_dot_product_attention(query, key, value, allowed)
        return states + self.output(windows.unpad(mixed.transpose(1, 2).flatten(2)))


class TransformerLayer(nn.Module):
    def __init__(self, width: int, heads: int, inner_width: int) -> None:
        super().__init__()
        self.attention = SelfAttention(width, heads)
        self.norm = nn.LayerNorm(width)
        self.expand = nn.Linear(width, inner_width)
        self.output = nn.Linear(inner_width, width)

    def forward(self, states: Tensor, windows: Groups) -> Tensor:
        states = self.attention(states, windows)
        return states + self.output(functional.gelu(self.expand(self.norm(states))))


class Pooling(nn.Module):
    """Weights that add up to one within each group."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.score = nn.Linear(width, 1, bias=False)

    def forward(self, states: Tensor, groups: Groups) -> Tensor:
        return groups.softmax(self.score(states)[:, 0])[:, None]
