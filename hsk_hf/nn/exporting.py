"""Loops and look-ups, which cannot be traced, enter an exported graph as operators of our own."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

DOMAIN = "hsk"
GROUPS_AT_ONCE = 16


def operator(
    name: str,
    inputs: Sequence[Tensor],
    shape: Sequence[Any],
    dtype: torch.dtype = torch.float,
) -> Tensor:
    """`saving/onnx/operators.py` says what each of them does."""
    return torch.onnx.ops.symbolic(f"{DOMAIN}::{name}", inputs, dtype=dtype, shape=shape, version=1)
