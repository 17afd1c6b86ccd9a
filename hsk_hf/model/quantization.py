"""Frozen layers that multiply in 8 bits, and the copies of weights that quick kernels need.

Each layer's inputs have a fixed range, which was measured beforehand. With a range that followed
the batch, a text's answer would depend on the other texts in it.
"""

import functools
import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

Result = TypeVar("Result")
Product = Callable[[Tensor], Tensor]

# Weights take seven of their bits, or pairs of products would overflow on a processor without VNNI.
WEIGHT_LEVELS, INPUT_LEVELS = 63, 127
KERNEL = "linear_with_input_q_dq_qweight_dq_output_fp32"

# Beside the layers, so that saving, copying and pickling never see them.
_PREPARED: WeakKeyDictionary[nn.Module, dict[Callable, tuple[list, Any]]] = WeakKeyDictionary()


def prepared(
    layer: nn.Module, prepare: Callable[..., Result], weights: Sequence[Tensor], *settings: float
) -> Result:
    """Return `prepare(*settings, *weights)`, which is kept until one of them changes."""
    if weights[0].is_inference():  # Such tensors do not count their changes.
        return prepare(*settings, *weights)
    stamp: list[object] = [*settings, *((x.data_ptr(), x._version) for x in weights)]
    if weights[-1].requires_grad:  # Some optimisers write to `data`, which is not counted.
        stamp.append(weights[-1].sum().item())
    kept = _PREPARED.setdefault(layer, {})
    if prepare not in kept or kept[prepare][0] != stamp:
        kept[prepare] = stamp, prepare(*settings, *weights)
    return kept[prepare][1]


class Quantizable(nn.Module):
    """A layer that takes 8 bits once it has an `input_range`, where the processor allows."""

    input_range: float | None = None

    def takes_8_bits(self, inputs: Tensor) -> bool:
        if self.input_range is None or torch.compiler.is_exporting():
            return False
        return inputs.is_cpu and not torch.is_grad_enabled() and has_8_bit_kernel()


@functools.cache
def has_8_bit_kernel() -> bool:
    """PyTorch has FBGEMM's kernel on x86, and means to drop it in some later release."""
    has_operator = hasattr(torch.ops.quantized, KERNEL)
    return has_operator and torch.backends.quantized.engine in ("x86", "fbgemm")


def product_in_8_bits(input_range: float, weight: Tensor, bias: Tensor | None = None) -> Product:
    """Return `functional.linear` with these weights, from 32-bit inputs to 32-bit outputs."""
    weight = weight.detach().float().contiguous()
    scales = weight.abs().amax(1).clamp(min=1e-9).double() / WEIGHT_LEVELS
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Of that plan.
        levels = torch.quantize_per_channel(weight, scales, (0 * scales).long(), 0, torch.qint8)
    packed = torch.ops.quantized.linear_prepack(levels, None if bias is None else bias.float())
    kernel, step = getattr(torch.ops.quantized, KERNEL).op, input_range / INPUT_LEVELS

    def product(inputs: Tensor) -> Tensor:
        # Asking the packed weights for an override would cost more than a small product.
        with torch._C.DisableTorchFunction():
            return kernel(inputs, step, INPUT_LEVELS + 1, packed)

    return product


class QuantizableLinear(nn.Linear, Quantizable):
    def forward(self, input: Tensor) -> Tensor:
        if not self.takes_8_bits(input):
            return super().forward(input)
        weights = [x for x in self._parameters.values() if x is not None]
        product = prepared(self, product_in_8_bits, weights, self.input_range or 0)
        if input.dtype == weights[0].dtype == torch.float:
            return product(input)
        return product(input.float()).to(weights[0].dtype)


def set_input_ranges(model: nn.Module, ranges: dict[str, float] | None) -> None:
    """Give each layer its range, by its name. A layer without one keeps 32 bits."""
    for name, layer in model.named_modules():
        if isinstance(layer, Quantizable):
            layer.input_range = (ranges or {}).get(name)
