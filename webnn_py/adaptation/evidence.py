"""Runs of a graph on the user's sets of inputs: for its ranges, and for its error."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from webnn_py.adaptation.domain import Domain
from webnn_py.devices.cpu import REFERENCE
from webnn_py.devices.device import Device
from webnn_py.evaluation.inputs import InputSets
from webnn_py.evaluation.measures import output_error
from webnn_py.evaluation.ranges import Ranges
from webnn_py.evaluation.subjects import Live, Subject, WideSubject
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Graph, Node, Value

# A weight's ordinary size shows in this many of its elements.
_SAMPLE = 1 << 16
# Probes are extreme already, so they need only this share of the usual headroom.
_PROBE_SHARE = 0.5


def folded(node: Node[Any], arrays: Mapping[Value, NDArray]) -> list[NDArray]:
    return REFERENCE.engine.compute(node, node.arrays(arrays))


@dataclass
class Sizes:
    """How large a graph's values get, and how small."""

    ranges: Ranges = field(default_factory=Ranges)
    # The same, widened by what the probes reach.
    probed: Ranges = field(default_factory=Ranges)
    # The mean magnitude, in the set where it is least; and the least of any row that is not zero.
    typical: dict[Value, float] = field(default_factory=dict)
    least_row: dict[Value, float] = field(default_factory=dict)

    def note(self, value: Value, x: NDArray) -> None:
        self.ranges.note(value, x)
        if not value.descriptor.type.is_float or not x.size:
            return
        if value.data is not None and x.size > _SAMPLE:
            x = x.flat[:: x.size // _SAMPLE | 1]
        sizes = np.abs(x, dtype=np.float64).reshape(-1, x.shape[-1] if x.ndim else 1)
        rows = sizes.mean(1)
        if not np.isfinite(rows).all():
            rows = np.where(np.isfinite(sizes), sizes, 0).mean(1)
        if (rows := rows[rows > 0]).size:
            self.typical[value] = min(self.typical.get(value, math.inf), float(rows.mean()))
            self.least_row[value] = min(self.least_row.get(value, math.inf), float(rows.min()))


class Evidence:
    """Choices rest on the sets at `seen`. The rest are for the proof alone."""

    def __init__(
        self, original: Graph, sets: InputSets, ranges: Any, progress: Callable[[str], None]
    ) -> None:
        self.original, self.sets, self.progress = original, sets, progress
        self.domain = Domain(original, sets, ranges)
        self.seen = list(range(len(sets) - (len(sets) + 1) // 3))
        self._expected: dict[int, list[NDArray]] = {}
        self._last: tuple[Graph, list[int], Sizes] | None = None

    @property
    def unseen(self) -> list[int]:
        return [place for place in range(len(self.sets)) if place not in self.seen]

    def expected(self, place: int) -> list[NDArray]:
        if place not in self._expected:
            self.progress(f"running the original on {self.sets.names[place]}")
            self._expected[place] = WideSubject(self.original).outputs(self.sets[place])
        return self._expected[place]

    def sizes(self, graph: Graph) -> Sizes:
        if not self._last or self._last[:2] != (graph, self.seen):
            self._last = graph, list(self.seen), self._measured(graph)
        return self._last[2]

    def _measured(self, graph: Graph) -> Sizes:
        sizes, reached = Sizes(), Ranges()
        for value in graph.constants:
            assert value.data is not None
            sizes.note(value, value.data)
        for place in self.seen:
            self.progress(f"measuring ranges on {self.sets.names[place]}")
            outputs = observed(graph, self.sets[place], sizes.note)
            if graph is self.original:
                self._expected[place] = outputs
            for name, y in zip(graph.outputs, outputs, strict=True):
                if name in self.original.state:  # It is the next step's input.
                    self.domain.note(name, y)
        self.progress("probing the inputs' ranges")
        for inputs in self.domain.probes(self.domain.box()):
            observed(graph, inputs, reached.note)
        sizes.probed.update(sizes.ranges)
        for value, ends in reached.items():
            sizes.probed.note(value, _PROBE_SHARE * np.array(ends))
        return sizes

    def outputs(
        self, device: Device, graph: Graph, places: Iterable[int]
    ) -> Iterable[list[NDArray]]:
        subject = Subject(device.name, device, graph)
        return (subject.outputs(self.sets[place]) for place in places)

    def errors(self, device: Device, graph: Graph, places: Sequence[int]) -> Iterator[float]:
        for place in places:  # First, so that the two graphs' memory is not needed at once.
            self.expected(place)
        return map(self.error, self.outputs(device, graph, places), places)

    def error(self, outputs: Sequence[NDArray], place: int) -> float:
        expected = self.expected(place)
        pairs = zip(outputs, expected, strict=True)
        return output_error((x.astype(y.dtype, copy=False) for x, y in pairs), expected)


def observed(
    graph: Graph, given: Mapping[str, NDArray], note: Callable[[Value, NDArray], None]
) -> list[NDArray]:
    """The outputs of a run in wide arithmetic. `note` gets each input and each result."""
    subject = WideSubject(graph)

    def step(node: Node[Any], live: Live) -> list[NDArray]:
        results = subject.step(node, live)
        for value, x in zip(node.outputs, results, strict=True):
            note(value, x)
        return results

    for name, value in graph.inputs.items():
        note(value, given[name])
    inputs = {name: given[name].astype(d.type.dtype) for name, d in graph.input_descriptors.items()}
    return subject.stepped(inputs, step)
