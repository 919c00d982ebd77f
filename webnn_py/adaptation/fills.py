"""Holding a masked value as two: its ordinary scores, and which huge constant each element has.

A fill is a huge constant that is added to some elements or selected for them. float16 cannot hold
a fill and a score in one number, but it can hold the score beside a small code for the fill.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from webnn_py.adaptation.intervals import Intervals
from webnn_py.builder import MLOperand
from webnn_py.evaluation.ranges import HEADROOM, Ranges
from webnn_py.evaluation.subjects import folded
from webnn_py.graph.nodes import Node, Value, folded_constant
from webnn_py.legalization.rewriting import Rewriter
from webnn_py.operators import activations, elementwise, movement
from webnn_py.operators.base import Operator
from webnn_py.operators.conversion import Cast
from webnn_py.operators.validation import data_operands

# From here float16 keeps none of the fraction of a score that is added to a constant.
LARGE = 4096
_MAX_FILLS = 32
_MAX_FOLDED = 4096


class Filled(NamedTuple):
    """The value is `scores + fills[codes]`. Both broadcast to its shape; absent scores are 0."""

    codes: MLOperand
    # For each code that can occur. The fill of an ordinary element is 0.
    fills: Mapping[int, float]
    scores: MLOperand | None = None
    # No score is larger. It is known without a run unless `is_measured`.
    reach: float = 0
    is_measured: bool = False
    # Whether an element may have both a fill and a score.
    overlaps: bool = False
    # The nodes that the fills have passed through.
    path: tuple[Node[Any], ...] = ()

    @property
    def levels(self) -> list[float]:
        return _levels([self])


def _levels(parts: Iterable[Filled]) -> list[float]:
    return sorted({0.0, *(fill for part in parts for fill in part.fills.values())}, key=abs)


def _constants(node: Node[Any]) -> list[Value]:
    arrays = list(map(np.asarray, folded(node, {})))
    if len(arrays) == 1:
        return [folded_constant(node, arrays[0])]
    return [replace(value, data=x) for value, x in zip(node.outputs, arrays, strict=True)]


class FillBuilder(Rewriter):
    """It folds what depends on constants alone, and makes each small node of a mask once."""

    def __init__(self) -> None:
        super().__init__()
        self._made: dict[tuple[Any, ...], list[MLOperand]] = {}
        self._numbers: dict[tuple[float, ...] | float, MLOperand] = {}

    def _many(self, op: Operator, label: str, *operands: MLOperand | None) -> list[MLOperand]:
        key = repr(op), *(x and self.value(x) for x in operands)
        if key not in self._made:
            self._made[key] = super()._many(op, label, *operands)
            node = self._nodes[-1]
            most = max(_MAX_FOLDED, *(value.descriptor.size for value in node.given_inputs))
            is_known = all(value.data is not None for value in node.given_inputs)
            if is_known and node.output.size <= most:
                self._made[key] = list(map(self.operand, _constants(node)))
        return self._made[key]

    def numbers(self, x: tuple[float, ...] | float) -> MLOperand:
        if x not in self._numbers:
            self._numbers[x] = self.constant(np.array(x, np.float32))
        return self._numbers[x]

    def drained(self) -> list[Node[Any]]:
        """The nodes made since the last call."""
        nodes, self._nodes = self._nodes, []
        return nodes

    def computed(self, op: Operator, *numbers: float) -> float:
        result = self.data(self.apply(op, *map(self.numbers, numbers))[0])
        assert result is not None
        return float(result) + 0.0

    def expanded(self, x: MLOperand, shape: Sequence[int]) -> MLOperand:
        return x if x.shape == tuple(shape) else self.expand(x, shape)

    def looked_up(self, codes: MLOperand, table: Mapping[int, float]) -> MLOperand:
        if all(code == entry for code, entry in table.items()):
            return codes
        entries = tuple(table.get(code, 0) for code in range(max(table) + 1))
        return self.gather(self.numbers(entries), self.cast(codes, "int32"))

    def ranked(self, x: Filled, levels: Sequence[float]) -> Filled:
        """With each fill's place in `levels` as its code."""
        places = {code: levels.index(fill) for code, fill in x.fills.items()}
        fills = {place: levels[place] for place in places.values()}
        return x._replace(codes=self.looked_up(x.codes, places), fills=fills)


class Splitter:
    """Follows the fills through a float32 graph, as far as their meaning is sure."""

    def __init__(self, b: FillBuilder, intervals: Intervals, ranges: Ranges) -> None:
        self._b, self._intervals, self._ranges = b, intervals, ranges
        self._filled: dict[Value, Filled | None] = {}

    def of(self, value: Value) -> Filled | None:
        if value not in self._filled and value.data is not None:
            self._filled[value] = self._constant(value)
        return self._filled.get(value)

    def add_input(self, value: Value, fill: float) -> None:
        """One whose elements are each 0 or the fill."""
        b = self._b
        is_filled = b.lesser(b.operand(value), b.numbers(-LARGE))
        self._filled[value] = Filled(b.cast(is_filled, "float32"), {0: 0.0, 1: fill})

    def number(self, value: Value) -> float | None:
        """The one number that all its elements are."""
        low, high, _ = self._intervals.of(value)
        return float(low) if low == high else None

    def follow(self, node: Node[Any]) -> None:
        if node.output.data_type != "float32" or not node.output.size:
            return
        self._b.label = node.label
        for value, y in zip(node.outputs, self._results(node), strict=False):
            fills = y.fills.values()
            if len(fills) <= _MAX_FILLS and not any(map(math.isnan, fills)):
                parts = filter(None, map(self._filled.get, node.given_inputs))
                path = dict.fromkeys([*(n for part in parts for n in part.path), node])
                self._filled[value] = y._replace(path=tuple(path))

    def _constant(self, value: Value) -> Filled | None:
        low, high, _ = self._intervals.of(value)
        if value.descriptor.data_type != "float32" or max(-low, high) < LARGE:
            return None
        assert value.data is not None
        is_fill = np.abs(value.data) >= LARGE
        scores = np.where(is_fill, 0, value.data)
        fills = np.unique(np.where(is_fill, value.data, 0)).tolist()
        if len(fills) > _MAX_FILLS or np.isnan(scores).any():
            return None
        # Nodes make its parts, and are folded, since the constant may be another at another size.
        b, levels = self._b, sorted({0.0, *fills}, key=abs)
        x, codes = b.operand(value), b.numbers(0)
        for code, level in enumerate(levels[1:], 1):
            codes = b.where(b.equal(x, b.numbers(level)), b.numbers(code), codes)
        return Filled(
            codes,
            {levels.index(fill): fill for fill in fills},
            b.where(b.equal(codes, b.numbers(0)), x, b.numbers(0)) if scores.any() else None,
            float(np.abs(scores).max()),
        )

    def _or_plain(self, value: Value) -> Filled:
        if found := self.of(value):
            return found
        low, high, _ = self._intervals.of(value)
        plain = Filled(self._b.numbers(0), {0: 0.0})
        # A file's constant, such as the mask of a window, may be all zeros at short lengths only.
        may_grow = value.data is not None and value.data.size > 1 and value.origin
        if (reach := max(-low, high)) == 0 and not may_grow:
            return plain
        is_measured = reach >= LARGE
        reach = HEADROOM * self._ranges.magnitude(value) if is_measured else reach
        return plain._replace(scores=self._b.operand(value), reach=reach, is_measured=is_measured)

    def _results(self, node: Node[Any]) -> Sequence[Filled]:
        op, values = node.op, data_operands(node)
        if isinstance(op, activations.Linear) and not self.of(values[0]):
            return self._switched(node)
        followed = elementwise.Binary, elementwise.Neg, Cast, activations.Linear, activations.Clamp
        if not (op.moves or isinstance(op, followed)):
            return []
        pads = isinstance(op, movement.Pad) and op.mode == "constant" and abs(op.value) >= LARGE
        padding = float(node.op.value) if pads else 0.0
        if not pads and not any(map(self.of, values)):
            return []
        parts = list(map(self._or_plain, values))
        if isinstance(op, Cast | movement.Identity | movement.Expand):
            return parts
        if op.moves:
            return self._moved(node, parts, padding)
        is_choice = isinstance(op, elementwise.Min | elementwise.Max)
        has_scores = any(part.scores for part in parts)
        if isinstance(op, elementwise.Add | elementwise.Sub) or (is_choice and not has_scores):
            return self._combined(op, *parts)
        if isinstance(op, elementwise.Neg | activations.Linear):
            factor, shift = (op.alpha, op.beta) if isinstance(op, activations.Linear) else (-1, 0)
            y = self._scaled(parts[0], elementwise.Mul(), factor)
            if shift:
                addend = self._or_plain(self._b.value(self._b.numbers(shift)))
                return self._combined(elementwise.Add(), y, addend)
            return [y]
        if isinstance(op, activations.Clamp):
            low, high = op.bounds
            is_open = high is None or high > parts[0].reach
            return self._bounded(parts[0], low) if is_open else []
        pairs = zip(parts, reversed(values), strict=True)
        for x, other in list(pairs)[: 1 if isinstance(op, elementwise.Div) else 2]:
            if any(x.fills.values()) and (found := self._beside(op, x, other)):
                return found
        return []

    def _beside(self, op: Operator, x: Filled, other: Value) -> Sequence[Filled]:
        number = self.number(other)
        if isinstance(op, elementwise.Max):
            return self._bounded(x, number)
        if isinstance(op, elementwise.Mul | elementwise.Div) and number:
            return [self._scaled(x, op, number)]
        if isinstance(op, elementwise.Mul | elementwise.Div) and other.descriptor.size == 1:
            return self._tempered(x, op, other) or self._switched_off(x, op, other)
        return self._switched_off(x, op, other)

    def _tempered(self, x: Filled, op: Operator, other: Value) -> Sequence[Filled]:
        """By one number that is not constant. If it stays positive, the fills keep their order."""
        ends = self._ranges.get(other, (0, 0))
        least, most = sorted(self._b.computed(op, 1, end) for end in ends)
        if min(ends) <= 0 or least * abs(x.levels[1]) < LARGE * HEADROOM:
            return []
        scores = x.scores and self._b.apply(op, x.scores, self._b.operand(other))[0]
        return [self._scaled(x, elementwise.Mul(), most)._replace(scores=scores, is_measured=True)]

    def _switched_off(self, x: Filled, op: Operator, other: Value) -> Sequence[Filled]:
        b, is_finite = self._b, all(map(math.isfinite, x.fills.values()))
        if not (isinstance(op, elementwise.Mul) and is_finite and (sign := self._switch(other))):
            return []
        x, switch = b.ranked(x, x.levels), b.operand(other)
        codes = switch if sign > 0 else b.neg(switch)
        known = b.data(x.codes)
        is_one = known is not None and (known == 1).all()
        return [
            x._replace(
                codes=codes if is_one else b.mul(x.codes, codes),
                fills={**{code: sign * fill for code, fill in x.fills.items()}, 0: 0.0},
                scores=x.scores and b.mul(x.scores, switch),
            )
        ]

    def _switch(self, value: Value) -> int:
        """1 or -1, if each element is that number or 0; and otherwise 0."""
        low, high, is_whole = self._intervals.of(value)
        return 0 if not is_whole else 1 if 0 <= low <= high <= 1 else -(-1 <= low <= high <= 0)

    def _switched(self, node: Node[Any]) -> Sequence[Filled]:
        b, (value,) = self._b, node.given_inputs
        if abs(node.op.alpha) < LARGE or not (sign := self._switch(value)):
            return []
        fills = {code: b.computed(node.op, sign * code) for code in (0, 1)}
        codes = b.operand(value) if sign > 0 else b.neg(b.operand(value))
        return [Filled(codes, fills)] if 0 in fills.values() else []

    def _scaled(self, x: Filled, op: Operator, number: float) -> Filled:
        b = self._b
        return x._replace(
            fills={code: b.computed(op, fill, number) for code, fill in x.fills.items()},
            scores=x.scores and b.apply(op, x.scores, b.numbers(number))[0],
            reach=abs(b.computed(op, x.reach, number)),
        )

    def _bounded(self, x: Filled, low: float | None) -> Sequence[Filled]:
        """From below, by a number so huge that no score shows beside it."""
        if low is None or low >= 0 or not hides(low, x.reach) or max(x.fills.values()) > 0:
            return []
        return [x._replace(fills={code: max(fill, low) for code, fill in x.fills.items()})]

    def _combined(self, op: Operator, x: Filled, y: Filled) -> Sequence[Filled]:
        """Each pair of fills gets a code. Only a sum or a difference may have scores."""
        b, sign = self._b, 1 if isinstance(op, elementwise.Add) else -1
        may_cancel = any(p * q * sign < 0 for p, q in product(x.fills.values(), y.fills.values()))
        if may_cancel and (x.scores or y.scores):  # Rounding would have taken the scores.
            return []
        step = max(y.fills) + 1 if len(y.fills) > 1 else 0
        codes = y.codes if len(x.fills) == 1 else x.codes
        if len(x.fills) > 1 and step:
            x, y = b.ranked(x, x.levels), b.ranked(y, y.levels)
            step = max(y.fills) + 1
            codes = b.add(b.mul(x.codes, b.numbers(step)), y.codes)
        fills = {
            (i if not step else j if len(x.fills) == 1 else i * step + j): b.computed(op, p, q)
            for (i, p), (j, q) in product(x.fills.items(), y.fills.items())
        }
        if len(fills) == 1:
            codes, fills = b.numbers(0), {0: next(iter(fills.values()))}
        scores = x.scores or (y.scores and (y.scores if sign > 0 else b.neg(y.scores)))
        scores = b.apply(op, x.scores, y.scores)[0] if x.scores and y.scores else scores
        is_measured = x.is_measured or y.is_measured
        return [Filled(codes, fills, scores, x.reach + y.reach, is_measured, bool(scores))]

    def _moved(self, node: Node[Any], parts: list[Filled], padding: float) -> Sequence[Filled]:
        b, op, values = self._b, node.op, data_operands(node)
        levels = sorted({padding, *_levels(parts)}, key=abs)
        parts = [b.ranked(part, levels) for part in parts]
        fills = {code: fill for part in parts for code, fill in part.fills.items()}
        if isinstance(op, movement.Pad | movement.Triangular):
            fills[levels.index(padding)] = padding

        def moved(operands: Iterable[MLOperand], filler: float) -> list[MLOperand]:
            pairs = zip(values, operands, strict=True)
            broadcasts = isinstance(op, elementwise.Where)
            new = {v: x if broadcasts else b.expanded(x, v.descriptor.shape) for v, x in pairs}
            options = {"value": filler} if isinstance(op, movement.Pad) else {}
            return b.apply(op, *(new.get(v) or b.operand(v) for v in node.given_inputs), **options)

        filler = 0.0 if padding or not isinstance(op, movement.Pad) else op.value
        codes = moved((part.codes for part in parts), float(levels.index(padding)))
        scores: Sequence[MLOperand | None] = [None] * len(codes)
        if filler or any(part.scores for part in parts):
            scores = moved((part.scores or b.numbers(0) for part in parts), filler)
        reach = max(abs(filler), *(part.reach for part in parts))
        traits = any(part.is_measured for part in parts), any(part.overlaps for part in parts)
        return [Filled(c, fills, s, reach, *traits) for c, s in zip(codes, scores, strict=True)]


def step_at(fill: float) -> float:
    """The gap between neighbouring float32 numbers of that size."""
    return math.ldexp(1, math.frexp(fill)[1] - 24) if math.isfinite(fill) else math.inf


def hides(fill: float, reach: float) -> bool:
    """Whether float32 rounds each score away when it is added to the fill."""
    return reach < step_at(fill) / 2
