"""The network's head: a linear layer on the weighted mean of the phrases."""

from torch import Tensor
from torch.nn import functional

from hsk_hf.nn.heads import MIN_REMAINDER, pick
from hsk_hf.nn.hierarchy import Phrases
from hsk_hf.nn.layout import Groups


class NetworkReading:
    def __init__(self, phrases: Phrases, weight: Tensor, scale: Tensor) -> None:
        self._phrases, self._weight, self._scale = phrases, weight, scale
        self.pooled = phrases.texts.sum(phrases.shares)
        self.logits = self._read(self.pooled, None)

    def shares(self, columns: Tensor | None) -> Tensor:
        """A token has as much of its phrase's share as attention gave it."""
        phrases = self._phrases
        return self._read(phrases.shares, columns)[phrases.tokens.index] * phrases.token_weights

    def without(self, phrases: Groups, columns: Tensor | None) -> Tensor:
        own = self._phrases
        rest = self.pooled[own.texts.index] - own.shares
        return self._read(rest / (1 - own.weights).clamp(min=MIN_REMAINDER**2), columns)

    def _read(self, vectors: Tensor, columns: Tensor | None) -> Tensor:
        weight = pick(self._weight.T, columns).T
        return self._scale * functional.linear(vectors.to(weight.dtype), weight).float()
