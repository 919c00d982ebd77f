"""Other data types for a graph's inputs and outputs, or for all its values."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from webnn_py.graph.nodes import Graph, Node, Value, assembled
from webnn_py.operators.activations import Clamp
from webnn_py.operators.conversion import Cast, QuantizeLinear
from webnn_py.operators.reductions import ArgExtreme


def cast_node(source: Value, result: Value, label: str) -> Node[Any]:
    return Node(Cast(result.descriptor.data_type), (source,), (result,), label)


def typed(value: Value, data_type: str) -> Value:
    """A new value of the same shape."""
    return Value(replace(value.descriptor, data_type=data_type))


def converted_constant(value: Value, data_type: str) -> Value:
    assert value.data is not None
    descriptor = replace(value.descriptor, data_type=data_type)
    with np.errstate(over="ignore"):
        return Value(descriptor, value.data.astype(descriptor.type.dtype))


def on_values(
    node: Node[Any], inputs: Sequence[Value | None], outputs: Sequence[Value]
) -> Node[Any]:
    """The node on values of other types, with its options following them."""
    op, result = node.op, outputs[0].descriptor.data_type
    if isinstance(op, Cast):
        op = replace(op, data_type=result)
    elif isinstance(op, ArgExtreme):
        op = replace(op, output_data_type=result)
    op = op.resolve(next(filter(None, inputs)).descriptor)
    return replace(node, op=op, inputs=tuple(inputs), outputs=tuple(outputs))


def with_types(graph: Graph, types: Mapping[str, str]) -> Graph:
    """With every value of some types in others. Each node keeps its index."""

    @cache
    def changed(value: Value) -> Value:
        if not (data_type := types.get(value.descriptor.data_type)):
            return value
        return (typed if value.data is None else converted_constant)(value, data_type)

    nodes = tuple(
        on_values(node, [v and changed(v) for v in node.inputs], list(map(changed, node.outputs)))
        for node in graph.nodes
    )
    inputs = {name: changed(value) for name, value in graph.inputs.items()}
    return Graph(inputs, {name: changed(value) for name, value in graph.outputs.items()}, nodes)


def with_saturation(graph: Graph, original: Graph) -> Graph:
    """After `with_types`: each quantization saturates where it did in its original type."""
    nodes = []
    for node, old in zip(graph.nodes, original.nodes, strict=True):
        if isinstance(node.op, QuantizeLinear) and node.output != old.output:
            wide, info = Value(node.output), old.output.type
            nodes.append(replace(node, outputs=(wide,)))
            node = Node(Clamp(info.min, info.max), (wide,), node.outputs, node.label)
        nodes.append(node)
    return assembled(graph.inputs, graph.outputs, nodes)


def with_edge_types(graph: Graph, wanted: Callable[[str, str, Value], str]) -> Graph:
    """With casts at each "input" and "output" whose name another type is wanted for."""
    inputs, outputs, before, after = dict(graph.inputs), dict(graph.outputs), [], []
    for name, value in graph.inputs.items():
        if (data_type := wanted("input", name, value)) != value.descriptor.data_type:
            inputs[name] = typed(value, data_type)
            before.append(cast_node(inputs[name], value, name))
    for name, value in graph.outputs.items():
        if (data_type := wanted("output", name, value)) != value.descriptor.data_type:
            outputs[name] = typed(value, data_type)
            after.append(cast_node(value, outputs[name], name))
    return assembled(inputs, outputs, [*before, *graph.nodes, *after]) if before or after else graph
