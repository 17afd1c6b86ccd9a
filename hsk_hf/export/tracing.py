"""Record the model's own PyTorch code as a graph, by running it on stand-ins for tensors.

torch.export reasons about each size symbolically, which for this model takes most of a minute. Here
the code runs on several real batches at once. They give each result's type and rank, and a size is
fixed only if all of them agree on it. Whatever would tie the graph to those batches is an error:
a branch on a tensor, or a varying size as a Python number.
"""

import contextlib
import contextvars
import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn
from unittest import mock

import torch
from torch import Tensor

from hsk_hf.export.graphs import Value, op

# By a function's name. Each takes the result, which lacks only its value, and then the arguments.
TRANSLATIONS: dict[str, Callable[..., Any]] = {}
# An owner, the name of its function, and its replacement, which gets it as a first argument.
StandIn = tuple[object, str, Callable]
_Anything: Any = object  # For type checkers, a traced tensor may stand wherever a real one does.
_is_tracing = contextvars.ContextVar("is_tracing", default=False)


class Traced(_Anything):
    """A tensor, as its `value` in the graph and its `examples`, one for each batch.

    If those are Python's numbers it is a size, which the graph holds as a tensor of shape [1].
    """

    value: Value

    def __init__(self, examples: Sequence[Any], value: Value | None = None) -> None:
        self.examples, first = examples, torch.as_tensor(examples[0])
        self.dtype, self.ndim, self.device = first.dtype, first.ndim, first.device
        sizes = zip(*(getattr(example, "shape", ()) for example in examples), strict=True)
        self.fixed_shape = tuple(map(_agreed, sizes))  # None for a size that varies.
        if value is not None:
            self.value = value

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(
            size
            or Traced([x.shape[at] for x in self.examples], op.Shape(self, start=at, end=at + 1))
            for at, size in enumerate(self.fixed_shape)
        )

    @classmethod
    def __torch_function__(
        cls, function: Callable, _: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return _record(function.__name__, function, *args, **kwargs or {})

    def __getattr__(self, name: str) -> Any:
        if name in ("T", "mT"):
            return _record(name, operator.attrgetter(name), self)
        if callable(method := getattr(Tensor, name)):
            return functools.partial(_record, name, method, self)
        return getattr(self.examples[0], name) if name.startswith("is_") else self._refuse()

    def __len__(self) -> int:
        return self.fixed_shape[0] or self._refuse()

    def __iter__(self) -> Iterator["Traced"]:
        return iter(self.unbind())

    def _refuse(self) -> NoReturn:
        raise TypeError("a graph cannot hold Python code that depends on the batch")

    __bool__ = __index__ = __float__ = _refuse
    __hash__ = object.__hash__


def _add_operator(name: str, prefix: str = "") -> None:
    function = getattr(operator, f"__{name}__")

    def method(*operands: Any) -> Any:
        return _record(name, function, *(reversed(operands) if prefix else operands))

    setattr(Traced, f"__{prefix}{name}__", method)


for _name in (
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "matmul",
    "and",
    "or",
    "xor",
):
    _add_operator(_name)
    _add_operator(_name, "r")
for _name in ("eq", "ne", "lt", "le", "gt", "ge", "neg", "invert", "getitem"):
    _add_operator(_name)


def _agreed(sizes: Sequence[int]) -> int | None:
    """A count of zero is never taken as fixed, since other texts may have what these lack."""
    return sizes[0] if len(set(sizes)) == 1 and sizes[0] else None


def _record(name: str, function: Callable, /, *args: Any, **kwargs: Any) -> Any:
    if name.endswith("_") and not name.startswith("_"):  # It works in place.
        result = _record(name[:-1], getattr(Tensor, name[:-1]), *args, **kwargs)
        if isinstance(args[0], Traced):
            args[0].examples, args[0].value = result.examples, result.value
        return result
    if (translation := TRANSLATIONS.get(name.strip("_"))) is None:
        raise NotImplementedError(f"export/translations.py lacks {name}")
    return translated(translation, function, *args, **kwargs)


def translated(translation: Callable, function: Callable, /, *args: Any, **kwargs: Any) -> Any:
    """Run `function` on each batch, and give the result the value that `translation` returns."""
    count = len(next(_traced_in([args, list(kwargs.values())])).examples)
    with _tracing(False):
        examples = [
            function(*_example(args, at), **{k: _example(x, at) for k, x in kwargs.items()})
            for at in range(count)
        ]
    several = isinstance(examples[0], tuple | list)
    results: list[Any] = list(map(Traced, zip(*examples, strict=True) if several else [examples]))
    values = translation(results if several else results[0], *args, **kwargs)
    for at, value in enumerate(values if several else [values]):
        if isinstance(value, Tensor | int):  # A constant.
            results[at] = value
        else:
            results[at].value = getattr(value, "value", value)
    return type(examples[0])(results) if several else results[0]


def _traced_in(argument: Any) -> Iterator[Traced]:
    if isinstance(argument, Traced):
        yield argument
    elif isinstance(argument, list | tuple):
        for item in argument:
            yield from _traced_in(item)


def _example(argument: Any, at: int) -> Any:
    if isinstance(argument, Traced):
        return argument.examples[at]
    if type(argument) in (list, tuple):
        return type(argument)(_example(item, at) for item in argument)
    return argument


@contextlib.contextmanager
def _tracing(is_on: bool) -> Iterator[None]:
    token = _is_tracing.set(is_on)
    try:
        yield
    finally:
        _is_tracing.reset(token)


@contextlib.contextmanager
def tracing(stand_ins: Sequence[StandIn]) -> Iterator[None]:
    """Make the model take its exporting route, in this thread alone."""

    def either(original: Callable, stand_in: Callable) -> Callable:
        def function(*args: Any, **kwargs: Any) -> Any:
            chosen = functools.partial(stand_in, original) if _is_tracing.get() else original
            return chosen(*args, **kwargs)

        return function

    exporting = torch.compiler, "is_exporting", lambda _: True
    with contextlib.ExitStack() as stack, torch.no_grad(), _tracing(True):
        for owner, name, stand_in in (exporting, *stand_ins):
            stack.enter_context(
                mock.patch.object(owner, name, either(getattr(owner, name), stand_in))
            )
        yield
