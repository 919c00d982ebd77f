"""What can be known of integer values without running the graph."""

from itertools import product
from operator import add, mul, sub
from typing import Any

from webnn_py.graph.nodes import Graph, Node, Value
from webnn_py.operators import activations, elementwise, movement, pooling, reductions
from webnn_py.operators.conversion import Cast
from webnn_py.operators.validation import fill_slots
from webnn_py.transforms.rewriting import Bounds, bounds_of
from webnn_py.transforms.rules.types import MOVING

_CORNERS: dict[type, Any] = {
    elementwise.Add: add,
    elementwise.Sub: sub,
    elementwise.Mul: mul,
    elementwise.Max: max,
    elementwise.Min: min,
}
_TRUTHS = elementwise.Relation, elementwise.Logical, elementwise.LogicalNot, elementwise.FloatTest
_CHOOSING = *MOVING, Cast, reductions.ReduceMax, reductions.ReduceMin, activations.Relu


def integer_bounds(graph: Graph, given: Bounds) -> dict[Value, tuple[int, int]]:
    """For each result that cannot wrap, when the graph's inputs are within the given bounds."""
    known = dict(given)
    for node in graph.nodes:
        info = node.output.type
        ends = info.is_integer and _ends(node, known)
        if ends and info.min <= min(ends) and max(ends) <= info.max:
            known.update(dict.fromkeys(node.outputs, (min(ends), max(ends))))
    return known


def _ends(node: Node[Any], known: Bounds) -> list[int] | None:
    """Numbers between the least and the greatest of which all results lie."""
    op = node.op
    if isinstance(op, _TRUTHS):
        return [0, 1]
    if isinstance(op, reductions.ArgExtreme):
        return [0, node.input.shape[op.axis] - 1]
    slots = zip(fill_slots(op.operands, len(node.inputs)), node.inputs, strict=True)
    operands = [v for slot, v in slots if v and slot.name not in ("indices", "condition")]
    if not operands[0].descriptor.type.is_integer:
        return None
    spans = [bounds_of(value, known) for value in operands]
    ends = [end for span in spans for end in span]
    if type(op) in _CORNERS:
        return [_CORNERS[type(op)](a, b) for a, b in product(*spans)]
    if isinstance(op, movement.Pad):
        return [*ends, int(op.value)]
    if isinstance(op, activations.Clamp):
        low, high = op.bounds
        ends = ends if low is None else [max(end, int(low)) for end in ends]
        return ends if high is None else [min(end, int(high)) for end in ends]
    if isinstance(op, (*_CHOOSING, pooling.MaxPool2d)):
        return [*ends, 0]
    if isinstance(op, elementwise.SignedUnary | elementwise.Div):
        signs = (1, -1) if node.output.type.kind == "int" else (1, 0)
        return [sign * end for end in spans[0] for sign in signs]
    if isinstance(op, reductions.ReduceSum | reductions.CumulativeSum):
        is_whole = isinstance(op, reductions.ReduceSum)
        count = node.op.count(node.input) if is_whole else node.input.shape[node.op.axis]
        return [0, *(count * end for end in ends)]
    return None
