"""The network's head: a linear layer on the weighted mean of the phrases."""

from collections.abc import Sequence

from torch import Tensor
from torch.nn import functional

from hsk_hf.nn.heads.interface import MIN_REMAINDER, pick
from hsk_hf.nn.hierarchy import Phrases
from hsk_hf.nn.layout import Groups


class NetworkOutput:
    """Deleting a phrase also changes the other phrases, which attended to it.

    `echo` holds two fitted factors for that change: one on how far the phrase moves the mean,
    and one on its weight in the mean.
    """

    def __init__(
        self, phrases: Phrases, weight: Tensor, scale: Tensor, echo: Sequence[float]
    ) -> None:
        self._phrases, self._weight, self._scale, self._echo = phrases, weight, scale, echo
        self.pooled = phrases.texts.sum(phrases.shares)
        self.logits = self._read(self.pooled, None)

    def shares(self, columns: Tensor | None) -> Tensor:
        """A token has as much of its phrase's share as attention gave it."""
        phrases = self._phrases
        return self._read(phrases.shares, columns)[phrases.tokens.index] * phrases.token_weights

    def without(self, phrases: Groups, columns: Tensor | None) -> Tensor:
        own = self._phrases

        def without(rows: slice, _: Groups) -> Tensor:
            whole, weights = self.pooled[own.texts.index[rows]], own.weights[rows]
            rest = (whole - own.shares[rows]) / (1 - weights).clamp(min=MIN_REMAINDER**2)
            echoes = self._echo[0] * (rest - whole) - self._echo[1] * weights * whole
            return self._read(rest + (1 - weights) * echoes, columns)

        return own.texts.in_parts(without, 0)

    def _read(self, vectors: Tensor, columns: Tensor | None) -> Tensor:
        weight = pick(self._weight.T, columns).T
        return self._scale * functional.linear(vectors.to(weight.dtype), weight).float()
