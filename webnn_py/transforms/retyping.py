"""Other data types for a graph's inputs and outputs, or for all its values."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from webnn_py.graph.descriptors import Descriptor
from webnn_py.graph.nodes import Graph, Node, Value, assembled
from webnn_py.operators.conversion import Cast


def cast_node(source: Value, result: Value, label: str) -> Node[Any]:
    return Node(Cast(result.descriptor.data_type), (source,), (result,), label)


def typed(value: Value, data_type: str) -> Value:
    """A new value of the same shape."""
    return Value(replace(value.descriptor, data_type=data_type))


def with_edge_types(graph: Graph, wanted: Callable[[str, Descriptor], str]) -> Graph:
    """With casts at each "input" and "output" for which another type is wanted."""
    inputs, outputs, before, after = dict(graph.inputs), dict(graph.outputs), [], []
    for name, value in graph.inputs.items():
        if (data_type := wanted("input", value.descriptor)) != value.descriptor.data_type:
            inputs[name] = typed(value, data_type)
            before.append(cast_node(inputs[name], value, name))
    for name, value in graph.outputs.items():
        if (data_type := wanted("output", value.descriptor)) != value.descriptor.data_type:
            outputs[name] = typed(value, data_type)
            after.append(cast_node(value, outputs[name], name))
    return assembled(inputs, outputs, [*before, *graph.nodes, *after]) if before or after else graph
