"""Removing the reshapes, transposes and casts that neighbouring rewrites leave back to back."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

from webnn_py.graph.data_types import DataType
from webnn_py.graph.nodes import Graph, Node, Value, assembled
from webnn_py.legalization.rewriting import with_inputs
from webnn_py.operators import movement
from webnn_py.operators.conversion import Cast, DequantizeLinear

_KEEP_ORDER = (
    *(Cast, movement.Identity, movement.Reshape, movement.Expand, movement.Slice),
    *(movement.Pad, movement.Tile, movement.Concat),
)


def does_nothing(node: Node[Any]) -> bool:
    if isinstance(node.op, movement.Transpose):
        return node.op.order(node.input) == tuple(range(node.input.rank))
    return isinstance(node.op, _KEEP_ORDER) and node.input == node.output


def _is_wider(wide: DataType, narrow: DataType) -> bool:
    if wide.is_integer and narrow.is_integer:
        return wide.min <= narrow.min and narrow.max <= wide.max
    return wide.name == "float32" and narrow.is_float


def _transposed(constant: Value, order: Sequence[int]) -> Value:
    assert constant.data is not None
    data = constant.data.transpose(order).copy()
    return Value(replace(constant.descriptor, shape=data.shape), data)


def _joined(first: Node[Any], second: Node[Any]) -> Node[Any]:
    """The second, reading what the first reads, if that gives the same."""
    kind = type(second.op)
    is_weight = all(value.data is not None for value in first.given_inputs)
    if kind is movement.Transpose and isinstance(first.op, DequantizeLinear) and is_weight:
        order = second.op.order(second.input)
        inputs = tuple(_transposed(value, order) for value in first.given_inputs)
        return replace(first, inputs=inputs, outputs=second.outputs)
    if type(first.op) is not kind:
        return second
    if kind is movement.Transpose:
        before = first.op.order(first.input)
        order = tuple(before[axis] for axis in second.op.order(second.input))
        return replace(second, op=movement.Transpose(order), inputs=first.inputs)
    if kind is movement.Reshape or (
        kind is Cast and _is_wider(first.output.type, first.input.type)
    ):
        return replace(second, inputs=first.inputs)
    return second


def tidied(
    graph: Graph, untouched: Collection[Node[Any]], refusal: Callable[[Node[Any]], str | None]
) -> Graph:
    """Two of the `untouched` nodes are never joined. An output that has
    become an input or a constant gets an identity."""
    settled = {value for node in untouched for value in node.outputs}
    makers: dict[Value, Node[Any]] = {}
    renamed: dict[Value, Value] = {}
    nodes, outputs = [], set(graph.outputs.values())
    for node in graph.nodes:
        node = with_inputs(node, renamed)
        source, result = node.given_inputs[0], node.outputs[0]
        if not settled >= {source, result} and (maker := makers.get(source)):
            joined = _joined(maker, node)
            is_dropped = does_nothing(joined) and result not in outputs
            node = joined if is_dropped or refusal(node) or not refusal(joined) else node
        if result not in settled and result not in outputs and does_nothing(node):
            renamed[result] = node.given_inputs[0]
            continue
        makers.update(dict.fromkeys(node.outputs, node))
        nodes.append(node)
    results = dict(graph.outputs)
    for name, value in graph.outputs.items():
        if value not in makers:
            results[name] = Value(value.descriptor)
            nodes.append(Node(movement.Identity(), (value,), (results[name],), name))
    return assembled(graph.inputs, results, nodes)
