"""The ONNX nodes for each PyTorch function that the model calls.

A translation takes the result, whose type and shape are known, and then the function's arguments.
It returns a value of the graph, or a tensor that it computed with other functions.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from onnx import helper
from torch import Tensor

from hsk_hf.export.graphs import ONE_THREAD, Value, node, op, value_of
from hsk_hf.export.tracing import TRANSLATIONS, Traced
from hsk_hf.model.packing import Groups, run_ends

Operand = Any  # A traced tensor, a constant one, or a number.
Shape = Sequence[int | None]
END = 2**62  # Of a slice.


def translates(*names: str) -> Callable[[Callable], Callable]:
    def register(translation: Callable) -> Callable:
        TRANSLATIONS.update(dict.fromkeys(names, translation))
        return translation

    return register


@functools.cache
def element_type(dtype: torch.dtype) -> int:
    return helper.np_dtype_to_tensor_dtype(torch.empty(0, dtype=dtype).numpy().dtype)


def cast(x: Operand, dtype: torch.dtype) -> Value:
    if not isinstance(x, Traced):
        return value_of(torch.as_tensor(x, dtype=dtype))
    return x.value if x.dtype == dtype else op.Cast(x, to=element_type(dtype))


def _sizes(*given: Operand) -> Value:
    sizes = given[0] if isinstance(given[0], tuple | list) else given
    if not any(isinstance(size, Traced) for size in sizes):
        return value_of(list(sizes))
    parts = [size.value if isinstance(size, Traced) else [size] for size in sizes]
    return op.Concat(*parts, axis=0) if len(parts) > 1 else value_of(parts[0])


def _reshaped(value: Value, before: Shape, after: Shape) -> Value:
    """Reshape. Where several sizes vary, only axes of size 1 may come and go."""
    if tuple(before) == tuple(after):
        return value
    if after.count(None) < 2:
        source = value.inputs[0] if value.type in ("Reshape", "Unsqueeze") else value
        return op.Reshape(source, np.array([size or -1 for size in after], np.int64))
    for type, shape in (("Squeeze", before), ("Unsqueeze", after)):
        if axes := [at for at, size in enumerate(shape) if size == 1]:
            value = node(type, value, axes)
    return value


# Element by element.


def _elementwise(type: str, on_flags: str = "", neutral: int | None = None) -> Callable:
    """Return a translation to the node `type`, or `on_flags` for booleans."""

    def translate(out: Traced, *operands: Operand) -> Value:
        kept = [x for x in operands if not (isinstance(x, int | float) and x == neutral)]
        if len(kept) < len(operands):
            return cast(kept[0], out.dtype)
        values = (cast(x, out.dtype) for x in operands)
        return node(on_flags if out.dtype == torch.bool else type, *values)

    return translate


def _comparison(type: str) -> Callable:
    def translate(_: Traced, *operands: Operand) -> Value:
        dtype = torch.result_type(*(getattr(x, "examples", [x])[0] for x in operands))
        return node(type, *(cast(x, dtype) for x in operands))

    return translate


_add = _elementwise("Add", "Or", 0)
_UNARY = "Cos Exp Floor Gelu Log Neg Relu Sigmoid Sin Sqrt Tanh"
TRANSLATIONS.update({type.lower(): _elementwise(type) for type in _UNARY.split()})
TRANSLATIONS.update(
    add=lambda out, x, other, alpha=1: _add(out, x, other if alpha == 1 else other * alpha),
    addcmul=lambda _, x, first, second: x + first * second,
    xor=_elementwise("BitwiseXor", "Xor"),
    mul=_elementwise("Mul", "And", 1),
    truediv=_elementwise("Div"),
    mod=_elementwise("Mod"),
    minimum=_elementwise("Min"),
    maximum=_elementwise("Max"),
    invert=_elementwise("BitwiseNot", "Not"),
    eq=_comparison("Equal"),
    lt=_comparison("Less"),
    le=_comparison("LessOrEqual"),
    gt=_comparison("Greater"),
    ge=_comparison("GreaterOrEqual"),
    floordiv=lambda _, x, divisor: op.Div(x - x % divisor, divisor),
    square=lambda _, x: x * x,
    rsqrt=lambda _, x: op.Reciprocal(x.sqrt()),
    logit=lambda _, x: (x / (1 - x)).log(),
    log_sigmoid=lambda _, x: op.Neg(op.Softplus(-x)),
    lerp=lambda _, x, end, weight: x + weight * (end - x),
    leaky_relu=lambda _, x, negative_slope, **__: op.LeakyRelu(x, alpha=negative_slope),
    masked_fill=lambda out, x, mask, fill: _where(out, mask, fill, x),
    **{"and": _elementwise("BitwiseAnd", "And"), "or": _elementwise("BitwiseOr", "Or")},
)


@translates("to", "bool", "long", "float", "double", "detach", "contiguous", "clone", "dropout")
def _convert(out: Traced, x: Traced, *_: Any, **__: Any) -> Value:
    return cast(x, out.dtype)


@translates("sub")
def _subtract(out: Traced, x: Operand, other: Operand) -> Value:
    left, right = cast(x, out.dtype), cast(other, out.dtype)
    is_exclusive_sum = left.type == "CumSum" and left.inputs[0] is right and not left.attributes
    return op.CumSum(*left.inputs, exclusive=1) if is_exclusive_sum else op.Sub(left, right)


@translates("ne")
def _differ(_: Traced, x: Traced, other: Operand) -> Any:
    if isinstance(other, int) and other == 0:
        return x.bool()
    return op.Xor(x, other) if x.dtype == torch.bool else ~(x == other)


@translates("div")
def _divide(out: Traced, x: Operand, divisor: Operand, rounding_mode: str | None = None) -> Any:
    return x // divisor if rounding_mode == "floor" else TRANSLATIONS["truediv"](out, x, divisor)


@translates("pow")
def _power(out: Traced, x: Operand, exponent: Operand) -> Any:
    is_square = isinstance(exponent, int) and exponent == 2
    return x * x if is_square else op.Pow(cast(x, out.dtype), cast(exponent, out.dtype))


@translates("where")
def _where(out: Traced, mask: Operand, chosen: Operand, other: Operand) -> Value:
    return op.Where(mask, cast(chosen, out.dtype), cast(other, out.dtype))


@translates("clamp")
def _clamp(out: Traced, x: Traced, min: Operand = None, max: Operand = None) -> Value:
    return op.Clip(*(None if y is None else cast(y, out.dtype) for y in (x, min, max)))


# Layers and reductions.


@translates("matmul")
def _matmul(_: Traced, left: Operand, right: Operand) -> Value:
    return op.MatMul(left, right).unsteady()  # One row takes another kernel than several.


@translates("layer_norm")
def _layer_norm(
    _: Traced, x: Traced, shape: Sequence[int], weight: Operand, bias: Operand, eps: float
) -> Value:
    return op.LayerNormalization(
        x, torch.ones(shape) if weight is None else weight, bias, epsilon=eps
    )


@translates("rms_norm")
def _rms_norm(
    _: Traced, x: Traced, shape: Sequence[int], weight: Operand = None, *, eps: float
) -> Value:
    return op.RMSNormalization(
        x, torch.ones(shape) if weight is None else weight, epsilon=float(eps)
    )


@translates("glu")
def _glu(_: Traced, x: Traced, dim: int = -1) -> Traced:
    values, gates = x.chunk(2, dim)
    return values * gates.sigmoid()


def _reduction(type: str) -> Callable:
    def translate(out: Traced, x: Traced, dim: int | None = None, *_: Any, **__: Any) -> Value:
        axes, keeps = None if dim is None else [dim], int(out.ndim == x.ndim)
        return node(type, cast(x, out.dtype), axes, keepdims=keeps)

    return translate


TRANSLATIONS.update(
    sum=_reduction("ReduceSum"),
    mean=_reduction("ReduceMean"),
    any=_reduction("ReduceMax"),
    max=_reduction("ReduceMax"),
    logsumexp=_reduction("ReduceLogSumExp"),
    norm=lambda out, x, dim, **_: _reduction("ReduceL2")(out, x, dim),
    linalg_vector_norm=_reduction("ReduceL2"),
    argmax=lambda _, x, dim: op.ArgMax(x, axis=dim, keepdims=0),
    softmax=lambda _, x, dim: op.Softmax(x, axis=dim),
    cumsum=lambda out, x, dim: op.CumSum(cast(x, out.dtype), dim),
    argsort=lambda _, x, dim=-1, descending=False, **__: _sort(None, x, dim, descending)[1],
)


@translates("sort")
def _sort(_: Any, x: Traced, dim: int = -1, descending: bool = False, **__: Any) -> list[Value]:
    return op.TopK(x, _sizes(x.shape[dim]), axis=dim, largest=int(descending)).outputs(2)


@translates("unique")
def _unique(_: Any, x: Traced, return_inverse: bool, return_counts: bool) -> list[Any]:
    """Of numbers from 0 up. Sorting takes onnxruntime a quarter of the time of its own Unique."""
    ordered, order = x.sort()
    runs = Groups(run_ends(ordered))
    return [ordered[runs.last], order.scatter(0, order, runs.index), runs.sizes]


# Shapes.


@translates("unsqueeze", "squeeze")
def _add_or_drop_axes(out: Traced, x: Traced, *_: Any) -> Value:
    return _reshaped(x.value, x.fixed_shape, out.fixed_shape)


@translates("view", "reshape")
def _view(out: Traced, x: Traced, *sizes: Operand) -> Value:
    is_plain = out.fixed_shape.count(None) < 2
    return _add_or_drop_axes(out, x) if is_plain else op.Reshape(x, _sizes(*sizes))


@translates("flatten")
def _flatten(out: Traced, x: Traced, first: int = 0, last: int = -1) -> Value:
    return _view(out, x, *x.shape[:first], -1, *x.shape[last:][1:])


@translates("unflatten")
def _unflatten(out: Traced, x: Traced, dim: int, sizes: Sequence[Operand]) -> Value:
    return _view(out, x, *x.shape[:dim], *sizes, *x.shape[dim:][1:])


@translates("permute")
def _permute(out: Traced, x: Traced, *order: int) -> Value:
    moved = [at % x.ndim for at in order if x.fixed_shape[at] != 1]
    if moved == sorted(moved):
        return _add_or_drop_axes(out, x)
    return op.Transpose(x, perm=[at % x.ndim for at in order])


def _reordering(function: Callable) -> Callable:
    def translate(out: Traced, x: Traced, *axes: int) -> Value:
        sizes = function(torch.empty(*range(1, x.ndim + 1)), *axes).shape
        return _permute(out, x, *(size - 1 for size in sizes))

    return translate


@translates("expand", "expand_as")
def _expand(out: Traced, x: Operand, *sizes: Operand) -> Value:
    sizes = sizes[0].shape if getattr(sizes[0], "ndim", 0) else sizes
    return op.Expand(x, _sizes([1 if isinstance(n, int) and n < 0 else n for n in sizes]))


@translates("split", "split_with_sizes", "chunk")
def _split(outs: list[Traced], x: Traced, _: Any, dim: int = 0) -> list[Value]:
    return op.Split(x, [out.fixed_shape[dim] for out in outs], axis=dim).outputs(len(outs))


@translates("cat")
def _cat(out: Traced, parts: Sequence[Operand], dim: int = 0) -> Value:
    values = [cast(part, out.dtype) for part in parts]
    return op.Concat(*values, axis=dim) if len(values) > 1 else values[0]


@translates("pad")
def _pad(out: Traced, x: Traced, pad: Sequence[int], value: Operand = None, **_: Any) -> Value:
    pairs = np.array([*pad, *[0] * (2 * x.ndim - len(pad))]).reshape(-1, 2)
    return op.Pad(x, pairs[::-1].T.flatten(), cast(value or 0, out.dtype))


@translates("unfold")
def _unfold(out: Traced, x: Traced, dim: int, size: int, step: int) -> Traced:
    starts = torch.arange(0, x.shape[dim] - (size - 1), step)
    return x[(slice(None),) * dim + (starts[:, None] + torch.arange(size),)].movedim(dim + 1, -1)


def _filled(out: Traced, sizes: Sequence[Operand], fill: float) -> Value | Tensor:
    if None not in out.fixed_shape:
        return out.examples[0]
    element = torch.full((1,), fill, dtype=out.dtype).numpy()
    return op.ConstantOfShape(
        _sizes(*sizes), **{"value": element} if out.dtype != torch.float or fill else {}
    )


@translates("arange")
def _arange(_: Traced, *limits: Operand, **__: Any) -> Value:
    start, stop, step = (0, *limits, 1) if len(limits) == 1 else (*limits, 1)[:3]
    return op.Range(*(op.Squeeze(x) if isinstance(x, Traced) else x for x in (start, stop, step)))


TRANSLATIONS.update(
    T=_reordering(lambda x: x.permute(*reversed(range(x.ndim)))),
    mT=_reordering(lambda x: x.mT),
    movedim=_reordering(torch.movedim),
    transpose=_reordering(torch.transpose),
    repeat=lambda _, x, *times: op.Tile(x, times) if set(times) != {1} else x,
    stack=lambda _, parts, dim=0: torch.cat([part.unsqueeze(dim) for part in parts], dim),
    unbind=lambda outs, x, dim=0: [
        x[(slice(None),) * (dim % x.ndim) + (at,)] for at in range(len(outs))
    ],
    narrow=lambda _, x, dim, start, size: x[(slice(None),) * dim + (slice(start, start + size),)],
    item=lambda _, x: op.Reshape(x, [1]),
    numel=lambda _, x: op.Reshape(op.Size(x), [1]),
    new_tensor=lambda out, *_: out.examples[0],
    new_zeros=lambda out, _, *sizes, **__: _filled(out, sizes, 0),
    new_ones=lambda out, _, *sizes, **__: _filled(out, sizes, 1),
    new_full=lambda out, _, sizes, fill, **__: _filled(out, [sizes], fill),
    zeros_like=lambda out, x, **_: _filled(out, x.shape, 0),
    ones_like=lambda out, x, **_: _filled(out, x.shape, 1),
)


# Indexing.


@translates("index_select")
def _index_select(out: Traced, x: Operand, dim: int, index: Operand) -> Value:
    # For single numbers, onnxruntime's GatherElements is eight times as fast as its Gather.
    return node("GatherElements" if x.ndim == index.ndim == 1 else "Gather", x, index, axis=dim)


@translates("getitem")
def _getitem(out: Traced, x: Operand, key: Any) -> Any:
    parts = list(key) if isinstance(key, tuple) else [key]
    named = sum(part is not None and part is not ... for part in parts)
    at = next((at for at, part in enumerate(parts) if part is ...), len(parts))
    parts[at : at + 1] = [slice(None)] * (x.ndim - named)
    parts = [part for part in parts if part is not None]
    indices = {at: part for at, part in enumerate(parts) if isinstance(part, Traced | Tensor)}
    if len(indices) == x.ndim == 2:
        return x.flatten()[parts[0].long() * x.shape[1] + parts[1]]
    value, shape = value_of(x), list(getattr(x, "fixed_shape", x.shape))
    for at, part in reversed(list(enumerate(parts))):
        if at in indices:
            assert len(indices) == 1 and part.dtype != torch.bool
            value = (
                _index_select(out, x, at, part) if x.ndim == 1 else op.Gather(value, part, axis=at)
            )
            shape[at : at + 1] = getattr(part, "fixed_shape", part.shape)
        elif isinstance(part, int) and shape[at] != 1:
            value = op.Gather(value, part, axis=at)
            del shape[at]
        elif isinstance(part, slice) and part not in (slice(None), slice(0, shape[at])):
            stop = END if part.stop is None else part.stop
            value = op.Slice(value, [part.start or 0], [stop], [at], [part.step or 1])
            shape[at] = shape[at] and len(range(shape[at])[part])
    return _reshaped(value, shape, out.fixed_shape)


@translates("nonzero")
def _nonzero(out: Traced, x: Traced) -> Value:
    return op.Reshape(op.NonZero(x), [-1, 1]) if x.ndim == 1 else op.Transpose(op.NonZero(x))


@translates("index_copy")
def _index_copy(
    _: Traced, x: Operand, dim: int, index: Traced, items: Traced, how: str = "none"
) -> Value:
    places = index[(..., *[None] * (x.ndim - 1 - dim % x.ndim))][(None,) * (dim % x.ndim)]
    if all(size == 1 for at, size in enumerate(items.fixed_shape) if at != dim % x.ndim):
        return op.ScatterElements(x, places, items, axis=dim, reduction=how)
    by_elements = op.ScatterElements(
        x, op.Expand(places, op.Shape(items)), items, axis=dim, reduction=how
    )
    if dim:
        return by_elements
    by_rows = op.ScatterND(x, index[:, None], items, reduction=how)
    # In ScatterND, threads would race for a row that is named twice.
    return by_rows if how == "none" else by_elements.varying(ONE_THREAD, lambda: by_rows)


@translates("scatter_reduce")
def _scatter_reduce(
    _: Traced,
    x: Operand,
    dim: int,
    index: Traced,
    items: Traced,
    how: str,
    include_self: bool = True,
) -> Value:
    start = x if include_self else x.scatter(dim, index, items)
    return op.ScatterElements(start, index, items, axis=dim, reduction={"amax": "max"}[how])


TRANSLATIONS.update(
    embedding=lambda _, index, table, *__, **___: op.Gather(table, index),
    gather=lambda _, x, dim, index: op.GatherElements(x, index, axis=dim),
    scatter=lambda _, x, dim, index, items: op.ScatterElements(x, index, items, axis=dim),
    index_add=functools.partial(_index_copy, how="add"),
)
