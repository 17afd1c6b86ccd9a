"""Run the PyTorch model for an export: trace it into one graph, and calibrate its quantization."""

import logging
import random
import warnings
from collections.abc import Callable
from typing import Any

import onnx_ir as ir
import torch
from onnxscript import opset18
from onnxscript.function_libs.torch_lib.ops import core
from torch import Tensor, nn
from torch.export import Dim

from hsk_hf.export.graphs import OUTPUTS
from hsk_hf.model.backbones import OnBase
from hsk_hf.model.base import Base, BiLSTM
from hsk_hf.model.batches import batches
from hsk_hf.model.hsk import Classifier
from hsk_hf.model.parser import Parser
from hsk_hf.text.analysis import unanalyzed
from hsk_hf.text.encoding import COLUMNS, ROW_WIDTH
from hsk_hf.text.tokenizer import TextEncoder

OPSET = 18
# The exporter derives bounds for other sizes from this one, and they must fit in 64 bits.
MAX_SIZE = 2**22
CALIBRATION_TEXTS, CALIBRATION_PIECES, HEADROOM = 100, 60, 1.1

op: Any = opset18  # It takes Python's literals for tensors, and its annotations do not.


class _WithAllOutputs(nn.Module):
    def __init__(self, model: Classifier) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: Tensor) -> dict[str, Tensor]:
        outputs = self.model(*inputs, output_evidence=True, output_details=True)
        return {name: outputs[name] for name in OUTPUTS if name in outputs}


@torch.no_grad()
def trace(model: Classifier) -> ir.Model:
    """Return the whole model as one graph: windows, decoding, the logits and the explanations.

    Its inputs are the tokenizer's, as 64-bit integers, of any batch size and length. It still
    holds our own operators, and its weights' names begin with `model.`.
    """
    module, rows = _WithAllOutputs(model).eval(), torch.ones(3, 5, ROW_WIDTH, dtype=torch.long)
    inputs = tuple(rows[..., column].clone() for column in COLUMNS.values())
    axes = {0: Dim("batch", max=MAX_SIZE), 1: Dim("length", max=MAX_SIZE)}
    # The exporter's warnings and logs concern only its own workings.
    disabled_level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                module,
                inputs,
                input_names=list(COLUMNS),
                output_names=list(module(*inputs)),
                dynamic_shapes=((axes,) * len(COLUMNS),),
                opset_version=OPSET,
                custom_translation_table=TRANSLATIONS,
                verbose=False,
            )
    finally:
        logging.disable(disabled_level)
    assert program is not None
    return program.model


@torch.inference_mode()
def input_bounds(model: Classifier, tokenizer: TextEncoder) -> dict[str, float]:
    """Return the largest input of each layer of the base and the parser, by its name in the graph.

    The calibration texts are random pieces of the vocabulary, so that an export needs no data.
    """
    names = {module: f"model.{name}" for name, module in model.named_modules()}
    parts = (part for part in names if isinstance(part, OnBase | Base | Parser))
    layers = {x for part in parts for x in part.modules() if isinstance(x, nn.Linear | BiLSTM)}
    bounds: dict[str, float] = {}

    def record(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        name = names[layer]
        bounds[name] = max(bounds.get(name, 1e-3), HEADROOM * inputs[0].abs().max().item())

    hooks = [layer.register_forward_pre_hook(record) for layer in layers]
    pieces = [x[2:] if x.startswith("##") else f" {x.lstrip('▁')}" for x in tokenizer.pieces]
    pieces, draws = [x for x in pieces if "가" <= x[-1] <= "힣"] or pieces, random.Random(0)
    texts = (
        "".join(draws.choices(pieces, k=CALIBRATION_PIECES)) + "." for _ in range(CALIBRATION_TEXTS)
    )
    for _, inputs in batches(tokenizer.encode(list(map(unanalyzed, texts)))):
        model(**inputs, output_importance=False)
    for hook in hooks:
        hook.remove()
    return bounds


# Translations of operators that the exporter lacks, or translates unsafely or in many steps.
# It reads their annotations: `Any` is an input of the graph, and `int` or `str` an attribute.


def _index_select(items: Any, axis: int, index: Any) -> Any:
    return op.Gather(items, index, axis=axis)


def _index(items: Any, indices: Any) -> Any:
    *leading, last = indices
    if all(index is None for index in leading) and last.dtype != ir.DataType.BOOL:
        return op.Gather(items, last, axis=len(leading))
    return core.aten_index(items, indices)


def _divide(values: Any, divisor: Any, rounding_mode: str | None = None) -> Any:
    """Divide integers as integers. The exporter's floats hold too few digits."""
    if rounding_mode == "trunc" and values.dtype.is_integer():
        return op.Div(values, divisor)
    return core.aten_div_mode(values, divisor, rounding_mode)


def _index_add(sums: Any, axis: int, index: Any, items: Any) -> Any:
    return op.ScatterND(sums, op.Unsqueeze(index, [1]), items, reduction="add")


def _remainder(values: Any, divisor: Any) -> Any:
    """Take the remainder by a divisor that varies, which the exporter cannot."""
    return op.Mod(values, divisor)


def _log_sigmoid(logits: Any) -> Any:
    """Stay finite where the exporter would take the logarithm of a sigmoid that is zero."""
    return op.Neg(op.Softplus(op.Neg(logits)))


TRANSLATIONS: dict[Callable, Callable] = {
    torch.ops.aten.div.Tensor_mode: _divide,
    torch.ops.aten.index.Tensor: _index,
    torch.ops.aten.index_add.default: _index_add,
    torch.ops.aten.index_select.default: _index_select,
    torch.ops.aten.log_sigmoid.default: _log_sigmoid,
    torch.ops.aten.remainder.Scalar: _remainder,
}
