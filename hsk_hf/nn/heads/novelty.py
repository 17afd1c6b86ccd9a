"""How unlike the training texts a text is, by its Mahalanobis distance from them."""

import torch
from torch import Tensor, nn


class Novelty(nn.Module):
    mean: Tensor
    whitening: Tensor  # Scaled so that few new texts of the training kind lie beyond 1.

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("whitening", torch.zeros(size, size))

    def forward(self, vectors: Tensor) -> Tensor:
        return ((vectors.float() - self.mean.float()) @ self.whitening.float()).norm(dim=-1)
