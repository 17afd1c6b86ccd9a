"""A token's vector, concatenated with its position."""

import torch
from torch import Tensor, nn

from hsk_hf.configuration_hsk import HSKConfig

# The spread of token vectors at the start, and of the positions beside them.
VECTOR_SCALE = 0.1


def positional_encoding(positions: Tensor, width: int) -> Tensor:
    exponents = torch.arange(0, width, 2, device=positions.device) / width
    angles = positions[:, None] * 1000.0**-exponents
    return VECTOR_SCALE * torch.cat([angles.sin(), angles.cos()], -1)


class Embeddings(nn.Module):
    def __init__(self, config: HSKConfig) -> None:
        super().__init__()
        self.position_size = config.hidden_size - config.embedding_size
        self.token_dropout = config.token_dropout
        self.pieces = nn.Embedding(config.vocab_size, config.embedding_size)
        self.syllables = (
            nn.Embedding(config.syllable_buckets, config.embedding_size)
            if config.syllable_buckets
            else None
        )
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, input_ids: Tensor, char_ids: Tensor, positions: Tensor) -> Tensor:
        vectors = self._hide(self.pieces(input_ids))
        if self.syllables is not None:
            tokens, columns = char_ids.nonzero(as_tuple=True)
            letters = self.syllables(char_ids[tokens, columns] % self.syllables.num_embeddings)
            spelling = torch.zeros_like(vectors).index_add(0, tokens, letters)
            counts = (char_ids > 0).sum(1, keepdim=True).clamp(min=1)
            vectors = vectors + self._hide(spelling / counts)
        encoded = positional_encoding(positions, self.position_size).to(vectors.dtype)
        return torch.cat([self.dropout(vectors), encoded], -1)

    def _hide(self, vectors: Tensor) -> Tensor:
        if not self.training:
            return vectors
        return vectors * (torch.rand_like(vectors[:, :1]) >= self.token_dropout)
