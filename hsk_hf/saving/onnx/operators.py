"""The operators of our own, in ONNX Script. Each is inlined before a graph is saved."""

# ONNX Script takes Python's literals, operators and `range` for tensors; its annotations do not.
# mypy: ignore-errors

from onnxscript import opset18 as op
from onnxscript import script
from onnxscript.values import Opset

from hsk_hf.nn.exporting import DOMAIN

OURS, RUNTIME = Opset(DOMAIN, 1), Opset("com.microsoft", 1)
GROUPS_AT_ONCE = 16


@script(OURS)
def Viterbi(phrases):
    """As `nn.segmentations.viterbi`."""
    width = op.Gather(op.Shape(phrases), 1)
    ahead = op.ConstantOfShape(op.Gather(op.Shape(phrases), [0, 2]))
    extents = op.Cast(op.Slice(ahead, [0], [0], [1]), to=7)
    for step in range(width):
        totals = op.Gather(phrases, width - 1 - step, axis=1) + ahead
        extents = op.Concat(op.ArgMax(totals, axis=1), extents, axis=1)
        ahead = op.Concat(op.ReduceMax(totals, [1]), op.Slice(ahead, [0], [-1], [1]), axis=1)
    return extents


@script(OURS)
def BiLSTM(items, first, sizes, reading, recurrent, bias, width: int):
    """As `nn.recurrence.BiLSTM`. Groups of like size are padded and read together."""
    count = op.Shape(sizes)
    ordered, order = op.TopK(sizes, count)
    firsts = op.Gather(first, order)
    states, places = op.SequenceEmpty(dtype=1), op.SequenceEmpty(dtype=7)
    parts = op.Squeeze((count + GROUPS_AT_ONCE - 1) / GROUPS_AT_ONCE)
    for part in range(parts):
        start = op.Reshape(part * GROUPS_AT_ONCE, [1])
        stop = start + GROUPS_AT_ONCE
        lengths = op.Slice(ordered, start, stop)
        steps = op.Unsqueeze(op.Range(0, op.Gather(lengths, 0), 1), [1])
        rows = op.Where(steps < lengths, op.Slice(firsts, start, stop) + steps, -1)
        found, _hidden, _cells = op.LSTM(
            op.Gather(items, rows),
            reading,
            recurrent,
            bias,
            op.Cast(lengths, to=6),
            hidden_size=width,
            direction="bidirectional",
        )
        states = op.SequenceInsert(
            states, op.Flatten(op.Transpose(found, perm=[0, 2, 1, 3]), axis=2)
        )
        places = op.SequenceInsert(places, op.Reshape(rows, [-1, 1]))
    packed = op.ConcatFromSequence(states, axis=0)
    # Padding goes to one more row at the end, which is then cut off.
    room = op.Concat(op.Shape(items, end=1) + 1, op.Shape(packed, start=1), axis=0)
    unpacked = op.ScatterND(op.ConstantOfShape(room), op.ConcatFromSequence(places, axis=0), packed)
    return op.Slice(unpacked, [0], [-1])


@script(OURS)
def AddByElements(sums, rows, items):
    """ScatterND's sum, in which onnxruntime's threads would race for a row that is named twice."""
    shape = op.Shape(items)
    upright = op.Concat([-1], op.Shape(items, start=1) * 0 + 1, axis=0)
    places = op.Expand(op.Reshape(rows, upright), shape)
    return op.ScatterElements(sums, places, items, reduction="add")


@script(OURS)
def QuantizedLinear(items, step, zero, weights, steps, no_zeros, bias):
    levels = op.QuantizeLinear(items, step, zero)
    return RUNTIME.MatMulIntegerToFloat(levels, weights, step, steps, zero, no_zeros, bias)


@script(OURS)
def QuantizedLSTM(
    items, lengths, bounds, cells, reading, recurrent, bias, steps, own_steps, zeros, width: int
):
    """The kernel scales its input, and its state, by their range in the whole batch.

    So that no text depends on another, both ranges are held fixed: by two more inputs, which are
    the `bounds`, and by two more units, whose `cells` keep them at -1 and 1.
    """
    clipped = op.Clip(items, op.Gather(bounds, 0), op.Gather(bounds, 1))
    pins = op.Expand(bounds, op.Concat(op.Shape(items, end=2), [2], axis=0))
    start = op.Expand(cells, op.Concat([2], op.Shape(lengths), [1], axis=0))
    found = RUNTIME.DynamicQuantizeLSTM(
        op.Concat(clipped, pins, axis=2),
        reading,
        recurrent,
        bias,
        lengths,
        None,
        start,
        None,
        steps,
        zeros,
        own_steps,
        zeros,
        hidden_size=width,
        direction="bidirectional",
    )
    return op.Slice(found, [0], [-2], [3])


FUNCTIONS = (Viterbi, BiLSTM, AddByElements, QuantizedLinear, QuantizedLSTM)
