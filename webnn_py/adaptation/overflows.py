"""The range of inputs in which an adapted graph does not overflow on its target."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from webnn_py.evaluation.criterion import error_of
from webnn_py.evaluation.domain import Box
from webnn_py.evaluation.evidence import Evidence, expectation_from
from webnn_py.evaluation.ranges import Ranges, held_type
from webnn_py.evaluation.sizing import Running
from webnn_py.evaluation.subjects import Subject, WideSubject
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Node

# How much of each input's range is tried in turn.
_SHARES = 1, 1 / 2, 1 / 4, 1 / 8, 1 / 16


class _Probe(NamedTuple):
    # The set whose sizes it has.
    place: int
    subject: Subject
    inputs: Mapping[str, NDArray]


class OverflowSearch:
    """`culprit` is the node that overflowed last, at the sizes of the set `culprit_place`."""

    def __init__(self, running: Running, evidence: Evidence) -> None:
        self._running, self._evidence, own = running, evidence, evidence.criterion
        # Probes are no real inputs, so the task's own metric would say little of them.
        self._criterion = own.smoothed(own.max_error if own.metric in ("rms", "worst") else None)
        self._places = evidence.sets.to_probe(range(len(evidence.sets)))
        self._constants: dict[int, Ranges] = {}
        self.culprit: Node[Any] | None = None
        self.culprit_place = 0

    def safe_box(self) -> Box | None:
        self._evidence.progress("probing the inputs' ranges on the target")
        boxes = map(self._evidence.domain.box, _SHARES)
        return next((box for box in boxes if not any(map(self._fails, self._suspects(box)))), None)

    def stays_finite(self) -> bool:
        """On all of the ranges, wherever the original does. An epsilon that is lost shows here."""
        return not any(
            not all(np.isfinite(y).all() for y in probe.subject.outputs(probe.inputs))
            and self._error(probe) == math.inf
            for probe in self._probes(self._evidence.domain.box())
        )

    def _probes(self, box: Box) -> Iterator[_Probe]:
        for place, subject in self._evidence.subjects(self._running, self._places):
            for inputs in self._evidence.domain.probes(box, place):
                yield _Probe(place, subject, inputs)

    def _suspects(self, box: Box) -> Iterator[_Probe]:
        """Without those that have been measured already, if all their values fit."""
        for place, subject in self._evidence.subjects(self._running, self._places):
            reached = self._evidence.reached(subject.graph, box, place)
            if reached is None or self._first_past(place, subject, reached):
                for inputs in self._evidence.domain.probes(box, place):
                    yield _Probe(place, subject, inputs)

    def _fails(self, probe: _Probe) -> bool:
        """Odd inputs may magnify rounding without limit, so only an overflow counts."""
        if (
            not (culprit := self._first_overflow(probe))
            or self._error(probe) <= self._criterion.bound
        ):
            return False
        self.culprit, self.culprit_place = culprit, probe.place
        return True

    def _error(self, probe: _Probe) -> float:
        place, subject, inputs = probe
        original = self._evidence.originals[place]
        given = {**self._evidence.sets.given(place), **inputs}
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
        return error_of(self._criterion.score(subject.outputs(inputs), expected))

    def _first_overflow(self, probe: _Probe) -> Node[Any] | None:
        (place, subject, inputs), ranges = probe, Ranges()
        ranges.observe(WideSubject(subject.graph), inputs)
        return self._first_past(place, subject, ranges)

    def _first_past(self, place: int, subject: Subject, computed: Ranges) -> Node[Any] | None:
        if place not in self._constants:
            self._constants[place] = Ranges(subject.graph.constants)
        for node in subject.graph.nodes:
            for value in (*node.given_inputs, *node.outputs):
                info = held_type(subject, node, value)
                ranges = computed if value.data is None else self._constants[place]
                if info.is_float and ranges.magnitude(value) > info.largest:
                    return node
        return None
