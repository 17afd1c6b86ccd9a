"""A linear path from the base's vectors to the logits. With few rows it does most of the work."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hsk_hf.nn.heads.interface import pick
from hsk_hf.nn.layout import PART_ITEMS, Groups, Layout, run_ends

LEAD_EOJEOLS = 15  # A text's opening.
MIN_LENGTH = 1e-2


class TextVectors:
    """For each view, the direction of the sum of a text's eojeols."""

    def __init__(self, views: list[Tensor], layout: Layout) -> None:
        texts, self.sizes = layout.text_eojeols, [view.shape[1] for view in views]
        emphasis = layout.emphasis(texts, texts.index, LEAD_EOJEOLS, usual=1)
        is_real = layout.visible.any(1)[texts.index]
        self._views, self._weights = views, (emphasis * is_real)[:, None]
        self._whole: Tensor | None = None
        if texts.is_long:
            self.sums = emphasis.new_zeros(texts.count, sum(self.sizes), dtype=torch.float)
            for start in range(0, len(emphasis), PART_ITEMS):
                rows = slice(start, start + PART_ITEMS)
                # Each part is summed alone, or rounding errors would add up over a long text.
                zeros = torch.zeros_like(self.sums)
                self.sums += zeros.index_add(0, texts.index[rows], self.eojeols(rows))
        else:
            self._whole = self.eojeols(slice(None))
            self.sums = texts.sum(self._whole)
        self.lengths = self.lengths_of(self.sums)
        self.directions = self.sums / self.lengths

    def eojeols(self, rows: slice) -> Tensor:
        if self._whole is not None:
            return self._whole[rows]
        return torch.cat([view[rows] for view in self._views], -1).float().mul_(self._weights[rows])

    def lengths_of(self, sums: Tensor) -> Tensor:
        """Each view's length, in each of its columns."""
        parts = sums.split(self.sizes, -1)
        lengths = [torch.linalg.vector_norm(x, dim=-1, keepdim=True).expand_as(x) for x in parts]
        return torch.cat(lengths, -1).clamp(min=MIN_LENGTH)


class Probe(nn.Module):
    weight: Tensor

    def __init__(self, size: int, labels: int) -> None:
        super().__init__()
        self.register_buffer("weight", torch.zeros(size, labels))


class ProbeOutput:
    def __init__(self, probe: Probe, vectors: TextVectors, layout: Layout) -> None:
        self._weight, self._vectors, self._layout = probe.weight.float(), vectors, layout
        self.logits = (vectors.directions @ self._weight).float()

    def shares(self, columns: Tensor | None) -> Tensor:
        vectors, layout = self._vectors, self._layout

        def shares(rows: slice, _: Groups) -> Tensor:
            scaled = vectors.eojeols(rows) / vectors.lengths[layout.text_eojeols.index[rows]]
            return (scaled @ pick(self._weight, columns)).float()

        return layout.on_last_tokens(layout.text_eojeols.in_parts(shares, 0).T).T

    def without(self, phrases: Groups, columns: Tensor | None) -> Tensor:
        vectors, layout = self._vectors, self._layout
        weight, texts = pick(self._weight, columns).T, layout.text_eojeols.index

        def without(rows: slice, part: Groups) -> Tensor:
            rest = vectors.sums[texts[rows][part.last]]
            rest = rest - part.sum(vectors.eojeols(rows))
            return functional.linear(rest / vectors.lengths_of(rest), weight)[part.index]

        owners = phrases.index[layout.eojeols.last]
        eojeols = Groups(run_ends(owners))
        found = eojeols.in_parts(without, None)[eojeols.last]
        # A phrase that a caller has cut inside an eojeol may own none.
        whole = functional.linear(vectors.directions, weight)[layout.texts.index[phrases.last]]
        return whole.index_copy(0, owners[eojeols.last], found)
