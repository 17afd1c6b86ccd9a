"""What the classifier computes for a batch, from which its answers are explained."""

from typing import NamedTuple

from torch import Tensor

from hsk_hf.models.encoder import Tokens
from hsk_hf.nn.heads.interface import HeadOutput
from hsk_hf.nn.hierarchy import Phrases


class ClassifierState(NamedTuple):
    """A batch under one segmentation."""

    tokens: Tokens
    phrases: Phrases
    heads: list[HeadOutput]  # The network's comes first.
    bias: Tensor
    logits: Tensor  # [texts, labels]: the bias plus every head's logits.
    text_vectors: Tensor  # The base's, or without a base the network's.
