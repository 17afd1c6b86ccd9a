"""Trace the whole model into one graph: windows, decoding, the logits and the explanations."""

import warnings
from typing import Any

import onnx
import torch
from onnxscript import opset18
from onnxscript.function_libs.torch_lib.ops import core
from torch import Tensor, nn
from torch.export import Dim

from hsk_hf.model.hsk import Classifier
from hsk_hf.text.encoding import COLUMNS, ROW_WIDTH

OPSET = 18
OUTPUTS = ("logits", "phrase_ends", "importance", "evidence", "novelty", "categories")
# The exporter derives bounds for other sizes from this one, and they must fit in 64 bits.
MAX_SIZE = 2**22

op: Any = opset18  # It takes Python's literals for tensors, and its annotations do not.


class _Answers(nn.Module):
    def __init__(self, model: Classifier) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: Tensor) -> dict[str, Tensor]:
        found = self.model(*inputs, output_evidence=True, output_details=True)
        return {name: found[name] for name in OUTPUTS if name in found}


@torch.no_grad()
def trace(model: Classifier) -> onnx.ModelProto:
    """The inputs are the tokenizer's, as 64-bit integers, of any batch size and length.

    The result still holds the operators of our own. Its weights' names begin with `model.`.
    """
    answers, rows = _Answers(model).eval(), torch.ones(3, 5, ROW_WIDTH, dtype=torch.long)
    inputs = tuple(rows[..., column].clone() for column in COLUMNS.values())
    axes = {0: Dim("batch", max=MAX_SIZE), 1: Dim("length", max=MAX_SIZE)}
    with warnings.catch_warnings(action="ignore"):  # They concern the exporter's own workings.
        program: Any = torch.onnx.export(
            answers,
            inputs,
            input_names=list(COLUMNS),
            output_names=list(answers(*inputs)),
            dynamic_shapes=((axes,) * len(COLUMNS),),
            opset_version=OPSET,
            custom_translation_table=TRANSLATIONS,
            verbose=False,
        )
    return program.model_proto


def _index_select(items: Any, axis: int, index: Any) -> Any:
    return op.Gather(items, index, axis=axis)


def _index(items: Any, indices: Any) -> Any:
    *whole, last = indices
    is_simple = all(one is None for one in whole) and last.dtype != onnx.TensorProto.BOOL
    return op.Gather(items, last, axis=len(whole)) if is_simple else core.aten_index(items, indices)


def _divide(values: Any, divisor: Any, rounding_mode: str | None = None) -> Any:
    """The exporter's own divides integers as floats, which hold too few digits."""
    if rounding_mode == "trunc" and values.dtype.is_integer():
        return op.Div(values, divisor)
    return core.aten_div_mode(values, divisor, rounding_mode)


def _index_add(sums: Any, axis: int, index: Any, items: Any) -> Any:
    return op.ScatterND(sums, op.Unsqueeze(index, [1]), items, reduction="add")


def _remainder(values: Any, divisor: Any) -> Any:
    """The exporter's own takes no divisor that varies."""
    return op.Mod(values, divisor)


def _log_sigmoid(logits: Any) -> Any:
    """The exporter's own takes the logarithm of a sigmoid that may have reached zero."""
    return op.Neg(op.Softplus(op.Neg(logits)))


# For operators that the exporter lacks, or translates unsafely or in many steps.
TRANSLATIONS: dict[Any, Any] = {
    torch.ops.aten.div.Tensor_mode: _divide,
    torch.ops.aten.index.Tensor: _index,
    torch.ops.aten.index_add.default: _index_add,
    torch.ops.aten.index_select.default: _index_select,
    torch.ops.aten.log_sigmoid.default: _log_sigmoid,
    torch.ops.aten.remainder.Scalar: _remainder,
}
