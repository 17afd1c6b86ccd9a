"""What every head gives, so that its logits can be traced back to the words."""

from typing import Protocol

from torch import Tensor

from hsk_hf.nn.layout import Groups

# Where next to nothing of a text is left, its remains are not scaled up further than by this.
MIN_REMAINDER = 0.02


class HeadOutput(Protocol):
    """One head's output for a batch. `columns` picks labels; None is all of them."""

    logits: Tensor  # [texts, labels]

    def shares(self, columns: Tensor | None) -> Tensor:
        """[tokens, columns], which add up to each text's logits."""

    def without(self, phrases: Groups, columns: Tensor | None) -> Tensor:
        """[phrases, columns]: a text's logits if the phrase were deleted and no context changed."""


def pick(values: Tensor, columns: Tensor | None) -> Tensor:
    return values if columns is None else values.index_select(1, columns)
