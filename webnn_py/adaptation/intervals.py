"""What follows of each value's range from the constants and the operators, with no run."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from operator import add, mul, sub
from typing import Any

import numpy as np

from webnn_py.evaluation.intervals import Interval, any_of, interval_of
from webnn_py.graph.data_types import DataType, NDArray
from webnn_py.graph.nodes import Graph, Node, Value
from webnn_py.legalization.rewriting import Bounds, Folding
from webnn_py.operators import activations, elementwise, indexing, movement, pooling, reductions
from webnn_py.operators.base import Operator
from webnn_py.operators.conversion import Cast
from webnn_py.operators.validation import data_operands

# Results of constants alone are worked out, up to this many elements.
_MAX_FOLDED = 1 << 20
_CORNERS: dict[type, Any] = {
    elementwise.Add: add,
    elementwise.Sub: sub,
    elementwise.Mul: mul,
    elementwise.Max: max,
    elementwise.Min: min,
}
_SUMS = reductions.ReduceSum, reductions.ReduceL1, reductions.ReduceSumSquare
# Besides those that select, `_from_operands` follows these. They keep numbers whole.
_WHOLE = (
    *(*_CORNERS, *_SUMS, Cast, elementwise.ToWhole, elementwise.SignedUnary, activations.Linear),
    *(reductions.CumulativeSum, reductions.ReduceProduct),
)
_RISING: dict[type, Any] = {
    elementwise.Log: np.log,
    elementwise.Exp: np.exp,
    elementwise.Sqrt: np.sqrt,
}
_FOLLOWED = *_WHOLE, *_RISING, elementwise.Div, elementwise.Pow, reductions.ReduceMean


class Intervals(dict[Value, Interval]):
    """It holds only the results that cannot wrap. Any other may be all that its type holds."""

    def __init__(self, graph: Graph, given: Mapping[Value, Interval], fold: Folding | None) -> None:
        super().__init__(given)
        self._makers = {value: node for node in graph.nodes for value in node.outputs}
        folded, arrays = _worth_folding(graph), dict[Value, NDArray]()
        for node in graph.nodes:
            info = node.output.type
            if fold and node in folded:
                arrays.update(zip(node.outputs, fold(node, arrays), strict=True))
                self.update((value, interval_of(arrays[value], info)) for value in node.outputs)
            elif ends := self._ends(node):
                is_whole = (node.op.selects or isinstance(node.op, _WHOLE)) and all(
                    self.of(value).is_whole for value in data_operands(node)
                )
                options = (x for x in vars(node.op).values() if isinstance(x, float))
                is_whole = is_whole and all(x.is_integer() for x in options)
                if found := _held(ends, is_whole, info):
                    self.update(dict.fromkeys(node.outputs, found))

    def of(self, value: Value) -> Interval:
        if value not in self and value.data is not None:
            self[value] = interval_of(value.data, value.descriptor.type)
        return self.get(value) or any_of(value.descriptor.type)

    def _ends(self, node: Node[Any]) -> Sequence[Any] | None:
        """Numbers between the least and the greatest of which all results lie."""
        op: Operator = node.op
        if op.result_range:
            return op.result_range
        if isinstance(op, reductions.ArgExtreme):
            return 0, node.input.shape[op.axis] - 1
        if not _is_followed(op):
            return None
        if divisor := self._divisor_of_remainder(node):
            (low, high, _), most = self.of(node.given_inputs[0]), max(map(abs, divisor[:2])) - 1
            return max(min(low, 0), -most), min(max(high, 0), most)
        spans = [self.of(value)[:2] for value in data_operands(node)]
        ends = _from_operands(node, spans)
        may_be_nan = isinstance(op, Cast) and node.input.type.is_float
        if ends and may_be_nan and node.output.type.is_integer:
            info = node.output.type  # The cast saturates, and gives 0 for NaN.
            return 0, *(int(min(max(end, info.min), info.max)) for end in ends)
        return ends

    def _divisor_of_remainder(self, node: Node[Any]) -> Interval | None:
        """Of integers x - x / y * y, whose terms are far larger than it."""
        if not isinstance(node.op, elementwise.Sub) or not node.output.type.is_integer:
            return None
        x, subtrahend = node.given_inputs
        multiple = self._makers.get(subtrahend)
        if multiple and isinstance(multiple.op, elementwise.Mul):
            for quotient, y in (multiple.given_inputs, multiple.given_inputs[::-1]):
                maker, divisor = self._makers.get(quotient), self.of(y)
                is_quotient = maker and isinstance(maker.op, elementwise.Div)
                if maker and is_quotient and maker.inputs == (x, y) and _excludes_zero(divisor[:2]):
                    return divisor
        return None


def _is_followed(op: Operator) -> bool:
    return op.selects or isinstance(op, _FOLLOWED)


def _excludes_zero(span: Sequence[Any]) -> bool:
    return bool(span[0] > 0 or span[1] < 0)


def _from_operands(node: Node[Any], spans: list[tuple[Any, Any]]) -> Sequence[Any] | None:
    op, (low, high), is_integer = node.op, spans[0], node.output.type.is_integer
    ends, size = [end for span in spans for end in span], max(-low, high)
    if type(op) in _CORNERS:
        return [_CORNERS[type(op)](a, b) for a, b in product(*spans)]
    if isinstance(op, elementwise.Div):
        if not _excludes_zero(spans[1]):
            return (-size if min(ends) < 0 else 0, size) if is_integer else None
        pairs = product(*spans)
        return [a // b + (a % b != 0 and a * b < 0) if is_integer else a / b for a, b in pairs]
    if isinstance(op, elementwise.Pow):
        is_tame = is_integer and spans[1][1] <= 64
        return _signed(low, max(size, 1) ** max(spans[1][1], 0)) if is_tame else None
    if isinstance(op, movement.Pad):
        return *ends, op.value
    if isinstance(op, movement.Triangular | pooling.MaxPool2d):
        return *ends, 0
    if type(op) in _RISING:
        with np.errstate(all="ignore"):
            return [float(_RISING[type(op)](end)) for end in ends]
    if isinstance(op, activations.Clamp | activations.Relu):
        least, most = op.bounds if isinstance(op, activations.Clamp) else (0, None)
        ends = ends if least is None else [max(end, least) for end in ends]
        return ends if most is None else [min(end, most) for end in ends]
    if op.selects or isinstance(op, Cast | reductions.ReduceMean):
        return ends if node.input.size else None
    if isinstance(op, activations.Linear):
        return [op.alpha * end + op.beta for end in ends]
    if isinstance(op, elementwise.ToWhole):
        return float(np.floor(low)), float(np.ceil(high))
    if isinstance(op, elementwise.Abs | elementwise.Neg):
        return (0, size) if isinstance(op, elementwise.Abs) else (-high, -low)
    is_running = isinstance(op, reductions.CumulativeSum)
    count = node.input.shape[op.axis] if is_running else op.count(node.input)
    if isinstance(op, reductions.ReduceProduct):
        is_tame = is_integer and (size <= 1 or count <= 64)
        return _signed(low, max(size, 1) ** count) if is_tame else None
    if isinstance(op, reductions.ReduceL1 | reductions.ReduceSumSquare):
        return 0, count * size * (1 if isinstance(op, reductions.ReduceL1) else size)
    return 0, count * low, count * high


def _signed(low: int, size: int) -> tuple[int, int]:
    return -size if low < 0 else 0, size


def _held(ends: Sequence[Any], is_whole: bool, info: DataType) -> Interval | None:
    """As the type holds such results, or None if they may wrap."""
    if any(end != end for end in ends):
        return None
    low, high = min(ends), max(ends)
    if info.is_integer:
        fits = info.min <= low and high <= info.max
        return Interval(int(low), int(high), True) if fits else None
    if not info.is_float:
        return None
    with np.errstate(over="ignore"):
        low, high = np.array([low, high], float).astype(info.dtype).astype(float).tolist()
    return Interval(low, high, is_whole and math.isfinite(high - low))


def _worth_folding(graph: Graph) -> set[Node[Any]]:
    """The small nodes of constants alone, without those that only prepare weights."""
    fixed, small = set(graph.constants), set[Node[Any]]()
    for node in graph.nodes:
        if fixed.issuperset(node.given_inputs) and node.output.size <= _MAX_FOLDED:
            fixed.update(node.outputs)
            small.add(node)
    wanted, found = set[Value](), set[Node[Any]]()
    for node in reversed(graph.nodes):
        is_wide = node.output.type.is_integer and node.output.type.bits >= 32
        if node in small and (is_wide or not wanted.isdisjoint(node.outputs)):
            found.add(node)
        if node in found or (node not in small and _is_followed(node.op)):
            wanted.update(node.given_inputs)
    return found


def integer_bounds(
    graph: Graph, given: Bounds, fold: Folding | None = None
) -> dict[Value, tuple[int, int]]:
    """For each integer that cannot wrap, when the graph's inputs are within the given bounds."""
    found = Intervals(graph, {value: Interval(*ends, True) for value, ends in given.items()}, fold)
    return {value: x[:2] for value, x in found.items() if value.descriptor.type.is_integer}


def index_values(graph: Graph) -> set[Value]:
    """The integers that serve only as indices. On their way there, the higher bits of a number
    never reach the lower ones, so every index that is in range comes out the same in 32 bits."""
    otherwise, found = set(graph.outputs.values()), set[Value]()
    # A cast from floats saturates, so a clamp after it gives the same in 32 bits too.
    casts = (node for node in graph.nodes if isinstance(node.op, Cast))
    saturated = {node.outputs[0] for node in casts if node.input.type.is_float}
    for node in reversed(graph.nodes):
        keeps_bits = node.op.is_modular or isinstance(node.op, Cast | elementwise.Neg)
        is_wide = node.output.type.is_integer and node.output.type.bits >= 32
        is_passing = keeps_bits and is_wide and otherwise.isdisjoint(node.outputs)
        found.update(node.outputs if is_passing else ())
        passed = data_operands(node) if is_passing else []
        if isinstance(node.op, activations.Clamp) and node.inputs[0] in saturated:
            is_within = all(end is not None and abs(end) < 2**31 for end in node.op.bounds)
            passed = node.given_inputs if is_within else []
        for place, value in enumerate(node.given_inputs):
            if value not in passed and not (place == 1 and isinstance(node.op, indexing.Indexed)):
                otherwise.add(value)
    inputs = (value for value in graph.inputs.values() if value.descriptor.type.is_integer)
    return found | (set(inputs) - otherwise)
