"""The base and the parser in 8 bits, where most of the time goes.

Every input's scale is fixed beforehand. One that followed the batch would make a text's answer
depend on the others in it. Layers after attention keep all their bits: padding moves the last
digits there, and rounding would enlarge that.
"""

import random
from typing import Any

import numpy as np
from onnx import NodeProto
from torch import nn

from hsk_hf.export.graph import Graph, call
from hsk_hf.model.backbones import OnBase
from hsk_hf.model.base import Base, BiLSTM
from hsk_hf.model.batches import batches
from hsk_hf.model.hsk import Classifier
from hsk_hf.model.parser import Parser
from hsk_hf.text.analysis import unanalyzed
from hsk_hf.text.tokenizer import TextEncoder

# Weights take seven of their bits, or pairs of products would overflow on a processor without VNNI.
WEIGHT_LEVELS, INPUT_LEVELS = 63, 127
MIN_WEIGHTS = 10_000  # A smaller layer would save less than its rounding costs.
SAMPLE_TEXTS, SAMPLE_PIECES, HEADROOM = 100, 60, 1.1
SATURATED = 30.0  # A logit at which a gate is wholly open, or a cell's output is 1.


def input_bounds(model: Classifier, tokenizer: TextEncoder) -> dict[str, float]:
    """For each such layer, how large its input gets on texts made up from the vocabulary."""
    names = {module: f"model.{name}" for name, module in model.named_modules()}
    parts = (part for part in names if isinstance(part, OnBase | Base | Parser))
    layers = (
        one for part in parts for one in part.modules() if isinstance(one, nn.Linear | BiLSTM)
    )
    bounds: dict[str, float] = {}

    def record(layer: nn.Module, inputs: Any) -> None:
        name = names[layer]
        bounds[name] = max(bounds.get(name, 1e-3), HEADROOM * inputs[0].abs().max().item())

    hooks = [layer.register_forward_pre_hook(record) for layer in layers]
    pieces = [x[2:] if x.startswith("##") else f" {x.lstrip('▁')}" for x in tokenizer.pieces]
    pieces, draws = [one for one in pieces if "가" <= one[-1] <= "힣"] or pieces, random.Random(0)
    texts = ("".join(draws.choices(pieces, k=SAMPLE_PIECES)) + "." for _ in range(SAMPLE_TEXTS))
    for _, inputs in batches(tokenizer.encode(list(map(unanalyzed, texts)))):
        model(**inputs, output_importance=False)
    for hook in hooks:
        hook.remove()
    return bounds


def quantize(graph: Graph, bounds: dict[str, float]) -> None:
    def linear(node: NodeProto) -> NodeProto | None:
        name = node.input[1].removesuffix(".weight")
        if name not in bounds or (weights := graph.weight(node.input[1])).size < MIN_WEIGHTS:
            return None
        levels, steps = _rounded(weights)
        step, zero = np.array(bounds[name] / INPUT_LEVELS, np.float32), np.array(128, np.uint8)
        added = graph.add_weights(f"{name}.int8", step, zero, levels, steps, np.array(0, np.int8))
        return call("QuantizedLinear", [node.input[0], *added, *node.input[2:]], node)

    def lstm(node: NodeProto) -> NodeProto:
        name = node.input[1].rpartition(".")[0]
        reading, recurrent, bias = map(graph.weight, node.input[1:4])
        width = recurrent.shape[2] + 2  # See `QuantizedLSTM` for the two more inputs and units.

        def widened(weights: np.ndarray) -> np.ndarray:
            by_gate = weights.reshape(2, 4, width - 2, -1)
            return np.pad(by_gate, [(0, 0), (0, 0), (0, 2), (0, 2)]).reshape(2, 4 * width, -1)

        (reading, steps), (recurrent, own_steps) = map(_rounded, map(widened, (reading, recurrent)))
        bias = np.pad(bias.reshape(2, 8, -1), [(0, 0), (0, 0), (0, 2)])
        bias[:, 1:3, -2:] = SATURATED  # The gates that let out and keep.
        cells = np.zeros(width, np.float32)
        cells[-2:] = -SATURATED, SATURATED
        limits = np.array([-bounds[name], bounds[name]], np.float32)
        arrays = limits, cells, reading, recurrent, bias.reshape(2, -1), steps, own_steps
        added = graph.add_weights(f"{name}.int8", *arrays, np.zeros_like(steps, np.int8))
        return call("QuantizedLSTM", [node.input[0], node.input[4], *added], node, width=width)

    graph.replace("Gemm", linear)
    graph.replace("LSTM", lstm)
    graph.inline()


def _rounded(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[..., outputs, inputs] to whole numbers, [..., inputs, outputs], and each output's step."""
    steps = np.maximum(np.abs(weights).max(-1), 1e-9) / WEIGHT_LEVELS
    return (weights / steps[..., None]).round().astype(np.int8).swapaxes(-1, -2).copy(), steps
