"""ONNX for the operators that PyTorch's exporter lacks, or translates unsafely."""

# ONNX Script takes Python's literals, operators and `range` for tensors; its annotations do not.
# mypy: disable-error-code="arg-type, call-overload, operator, return-value, type-var"

from typing import Any

import torch
from onnxscript import FLOAT, INT64, script
from onnxscript import opset18 as op

import hsk_hf.nn.recurrence  # Defines hsk::lstm.
import hsk_hf.nn.segmentations  # noqa: F401 - defines hsk::viterbi

OPSET = 18


@script()
def _viterbi(phrases: FLOAT) -> INT64:
    width = op.Gather(op.Shape(phrases), 1)
    ahead = op.ConstantOfShape(op.Gather(op.Shape(phrases), [0, 2]))
    extents = op.Cast(op.Slice(ahead, [0], [0], [1]), to=7)
    for step in range(width):
        totals = op.Gather(phrases, width - 1 - step, axis=1) + ahead
        extents = op.Concat(op.ArgMax(totals, axis=1), extents, axis=1)
        ahead = op.Concat(op.ReduceMax(totals, [1]), op.Slice(ahead, [0], [-1], [1]), axis=1)
    return extents


def _search_sorted(ordered: Any, values: Any) -> Any:
    """Bisection, in as many steps as the fixed length of `ordered` has bits."""
    size = ordered.shape[0]
    below = op.Mul(values, 0)
    for bit in reversed(range(size.bit_length())):
        trial = op.Min(op.Add(below, 1 << bit), size)
        below = op.Where(op.Less(op.Gather(ordered, op.Sub(trial, 1)), values), trial, below)
    return below


def _remainder(values: Any, divisor: Any) -> Any:
    """The exporter's own takes no divisor that varies."""
    return op.Mod(values, divisor)


def _index_add(sums: Any, axis: int, index: Any, items: Any) -> Any:
    """Not ScatterND, in which onnxruntime's threads race for a row that is named twice."""
    rows = op.Reshape(index, [-1, *[1] * (len(items.shape) - 1)])
    return op.ScatterElements(sums, op.Expand(rows, op.Shape(items)), items, reduction="add")


def _log_sigmoid(logits: Any) -> Any:
    """The exporter's own takes the logarithm of a sigmoid that may have reached zero."""
    return op.Neg(op.Softplus(op.Neg(logits)))


def _lstm(padded: Any, weights: Any) -> Any:
    """ONNX orders the gates otherwise than PyTorch, and takes time as the first axis."""
    width = weights[1].shape[1]
    order = [gate * width + unit for gate in (0, 3, 1, 2) for unit in range(width)]
    inputs, recurrent, *biases = (op.Unsqueeze(op.Gather(one, order), [0]) for one in weights)
    steps = op.Transpose(padded, perm=[1, 0, 2])
    states, _, _ = op.LSTM(steps, inputs, recurrent, op.Concat(*biases, axis=1), hidden_size=width)
    return op.Transpose(op.Squeeze(states, [1]), perm=[1, 0, 2])


TRANSLATIONS: dict[Any, Any] = {
    torch.ops.aten.index_add.default: _index_add,
    torch.ops.aten.log_sigmoid.default: _log_sigmoid,
    torch.ops.aten.remainder.Scalar: _remainder,
    torch.ops.hsk.lstm.default: _lstm,
    torch.ops.hsk.viterbi.default: _viterbi,
    torch.ops.aten.searchsorted.Tensor: _search_sorted,
}
