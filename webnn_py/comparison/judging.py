"""Whether a node, replayed on the baseline's inputs, is further off than rounding explains."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from webnn_py.devices.cpu import REFERENCE
from webnn_py.evaluation.measures import in_blocks, largest_finite
from webnn_py.evaluation.subjects import Live, Subject
from webnn_py.evaluation.terms import HOLDING_SUMS, terms_of
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.distance import ulp_distance
from webnn_py.graph.nodes import Node
from webnn_py.operators.tolerance import Tolerance, graph_tolerance

# The terms of an ordinary product of matrices add up to a few times its largest result.
_CANCELLATION = 64


class Judge:
    """Judges one node on one device. `live` holds the baseline's values."""

    def __init__(self, node: Node[Any], live: Live, subject: Subject) -> None:
        self._node, self._inputs, self._stepper = node, node.arrays(live), subject.stepper
        self.precision = subject.precision(node)
        self.tolerance: Tolerance = graph_tolerance([node], self.precision.name)

    @cached_property
    def _held_inputs(self) -> list[NDArray | None]:
        return [
            None if value is None or x is None else self._stepper.hold(self._node, value, x)
            for value, x in zip(self._node.inputs, self._inputs, strict=True)
        ]

    @cached_property
    def ideal(self) -> list[NDArray]:
        """What a faultless kernel gives, with inputs and results as the device holds them."""
        node = self._node
        results = REFERENCE.engine.compute(node, self._held_inputs)
        return [self._stepper.hold(node, v, x) for v, x in zip(node.outputs, results, strict=True)]

    def accepts(self, actual: Sequence[NDArray], expected: Sequence[NDArray]) -> bool:
        # Rounding the inputs is ordinary, however much the operator magnifies it.
        return (
            self._within(actual, expected, 0)
            or self._within(actual, self.ideal, 0)
            or self._within(actual, self.ideal, self._terms())
        )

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
        return all(self._close(x, y, part, size).all() for x, y, part in blocks)

    def _size(self, x: NDArray) -> float:
        return min(1, largest_finite(x)) if self.precision.is_float else 0

    def forgiven(self, actual: Sequence[NDArray]) -> list[NDArray]:
        """With each element that is close enough replaced by the ideal one."""
        pairs, terms = zip(actual, self.ideal, strict=True), self._terms()
        return [np.where(self._close(a, b, terms, self._size(b)), b, a) for a, b in pairs]

    def _close(self, a: NDArray, b: NDArray, terms: NDArray | float, size: float) -> NDArray:
        info, (metric, allowed) = self.precision, self.tolerance
        close = ulp_distance(a, b, info.name) <= (allowed if metric == "ULP" else 1)
        if info.is_float and not close.all():
            wide = b.astype(np.float64)
            # A sum's tolerance counts its terms, whose roundings add up as a random walk.
            roundings = max(4, math.sqrt(allowed))
            floor = info.epsilon * (size + roundings * terms)
            floor = np.maximum(floor, allowed if metric == "ATOL" else info.smallest_normal)
            close = close | (np.abs(a.astype(np.float64) - wide) <= floor)
        return np.asarray(close)
