"""Other data types for a graph's inputs and outputs, or for all its values."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from webnn_py.graph.nodes import Graph, Node, Value, folded_constant
from webnn_py.graph.rewriting import Piece, rewrite
from webnn_py.operators.activations import Clamp
from webnn_py.operators.conversion import Cast, QuantizeLinear
from webnn_py.operators.reductions import ArgExtreme


def cast_node(source: Value, result: Value, label: str) -> Node[Any]:
    return Node(Cast(result.descriptor.data_type), (source,), (result,), label)


def typed(value: Value, data_type: str) -> Value:
    """A new value of the same shape and origin."""
    return Value(replace(value.descriptor, data_type=data_type), origin=value.origin)


def converted_constant(value: Value, data_type: str) -> Value:
    assert value.data is not None
    node = cast_node(value, typed(value, data_type), "")
    with np.errstate(over="ignore"):
        return folded_constant(node, value.data.astype(node.output.type.dtype))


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

    def step(node: Node[Any]) -> list[Node[Any]]:
        operands = [value and changed(value) for value in node.inputs]
        return [on_values(node, operands, list(map(changed, node.outputs)))]

    return rewrite(
        graph,
        step,
        inputs={name: changed(value) for name, value in graph.inputs.items()},
        at_output=lambda _, value: Piece([], [changed(value)]),
        keep_unused=True,
    )


def with_saturation(graph: Graph, original: Graph) -> Graph:
    """After `with_types`: each quantization saturates where it did in its original type."""

    def step(node: Node[Any]) -> list[Node[Any]] | None:
        old = original.nodes[node.index].output
        if not isinstance(node.op, QuantizeLinear) or node.output == old:
            return None
        wide, clamp = (Value(node.output),), Clamp(old.type.min, old.type.max)
        return [replace(node, outputs=wide), replace(node, op=clamp, inputs=wide)]

    return rewrite(graph, step)


def with_edge_types(graph: Graph, wanted: Callable[[str, str, Value], str]) -> Graph:
    """With casts at each "input" and "output" whose name another type is wanted for."""
    inputs, before = dict(graph.inputs), []
    for name, value in graph.inputs.items():
        if (data_type := wanted("input", name, value)) != value.descriptor.data_type:
            inputs[name] = typed(value, data_type)
            before.append(cast_node(inputs[name], value, name))

    def at_output(name: str, value: Value) -> Piece:
        if (data_type := wanted("output", name, value)) == value.descriptor.data_type:
            return Piece([], [value])
        result = typed(value, data_type)
        return Piece([cast_node(value, result, name)], [result])

    cast = rewrite(graph, lambda _: None, inputs=inputs, before=before, at_output=at_output)
    return cast if before or cast.outputs != graph.outputs else graph
