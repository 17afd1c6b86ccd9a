"""Our own operators, in ONNX Script. Each is inlined before a graph is saved."""

# ONNX Script takes Python's literals, operators and `range` for tensors; its annotations do not.
# mypy: ignore-errors

from onnxscript import OnnxFunction, graph, script
from onnxscript import opset18 as op
from onnxscript.values import Opset

from hsk_hf.model.packing import DOMAIN, GROUPS_AT_ONCE

OURS, RUNTIME = Opset(DOMAIN, 1), Opset("com.microsoft", 1)
ALL_BUT_ONE = GROUPS_AT_ONCE - 1


@script(OURS)
def Viterbi(phrases):
    """Return the best phrase's extent at each place, as `model.segmentations.viterbi` does."""

    @graph()
    def step(ahead, scores):
        totals = scores + ahead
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
    rounded_up = op.Size(sizes) + op.Constant(value_int=ALL_BUT_ONE)
    return op.Div(rounded_up, op.Constant(value_int=GROUPS_AT_ONCE))


@script(OURS)
def Bucket(first, sizes, number):
    """Return a bucket's item indices, [groups, width], their mask, and the groups' sizes."""
    count = op.Constant(value_ints=[GROUPS_AT_ONCE])
    start = number * count
    stop = start + count
    lengths = op.Slice(sizes, start, stop)
    zero = op.Constant(value_int=0)
    places = op.Range(zero, op.Gather(lengths, zero), op.Constant(value_int=1))
    mask = places < op.Unsqueeze(lengths, [1])
    rows = op.Unsqueeze(op.Slice(first, start, stop), [1]) + places
    return op.Where(mask, rows, zero), mask, lengths


@script(OURS)
def BiLSTM(items, first, sizes, slots, weight_ih, weight_hh, bias, width: int):
    """Run a bidirectional LSTM over each group, in the buckets of `Groups.graph_buckets`."""
    states = op.SequenceEmpty()
    for number in range(BucketCount(sizes)):
        rows, _mask, lengths = Bucket(first, sizes, number)
        output, _hidden, _cells = op.LSTM(
            op.Gather(items, op.Transpose(rows)),
            weight_ih,
            weight_hh,
            bias,
            op.Cast(lengths, to=6),
            hidden_size=width,
            direction="bidirectional",
        )
        by_group = op.Transpose(output, perm=[2, 0, 1, 3])
        states = op.SequenceInsert(states, op.Flatten(by_group, axis=2))
    return op.Gather(op.ConcatFromSequence(states, axis=0), slots)


@script(OURS)
def Attention(queries, keys, values, first, sizes, slots):
    """Attend within each group. The queries, keys and values are [items, heads, size]."""
    mixed = op.SequenceEmpty()
    for number in range(BucketCount(sizes)):
        rows, mask, _lengths = Bucket(first, sizes, number)
        query = op.Transpose(op.Gather(queries, rows), perm=[0, 2, 1, 3])
        by_head = op.Transpose(op.Gather(keys, rows), perm=[0, 2, 1, 3])
        key = op.Transpose(by_head, perm=[0, 1, 3, 2])
        value = op.Transpose(op.Gather(values, rows), perm=[0, 2, 1, 3])
        penalty = op.Where(mask, op.Constant(value_float=0.0), op.Constant(value_float=-1e9))
        weights = op.Softmax(op.MatMul(query, key) + op.Unsqueeze(penalty, [1, 2]))
        output = op.Transpose(op.MatMul(weights, value), perm=[0, 2, 1, 3])
        mixed = op.SequenceInsert(mixed, op.Flatten(output, axis=2))
    return op.Gather(op.ConcatFromSequence(mixed, axis=0), slots)


@script(OURS)
def AddByElements(sums, rows, items):
    """Add `items` to `rows`. In ScatterND, threads would race for a row that is named twice."""
    shape = op.Shape(items)
    upright = op.Concat([-1], op.Shape(items, start=1) * 0 + 1, axis=0)
    places = op.Expand(op.Reshape(rows, upright), shape)
    return op.ScatterElements(sums, places, items, reduction="add")


@script(OURS)
def QuantizedLinear(items, scale, zero, weight, scales, weight_zero, bias):
    levels = op.QuantizeLinear(items, scale, zero)
    return RUNTIME.MatMulIntegerToFloat(levels, weight, scale, scales, zero, weight_zero, bias)


@script(OURS)
def QuantizedLSTM(
    items,
    lengths,
    bounds,
    cells,
    weight_ih,
    weight_hh,
    bias,
    scales_ih,
    scales_hh,
    zeros,
    width: int,
):
    """Run an 8-bit LSTM whose scales do not depend on the batch.

    The kernel scales its input, and its state, by their range in the whole batch. So that no text
    depends on another, both ranges are held fixed: by two more inputs, which are the `bounds`, and
    by two more units, whose `cells` keep them at -1 and 1.
    """
    clipped = op.Clip(items, op.Gather(bounds, 0), op.Gather(bounds, 1))
    pins = op.Expand(bounds, op.Concat(op.Shape(items, end=2), [2], axis=0))
    start = op.Expand(cells, op.Concat([2], op.Shape(lengths), [1], axis=0))
    output = RUNTIME.DynamicQuantizeLSTM(
        op.Concat(clipped, pins, axis=2),
        weight_ih,
        weight_hh,
        bias,
        lengths,
        None,
        start,
        None,
        scales_ih,
        zeros,
        scales_hh,
        zeros,
        hidden_size=width,
        direction="bidirectional",
    )
    return op.Slice(output, [0], [-2], [3])


FUNCTIONS = [value for value in globals().values() if isinstance(value, OnnxFunction)]
