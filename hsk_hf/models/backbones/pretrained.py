"""Our base as a backbone. It stays frozen, and the user's own token vectors are added to it."""

from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from hsk_hf.config import ModelConfig, shape_of
from hsk_hf.models.backbones.interface import VECTOR_SCALE, Pretrained, Source
from hsk_hf.models.backbones.scratch import FromScratch
from hsk_hf.nn.base import Base, Features, GatedConvolution
from hsk_hf.nn.batch import Batch
from hsk_hf.nn.table import soft_normalize


class OnBase(FromScratch):
    preset: ClassVar = {
        "epochs": 3,
        "min_steps": 75,
        "max_tokens": 3_000_000,
        "passage_tokens": 800_000,
        "cross_validates": True,
        "config": {
            "lead_boost": None,
            "weighs_length": True,
            "unspaced_share": 0.6,
            "dropout": 0.2,
            "token_dropout": 0.15,
        },
        "arguments": {
            "adversarial_norm": 0.0,
            "space_dropout": 0.25,
            "masked_steps": 0.7,
            "learning_rate": 2e-3,
            "embedding_boost": 0.3,
        },
    }

    @classmethod
    def accepts(cls, config: dict[str, Any]) -> bool:
        return config.get("model_type") == "hsk-base"

    @classmethod
    def start_from(cls, source: Source, texts: Sequence[str]) -> Pretrained:
        source.load_into(base := Base(source.config["shape"]), Base.prefix)
        return cls.taking(base)

    @staticmethod
    def taking(base: Base) -> Pretrained:
        return Pretrained({"backbone_shape": base.shape}, base.state_dict(prefix="base."))

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.base = Base(shape_of(config.backbone_shape)).requires_grad_(False)
        self.view_sizes, self._unspaced = self.base.widths, config.unspaced_share
        self.adapter = nn.Linear(sum(self.view_sizes), config.embedding_size)
        self.neighbours = GatedConvolution(config.embedding_size, 1)

    @torch.no_grad()
    def features(self, batch: Batch) -> Features:
        return self.base(batch.letters, batch.layout.text_eojeols, batch.sentences, self._unspaced)

    def encoded(self, batch: Batch) -> Tensor | None:
        return self.base.encoded(batch.letters, batch.sentences)

    def token_vectors(self, batch: Batch, views: list[Tensor]) -> Tensor:
        layout = batch.layout

        def adapt(rows: slice, _: Any) -> Tensor:
            known = torch.cat([soft_normalize(view[rows]) for view in views], -1)
            return self.adapter(self.hide(self.dropout(known)))

        known = layout.text_eojeols.in_parts(adapt, 0)
        vectors = super().token_vectors(batch, views)

        def mix(rows: slice, part: Any) -> Tensor:
            both = vectors[rows] / VECTOR_SCALE + known.index_select(0, layout.eojeols.index[rows])
            return VECTOR_SCALE * self.neighbours(both, part)

        return layout.texts.in_parts(mix, 1)
