"""A linear path from the base's vectors to the logits. With few rows it does most of the work."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hsk_hf.nn.heads.interface import pick
from hsk_hf.nn.layout import Groups, Layout

LEAD_EOJEOLS = 15  # A text's opening, which counts double.
MIN_LENGTH = 1e-2


class TextVectors:
    """For each view, the direction of the sum of a text's eojeols."""

    def __init__(self, views: list[Tensor], layout: Layout) -> None:
        texts, self.sizes = layout.text_eojeols, [view.shape[1] for view in views]
        emphasis = layout.emphasis(texts.index, texts.lead(LEAD_EOJEOLS), usual=1)
        is_real = layout.visible.any(1)[texts.index]
        self.eojeols = torch.cat(views, -1).float() * (emphasis * is_real)[:, None]
        self.sums = texts.sum(self.eojeols)
        self.lengths = self.lengths_of(self.sums)
        self.directions = self.sums / self.lengths

    def lengths_of(self, sums: Tensor) -> Tensor:
        """Each view's length, in each of its columns."""
        parts = sums.split(self.sizes, -1)
        lengths = [part.norm(dim=-1, keepdim=True).expand_as(part) for part in parts]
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
        scaled = vectors.eojeols / vectors.lengths[layout.text_eojeols.index]
        return layout.on_last_tokens((scaled @ pick(self._weight, columns)).float().T).T

    def without(self, phrases: Groups, columns: Tensor | None) -> Tensor:
        vectors, layout = self._vectors, self._layout
        rest = vectors.sums[layout.texts.index[phrases.last]]
        rest = rest.index_add(0, phrases.index[layout.eojeols.last], -vectors.eojeols)
        return functional.linear(rest / vectors.lengths_of(rest), pick(self._weight, columns).T)
