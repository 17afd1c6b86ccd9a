"""The base's layers that read what each eojeol means where it stands: 지루하지 before 않다."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from hsk_hf.nn.layout import Groups
from hsk_hf.nn.recurrence import BiLSTM
from hsk_hf.nn.table import soft_normalize

MEANING_VIEW = "meaning"  # The view of the table that was learned with these layers.


class MeaningLayers(nn.Module):
    """The passage scales, or turns round, each value of an eojeol's own vector.

    Since it adds nothing of its own, what a text's sum says can be traced to its words.
    `shape` holds the `width`, and the sizes of the two outputs: `sense` follows a sentence
    encoder, and the first value of `tone` is how favourable the words are.
    """

    def __init__(self, shape: dict[str, Any], view_size: int, encoded_size: int) -> None:
        super().__init__()
        width, self.sizes = shape["width"], [shape["sense"], shape["tone"]]
        self.words = nn.Linear(view_size, 2 * width)
        self.read = nn.Linear(2 * width + encoded_size, width)
        self.layer = BiLSTM(width, width)
        self.gate = nn.Linear(2 * width, 2 * width)
        self.out = nn.Linear(2 * width, sum(self.sizes), bias=False)

    def forward(self, views: list[Tensor], encoded: Tensor, passages: Groups) -> Tensor:
        own = self.words(torch.cat([soft_normalize(view) for view in views], -1))
        states = self.layer(self.read(torch.cat([functional.gelu(own), encoded], -1)), passages)
        return self.out(own * self.gate(states).tanh())
