"""The edited graph while it is made. Its nodes and values get their final names at the end."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir

from webnn_py.formats.onnx.ordering import names_read
from webnn_py.formats.onnx.tensors import element_type, type_name
from webnn_py.graph.data_types import NDArray

# Keys of `meta`. A node that is ours has the form of our writer's opset, not that of the model's.
OURS, RETYPED = "ours", "retyped"
# Of a value that stands for a tensor of the file: that tensor's name, and its rank.
NAME, RANK = "name", "rank"
# The largest exponent of a factor that is a normal number in float16.
_MAX_STEP = 14
_MAX_SHARED = 64


def type_of(x: ir.Value) -> str:
    assert x.dtype is not None
    return type_name(x.dtype)


def typed_value(name: str, data_type: str) -> ir.Value:
    return ir.Value(name=name, type=ir.TensorType(ir.DataType(element_type(data_type))))


def adopted(protos: Sequence[onnx.NodeProto], given: Mapping[str, ir.Value]) -> list[ir.Node]:
    """Copies of the nodes that read those values, from within their subgraphs too."""
    inputs = [onnx.ValueInfoProto(name=name) for name in given]
    graph = ir.serde.deserialize_graph(onnx.GraphProto(node=protos, input=inputs))
    for stand_in, x in zip(graph.inputs, given.values(), strict=True):
        stand_in.replace_all_uses_with(x)
    nodes = list(graph)
    graph.remove(nodes)
    return nodes


class GraphDraft:
    """The main graph or a branch. It makes nothing again that it can already see."""

    def __init__(self, graph: ir.Graph | None = None, outer: "GraphDraft | None" = None) -> None:
        self.graph = ir.Graph([], [], nodes=[]) if graph is None else graph
        # All initializers go to the main graph.
        self.constants: dict[ir.Value, NDArray] = outer.constants if outer else {}
        self._outer = outer
        self._root: GraphDraft = outer._root if outer else self
        self._made: dict[Hashable, Sequence[ir.Value]] = {}

    def found(self, key: Hashable) -> Sequence[ir.Value] | None:
        return self._made.get(key) or (self._outer.found(key) if self._outer else None)

    def remember(self, key: Hashable, values: Sequence[ir.Value]) -> Sequence[ir.Value]:
        return self._made.setdefault(key, values)

    def constant(self, x: NDArray, name: str = "") -> ir.Value:
        key = name, x.dtype, x.shape, x.tobytes() if x.size <= _MAX_SHARED else id(x)
        if not self.found(key):
            value = typed_value(name or "constant", x.dtype.name)
            self.constants[value] = x
            self._root.remember(key, [value])
        return self._root._made[key][0]

    def add(
        self,
        op_type: str,
        inputs: Sequence[ir.Value | None],
        attributes: Mapping[str, Any],
        name: str,
        types: Sequence[str],
    ) -> Sequence[ir.Value]:
        """A node of our own, with outputs of those types."""
        key = op_type, tuple(inputs), repr(attributes)
        if found := self.found(key):
            return found
        outputs = [typed_value(f"{name}_output", own) for own in types]
        node = ir.node(op_type, inputs, attributes, outputs=outputs, name=name)
        node.meta[OURS] = True
        self.graph.append(node)
        return self.remember(key, outputs)

    def apply(
        self, op_type: str, x: ir.Value, *others: ir.Value | NDArray, gives: str = "", **more: Any
    ) -> ir.Value:
        """Its result has the type of x, unless it `gives` another."""
        inputs = [x, *(y if isinstance(y, ir.Value) else self.constant(y) for y in others)]
        return self.add(op_type, inputs, more, f"{x.name}/{op_type}", [gives or type_of(x)])[0]

    def cast(self, x: ir.Value, data_type: str, name: str = "") -> ir.Value:
        """Where our graph has uint8 for bool, casts there and back cancel."""
        if type_of(x) == data_type:
            return x
        maker = x.producer()
        source = (
            maker.inputs[0] if maker and maker.op_type == "Cast" and OURS in maker.meta else None
        )
        if source and type_of(source) == "bool":
            return self.cast(source, data_type, name)
        if x in self.constants and self.constants[x].size <= _MAX_SHARED:
            with np.errstate(over="ignore"):
                return self.constant(self.constants[x].astype(data_type))
        attributes = {"to": element_type(data_type)}
        return self.add("Cast", [x], attributes, name or f"{x.name}/Cast", [data_type])[0]

    def converted(self, x: ir.Value, data_type: str, exponent: int) -> ir.Value:
        """Times that power of two, which it gets in the wider of the two types."""
        x = self.cast(x, data_type) if data_type == "float32" else x
        while exponent:
            step = max(-_MAX_STEP, min(_MAX_STEP, exponent))
            x, exponent = self.apply("Mul", x, np.array(2.0**step, type_of(x))), exponent - step
        return self.cast(x, data_type)

    def copy(self, proto: onnx.NodeProto, given: Mapping[str, ir.Value], prefix: str) -> ir.Node:
        """The user's node. `prefix` sets apart the names from a function's body."""
        (node,) = adopted([proto], {name: given[name] for name in names_read(proto) if name})
        self.graph.append(node)
        node.name = proto.name and prefix + proto.name
        for value, name in zip(node.outputs, proto.output, strict=True):
            value.name = name and prefix + name
        return node

    def give(self, x: ir.Value, name: str) -> ir.Value:
        """An output must come from a node of its own graph, and have but one name."""
        maker = x.producer()
        if not maker or maker.graph is not self.graph or x in self.graph.outputs:
            maker = ir.node("Identity", [x], outputs=[typed_value(name, type_of(x))], name=name)
            self.graph.append(maker)
            x = maker.outputs[0]
        x.name = name
        self.graph.outputs.append(x)
        return x
