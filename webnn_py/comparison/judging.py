"""Whether a node, replayed on the baseline's inputs, is further off than rounding explains."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from webnn_py.comparison.measures import largest_finite
from webnn_py.devices.cpu import REFERENCE
from webnn_py.devices.device import Stepper
from webnn_py.graph.data_types import DATA_TYPES, NDArray
from webnn_py.graph.distance import ulp_distance
from webnn_py.graph.nodes import Node
from webnn_py.operators.matrices import Gemm
from webnn_py.operators.tolerance import Tolerance, graph_tolerance

Arrays = Sequence[NDArray | None]


class Judge:
    """Judges one node on one device. `inputs` are the baseline's."""

    def __init__(self, node: Node[Any], inputs: Arrays, stepper: Stepper) -> None:
        self._node, self._inputs, self._stepper = node, inputs, stepper
        self.precision = stepper.precision(node, node.output.data_type)
        self.tolerance: Tolerance = graph_tolerance([node], self.precision)

    def accepts(self, actual: Sequence[NDArray], expected: Sequence[NDArray]) -> bool:
        if self._within(actual, expected, 0):
            return True
        # Rounding the inputs is ordinary, however much the operator magnifies it.
        rounded = [self._as_device_holds(x) for x in self._inputs]
        expected = REFERENCE.engine.compute(self._node, rounded)
        return self._within(actual, expected, self._terms(rounded))

    def _as_device_holds(self, x: NDArray | None) -> NDArray | None:
        if x is None:
            return None
        return x.astype(DATA_TYPES[self._stepper.precision(self._node, x.dtype.name)].dtype).astype(
            x.dtype
        )

    def _terms(self, inputs: Arrays) -> NDArray | float:
        """For a sum, the magnitude of its terms, to which its rounding error is relative."""
        node = self._node
        if not node.op.sums or not node.output.type.is_float:
            return 0
        if isinstance(node.op, Gemm):
            node = replace(
                node, op=replace(node.op, alpha=abs(node.op.alpha), beta=abs(node.op.beta))
            )
        magnitudes = [None if x is None else np.abs(x) for x in inputs]
        terms = REFERENCE.engine.compute(node, magnitudes)[0].astype(np.float64)
        return np.minimum(terms, node.output.type.largest)

    def _within(
        self, actual: Sequence[NDArray], expected: Sequence[NDArray], terms: NDArray | float
    ) -> bool:
        info, (metric, allowed) = DATA_TYPES[self.precision], self.tolerance
        for a, b in zip(actual, expected, strict=True):
            if a is b:
                continue
            close = ulp_distance(a, b, self.precision) <= (allowed if metric == "ULP" else 1)
            if info.is_float and not close.all():
                wide = b.astype(np.float64)
                floor = info.epsilon * (min(1, largest_finite(wide)) + 4 * terms)
                floor = np.maximum(floor, allowed if metric == "ATOL" else info.smallest_normal)
                close = close | (np.abs(a.astype(np.float64) - wide) <= floor)
            if not close.all():
                return False
        return True
