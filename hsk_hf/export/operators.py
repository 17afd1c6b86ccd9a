"""The graphs of the layers that are not traced: those with loops or look-ups, and the 8-bit ones.

Quantization is static. With scales that followed the batch, a text's answer would depend on the
other texts in it. For the same reason a layer keeps 32 bits if the batch can move its input's last
digits, as padding does in attention: rounding would enlarge that.
"""

import functools
import logging
import warnings
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.weak import WeakIdKeyDictionary

from hsk_hf.export.graphs import (
    EIGHT_BITS,
    MICROSOFT,
    ML,
    OPSET,
    OURS,
    Body,
    Value,
    node,
    op,
    value_of,
)
from hsk_hf.export.tracing import StandIn, Traced, translated
from hsk_hf.export.translations import translates
from hsk_hf.model import heads, ngrams, segmentations
from hsk_hf.model.hsk import SelfAttention
from hsk_hf.model.ngrams import LEVELS, MIDDLE, LetterTable, View
from hsk_hf.model.packing import Groups, Layout, add_up
from hsk_hf.model.quantization import INPUT_LEVELS, WEIGHT_LEVELS, QuantizableLinear
from hsk_hf.model.recurrence import BiLSTM

MIN_QUANTIZED_WEIGHTS = 10_000  # A smaller layer would save less than its rounding costs.
HEADROOM = 1.1  # Above the largest input that a layer got while it was traced.
SATURATED = 30.0  # A logit at which a gate is wholly open, or a cell's output is 1.
# How many groups a loop takes at once. Padding costs an LSTM more than it costs attention.
LSTM_GROUPS, ATTENTION_GROUPS = 16, 64

FLOATS = helper.make_tensor_type_proto(TensorProto.FLOAT, None)
NUMBER = helper.make_tensor_type_proto(TensorProto.INT64, [])
FLAG = helper.make_tensor_type_proto(TensorProto.BOOL, [])
_input_bounds = WeakIdKeyDictionary()  # By a layer's weight.


def stand_ins(is_short: bool) -> list[StandIn]:
    """Return what takes the place of the model's functions. A short text needs no buckets."""
    table: list[StandIn] = [
        (BiLSTM, "forward", functools.partial(_bilstm, is_short)),
        (SelfAttention, "forward", functools.partial(_self_attention, is_short)),
        (QuantizableLinear, "forward", _linear_with_range),
        (LetterTable, "sum_rows", _sum_rows),
        (segmentations, "viterbi", _viterbi),
        (ngrams, "find_rows", _find_rows),
        (heads, "find_rows", _find_rows),
    ]
    if is_short:
        table += [
            (Layout, "__init__", _one_window),
            (Groups, "__init__", _groups),
            (Groups, "shift", _shift),
        ]
    return table


# One text that fits a window.


def _one_window(
    _: Callable, layout: Layout, mask: Traced, ends: Traced, __: Traced, size: int, boost: Any
) -> None:
    """Lay out a text that has no padding, one window, and too few tokens for a boosted lead."""
    layout.visible, layout._slots = mask.bool(), None
    layout.texts = layout.windows = Groups(_last_of(layout.pack(mask)))
    layout.eojeols = Groups(layout.pack(ends).bool() | layout.texts.ends)
    layout.text_eojeols = layout.window_eojeols = Groups(_last_of(layout.eojeols.last))
    layout.lead_boosts, layout.counts_lead = None, boost is not None


def _last_of(items: Tensor) -> Tensor:
    return functional.pad(torch.zeros_like(items, dtype=torch.bool), (-1, 1), value=True)


def _groups(initialize: Callable, groups: Groups, ends: Traced) -> None:
    initialize(groups, ends)
    groups.is_single = isinstance(groups.count, int) and groups.count == 1


def _shift(shift: Callable, groups: Groups, items: Tensor, by: int) -> Tensor:
    if not groups.is_single:
        return shift(groups, items, by)
    for _ in range(abs(by)):  # One step never takes more rows than there are.
        items = functional.pad(items, (0, 0, -1, 1) if by > 0 else (0, 0, 1, -1))
    return items


# Layers in 8 bits.


def _note_input(weight: Tensor, items: Traced, known: float | None) -> None:
    """Keep a layer's range: the one that the model knows, or else that of the traced inputs."""
    largest = known or HEADROOM * max(x.abs().max().item() for x in items.examples)
    _input_bounds[weight] = max(_input_bounds.get(weight, 1e-3), largest)


def _quantized(weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return [..., outputs, inputs] as integers, [..., inputs, outputs], and a scale per output."""
    scales = np.maximum(np.abs(weight).max(-1), 1e-9) / WEIGHT_LEVELS
    return (weight / scales[..., None]).round().astype(np.int8).swapaxes(-1, -2).copy(), scales


def _rounded(value: Any, scale: np.float32, zero: np.uint8) -> Value:
    """Quantize a value before it is copied about, which moves a quarter of the bytes."""
    first, *others = value.inputs or [None]
    if value.type == "Concat":
        others = [_rounded(part, scale, zero) for part in others]
    elif value.type == "Pad" and not others[1].attributes["array"]:
        others[1] = zero
    elif value.type != "Reshape" and (value.type != "Gather" or first.type != "Pad"):
        return op.QuantizeLinear(value, scale, zero)
    return node(value.type, _rounded(first, scale, zero), *others, **value.attributes)


@translates("linear")
def _linear(
    _: Traced, items: Traced, weight: Tensor, bias: Tensor | None = None, known: float | None = None
) -> Value:
    def in_eight_bits() -> Value:
        scale, zero = np.float32(_input_bounds[weight] / INPUT_LEVELS), np.uint8(128)
        levels, scales = _quantized(weight.detach().numpy())
        operands = _rounded(items.value, scale, zero), levels, scale, scales, zero, np.int8(0)
        return op.MatMulIntegerToFloat(*operands, bias, domain=MICROSOFT)

    if items.ndim == 2:
        product = op.Gemm(items, weight, bias, transB=1)
    else:
        product = op.MatMul(items, weight.T)
        product = product if bias is None else op.Add(product, bias)
    is_large = isinstance(weight, nn.Parameter) and weight.numel() >= MIN_QUANTIZED_WEIGHTS
    if product.is_unsteady or not is_large:
        return product.unsteady()  # One row takes another kernel than several.
    _note_input(weight, items, known)
    return product.varying(EIGHT_BITS, in_eight_bits)


def _linear_with_range(forward: Callable, layer: QuantizableLinear, items: Traced) -> Traced:
    def translation(out: Traced, *_: Any) -> Value:
        return _linear(out, items, layer.weight, layer.bias, layer.input_range)

    return translated(translation, forward, layer, items)


def _bilstm(
    is_short: bool, forward: Callable, layer: BiLSTM, items: Traced, groups: Groups
) -> Traced:
    width, sides = layer.ahead.hidden_size, (layer.ahead.all_weights[0], layer.back.all_weights[0])
    order = np.arange(4 * width).reshape(4, width)[[0, 3, 1, 2]].ravel()  # ONNX's order of gates.
    weight_ih, weight_hh, *biases = (
        torch.stack(x).numpy()[:, order] for x in zip(*sides, strict=True)
    )
    bias, settings = np.hstack(biases), {"direction": "bidirectional"}

    def run(inputs: Value, lstm: Callable[[Value, Value], Value]) -> Value:
        def read(rows: Value, _: Value, sizes: Value) -> Value:
            steps = op.Gather(inputs, op.Transpose(rows))
            states = lstm(steps, op.Cast(sizes, to=TensorProto.INT32))
            return op.Transpose(op.Slice(states, [0], [width], [3]), perm=[2, 0, 1, 3])

        return _in_one_bucket(groups, read) if is_short else _in_buckets(groups, read, LSTM_GROUPS)

    def lstm(steps: Value, sizes: Value) -> Value:
        return op.LSTM(steps, weight_ih, weight_hh, bias, sizes, hidden_size=width, **settings)

    def in_eight_bits() -> Value:
        """The kernel scales its input, and its state, by their range in the whole batch.

        So that no text depends on another, both ranges are held fixed: by two more inputs, which
        are the bounds, and by two more units, whose cells keep them at -1 and 1.
        """

        def widened(weight: np.ndarray) -> np.ndarray:
            by_gate = weight.reshape(2, 4, width, -1)
            return np.pad(by_gate, [(0, 0), (0, 0), (0, 2), (0, 2)]).reshape(2, 4 * width + 8, -1)

        levels_ih, scales_ih = _quantized(widened(weight_ih))
        levels_hh, scales_hh = _quantized(widened(weight_hh))
        wide_bias = np.pad(bias.reshape(2, 8, -1), [(0, 0), (0, 0), (0, 2)])
        wide_bias[:, 1:3, -2:] = SATURATED  # The output gate and the forget gate.
        cells = np.array([*[0] * width, -SATURATED, SATURATED], np.float32)
        zeros, bound = np.zeros_like(scales_ih, np.int8), _input_bounds[sides[0][0]]

        def lstm(steps: Value, sizes: Value) -> Value:
            start = op.Expand(cells, op.Concat([2], op.Shape(sizes), [1], axis=0))
            operands = levels_ih, levels_hh, wide_bias.reshape(2, -1), sizes, None, start, None
            scales = scales_ih, zeros, scales_hh, zeros
            return op.DynamicQuantizeLSTM(
                steps, *operands, *scales, hidden_size=width + 2, domain=MICROSOFT, **settings
            )

        low = -bound * (INPUT_LEVELS + 1) / INPUT_LEVELS  # This gives the package's own levels.
        inputs = op.Pad(op.Clip(items, low, bound), [0, 0, 0, 1], low)
        return run(op.Pad(inputs, [0, 0, 0, 1], bound), lstm)

    def translation(*_: Any) -> Value:
        if items.value.is_unsteady:
            return run(items.value, lstm).unsteady()
        _note_input(sides[0][0], items, layer.input_range)
        return run(items.value, lstm).varying(EIGHT_BITS, in_eight_bits)

    return translated(
        translation, lambda x, ends: forward(layer, x, Groups(ends)), items, groups.ends
    )


# Takes the rows of some groups' items, [groups, width], their mask, and the groups' sizes.
Work = Callable[[Value, Value, Value], Value]


def _padded(work: Work, first: Any, sizes: Any, width: Value) -> Value:
    places = op.Range(0, width, 1)
    mask = op.Less(places, op.Unsqueeze(sizes, [1]))
    rows = op.Mul(op.Add(op.Unsqueeze(first, [1]), places), op.Cast(mask, to=TensorProto.INT64))
    return op.Flatten(work(rows, mask, value_of(sizes)), axis=2)


def _in_one_bucket(groups: Groups, work: Work) -> Value:
    results = _padded(work, groups.first, groups.sizes, op.ReduceMax(groups.sizes, keepdims=0))
    return op.Gather(results, groups.index * groups.width + groups.offset)


def _in_buckets(groups: Groups, work: Work, at_once: int) -> Value:
    """Pad groups of like size together, so that one long group does not widen them all."""
    sizes, order = groups.sizes.sort(descending=True)
    first, ranks = groups.first[order], torch.arange(groups.count)
    widths = sizes[ranks - ranks % at_once]
    slots = groups.spread(order.scatter(0, order, widths.cumsum(0) - widths)) + groups.offset

    def step(number: Value, goes_on: Value, results: Value) -> list[Value]:
        start = op.Mul(number, [at_once])
        stop = op.Add(start, at_once)
        own_first, own_sizes = (op.Slice(x, start, stop) for x in (first, sizes))
        padded = _padded(work, own_first, own_sizes, op.Gather(own_sizes, 0))
        return [goes_on, op.SequenceInsert(results, padded)]

    count = op.Div(op.Add(op.Size(sizes), at_once - 1), at_once)
    body = Body.of(step, NUMBER, FLAG, helper.make_sequence_type_proto(FLOATS))
    results = op.Loop(count, None, op.SequenceEmpty(), body=body)
    return op.Gather(op.ConcatFromSequence(results, axis=0), slots)


def _self_attention(
    is_short: bool, _: Callable, layer: SelfAttention, states: Traced, groups: Groups
) -> Traced:
    projected = layer.project(layer.norm(states))
    parts = (projected[None] if is_short else projected).chunk(3, -1)
    settings = {"q_num_heads": layer.heads, "kv_num_heads": layer.heads}

    def attend(rows: Value, mask: Value, _: Value) -> Value:
        pairs = op.Expand(op.Unsqueeze(mask, [1, 2]), op.Shape(op.Unsqueeze(rows, [2]), start=1))
        return op.Attention(*(op.Gather(part, rows) for part in parts), pairs, **settings)

    if is_short:
        mask = None if isinstance(groups.count, int) else groups.index[:, None] == groups.index
        mixed = op.Attention(*parts, mask, **settings)
        mixed = op.Reshape(mixed, [-1, states.shape[1]])
    else:
        mixed = _in_buckets(groups, attend, ATTENTION_GROUPS)
    # No layer after this one is quantized, so the examples need only have the right shape.
    return states + layer.output(Traced(states.examples, mixed.unsteady()))


# Look-ups.


def _find_rows(find_rows: Callable, known: Tensor, keys: Traced) -> tuple[Traced, Traced]:
    def translation(*_: Any) -> list[Value]:
        table = {"keys_tensor": known.numpy(), "values_tensor": np.arange(len(known))}
        rows = op.LabelEncoder(keys, **table, default_tensor=np.array([-1]), domain=ML)
        hits = op.Reshape(op.NonZero(op.Greater(rows, -1)), [-1])
        return [op.GatherElements(rows, hits), hits]

    return translated(translation, find_rows, known, keys)


def _sum_rows(
    sum_rows: Callable,
    table: LetterTable,
    rows: Traced,
    bags: Traced,
    count: Traced,
    weights: Traced | None,
) -> list[Traced]:
    """A byte holds two levels. It is summed whole and by its lower half, and split after that."""

    def summed(view: View) -> Tensor:
        steps = (view.steps.float() / LEVELS)[rows]
        steps = steps if weights is None else steps * weights
        codes: Any = view.codes.index_select(0, rows)
        examples = [x.float() for x in codes.examples]
        both, low = (
            add_up(Traced(examples, op.DequantizeLinear(x, steps, axis=0)), bags, count)
            for x in (codes, codes * LEVELS)  # The product drops the upper half.
        )
        middle = add_up(steps, bags, count)[:, None] * (MIDDLE * LEVELS)
        return torch.cat([both - low * (1 / LEVELS), low], 1) - middle

    def translation(*_: Any) -> list[Tensor]:
        return [summed(table.view(name)) for name in table.views]

    return translated(translation, sum_rows, table, rows, bags, count, weights)


def _viterbi(viterbi: Callable, phrases: Traced) -> Traced:
    def step(ahead: Value, scores: Value) -> list[Value]:
        best, extents = op.TopK(op.Add(scores, ahead), [1]).outputs(2)
        return [op.Concat(best, op.Slice(ahead, [0], [-1], [1]), axis=1), extents]

    def translation(*_: Any) -> Value:
        zeros = phrases.new_zeros(phrases.shape[0], phrases.shape[2])
        backwards = {"scan_input_directions": [1], "scan_output_directions": [1]}
        body = Body.of(step, FLOATS, FLOATS)
        scan = op.Scan(zeros, phrases.transpose(0, 1), body=body, num_scan_inputs=1, **backwards)
        return op.Transpose(op.Squeeze(scan.outputs(2)[1], [2]))

    return translated(translation, viterbi, phrases)


# A Hugging Face encoder.


def encoder_stand_in(encoder: Any) -> StandIn:
    function, weights = _as_function(encoder)

    def forward(_: Callable, ids: Traced, attention_mask: Traced) -> SimpleNamespace:
        states = node(function.name, ids, attention_mask, *weights, domain=OURS, function=function)
        examples = [torch.zeros(*x.shape, encoder.config.hidden_size) for x in ids.examples]
        return SimpleNamespace(last_hidden_state=Traced(examples, states.unsteady()))

    return encoder, "forward", forward


class _LastStates(nn.Module):
    def __init__(self, encoder: nn.Module) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        return self.encoder(ids, attention_mask=mask).last_hidden_state


def _as_function(encoder: nn.Module) -> tuple[onnx.FunctionProto, list[np.ndarray]]:
    """Return the encoder as a function of ids, their mask and its weights, and those weights.

    It may call anything that PyTorch has, so it takes PyTorch's own exporter, which is slow.
    """
    ones, module = torch.ones(3, 5, dtype=torch.long), _LastStates(encoder).eval()
    axes = [dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC)] * 2
    # The exporter's warnings and logs concern only its own workings.
    disabled_level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            program: Any = torch.onnx.export(
                module,
                (ones, ones.tril(2)),
                dynamic_shapes=axes,
                opset_version=OPSET,
                verbose=False,
            )
    finally:
        logging.disable(disabled_level)
    graph, versions = (model := program.model_proto).graph, model.opset_import
    inputs, outputs = [x.name for x in (*graph.input, *graph.initializer)], [graph.output[0].name]
    function = helper.make_function(OURS, "Encoder", inputs, outputs, graph.node, versions)
    return function, list(map(numpy_helper.to_array, graph.initializer))
