"""Whether a node, replayed on the baseline's inputs, is further off than rounding explains."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from webnn_py.devices.cpu import REFERENCE
from webnn_py.evaluation.measures import Difference, in_blocks, largest_finite
from webnn_py.evaluation.subjects import Live, Subject
from webnn_py.evaluation.terms import HOLDING_SUMS, terms_of
from webnn_py.graph.data_types import DATA_TYPES, DataType, NDArray
from webnn_py.graph.distance import ulp_distance
from webnn_py.graph.nodes import Node
from webnn_py.operators.tolerance import Tolerance, graph_tolerance

# The terms of an ordinary product of matrices add up to a few times its largest result.
_CANCELLATION = 64
# WPT has no tolerances for bfloat16, and its hundreds of ULP for a sum would pass any result in a
# type of 7 bits. A kernel that works in float32 rounds its result once, or twice if it adds a bias.
_BFLOAT16_ULP = 2


def ordinary_error(info: DataType) -> float:
    """One node's rounding stays below this share of its largest result."""
    return max(4 * info.epsilon, 1e-4) if info.is_float else 0


class Judge:
    """Judges one node on one device. `live` holds the baseline's values."""

    def __init__(self, node: Node[Any], live: Live, subject: Subject) -> None:
        self._node, self._inputs, self._stepper = node, node.arrays(live), subject.stepper
        self.precision = subject.precision(node)
        data_type = node.outputs[0].descriptor.data_type
        accumulator = self._stepper.accumulator(node)
        types = data_type, self._stepper.result_type(node, data_type), accumulator or data_type
        # The type that the tolerance counts in. Narrow operands alone do not widen it.
        self.unit = max((DATA_TYPES[name] for name in types), key=_coarseness)
        self.tolerance: Tolerance = graph_tolerance([node], self.unit.name)
        self._rounds_once = self.unit.name == "bfloat16" and self.unit.name not in types[::2]
        self._sums_in = self.unit
        if self._rounds_once:
            self._sums_in = DATA_TYPES[accumulator or "float32"]
        self._roundings = max(4, math.sqrt(self.tolerance.value))
        if self._rounds_once and self.tolerance.metric == "ULP":
            self.tolerance = Tolerance("ULP", min(self.tolerance.value, _BFLOAT16_ULP))

    @property
    def tolerance_text(self) -> str:
        metric, allowed = self.tolerance
        whose = "the" if self._rounds_once else "WPT's"
        return f"{whose} tolerance of {allowed:g} {metric} in {self.unit.name}"

    @property
    def _steps(self) -> float:
        return self.tolerance.value if self.tolerance.metric == "ULP" else 1

    @cached_property
    def _held_inputs(self) -> list[NDArray | None]:
        return [
            None if value is None or x is None else self._stepper.hold(self._node, value, x)
            for value, x in zip(self._node.inputs, self._inputs, strict=True)
        ]

    @cached_property
    def ideal(self) -> list[NDArray]:
        """What a faultless kernel gives, with inputs and results as the device holds them."""
        return self._results_of(self._held_inputs)

    def _results_of(self, inputs: Sequence[NDArray | None]) -> list[NDArray]:
        node = self._node
        results = REFERENCE.engine.compute(node, inputs)
        return [self._stepper.hold(node, v, x) for v, x in zip(node.outputs, results, strict=True)]

    def accepts(self, actual: Sequence[NDArray], expected: Sequence[NDArray]) -> bool:
        # Rounding the inputs is ordinary, however much the operator magnifies it.
        return (
            self._within(actual, expected, 0)
            or self._within(actual, self.ideal, 0)
            or self._within(actual, self.ideal, self._terms())
            or self._within_narrow_parts(actual[0])
        )

    def accepts_at_once(self, found: Difference, expected: Sequence[NDArray]) -> bool:
        """Whether the difference that was measured already shows that it `accepts`."""
        is_near = self.unit is self.precision and found.ulp <= self._steps
        is_finite = not found.infinities and not found.nans
        return is_near and is_finite and all(np.isfinite(x).all() for x in expected)

    def _within_narrow_parts(self, actual: NDArray) -> bool:
        """A unit that multiplies narrow factors into a wide sum may round like them the two parts
        of its result, which are the scaled product and the bias."""
        node, (*factors, bias) = self._node, self._held_inputs
        if not node.op.sums or self.precision is self.unit or len(factors) < 2:
            return False
        zeros = None if bias is None else np.zeros_like(bias)
        (product,), ideal = self._results_of([*factors, zeros]), self.ideal[0]
        allowed = self.precision.epsilon * (np.abs(product) + np.abs(ideal - product))
        rest = np.where(np.abs(actual - ideal) <= allowed, ideal, actual)
        return self._within([rest], [ideal], self._terms())

    def cancels(self) -> bool:
        """Whether it is a sum that comes to far less than its terms."""
        largest = largest_finite(self.ideal[0])
        return self._node.op.sums and bool(np.max(self._terms()) > _CANCELLATION * largest)

    def _terms(self) -> NDArray | float:
        """For a sum, the magnitude of its terms. For an operator that holds one, only what cancels
        of them, so that its other results keep WPT's tolerance."""
        node = self._node
        if not node.output.type.is_float or not (node.op.sums or isinstance(node.op, HOLDING_SUMS)):
            return 0
        terms: NDArray = np.minimum(terms_of(node, self._held_inputs), node.output.type.largest)
        return terms if node.op.sums else np.fmax(terms - np.abs(self.ideal[0], dtype=float), 0)

    def _within(
        self, actual: Sequence[NDArray], expected: Sequence[NDArray], terms: NDArray | float
    ) -> bool:
        pairs = zip(actual, expected, strict=True)
        return all(a is b or self._all_close(a, b, terms) for a, b in pairs)

    def _all_close(self, a: NDArray, b: NDArray, terms: NDArray | float) -> bool:
        size, blocks = self._size(b), in_blocks(a, b, np.broadcast_to(terms, a.shape))
        is_plain = size > 0 and a.dtype == b.dtype == np.float32
        for x, y, part in blocks:
            # Most elements are equal or plainly near, which leaves few to count steps in.
            is_open = ~(np.abs(x - y) < self.unit.epsilon * size) if is_plain else x != y
            at = np.flatnonzero(is_open)
            if at.size and not self._close(x[at], y[at], part[at], size).all():
                return False
        return True

    def _size(self, x: NDArray) -> float:
        if not self.unit.is_float:
            return 0
        # What is rounded before a bias is added may be as large as the largest result.
        has_bias = self._rounds_once and len(self._node.given_inputs) > 2
        return min(math.inf if has_bias else 1, largest_finite(x))

    def forgiven(self, actual: Sequence[NDArray]) -> list[NDArray]:
        """With each element that is close enough replaced by the ideal one."""
        pairs, terms = zip(actual, self.ideal, strict=True), self._terms()
        return [np.where(self._close(a, b, terms, self._size(b)), b, a) for a, b in pairs]

    def _close(self, a: NDArray, b: NDArray, terms: NDArray | float, size: float) -> NDArray:
        info, (metric, allowed) = self.unit, self.tolerance
        close = ulp_distance(a, b, info.name) <= self._steps
        if info.is_float and not close.all():
            wide = b.astype(np.float64)
            # A sum's tolerance counts its terms, whose roundings add up as a random walk.
            floor = info.epsilon * size + self._sums_in.epsilon * self._roundings * terms
            least = allowed if metric == "ATOL" else self.precision.smallest_normal
            floor = np.maximum(floor, least)
            close = close | (np.abs(a.astype(np.float64) - wide) <= floor)
        return np.asarray(close)


def _coarseness(info: DataType) -> float:
    return info.epsilon if info.is_float else 0
