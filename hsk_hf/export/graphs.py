"""Turn a traced graph into the exported ones: inline our operators, quantize, prune and save.

Quantization is static. With scales that followed the batch, a text's answer would depend on the
other texts in it. Layers after attention keep 32 bits: padding moves the last digits there, and
rounding would enlarge that.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnx_ir as ir
from onnx_ir.passes import common as passes

from hsk_hf.export.operators import FUNCTIONS
from hsk_hf.export.predictor import ANSWERS, LABELS
from hsk_hf.model.packing import DOMAIN

MODEL = "model.onnx"
OUTPUTS = ("logits", "phrase_ends", "importance", "evidence", "novelty", "categories")
MIN_SHARED_BYTES = 100_000
# Weights take seven of their bits, or pairs of products would overflow on a processor without VNNI.
WEIGHT_LEVELS, INPUT_LEVELS = 63, 127
MIN_QUANTIZED_WEIGHTS = 10_000  # A smaller layer would save less than its rounding costs.
SATURATED = 30.0  # A logit at which a gate is wholly open, or a cell's output is 1.

Rewrite = Callable[[ir.Node], ir.Node | None]  # Returns a node's replacement, or None to keep it.


def save_model(traced: ir.Model, folder: Path, evidence: bool) -> None:
    """Save the graph for a user's own session: in 32 bits, in one file, and safe for threads."""

    def add_safely(node: ir.Node) -> ir.Node | None:
        adds = node.attributes.get_string("reduction") == "add"
        return ir.node("AddByElements", node.inputs, domain=DOMAIN) if adds else None

    model = _rewritten(_standard(traced), ScatterND=add_safely)
    _save(model, OUTPUTS[: 3 + evidence], folder / MODEL)


def save_predictor_graphs(
    traced: ir.Model, folder: Path, input_bounds: dict[str, float] | None
) -> None:
    """Save predict.py's graphs. The layers that have `input_bounds` are quantized to 8 bits."""
    model = _standard(traced)
    if input_bounds is not None:
        model = _rewritten(
            model,
            Gemm=lambda node: _quantized_linear(node, input_bounds),
            LSTM=lambda node: _quantized_lstm(node, input_bounds),
        )
    _share_tables(model, folder / MODEL)
    _save(model, OUTPUTS, folder / ANSWERS)
    _save(model, ("logits", "novelty"), folder / LABELS)


def _rewritten(model: ir.Model, **rewrites: Rewrite) -> ir.Model:
    """Return a copy with the nodes of the given types replaced, and our operators inlined."""
    model = model.clone()
    for node in list(model.graph.all_nodes()):
        if node.op_type in rewrites and (new := rewrites[node.op_type](node)):
            for value in new.inputs:
                if value and value.const_value and not (value.graph or value.producer()):
                    model.graph.register_initializer(value)
            assert node.graph is not None
            ir.convenience.replace_nodes_and_values(
                node.graph, node, [node], [new], node.outputs[:1], new.outputs
            )
    model.opset_imports["ai.onnx.ml"] = 2
    for script in FUNCTIONS:
        function = ir.serde.deserialize_function(script.to_function_proto())
        model.functions[function.identifier()] = function
    return passes.InlinePass()(model).model


def _save(model: ir.Model, outputs: Sequence[str], file: Path) -> None:
    """Save the part of `model` that computes `outputs`, without the exporter's notes."""
    kept = [value for value in model.graph.outputs if value.name in outputs]
    graph = ir.convenience.extract(model.graph, model.graph.inputs, kept)
    for node in graph:
        for value in node.outputs:
            if not value.is_graph_output():
                value.type = value.shape = None
    pruned = ir.Model(graph, ir_version=model.ir_version)
    ir.passes.Sequential(
        passes.RemoveUnusedOpsetsPass(),
        passes.ClearMetadataAndDocStringPass(),
        passes.NameFixPass(),
    )(pruned)
    ir.save(pruned, file)


def _share_tables(model: ir.Model, file: Path) -> None:
    """Make the large embedding tables external data, which points at their bytes in `file`."""
    content = file.read_bytes()
    for name, value in model.graph.initializers.items():
        table = value.const_value
        is_table = any(node.op_type == "Gather" and at == 0 for node, at in value.uses())
        if is_table and table and table.nbytes >= MIN_SHARED_BYTES:
            offset, shape = content.index(table.tobytes()), ir.Shape(table.numpy().shape)
            value.const_value = ir.ExternalTensor(
                file.name, offset, table.nbytes, table.dtype, shape=shape, name=name
            )


def _weight(node: ir.Node, position: int) -> tuple[str, np.ndarray]:
    """Return the name and the values of a node's constant input."""
    value = node.inputs[position]
    assert value and value.name and value.const_value
    return value.name, value.const_value.numpy()


def _new_weights(prefix: str, *arrays: np.ndarray) -> list[ir.Value]:
    return [ir.val(f"{prefix}.{at}", const_value=ir.tensor(x)) for at, x in enumerate(arrays)]


# Standard operators in place of ours.


def _standard(traced: ir.Model) -> ir.Model:
    return _rewritten(traced, LookUp=_label_encoder, BiLSTM=_reordered_bilstm)


def _label_encoder(node: ir.Node) -> ir.Node:
    keys = _weight(node, 0)[1].tolist()
    table = {"keys_int64s": keys, "values_int64s": [*range(len(keys))], "default_int64": -1}
    return ir.node("LabelEncoder", node.inputs[1:], table, domain="ai.onnx.ml")


def _reordered_bilstm(node: ir.Node) -> ir.Node:
    """Stack both directions' weights, with the gates in ONNX's order, which is not PyTorch's."""
    names, weights = zip(*(_weight(node, at) for at in range(4, len(node.inputs))), strict=True)
    width = weights[1].shape[1]
    order = np.arange(4 * width).reshape(4, width)[[0, 3, 1, 2]].ravel()
    weight_ih, weight_hh, *biases = (np.stack(weights[at::4])[:, order] for at in range(4))
    layer = names[0].removesuffix(".ahead.weight_ih_l0")
    stacked = _new_weights(layer, weight_ih, weight_hh, np.hstack(biases))
    return ir.node("BiLSTM", [*node.inputs[:4], *stacked], {"width": width}, domain=DOMAIN)


# Quantization of the base and the parser, where most of the time goes.


def _quantized_linear(node: ir.Node, input_bounds: dict[str, float]) -> ir.Node | None:
    layer = str(node.inputs[1] and node.inputs[1].name).removesuffix(".weight")
    if layer not in input_bounds or (weight := _weight(node, 1)[1]).size < MIN_QUANTIZED_WEIGHTS:
        return None
    scale, zero = np.array(input_bounds[layer] / INPUT_LEVELS, np.float32), np.array(128, np.uint8)
    weights = _new_weights(f"{layer}.int8", scale, zero, *_quantized(weight), np.array(0, np.int8))
    return ir.node("QuantizedLinear", [node.inputs[0], *weights, *node.inputs[2:]], domain=DOMAIN)


def _quantized_lstm(node: ir.Node, input_bounds: dict[str, float]) -> ir.Node:
    """Quantize an LSTM, with the two more inputs and units that `QuantizedLSTM` explains."""
    (name, weight_ih), (_, weight_hh), (_, bias) = (_weight(node, at) for at in (1, 2, 3))
    layer, width = name.rpartition(".")[0], weight_hh.shape[2] + 2

    def widened(weight: np.ndarray) -> np.ndarray:
        by_gate = weight.reshape(2, 4, width - 2, -1)
        return np.pad(by_gate, [(0, 0), (0, 0), (0, 2), (0, 2)]).reshape(2, 4 * width, -1)

    weight_ih, scales_ih = _quantized(widened(weight_ih))
    weight_hh, scales_hh = _quantized(widened(weight_hh))
    bias = np.pad(bias.reshape(2, 8, -1), [(0, 0), (0, 0), (0, 2)])
    bias[:, 1:3, -2:] = SATURATED  # The output gate and the forget gate.
    cells = np.zeros(width, np.float32)
    cells[-2:] = -SATURATED, SATURATED
    bounds = np.array([-input_bounds[layer], input_bounds[layer]], np.float32)
    arrays = bounds, cells, weight_ih, weight_hh, bias.reshape(2, -1), scales_ih, scales_hh
    weights = _new_weights(f"{layer}.int8", *arrays, np.zeros_like(scales_ih, np.int8))
    inputs = [node.inputs[0], node.inputs[4], *weights]
    return ir.node("QuantizedLSTM", inputs, {"width": width}, domain=DOMAIN)


def _quantized(weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return [..., outputs, inputs] as integers, [..., inputs, outputs], and a scale per output."""
    scales = np.maximum(np.abs(weight).max(-1), 1e-9) / WEIGHT_LEVELS
    return (weight / scales[..., None]).round().astype(np.int8).swapaxes(-1, -2).copy(), scales
