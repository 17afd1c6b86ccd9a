"""The paper's backbone: token vectors that know only the user's file."""

import torch
from torch import Tensor, nn

from hsk_hf.config import ModelConfig
from hsk_hf.models.backbones.interface import Backbone
from hsk_hf.nn.batch import Batch


class FromScratch(Backbone):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.token_dropout = config.token_dropout
        self.pieces = nn.Embedding(config.vocab_size, config.embedding_size)
        self.syllables = (
            nn.Embedding(config.syllable_buckets, config.embedding_size)
            if config.syllable_buckets
            else None
        )
        self.dropout = nn.Dropout(config.dropout)

    def token_vectors(self, batch: Batch, views: list[Tensor]) -> Tensor:
        vectors = self.hide(self.pieces(batch.input_ids))
        if self.syllables is not None:
            points, tokens = batch.spelling
            letters = self.syllables(points % self.syllables.num_embeddings)
            spelling = torch.zeros_like(vectors).index_add_(0, tokens, letters)
            del letters
            counts = (batch.char_ids > 0).sum(1, keepdim=True).clamp(min=1)
            vectors = vectors + self.hide(spelling.div_(counts))
        return self.dropout(vectors)

    def hide(self, vectors: Tensor) -> Tensor:
        if not self.training:
            return vectors
        return vectors * (torch.rand_like(vectors[:, :1]) >= self.token_dropout)
