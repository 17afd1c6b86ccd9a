"""The base: a table of letter runs, and a few layers that read each eojeol among its neighbours."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from hsk_hf.nn.layout import Groups
from hsk_hf.nn.table import LazyView, LetterTable, Runs, soft_normalize

# The view that pretraining learns from text. Any other was distilled from a teacher.
OWN_VIEW = "own"


class GatedConvolution(nn.Module):
    """Unlike attention it needs no padding, so it costs the same for every eojeol."""

    def __init__(self, width: int, distance: int) -> None:
        super().__init__()
        self.distance = distance
        self.norm = nn.LayerNorm(width)
        self.mix = nn.Linear(3 * width, 2 * width)

    def forward(self, states: Tensor, texts: Groups) -> Tensor:
        own = self.norm(states)
        around = [texts.shift(own, -self.distance), own, texts.shift(own, self.distance)]
        return states + functional.glu(self.mix(torch.cat(around, -1)))


class Context(nn.Module):
    def __init__(self, inputs: int, width: int, layers: int, outputs: int) -> None:
        super().__init__()
        self.read = nn.Linear(inputs, width)
        self.layers = nn.ModuleList(GatedConvolution(width, max(at, 1)) for at in range(layers))
        self.norm = nn.LayerNorm(width)
        self.correct = nn.Linear(width, outputs)

    def forward(self, views: list[Tensor], texts: Groups) -> Tensor:
        states = self.read(torch.cat([soft_normalize(view) for view in views], -1))
        for layer in self.layers:
            states = layer(states, texts)
        return self.norm(states)


class Base(nn.Module):
    """`shape` holds the table's `rows`, its `views` with their widths, `width` and `layers`."""

    prefix = "hsk.embeddings.base."  # Of its tensors' names, in a classifier and in its own file.

    def __init__(self, shape: dict[str, Any]) -> None:
        super().__init__()
        # By name, since a config may be saved with its keys sorted.
        views = dict(sorted(shape["views"].items()))
        self.shape, self._own = shape, list(views).index(OWN_VIEW)
        self.table = LetterTable(shape["rows"], views)
        self.context = Context(
            sum(views.values()), shape["width"], shape["layers"], views[OWN_VIEW]
        )
        self.widths = [*views.values(), views[OWN_VIEW]]

    def forward(self, runs: Runs, texts: Groups) -> list[Tensor]:
        """Return [eojeols, width] for each view, and last for the eojeols in their context."""
        dtype = self.context.read.weight.dtype
        views: list[Any] = (
            [LazyView(self.table, view, runs, dtype) for view in self.table.views.values()]
            if texts.is_long
            else [view.to(dtype) for view in self.table(runs)]
        )

        def in_context(rows: slice, part: Groups) -> Tensor:
            own = [view[rows] for view in views]
            return self.in_context(own, self.context(own, part))

        reach = sum(max(at, 1) for at in range(self.shape["layers"]))
        return [*views, texts.in_parts(in_context, reach)]

    def in_context(self, views: list[Tensor], states: Tensor) -> Tensor:
        return views[self._own] + self.context.correct(states)
