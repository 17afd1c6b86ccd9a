"""ONNX graphs as expressions, such as `op.Add(op.Neg(x), 1)`, and the files that they become."""

import functools
import hashlib
import itertools
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

OPSET = 23
ML, MICROSOFT, OURS = "ai.onnx.ml", "com.microsoft", "hsk"
VERSIONS = {"": OPSET, ML: 4, MICROSOFT: 1, OURS: 1}
IR_VERSION = 11
INPUT, CONSTANT, LATER_OUTPUT = "input", "constant", "later output"  # The types that are no node.
# What a graph may assume of the session that runs it. A user's own session is promised neither.
ONE_THREAD, EIGHT_BITS = "one thread", "eight bits"
MIN_SHARED_BYTES = 100_000


@dataclass(eq=False)
class Value:
    """A node's first output. Its `type` is that of the node, or says that it has none."""

    type: str
    inputs: Sequence["Value | None"] = ()
    attributes: dict[str, Any] = field(default_factory=dict)
    # Quicker ways to compute it, each for the graphs that may assume its key.
    variants: dict[str, Callable[[], "Value"]] = field(default_factory=dict)
    # Whether its last digits may depend on the other texts of the batch.
    is_unsteady: bool = False
    is_in_loop: bool = False

    def outputs(self, count: int) -> list["Value"]:
        """Return all the outputs of its node."""
        self.attributes["outputs"] = count
        return [self, *(node(LATER_OUTPUT, self, at=at) for at in range(1, count))]

    def varying(self, assumption: str, build: Callable[[], "Value"]) -> "Value":
        self.variants[assumption] = functools.cache(build)
        return self

    def unsteady(self) -> "Value":
        self.is_unsteady = True
        return self


def value_of(operand: Any) -> Value:
    """Return the value of a traced tensor, or a constant for a number, a list or an array."""
    if isinstance(operand := getattr(operand, "value", operand), Value):
        return operand
    is_python = isinstance(operand, float | list | tuple)
    array = operand.detach().numpy() if hasattr(operand, "detach") else np.asarray(operand)
    array = array.astype(np.float32) if is_python and array.dtype == float else array
    return Value(CONSTANT, attributes={"array": array})


def node(type: str, *operands: Any, **attributes: Any) -> Value:
    inputs = [None if operand is None else value_of(operand) for operand in operands]
    while inputs and inputs[-1] is None:  # onnxruntime crashes on a norm whose bias is named "".
        inputs.pop()
    is_unsteady, is_in_loop = (
        any(getattr(value, flag, False) for value in inputs)
        for flag in ("is_unsteady", "is_in_loop")
    )
    return Value(type, inputs, attributes, is_unsteady=is_unsteady, is_in_loop=is_in_loop)


class _Operators:
    def __getattr__(self, type: str) -> Callable[..., Value]:
        return functools.partial(node, type)


op = _Operators()


def graph_input(name: str, element: int, shape: Sequence[int | str] | None) -> Value:
    return Value(INPUT, attributes={"type": helper.make_tensor_value_info(name, element, shape)})


class Body(NamedTuple):
    """A loop's graph. What does not depend on its inputs is computed once, before the loop."""

    inputs: list[Value]
    outputs: Sequence[Value]

    @classmethod
    def of(cls, step: Callable[..., Sequence[Value]], *types: onnx.TypeProto) -> "Body":
        described = (onnx.ValueInfoProto(type=type) for type in types)
        inputs = [Value(INPUT, attributes={"type": x}, is_in_loop=True) for x in described]
        return cls(inputs, step(*inputs))


class Branch(NamedTuple):
    """One side of an `If`, which computes all that it needs by itself."""

    outputs: Sequence[Value]


class Place(NamedTuple):
    """Where an array lies in a file, in the words of ONNX's external data."""

    location: str
    offset: int
    length: int


Output = tuple[Value, onnx.ValueInfoProto]


def save(
    file: Path,
    inputs: Iterable[Value],
    outputs: Sequence[Output],
    assumptions: Collection[str] = (),
    shared: Mapping[bytes, Place] | None = None,
) -> dict[bytes, Place]:
    """Write a model, and return where its large arrays lie, by their digests.

    Those that are `shared` are not written again, but read from their place in another file.
    """
    writer = _Writer(assumptions)
    values, described = zip(*outputs, strict=True)
    graph = writer.graph([value.attributes["type"] for value in inputs], values, described)
    versions = [helper.make_opsetid(domain, VERSIONS[domain]) for domain in sorted(writer.domains)]
    model = helper.make_model(
        graph, opset_imports=versions, ir_version=IR_VERSION, functions=writer.functions.values()
    )
    places = {}
    with file.open("wb") as stream:
        stream.write(model.SerializeToString())
        # Protobuf merges messages that follow each other. Each of these ends with its array.
        for digest, (name, array) in writer.arrays.items():
            element, part = helper.np_dtype_to_tensor_dtype(array.dtype), onnx.ModelProto()
            tensor = part.graph.initializer.add(name=name, dims=array.shape, data_type=element)
            if place := (shared or {}).get(digest):
                tensor.data_location = onnx.TensorProto.EXTERNAL
                for key, value in place._asdict().items():
                    tensor.external_data.add(key=key, value=str(value))
            else:
                tensor.raw_data = array.tobytes()
            stream.write(part.SerializeToString())
            if array.nbytes >= MIN_SHARED_BYTES:
                places[digest] = Place(file.name, stream.tell() - array.nbytes, array.nbytes)
    return places


class _Writer:
    """Writes the nodes that some outputs need, and each distinct node and constant only once."""

    def __init__(self, assumptions: Collection[str]) -> None:
        self.arrays: dict[bytes, tuple[str, np.ndarray]] = {}  # With their names, by digest.
        self.functions: dict[str, onnx.FunctionProto] = {}
        self.domains = {""}
        self._assumptions = assumptions
        self._names: dict[Value | None, str] = {None: ""}
        self._fresh = map("v{}".format, itertools.count())
        # Of the graph in hand, and of the loop in hand: the nodes, by what they compute.
        self._nodes: dict[bool, dict[object, onnx.NodeProto]] = {}

    def graph(
        self,
        inputs: list[onnx.ValueInfoProto],
        outputs: Sequence[Value],
        described: Sequence[onnx.ValueInfoProto] = (),
        is_loop: bool = False,
    ) -> onnx.GraphProto:
        outer, self._nodes[is_loop] = self._nodes.get(is_loop, {}), {}
        names = list(map(self._name, outputs))
        described = described or [onnx.ValueInfoProto(name=name) for name in names]
        last = [
            helper.make_node("Identity", [name], [output.name])
            for name, output in zip(names, described, strict=True)
            if name != output.name
        ]
        nodes, self._nodes[is_loop] = [*self._nodes[is_loop].values(), *last], outer
        return helper.make_graph(nodes, "hsk", inputs, described)

    def _name(self, wanted: Value) -> str:
        waiting = [wanted]  # A recursion would be as deep as the model is long.
        while waiting:
            if (value := waiting[-1]) in self._names:
                waiting.pop()
                continue
            variants = [
                build() for key, build in value.variants.items() if key in self._assumptions
            ]
            if missing := [x for x in variants[:1] or value.inputs if x not in self._names]:
                waiting += filter(None, reversed(missing))
            else:
                self._names[value] = self._names[variants[0]] if variants else self._write(value)
        return self._names[wanted]

    def _write(self, value: Value) -> str:
        inputs, attributes = [self._names[x] for x in value.inputs], dict(value.attributes)
        if value.type == INPUT:
            if value.is_in_loop:
                attributes["type"].name = next(self._fresh)
            return attributes["type"].name
        if value.type == CONSTANT:
            return self._constant(attributes["array"])
        if value.type == LATER_OUTPUT:
            return f"{inputs[0]}.{attributes['at']}"
        nodes = self._nodes[value.is_in_loop]
        settings = (x if isinstance(x, int | float | str) else id(x) for x in attributes.values())
        if (key := (value.type, *inputs, *attributes, *settings)) not in nodes:
            name, count = next(self._fresh), attributes.pop("outputs", 1)
            outputs = [name, *(f"{name}.{at}" for at in range(1, count))]
            if function := attributes.pop("function", None):
                self.functions[function.name] = function
            attributes = {key: self._attribute(setting) for key, setting in attributes.items()}
            nodes[key] = helper.make_node(value.type, inputs, outputs, **attributes)
            self.domains.add(attributes.get("domain", ""))
        return nodes[key].output[0]

    def _constant(self, array: np.ndarray) -> str:
        digest = hashlib.sha256(f"{array.dtype.str}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array).data)
        return self.arrays.setdefault(digest.digest(), (next(self._fresh), array))[0]

    def _attribute(self, setting: object) -> object:
        if isinstance(setting, Body):
            for value in setting.inputs:
                self._name(value)
            inputs = [value.attributes["type"] for value in setting.inputs]
            return self.graph(inputs, setting.outputs, is_loop=True)
        if isinstance(setting, Branch):
            return self.graph([], setting.outputs)
        return numpy_helper.from_array(setting) if isinstance(setting, np.ndarray) else setting
