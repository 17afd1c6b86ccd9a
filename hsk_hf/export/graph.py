"""Edit a traced graph: spell out our operators, choose its outputs, and share its tables."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import onnx
import onnx.inliner
from onnx import NodeProto, helper, numpy_helper

from hsk_hf.export.operators import FUNCTIONS
from hsk_hf.model.packing import DOMAIN

DOMAINS = {DOMAIN: 1, "ai.onnx.ml": 2, "com.microsoft": 1}
MIN_SHARED_BYTES = 100_000


class Graph:
    """A copy of an ONNX model."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.model = onnx.ModelProto()
        self.model.CopyFrom(model)

    def weight(self, name: str) -> np.ndarray:
        return numpy_helper.to_array(
            next(x for x in self.model.graph.initializer if x.name == name)
        )

    def add_weights(self, prefix: str, *arrays: Any) -> list[str]:
        names = [f"{prefix}.{number}" for number in range(len(arrays))]
        self.model.graph.initializer.extend(map(numpy_helper.from_array, arrays, names))
        return names

    def replace(self, kind: str, by: Callable[[NodeProto], NodeProto | None]) -> None:
        """Replace the nodes of a kind, in loops too. The new ones may call our operators."""
        for node in _nodes(self.model.graph):
            if node.op_type == kind and (new := by(node)) is not None:
                node.CopyFrom(new)

    def inline(self) -> None:
        self._import(DOMAINS)
        self.model.functions.extend(one.to_function_proto() for one in FUNCTIONS)
        self.model = onnx.inliner.inline_local_functions(self.model)
        del self.model.functions[:]
        used = {node.domain for node in _nodes(self.model.graph)}
        self._import({domain: version for domain, version in DOMAINS.items() if domain in used})

    def keep(self, outputs: Sequence[str]) -> None:
        """Drop the other outputs, what only they need, and the exporter's notes."""
        graph, needed = self.model.graph, set(outputs)
        for at, node in reversed(list(enumerate(graph.node))):
            if needed.isdisjoint(node.output):
                del graph.node[at]
                continue
            for one in (node, *_inner_nodes(node)):
                needed.update(one.input)
                del one.metadata_props[:]
        for field, kept in ((graph.initializer, needed), (graph.output, outputs)):
            for at in reversed([at for at, one in enumerate(field) if one.name not in kept]):
                del field[at]
        del graph.value_info[:], graph.metadata_props[:]

    def borrow_tables(self, name: str, content: bytes) -> None:
        """Leave the large tables in the file `name`, whose `content` holds their very bytes."""
        tables = {node.input[0] for node in self.model.graph.node if node.op_type == "Gather"}
        for tensor in self.model.graph.initializer:
            if tensor.name in tables and len(data := tensor.raw_data) >= MIN_SHARED_BYTES:
                onnx.external_data_helper.set_external_data(
                    tensor, name, content.index(data), len(data)
                )
                tensor.ClearField("raw_data")

    def _import(self, domains: dict[str, int]) -> None:
        imports = self.model.opset_import
        versions = {one.domain: one.version for one in imports if one.domain not in DOMAINS}
        del imports[:]
        imports.extend(helper.make_opsetid(*one) for one in (versions | domains).items())


def call(name: str, inputs: Sequence[str], node: NodeProto, **attributes: Any) -> NodeProto:
    """One of our operators, in the place of `node`."""
    return helper.make_node(name, inputs, node.output[:1], node.name, domain=DOMAIN, **attributes)


def standard(traced: onnx.ModelProto) -> onnx.ModelProto:
    """Give the traced graph in ONNX's own operators."""
    graph = Graph(traced)

    def look_up(node: NodeProto) -> NodeProto:
        keys = graph.weight(node.input[0]).tolist()
        table = {"keys_int64s": keys, "values_int64s": range(len(keys)), "default_int64": -1}
        return helper.make_node(
            "LabelEncoder", node.input[1:], node.output, node.name, domain="ai.onnx.ml", **table
        )

    def bilstm(node: NodeProto) -> NodeProto:
        """ONNX orders the gates otherwise than PyTorch."""
        given = list(map(graph.weight, node.input[4:]))
        width = given[1].shape[1]
        order = np.arange(4 * width).reshape(4, width)[[0, 3, 1, 2]].ravel()
        reading, recurrent, *biases = (np.stack(given[at::4])[:, order] for at in range(4))
        prefix = node.input[4].removesuffix(".ahead.weight_ih_l0")
        weights = graph.add_weights(prefix, reading, recurrent, np.hstack(biases))
        return call("BiLSTM", [*node.input[:4], *weights], node, width=width)

    graph.replace("LookUp", look_up)
    graph.replace("BiLSTM", bilstm)
    graph.inline()
    return graph.model


def for_any_threads(graph: Graph) -> None:
    """Make the sums safe for a session with several threads, which makes them slower."""

    def safe(node: NodeProto) -> NodeProto | None:
        adds = any(one.name == "reduction" and one.s == b"add" for one in node.attribute)
        return call("AddByElements", node.input, node) if adds else None

    graph.replace("ScatterND", safe)
    graph.inline()


def _nodes(graph: onnx.GraphProto) -> Iterator[NodeProto]:
    for node in graph.node:
        yield node
        yield from _inner_nodes(node)


def _inner_nodes(node: NodeProto) -> Iterator[NodeProto]:
    for attribute in node.attribute:
        yield from _nodes(attribute.g)
