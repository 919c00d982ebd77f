"""Constants that are too large or too small for float16, and are no masks."""

import math
from collections.abc import Iterable, Set

from webnn_py.evaluation.ranges import Sizes
from webnn_py.graph.data_types import DATA_TYPES
from webnn_py.graph.nodes import Graph, Value, float_inputs
from webnn_py.operators import elementwise, movement, reductions
from webnn_py.operators.base import Operator
from webnn_py.operators.conversion import Cast

_HALF = DATA_TYPES["float16"]
# Past this, float16 lacks some whole numbers.
_WHOLE = 2 / _HALF.epsilon
# No scale brings two numbers that are this far apart into float16's normal range, with headroom.
_SPAN = 2**26


def _is_plain(op: Operator) -> bool:
    return op.is_element_wise or op.moves


def _needs_one_scale(op: Operator) -> bool:
    return op.moves or (op.degree is not None and len(op.operands) == 2)


def deciding_nodes(graph: Graph, sizes: Sizes) -> set[int]:
    """Those that compare large floats or make integers of them, where float16 would merge
    neighbours, and the element-wise nodes, movements and reductions that lead there."""
    needed, found = set[Value](), set[int]()
    for node in reversed(graph.nodes):
        is_cast = isinstance(node.op, Cast) and not node.output.type.is_float
        decides = (
            is_cast or isinstance(node.op, elementwise.Relation | reductions.ArgExtreme)
        ) and any(sizes.probed.magnitude(value) * 2 > _WHOLE for value in float_inputs(node))
        reduces = isinstance(node.op, reductions.Reduction | reductions.CumulativeSum)
        leads = (reduces or _is_plain(node.op)) and needed.intersection(node.outputs)
        if decides or leads:
            found.add(node.index)
            needed.update(float_inputs(node))
    return found


def unscalable_nodes(
    graph: Graph, sizes: Sizes, forced: Set[int], rounded: Iterable[Value]
) -> set[int]:
    """Those where a large constant meets values that its scale would wipe out, and those that its
    size then reaches. On a `forced` node the constant becomes an infinity, which only a constant
    that is itself the operand is left to do: a product may be data, which a scale does help.
    No scale helps the inputs that are `rounded` before any node can scale them, either."""
    size, large, found = sizes.magnitude, set[Value](), set[int]()
    spoilt = {value for value in rounded if size(value) > _HALF.largest}
    for node in graph.nodes:
        operands = float_inputs(node)
        constants = [v for v in operands if v.data is not None and size(v) > _HALF.largest]
        carriers = [*constants, *large.intersection(operands)]
        peaks = list(map(size, constants if node.index in forced else carriers))
        if isinstance(node.op, movement.Pad) and _HALF.largest < abs(node.op.value) < math.inf:
            peaks.append(abs(node.op.value))
        data = (v for v in operands if v.data is None or v.data.size > 1)
        least = min((sizes.typical.get(v, math.inf) for v in data), default=math.inf)
        meets = _needs_one_scale(node.op) and max(peaks, default=0) > least * _SPAN
        huge = [v for v in node.outputs if sizes.probed.magnitude(v) > _HALF.largest]
        if meets or not spoilt.isdisjoint(operands):
            found.add(node.index)
            spoilt.update(huge)
        large.update(huge if carriers and _is_plain(node.op) else ())
    return found
