"""Removing nodes that do nothing, and joining reshapes, transposes and casts in a row."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

from webnn_py.graph.data_types import DataType
from webnn_py.graph.nodes import Graph, Node, Value
from webnn_py.graph.rewriting import Piece, rewrite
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


def composed(first: Node[Any], second: Node[Any]) -> Node[Any]:
    """Two transposes, reshapes or casts in a row as one."""
    op = second.op
    if isinstance(op, movement.Transpose):
        before = first.op.order(first.input)
        op = movement.Transpose(tuple(before[axis] for axis in op.order(second.input)))
    return replace(second, op=op, inputs=first.inputs)


def _is_wider(wide: DataType, narrow: DataType) -> bool:
    if wide.is_integer and narrow.is_integer:
        return wide.min <= narrow.min and narrow.max <= wide.max
    return wide.name == "float32" and narrow.is_float


def _transposed(constant: Value, order: Sequence[int]) -> Value:
    assert constant.data is not None
    data = constant.data.transpose(order).copy()
    return Value(replace(constant.descriptor, shape=data.shape), data)


def _joined(first: Node[Any], second: Node[Any]) -> Node[Any] | None:
    """The second, reading what the first reads, if that gives the same."""
    kind = type(second.op)
    is_weight = all(value.data is not None for value in first.given_inputs)
    if kind is movement.Transpose and isinstance(first.op, DequantizeLinear) and is_weight:
        order = second.op.order(second.input)
        inputs = tuple(_transposed(value, order) for value in first.given_inputs)
        return replace(first, inputs=inputs, outputs=second.outputs)
    is_exact = kind is Cast and _is_wider(first.output.type, first.input.type)
    if type(first.op) is kind and (is_exact or kind in (movement.Transpose, movement.Reshape)):
        return composed(first, second)
    return None


def tidied(
    graph: Graph, untouched: Collection[Node[Any]], refusal: Callable[[Node[Any]], str | None]
) -> Graph:
    """Two of the `untouched` nodes are never joined. An output that has
    become an input or a constant gets an identity."""
    settled = {value for node in untouched for value in node.outputs}
    makers: dict[Value, Node[Any]] = {}
    outputs = set(graph.outputs.values())

    def step(node: Node[Any]) -> Piece | list[Node[Any]]:
        source, result = node.given_inputs[0], node.outputs[0]
        maker = None if settled >= {source, result} else makers.get(source)
        if maker and (joined := _joined(maker, node)):
            is_dropped = does_nothing(joined) and result not in outputs
            if is_dropped or refusal(node) or not refusal(joined):
                node = replace(joined, origin=joined.origin.joining([maker.origin, node.origin]))
        if result not in settled and result not in outputs and does_nothing(node):
            return Piece([], node.given_inputs[:1])
        makers.update(dict.fromkeys(node.outputs, node))
        return [node]

    def at_output(name: str, value: Value) -> Piece:
        if value in makers:
            return Piece([], [value])
        result = replace(value, data=None)
        return Piece([Node(movement.Identity(), (value,), (result,), name)], [result])

    return rewrite(graph, step, at_output=at_output)
