"""What every backbone does: tokens in, a vector for each token out."""

from typing import Any

import torch
from torch import Tensor, nn

from hsk_hf.nn.batch import Batch

# The spread of token vectors at the start, and of the positions beside them.
VECTOR_SCALE = 0.1


class Backbone(nn.Module):
    """Takes the model's config. A kind gives `token_vectors`, and `pieces`, its table of tokens."""

    pieces: Any

    def __init__(self, config: Any) -> None:
        super().__init__()
        self.position_size = config.hidden_size - config.embedding_size
        self.view_sizes: list[int] = []

    def views(self, batch: Batch) -> list[Tensor]:
        """Frozen vectors, each [eojeols, size], which the probe reads too."""
        return []

    def token_vectors(self, batch: Batch, views: list[Tensor]) -> Tensor:
        """[tokens, embedding_size]."""
        raise NotImplementedError

    def forward(self, batch: Batch, views: list[Tensor]) -> Tensor:
        """[tokens, hidden_size]: each token's vector, and then its position in its window."""
        vectors, positions = self.token_vectors(batch, views), batch.layout.windows.offset
        exponents = torch.arange(0, self.position_size, 2, device=vectors.device)
        angles = positions[:, None] * 1000.0 ** -(exponents / self.position_size)
        encoded = VECTOR_SCALE * torch.cat([angles.sin(), angles.cos()], -1)
        return torch.cat([vectors, encoded.to(vectors.dtype)], -1)
