"""Logarithms that are computed without their operand, for which float16 has too little range."""

import math
from collections.abc import Sequence, Set
from dataclasses import dataclass
from typing import Any

from webnn_py.adaptation.changes import Change, place_of
from webnn_py.adaptation.fills import FillBuilder
from webnn_py.adaptation.needs import NeedsOf
from webnn_py.adaptation.plans import PlanStage
from webnn_py.adaptation.scaling import power_of
from webnn_py.builder import MLOperand
from webnn_py.graph.nodes import Graph, Node, Value
from webnn_py.graph.rewriting import Piece, rewrite
from webnn_py.operators import elementwise, reductions
from webnn_py.operators.activations import Clamp, Relu, Sigmoid, Softmax
from webnn_py.operators.conversion import Cast
from webnn_py.operators.elementwise import Add, Div, Exp, Max, Min, Mul, Pow, Reciprocal, Sqrt
from webnn_py.operators.movement import Expand, Identity, Pad, Reshape, Triangular
from webnn_py.operators.reductions import ReduceLogSum, ReduceMax, ReduceMin, ReduceSum
from webnn_py.operators.validation import data_operands

# float32 rounds a number with a lower logarithm to 0, and so has minus infinity for it.
_UNDERFLOW = -150 * math.log(2)
_FAR_BELOW = -128
_NEVER_NEGATIVE = elementwise.Abs, Relu, Sqrt, reductions.ReduceL2, reductions.ReduceSumSquare
_KEEP_SIGNS = Add, Div, Cast, Pow, reductions.ReduceMean, ReduceSum


@dataclass(frozen=True)
class StabilizeLogarithms:
    """A step."""

    needs: NeedsOf
    is_thorough: bool = False

    def __call__(self, stage: PlanStage) -> PlanStage:
        narrow = self.needs(stage.original).narrow
        return stage.after(*with_stable_logarithms(stage.graph, narrow, self.is_thorough))


def with_stable_logarithms(
    graph: Graph, places: Set[int], is_thorough: bool
) -> tuple[Graph, list[Change]]:
    """Of a softmax, a sigmoid or an exponential; if `is_thorough`, also of a square, and of what
    an epsilon keeps from 0. Each node on the way gets a twin with its origin, which works on
    logarithms. The node itself stays if something else reads it."""
    logs = {n.index for n in graph.nodes if n.op.is_logarithm and n.origin.place in places}
    twins, changes = _Twins(is_thorough), list[Change]()
    reason = "its operand has a wider range than float16"

    def step(node: Node[Any]) -> Piece | list[Node[Any]]:
        twins.b.label = node.label
        if node.index in logs and (y := twins.logarithm(node)):
            words = "joined with what makes its operand, as one stable function"
            changes.append(Change("operator", node.op.name, words, reason, place_of(node)))
            result = twins.b.value(twins.b.stand_for(y, node.outputs[0].origin))
            return Piece(twins.b.drained(), [result])
        twins.follow(node)
        return [*twins.b.drained(), node]

    stable = rewrite(graph, step) if logs else graph
    return stable if changes else graph, changes


class _Twins:
    """The logarithms of values that cannot be negative."""

    def __init__(self, is_thorough: bool) -> None:
        self.b, self._is_thorough = FillBuilder(), is_thorough
        self._logs: dict[Value, MLOperand] = {}
        self._makers: dict[Value, Node[Any]] = {}
        self._unsigned: set[Value] = set()

    def logarithm(self, node: Node[Any]) -> MLOperand | None:
        b, (x,) = self.b, node.given_inputs
        if not (y := self._logs.get(x)):
            return None
        if isinstance(node.op, ReduceLogSum):
            y = self._summed(node, y)
        elif _epsilon(self._makers[x]):
            return b.identity(y)
        # The clamp keeps a mask's huge numbers from the comparison.
        y = b.clamp(y, min_value=_FAR_BELOW)
        return b.where(b.lesser(y, b.numbers(_UNDERFLOW)), b.numbers(-math.inf), y)

    def follow(self, node: Node[Any]) -> None:
        self._makers.update(dict.fromkeys(node.outputs, node))
        if self._is_thorough and self._is_unsigned(node):
            self._unsigned.update(node.outputs)
        is_constant = all(value.data is not None for value in node.given_inputs)
        if node.output.data_type == "float32" and node.output.size and not is_constant:
            found = self._started(node) or self._passed(node)
            results = [found] if isinstance(found, MLOperand) else found or ()
            self._logs.update(zip(node.outputs, results, strict=False))

    def _started(self, node: Node[Any]) -> MLOperand | None:
        b, op, first = self.b, node.op, node.given_inputs[0]
        x = b.operand(first)
        if isinstance(op, Exp):
            return x
        if isinstance(op, Softmax):
            return b.log_softmax(x, op.axis)
        if isinstance(op, Sigmoid):
            return b.neg(b.softplus(b.neg(x)))
        if isinstance(op, Div | Mul) and (y := self._written_softmax(node)):
            return y
        if not self._is_thorough or not self._logs.keys().isdisjoint(node.inputs):
            return None
        if _is_square(node):
            return b.times(b.log(b.abs(x)), 2)
        plain = [value for value in node.given_inputs if value.data is None]
        if len(plain) != 1 or not _epsilon(node):
            return None
        x, is_unsigned = b.operand(plain[0]), plain[0] in self._unsigned
        if isinstance(op, Add) and not is_unsigned:
            return None
        return self._applied(node, {plain[0]: b.log(x if is_unsigned else b.relu(x))})[0]

    def _is_unsigned(self, node: Node[Any]) -> bool:
        op = node.op
        if isinstance(op, _NEVER_NEGATIVE) or _is_square(node):
            return True
        keeps = op.selects or op.multiplies or isinstance(op, _KEEP_SIGNS)
        options = (getattr(op, name, None) or 0 for name in ("alpha", "beta", "value", "max_value"))
        operands = (v in self._unsigned or _least(v) >= 0 for v in data_operands(node))
        return keeps and min(options) >= 0 and all(operands)

    def _passed(self, node: Node[Any]) -> Sequence[MLOperand]:
        values = data_operands(node)[: 1 if isinstance(node.op, Pow) else None]
        known = {value: self._logs[value] for value in values if value in self._logs}
        is_sure = known and all(v in known or _least(v) >= 0 for v in values)
        return self._applied(node, known) if is_sure else ()

    def _applied(self, node: Node[Any], known: dict[Value, MLOperand]) -> Sequence[MLOperand]:
        """What the node does to numbers, done to their logarithms. The others are constants."""
        b, op, data = self.b, node.op, data_operands(node)

        def operands() -> list[MLOperand]:
            return [
                known.get(v) or (b.log(b.operand(v)) if v in data else b.operand(v))
                for v in node.given_inputs
            ]

        if isinstance(op, Cast):
            return operands()
        if isinstance(op, Pad):
            return b.apply(op, *operands(), value=_log(op.value)) if op.value >= 0 else ()
        if isinstance(op, Clamp):
            low, high = (bound if bound is None else _log(bound) for bound in op.bounds)
            is_sure = (op.bounds[1] or 0) >= 0
            return b.apply(op, *operands(), min_value=low, max_value=high) if is_sure else ()
        if isinstance(op, Max | Min | ReduceMax | ReduceMin) or op.moves:
            return () if isinstance(op, Triangular) else b.apply(op, *operands())
        if isinstance(op, ReduceSum):
            return [self._summed(node, *operands())]
        if isinstance(op, Mul | Div):
            return [(b.add if isinstance(op, Mul) else b.sub)(*operands())]
        if isinstance(op, Sqrt | Pow) and (power := power_of(node)):
            keeps_shape = node.input == node.output
            return [b.times(known[node.given_inputs[0]], power)] if keeps_shape else ()
        if isinstance(op, Add):
            more, less = b.max(*operands()), b.min(*operands())
            # Two infinities must not meet in the difference.
            return [b.add(more, b.softplus(b.sub(less, b.clamp(more, min_value=_FAR_BELOW))))]
        return ()

    def _summed(self, node: Node[Any], x: MLOperand) -> MLOperand:
        op = node.op
        return self.b.reduce_log_sum_exp(x, axes=op.axes, keep_dimensions=op.keep_dimensions)

    def _written_softmax(self, node: Node[Any]) -> MLOperand | None:
        """Weights over their own sum, or times its reciprocal."""
        first, second = node.given_inputs
        if isinstance(node.op, Div):
            return self._share(first, second)
        for weights, factor in ((first, second), (second, first)):
            if inverse := self._makers.get(factor):
                one = inverse.given_inputs[0].data
                is_one = isinstance(inverse.op, Div) and one is not None and (one == 1).all()
                if is_one or isinstance(inverse.op, Reciprocal):
                    return self._share(weights, inverse.given_inputs[-1])
        return None

    def _share(self, weights: Value, total: Value) -> MLOperand | None:
        maker, shapes = self._makers.get(total), [total.descriptor.shape]
        while maker and isinstance(maker.op, Expand | Identity | Reshape):
            shapes = [*shapes, maker.input.shape] if isinstance(maker.op, Expand) else shapes
            maker = self._makers.get(maker.given_inputs[0])
        if not (maker and isinstance(maker.op, ReduceSum) and maker.inputs == (weights,)):
            return None
        axes, shape = maker.op.reduced_axes(maker.input), maker.input.shape
        kept = tuple(1 if axis in axes else size for axis, size in enumerate(shape))
        *wide, own = ((1,) * (len(shape) - len(s)) + s for s in shapes)
        if own != kept or any(s != shape for s in wide):
            return None
        scores = self._logs.get(weights) or self._masked(weights)
        return scores and self.b.log_softmax(scores, *axes)

    def _masked(self, weights: Value) -> MLOperand | None:
        """Exponentials times a mask."""
        b, maker = self.b, self._makers.get(weights)
        if not (maker and isinstance(maker.op, Mul)) or self._logs.keys().isdisjoint(maker.inputs):
            return None
        return b.add(*(self._logs.get(v) or b.log(b.operand(v)) for v in maker.given_inputs))


def _log(number: float) -> float:
    return math.log(number) if number > 0 else -math.inf


def _least(value: Value) -> float:
    """NaN unless it is a constant."""
    if value.data is None:
        return math.nan
    return float(value.data.min()) if value.data.size else math.inf


def _is_square(node: Node[Any]) -> bool:
    if isinstance(node.op, Mul):
        return node.inputs[0] is node.inputs[1]
    return isinstance(node.op, Pow) and power_of(node) == 2 and node.input == node.output


def _epsilon(node: Node[Any]) -> float:
    """The positive number that the node adds, or bounds its operand with from below; or 0."""
    if isinstance(node.op, Clamp):
        return max(0.0, node.op.bounds[0] or 0.0)
    numbers = map(_least, node.given_inputs) if isinstance(node.op, Add | Max) else ()
    return next((number for number in numbers if number > 0), 0.0)
