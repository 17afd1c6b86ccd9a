"""Pre-norm attention layers over packed items."""

from contextlib import nullcontext

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from hsk_hf.nn.exporting import operator
from hsk_hf.nn.layout import Groups

# All but cuDNN's, which builds a plan for each new shape. Nearly every batch brings new ones.
CUDA_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def _fused(heads: Tensor, mask: Tensor | None = None) -> Tensor:
    """`heads` is [3, groups, heads, items, size]: the queries, the keys and the values."""
    with sdpa_kernel(CUDA_KERNELS) if heads.is_cuda else nullcontext():
        if not (heads.is_cpu and heads.dtype == torch.bfloat16):
            queries, keys, values = heads.unbind()
            return functional.scaled_dot_product_attention(queries, keys, values, mask)
    # On groups this small, a CPU's kernel is slower in bf16.
    with torch.autocast("cpu", enabled=False):
        return _fused(heads.float(), mask).to(heads.dtype)


class SelfAttention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.project = nn.Linear(width, 3 * width)
        self.output = nn.Linear(width, width)

    def forward(self, states: Tensor, groups: Groups) -> Tensor:
        """Let each item attend to its group: attention that is block-diagonal over the items.

        `groups` may cover several copies of `states`, one per rollout. They share a projection.
        """
        projected = self.project(self.norm(states))
        if torch.compiler.is_exporting():
            heads = projected.unflatten(1, (3, self.heads, -1))
            inputs = [heads[:, 0] * heads.shape[-1] ** -0.5, heads[:, 1], heads[:, 2]]
            found = operator("Attention", [*inputs, *groups.graph_buckets], states.shape)
            return states + self.output(found)
        if groups.is_single:
            heads = projected.view(1, -1, 3, self.heads, states.shape[1] // self.heads)
            found = _fused(heads.permute(2, 0, 3, 1, 4))
            return states + self.output(found[0].transpose(0, 1).flatten(1))
        buckets, slots = groups.length_buckets
        mixed = []
        for members, real in buckets:
            padded = projected.index_select(0, members.flatten() % states.shape[0])
            heads = padded.view(*members.shape, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
            found = _fused(heads, real[:, None, None])
            mixed.append(found.transpose(1, 2).flatten(2).flatten(0, 1))
        change = self.output(torch.cat(mixed).index_select(0, slots))
        return (states + change.view(-1, *states.shape)).flatten(0, 1)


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

    def forward(self, states: Tensor, groups: Groups, emphasis: Tensor | None = None) -> Tensor:
        scores = self.score(states)[:, 0]
        scores = scores if emphasis is None else scores + emphasis.log()
        return groups.softmax(scores)[:, None].to(states.dtype)
