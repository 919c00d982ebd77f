"""The range of inputs in which an adapted graph does not overflow on its target."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from webnn_py.evaluation.criterion import error_of
from webnn_py.evaluation.domain import Box
from webnn_py.evaluation.evidence import Evidence, expectation_from
from webnn_py.evaluation.ranges import Ranges
from webnn_py.evaluation.subjects import Subject, WideSubject
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Node

# How much of each input's range is tried in turn.
_SHARES = 1, 1 / 2, 1 / 4, 1 / 8, 1 / 16


class OverflowSearch:
    """`culprit` is the node that overflowed last."""

    def __init__(self, subject: Subject, evidence: Evidence) -> None:
        self._subject, self._evidence, own = subject, evidence, evidence.criterion
        # Probes are no real inputs, so the task's own metric would say little of them.
        self._criterion = own.smoothed(own.max_error if own.metric in ("rms", "worst") else None)
        self._constants = Ranges(subject.graph.constants)
        self.culprit: Node[Any] | None = None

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
        if (
            not (culprit := self._first_overflow(inputs))
            or self._error(inputs) <= self._criterion.bound
        ):
            return False
        self.culprit = culprit
        return True

    def _error(self, inputs: Mapping[str, NDArray]) -> float:
        original, given = self._evidence.original, {**self._evidence.sets.given(0), **inputs}
        expected = expectation_from(WideSubject(original), given, self._criterion)
        # What the original's own type cannot hold is not asked for.
        held = {
            name: replace(
                e, values=np.where(np.isfinite(e.values.astype(info.dtype)), e.values, np.nan)
            )
            for name, e in expected.outputs.items()
            if (info := original.outputs[name].descriptor.type).is_float
        }
        expected = expected._replace(outputs={**expected.outputs, **held})
        return error_of(self._criterion.score(self._subject.outputs(inputs), expected))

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
