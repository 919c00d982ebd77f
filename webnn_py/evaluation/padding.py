"""The elements of inner values that reach no judged output, because a mask leaves them out."""

from collections.abc import Mapping
from typing import Any

from webnn_py.evaluation.criterion import Criterion
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Graph, Node, Value, prune
from webnn_py.operators.activations import Softmax
from webnn_py.operators.matrices import Matmul
from webnn_py.operators.movement import Identity, Reshape
from webnn_py.operators.normalization import LayerNormalization
from webnn_py.operators.reductions import Reduction


def judged_nodes(graph: Graph, criterion: Criterion) -> tuple[Node[Any], ...]:
    """Those that the judged outputs depend on, or the state of the next run."""
    names = (*criterion.judged(graph.outputs), *graph.state)
    return prune(graph.nodes, (graph.outputs[name] for name in names if name in graph.outputs))


class Padding:
    """On one set of inputs."""

    def __init__(self, graph: Graph, criterion: Criterion, given: Mapping[str, NDArray]) -> None:
        mask = given.get(criterion.mask or "")
        self._kept = None if mask is None else mask != 0
        self._values = set() if mask is None else _positionwise(graph, criterion, mask.shape)

    def without(self, value: Value, x: NDArray) -> NDArray:
        return x[self._kept] if value in self._values else x


def _positionwise(graph: Graph, criterion: Criterion, shape: tuple[int, ...]) -> set[Value]:
    """The floats that begin with the mask's shape, and whose positions no later node mixes."""
    nodes, mixed = judged_nodes(graph, criterion), {graph.outputs.get(k) for k in graph.state}

    def is_apart(value: Value) -> bool:
        return value not in mixed and value.descriptor.shape[: len(shape)] == shape

    for node in reversed(nodes):
        for place, value in enumerate(node.inputs):
            keeps = value and _keeps_positions(node, place, value, len(shape))
            if not (keeps and all(map(is_apart, node.outputs))):
                mixed.add(value)
    values = (*graph.inputs.values(), *(value for node in nodes for value in node.outputs))
    return {value for value in values if value.descriptor.type.is_float and is_apart(value)}


def _keeps_positions(node: Node[Any], place: int, value: Value, count: int) -> bool:
    """Whether each position on the operand's first `count` axes goes only to the same one."""
    op, rank = node.op, value.descriptor.rank
    if isinstance(op, Identity | Reshape):
        return True
    if op.is_element_wise:
        return rank == node.output.rank
    if isinstance(op, Matmul):
        return place == 0 and count < rank == node.output.rank
    if isinstance(op, Softmax):
        return op.axis >= count
    if isinstance(op, Reduction):
        return all(axis >= count for axis in op.reduced_axes(node.input))
    if isinstance(op, LayerNormalization):
        return place == 0 and all(axis >= count for axis in op.parameter_axes(node.input))
    return False
