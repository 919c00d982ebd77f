"""How one family's adapted graph stands to the file: its forms of each tensor, the nodes that can
stay, and the constants that differ with the size."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any

import onnx

from webnn_py.formats.onnx.editing.keeping import KeptNode, is_same_constant, kept_node
from webnn_py.formats.onnx.editing.measuring import are_same
from webnn_py.formats.onnx.editing.tracing import Trace
from webnn_py.formats.onnx.editing.versions import FilePath, Twins, is_conversion, path_of
from webnn_py.formats.onnx.tensors import OnnxTensor
from webnn_py.graph.nodes import Graph, Node, Value


def _by_path(graph: Graph) -> dict[FilePath, list[Node[Any]]]:
    """The nodes that come from each of the file's, or from within it."""
    found = defaultdict(list)
    for node in graph.nodes:
        path = path_of(node)
        for end in range(1, len(path) + 1):
            found[path[:end]].append(node)
    return found


class Correspondence:
    def __init__(self, model: onnx.ModelProto, trace: Trace, twins: Twins) -> None:
        self.trace, self.twins, self.adapted = trace, twins, twins.versions[0].adapted
        self.makers = {value: node for node in self.adapted.nodes for value in node.outputs}
        self.first_readers = {v: node for node in self.adapted.nodes[::-1] for v in node.inputs}
        self.inputs = {value: name for name, value in self.adapted.inputs.items()}
        # The form in which each tensor is made, before any reader converts it.
        self._firsts = {trace.tensor(value): value for value in self.inputs}
        for value, node in self.makers.items():
            visit = (tensor := trace.tensor(value)) and trace.makers.get(tensor)
            if visit and visit.path == trace.owner(node) and not is_conversion(node):
                self._firsts.setdefault(tensor, value)
        self._staying: set[FilePath] = set()
        self.kept = {v: kept for kept in self._kept_nodes(model) for v in kept.results.values()}
        self.varies = cache(self._varies)

    def _kept_nodes(self, model: onnx.ModelProto) -> Iterator[KeptNode]:
        """A call is tried before the nodes of its function."""
        old, new = _by_path(self.trace.graph), _by_path(self.adapted)
        for path, visit in sorted(self.trace.visits.items(), key=lambda item: len(item[0])):
            is_open = not self.trace.is_switch(visit) and not self.stays(path)
            if is_open and (kept := kept_node(model, self.trace, visit, old[path], new[path])):
                self._staying.add(path)
                yield kept

    def stays(self, path: FilePath) -> bool:
        return any(path[: end + 1] in self._staying for end in range(len(path)))

    def values_of(self, body: FilePath) -> Iterator[Value]:
        """In order, and without those inside a node that stays."""
        for value, node in self.makers.items():
            visit = self.trace.visits.get(path := path_of(node))
            is_inner = self.stays(path) or (visit and self.trace.is_switch(visit))
            if self.trace.home(node) == body and (value in self.kept or not is_inner):
                yield value

    def first_form(self, tensor: OnnxTensor) -> Value | None:
        """None if it is constant, or if the adapted graph does without it."""
        first = self.trace.tensor(self.trace.value(tensor))
        return self._firsts.get(first) if first else None

    def made_as(self, value: Value) -> OnnxTensor | None:
        """The tensor whose first form it is."""
        tensor = self.trace.tensor(value)
        return tensor if self._firsts.get(tensor) is value else None

    def exponent(self, value: Value) -> int:
        """It is held as itself times 2 to this power."""
        if not (node := self.makers.get(value)) or not value.descriptor.type.is_float:
            return 0
        if not is_conversion(node):
            return node.origin.exponent
        factors = (x.data.item() for x in node.given_inputs[1:] if x.data is not None)
        return self.exponent(node.given_inputs[0]) + sum(round(math.log2(x)) for x in factors)

    def is_constant(self, value: Value) -> bool:
        """Also of one that lacks its data, as an operand of what was folded may."""
        return value not in self.makers and value not in self.inputs

    def source(self, constant: Value) -> OnnxTensor | None:
        """The tensor that it is, unchanged."""
        tensor = None if constant.made_by else self.trace.tensor(constant)
        if not tensor or not (own := self.trace.value(tensor)):
            return None
        return tensor if constant.data is None or is_same_constant(own, constant) else None

    def _varies(self, constant: Value) -> bool:
        if constant.made_by and any(map(self.varies, constant.made_by.given_inputs)):
            return True
        if tensor := self.source(constant):
            return tensor.varies
        twins = self.twins.of(constant).values()
        if len({twin.descriptor for twin in twins}) > 1:
            return True
        if constant.made_by:
            return len({repr(twin.made_by.op) for twin in twins if twin.made_by}) > 1
        arrays = [twin.data for twin in twins if twin.data is not None]
        return bool(arrays) and not are_same(arrays)
