"""Masks: huge constants that the graph takes where only their order counts, such as a softmax."""

import math
from collections import defaultdict
from collections.abc import Set
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

from webnn_py.adaptation.changes import Change, place_of
from webnn_py.adaptation.fills import LARGE, FillBuilder, Filled, Splitter, hides, step_at
from webnn_py.adaptation.intervals import Intervals
from webnn_py.builder import MLOperand
from webnn_py.evaluation.domain import Box
from webnn_py.evaluation.intervals import Interval
from webnn_py.evaluation.ranges import HEADROOM, Ranges
from webnn_py.evaluation.subjects import folded
from webnn_py.evaluation.words import number
from webnn_py.graph.data_types import DATA_TYPES
from webnn_py.graph.nodes import NO_ORIGIN, Graph, Node, Value
from webnn_py.graph.rewriting import rewrite
from webnn_py.operators.activations import Linear, Sigmoid, Softmax
from webnn_py.operators.elementwise import Exp, Mul, Relation, Sub
from webnn_py.operators.movement import Identity
from webnn_py.operators.pooling import MaxPool2d
from webnn_py.operators.reductions import ArgMax, ReduceLogSumExp, ReduceMax

_HALF = DATA_TYPES["float16"]
# What a masked score becomes. It has its headroom in float16.
MASK = -16_000
# The exponential of this much less is nothing, even in float32.
_GAP = 110
# A fill keeps the scores that are added to it if float32 rounds them to no coarser steps.
_FINE_STEP = 2**-7
_Largest = ReduceMax | ReduceLogSumExp | MaxPool2d


class Masking(NamedTuple):
    graph: Graph
    changes: list[Change]
    # Whether some input may mask a whole row, where float16 would give NaN or lose the scores.
    is_urgent: bool


def with_masks(graph: Graph, half: Set[int], ranges: Ranges, box: Box) -> Masking:
    """Each reader of a mask gets the same result from numbers that float16 holds, also where a
    whole row is masked. Any other reader of the same constant still gets that constant."""
    switches = (name for name, x in box.items() if x.is_whole and 0 <= x.low <= x.high <= 1)
    given = {graph.inputs[name]: Interval(0, 1, True) for name in switches}
    masker = _Masker(graph, Intervals(graph, given, folded), ranges, half)
    nodes = []
    for name, (low, high, is_whole) in box.items():
        value = graph.inputs[name]
        if value.descriptor.data_type == "float32" and is_whole and low < -LARGE and high == 0:
            nodes += masker.with_input(value, low)
    masked = rewrite(graph, masker.rewritten, before=nodes)
    if not masker.sources:
        return Masking(graph, [], False)
    reason = "it only has to be huge where it goes, and float16 has no room for it beside a score"
    changes = [
        Change("mask", "", f"a constant of magnitude {number(size)} was replaced", reason, place)
        for place, size in masker.sources.items()
    ]
    return Masking(masked, changes, masker.is_urgent)


class _Masker:
    def __init__(self, graph: Graph, intervals: Intervals, ranges: Ranges, half: Set[int]) -> None:
        self._b, self._half, self._ranges = FillBuilder(), half, ranges
        self._splitter = Splitter(self._b, intervals, ranges)
        self._makers = {value: node for node in graph.nodes for value in node.outputs}
        # None stands for the graph's outputs.
        self._readers: dict[Value, list[Node[Any] | None]] = defaultdict(list)
        for node in (*graph.nodes, None):
            for value in node.given_inputs if node else graph.outputs.values():
                self._readers[value].append(node)
        self.sources, self.is_urgent = dict[str, float](), False

    def with_input(self, value: Value, fill: float) -> list[Node[Any]]:
        """An input that is a mask already."""
        origin = next((reader.origin for reader in self._readers[value] if reader), NO_ORIGIN)
        self._splitter.add_input(value, fill)
        return [replace(node, origin=origin) for node in self._b.drained()]

    def rewritten(self, node: Node[Any]) -> list[Node[Any]]:
        b = self._b
        for value in node.given_inputs[: 2 if isinstance(node.op, Relation) else 1]:
            if (x := self._wanted(node, value)) and (result := self._read(node, value, x)):
                self.sources[place_of(x.path[0] if x.path else node)] = self._size(x)
                return [*b.drained(), replace(node, op=result[0], inputs=result[1:])]
        self._splitter.follow(node)
        return [*b.drained(), node]

    def _wanted(self, node: Node[Any], value: Value) -> Filled | None:
        is_reader = isinstance(
            node.op, Softmax | ArgMax | Sub | Exp | Sigmoid | Relation | _Largest
        )
        if not is_reader or not (x := self._splitter.of(value)) or not node.output.size:
            return None
        is_half = any(other.index in self._half for other in (*x.path, node))
        has_fills = len(x.levels) > 1 and self._size(x) >= LARGE  # Infinities alone are no trouble.
        self._b.label = (x.path[-1] if x.path else node).label
        return x if is_half and has_fills else None

    def _size(self, x: Filled) -> float:
        """The largest finite number on the fills' way."""
        sizes = (self._ranges.magnitude(value) for node in x.path for value in node.given_inputs)
        return max([*sizes, *filter(math.isfinite, map(abs, x.levels))])

    def _read(self, node: Node[Any], value: Value, x: Filled) -> tuple[Any, ...] | None:
        """The operator and the inputs that stand for the node's."""
        b, op, levels = self._b, node.op, x.levels
        if isinstance(op, Relation):
            result = self._compared(node, value, x)
            return (Identity(), b.value(b.expanded(result, node.output.shape))) if result else None
        if any(high - low <= 2 * x.reach + _GAP for high, low in pairwise(levels)):
            return None
        shape = value.descriptor.shape
        if isinstance(op, _Largest):
            # A row that is masked whole gives the fill itself, so it stays. Selecting it is exact
            # enough, and spares the product of 0 and infinity.
            if len(levels) > 2 or -levels[1] < max(_HALF.largest, x.reach / _HALF.epsilon):
                return None
            is_plain = b.equal(b.ranked(x, levels).codes, b.numbers(0))
            selected = b.where(is_plain, x.scores or b.numbers(0), b.numbers(levels[1]))
            has_product = any(isinstance(other.op, Mul | Linear) for other in x.path)
            return (op, b.value(b.expanded(selected, shape))) if has_product else None
        if isinstance(op, Exp | Sigmoid):
            # What is added to every element is a threshold.
            if 0 not in x.fills.values() or levels[1] * HEADROOM > -_HALF.largest:
                return None
            is_plain = b.equal(b.ranked(x, levels).codes, b.numbers(0))
            hidden = b.where(is_plain, x.scores or b.numbers(0), b.numbers(MASK))
            return op, b.value(b.expanded(hidden, shape))
        axis = self._shifted_axis(node) if isinstance(op, Sub) else op.axis
        if axis is None or not (z := self._ordered(x, axis, len(shape))):
            return None
        z = b.expanded(z, shape)
        if isinstance(op, Sub):
            return op, b.value(z), b.value(b.reduce_max(z, axes=[axis], keep_dimensions=True))
        return op, b.value(z)

    def _shifted_axis(self, node: Node[Any]) -> int | None:
        """Of the first step of a written-out softmax: x - max(x), which goes only to exp."""
        x, largest = node.given_inputs
        maker = self._makers.get(largest)
        if not (maker and isinstance(maker.op, ReduceMax) and maker.inputs == (x,)):
            return None
        axes = maker.op.reduced_axes(x.descriptor)
        is_absorbed = all(
            n and (isinstance(n.op, Exp) or (isinstance(n.op, Softmax) and (n.op.axis,) == axes))
            for n in self._readers[node.outputs[0]]
        )
        return axes[0] if is_absorbed and len(axes) == 1 and maker.op.keep_dimensions else None

    def _ordered(self, x: Filled, axis: int, rank: int) -> MLOperand | None:
        """In each row only the elements with the highest fill count. They keep as much of their
        scores as float32 leaves of them beside that fill."""
        b, levels = self._b, x.levels
        ranks = b.ranked(x, levels).codes
        ranks = b.reshaped(ranks, (1,) * (rank - len(ranks.shape)) + ranks.shape)
        top = b.reduce_min(ranks, axes=[axis], keep_dimensions=True)
        may_fill_rows = (known := b.data(top)) is None or bool(known.any())
        may_overflow = HEADROOM * self._size(x) > _HALF.largest
        if not may_fill_rows and not may_overflow:
            return None
        self.is_urgent |= may_fill_rows and (may_overflow or x.overlaps)
        mask = b.numbers(MASK if x.reach + _GAP < -MASK else -math.inf)
        is_top = b.equal(ranks, top)
        others = b.where(is_top, b.numbers(0), mask) if may_fill_rows else mask
        if may_fill_rows and math.isinf(levels[-1]):
            is_infinite = b.equal(ranks, b.numbers(len(levels) - 1))
            others = b.where(is_infinite, b.numbers(-math.inf), others)
        if not (scores := x.scores):
            return b.where(is_top, b.numbers(0), mask) if not may_fill_rows else others
        shown = [level for level in levels[1:] if x.overlaps and not hides(level, x.reach)]
        for place, level in enumerate(shown if may_fill_rows else [], 1):
            step = step_at(level)
            if step > _FINE_STEP and x.reach / step < _HALF.largest:
                rounded = b.times(b.round_even(b.times(x.scores, 1 / step)), step)
                scores = b.where(b.equal(ranks, b.numbers(place)), rounded, scores)
        has_score = b.equal(ranks, b.numbers(0))
        if shown and may_fill_rows:
            has_score = b.equal(ranks, b.min(top, b.numbers(len(shown))))
        return b.where(has_score, scores, others)

    def _compared(self, node: Node[Any], value: Value, x: Filled) -> MLOperand | None:
        """A mask's own elements are often tested. No measured size may decide such a branch."""
        b, first = self._b, node.inputs[0] is value
        other = self._splitter.number(node.given_inputs[1 if first else 0])
        if other is None or x.is_measured or value.data is not None:
            return None
        if any(x.scores and level and abs(level - other) <= 2 * x.reach for level in x.levels):
            return None
        if x.scores and abs(other) > _HALF.largest:
            return None

        def in_order(*pair: Any) -> tuple[Any, ...]:
            return pair if first else pair[::-1]

        x = b.ranked(x, x.levels)
        table = {
            code: b.computed(node.op, *in_order(fill, other)) for code, fill in x.fills.items()
        }
        result = b.cast(b.looked_up(x.codes, table), "uint8")
        if not x.scores:
            return result
        plain = b.apply(node.op, *in_order(x.scores, b.numbers(other)))[0]
        return b.where(b.equal(x.codes, b.numbers(0)), plain, result)
