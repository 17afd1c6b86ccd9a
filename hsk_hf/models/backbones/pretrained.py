"""Our base as a backbone. It stays frozen, and the user's own token vectors are added to it."""

from typing import Any

import torch
from torch import Tensor, nn

from hsk_hf.models.backbones.interface import VECTOR_SCALE
from hsk_hf.models.backbones.scratch import FromScratch
from hsk_hf.nn.base import Base, GatedConvolution
from hsk_hf.nn.batch import Batch
from hsk_hf.nn.table import Runs, squash


class OnBase(FromScratch):
    def __init__(self, config: Any) -> None:
        super().__init__(config)
        self.base = Base(config.backbone_shape).requires_grad_(False)
        self.view_sizes, self._unspaced = self.base.widths, config.unspaced_share
        self.adapter = nn.Linear(sum(self.view_sizes), config.embedding_size)
        self.neighbours = GatedConvolution(config.embedding_size, 1)

    @torch.no_grad()
    def views(self, batch: Batch) -> list[Tensor]:
        texts = batch.layout.text_eojeols
        return self.base(Runs.across_spaces(batch.letters, texts.ends, self._unspaced), texts)

    def token_vectors(self, batch: Batch, views: list[Tensor]) -> Tensor:
        layout = batch.layout

        def adapt(rows: slice, _: Any) -> Tensor:
            known = torch.cat([squash(view[rows]) for view in views], -1)
            return self.adapter(self.hide(self.dropout(known)))

        known = layout.text_eojeols.in_parts(adapt, 0)
        vectors = super().token_vectors(batch, views)

        def mix(rows: slice, part: Any) -> Tensor:
            both = vectors[rows] / VECTOR_SCALE + known.index_select(0, layout.eojeols.index[rows])
            return VECTOR_SCALE * self.neighbours(both, part)

        return layout.texts.in_parts(mix, 1)
