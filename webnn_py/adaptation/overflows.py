"""The range of inputs in which an adapted graph does not overflow on its target."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from webnn_py.evaluation.domain import Box
from webnn_py.evaluation.evidence import Evidence
from webnn_py.evaluation.measures import largest_finite, output_error
from webnn_py.evaluation.ranges import Ranges
from webnn_py.evaluation.subjects import Subject, WideSubject
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Node, Value

# How much of each input's range is tried in turn.
_SHARES = 1, 1 / 2, 1 / 4, 1 / 8, 1 / 16
# A constant of this size only has to be huge, so in an output an infinity may stand for it.
_FILL = 1e8


class OverflowSearch:
    """`culprit` is the node that overflowed last."""

    def __init__(self, subject: Subject, evidence: Evidence) -> None:
        self._subject, self._evidence, self._bound = subject, evidence, evidence.bound
        self._constants = Ranges(subject.graph.constants)
        self.culprit: Node[Any] | None = None
        floats = (v.data for v in evidence.original.constants if v.descriptor.type.is_float)
        sizes = (largest_finite(x) for x in floats if x is not None)
        self._fills = {size for size in sizes if size > _FILL}

    def safe_box(self) -> Box | None:
        domain = self._evidence.domain
        self._evidence.progress(f"probing the inputs' ranges on {self._subject.name}")
        boxes = map(domain.box, _SHARES)
        return next((box for box in boxes if not any(map(self._fails, domain.probes(box)))), None)

    def stays_finite(self) -> bool:
        """On all of the ranges, wherever the original does. An epsilon that is lost shows here."""
        domain = self._evidence.domain
        return not any(
            not all(np.isfinite(y).all() for y in self._subject.outputs(inputs))
            and self._error(inputs) == math.inf
            for inputs in domain.probes(domain.box())
        )

    def _fails(self, inputs: Mapping[str, NDArray]) -> bool:
        """Odd inputs may magnify rounding without limit, so only an overflow counts."""
        if not (culprit := self._first_overflow(inputs)) or self._error(inputs) <= self._bound:
            return False
        self.culprit = culprit
        return True

    def _error(self, inputs: Mapping[str, NDArray]) -> float:
        original, worst = self._evidence.original, 0.0
        runs = self._subject.outputs(inputs), WideSubject(original).outputs(inputs)
        for actual, expected, value in zip(*runs, original.outputs.values(), strict=True):
            judged, actual = self._judged(actual, expected, value), actual.astype(expected.dtype)
            worst = max(worst, output_error([actual[judged]], [expected[judged]]))
        return worst

    def _judged(self, actual: NDArray, expected: NDArray, output: Value) -> NDArray:
        """Without what the original cannot give either, and its huge constants as infinities."""
        if not output.descriptor.type.is_float:
            return np.ones(expected.shape, bool)
        is_fill = np.isin(np.abs(expected), list(self._fills)) & (actual == expected * np.inf)
        return np.asarray(np.isfinite(expected.astype(output.descriptor.type.dtype)) & ~is_fill)

    def _first_overflow(self, inputs: Mapping[str, NDArray]) -> Node[Any] | None:
        subject, ranges = self._subject, Ranges()
        ranges.update(self._constants)
        ranges.observe(WideSubject(subject.graph), inputs)
        for node in subject.graph.nodes:
            for value in (*node.given_inputs, *node.outputs):
                info = subject.precision(node, value)
                if info.is_float and ranges.magnitude(value) > info.largest:
                    return node
        return None
