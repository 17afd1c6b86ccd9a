"""The operators of our own, in ONNX Script. Each is inlined before a graph is saved."""

# ONNX Script takes Python's literals, operators and `range` for tensors; its annotations do not.
# mypy: ignore-errors

from onnxscript import graph, script
from onnxscript import opset18 as op
from onnxscript.values import Opset

from hsk_hf.model.packing import DOMAIN, GROUPS_AT_ONCE

OURS, RUNTIME = Opset(DOMAIN, 1), Opset("com.microsoft", 1)
ALL_BUT_ONE = GROUPS_AT_ONCE - 1


@script(OURS)
def Viterbi(phrases):
    """As `nn.segmentations.viterbi`."""

    @graph()
    def step(ahead, own):
        totals = own + ahead
        best = op.Concat(op.ReduceMax(totals, [1]), op.Slice(ahead, [0], [-1], [1]), axis=1)
        return best, op.ArgMax(totals, axis=1, keepdims=0)

    zeros = op.ConstantOfShape(op.Gather(op.Shape(phrases), [0, 2]))
    _, extents = op.Scan(
        zeros,
        phrases,
        body=step,
        num_scan_inputs=1,
        scan_input_axes=[1],
        scan_input_directions=[1],
        scan_output_axes=[1],
        scan_output_directions=[1],
    )
    return extents


@script(OURS)
def BucketCount(sizes):
    return op.Div(
        op.Size(sizes) + op.Constant(value_int=ALL_BUT_ONE), op.Constant(value_int=GROUPS_AT_ONCE)
    )


@script(OURS)
def Bucket(first, sizes, number):
    """Its items, [groups, width], which of them are real, and its groups' sizes."""
    count = op.Constant(value_ints=[GROUPS_AT_ONCE])
    start = number * count
    stop = start + count
    lengths = op.Slice(sizes, start, stop)
    zero = op.Constant(value_int=0)
    places = op.Range(zero, op.Gather(lengths, zero), op.Constant(value_int=1))
    real = places < op.Unsqueeze(lengths, [1])
    return (
        op.Where(real, op.Unsqueeze(op.Slice(first, start, stop), [1]) + places, zero),
        real,
        lengths,
    )


@script(OURS)
def BiLSTM(items, first, sizes, slots, reading, recurrent, bias, width: int):
    """As `nn.recurrence.BiLSTM`, over `Groups.graph_buckets`."""
    states = op.SequenceEmpty()
    for number in range(BucketCount(sizes)):
        rows, _real, lengths = Bucket(first, sizes, number)
        found, _hidden, _cells = op.LSTM(
            op.Gather(items, op.Transpose(rows)),
            reading,
            recurrent,
            bias,
            op.Cast(lengths, to=6),
            hidden_size=width,
            direction="bidirectional",
        )
        by_group = op.Transpose(found, perm=[2, 0, 1, 3])
        states = op.SequenceInsert(states, op.Flatten(by_group, axis=2))
    return op.Gather(op.ConcatFromSequence(states, axis=0), slots)


@script(OURS)
def Attention(queries, keys, values, first, sizes, slots):
    """Within `Groups.graph_buckets`. The first three are [items, heads, size]."""
    mixed = op.SequenceEmpty()
    for number in range(BucketCount(sizes)):
        rows, real, _lengths = Bucket(first, sizes, number)
        query = op.Transpose(op.Gather(queries, rows), perm=[0, 2, 1, 3])
        key = op.Transpose(
            op.Transpose(op.Gather(keys, rows), perm=[0, 2, 1, 3]), perm=[0, 1, 3, 2]
        )
        value = op.Transpose(op.Gather(values, rows), perm=[0, 2, 1, 3])
        mask = op.Where(real, op.Constant(value_float=0.0), op.Constant(value_float=-1e9))
        weights = op.Softmax(op.MatMul(query, key) + op.Unsqueeze(mask, [1, 2]))
        found = op.Transpose(op.MatMul(weights, value), perm=[0, 2, 1, 3])
        mixed = op.SequenceInsert(mixed, op.Flatten(found, axis=2))
    return op.Gather(op.ConcatFromSequence(mixed, axis=0), slots)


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


FUNCTIONS = (
    Viterbi,
    BucketCount,
    Bucket,
    BiLSTM,
    Attention,
    AddByElements,
    QuantizedLinear,
    QuantizedLSTM,
)
