"""What a graph is held to: sets of inputs, the baseline's outputs for them, and a bound."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from webnn_py.devices.cpu import REFERENCE
from webnn_py.devices.device import Device
from webnn_py.errors import ValidationError
from webnn_py.evaluation.domain import Domain
from webnn_py.evaluation.inputs import InputSets
from webnn_py.evaluation.measures import output_error
from webnn_py.evaluation.ranges import Ranges, Sizes
from webnn_py.evaluation.subjects import Subject, WideSubject
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Graph
from webnn_py.operators.arguments import to_double

DEFAULT_MAX_ERROR = 0.01
# Probes are extreme already, so they need only this share of the usual headroom.
_PROBE_SHARE = 0.5

Choice = TypeVar("Choice")


def to_bound(name: str, bound: float | None) -> float | None:
    if bound is not None and to_double(name, bound) < 0:
        raise ValidationError(f"{name} must not be negative, but is {bound}")
    return None if bound is None else float(bound)


@dataclass
class Evidence:
    """The expected outputs are those of `original` on the baseline."""

    original: Graph
    sets: InputSets
    # The bound that the user set, if any.
    max_error: float | None = None
    # Takes what is going on, and the number of nodes just done.
    progress: Callable[..., None] = lambda doing, count=0: None
    baseline: tuple[str, Device] = "reference", REFERENCE
    # The ranges that the user stated for integer inputs.
    stated_ranges: Any = None
    # Choices rest on the sets at these places. The rest are for the proof alone.
    seen: list[int] = field(init=False)

    def __post_init__(self) -> None:
        self.seen = list(range(len(self.sets) - (len(self.sets) + 1) // 3))
        self._expected: dict[int, list[NDArray]] = {}
        self._last: tuple[Graph, list[int], Sizes] | None = None

    @property
    def bound(self) -> float:
        return DEFAULT_MAX_ERROR if self.max_error is None else self.max_error

    @property
    def unseen(self) -> list[int]:
        return [place for place in range(len(self.sets)) if place not in self.seen]

    @cached_property
    def domain(self) -> Domain:
        return Domain(self.original, self.sets, self.stated_ranges)

    def on_baseline(self, graph: Graph) -> Subject:
        name, device = self.baseline
        return WideSubject(graph) if device is REFERENCE else Subject(name, device, graph)

    def expected(self, place: int) -> list[NDArray]:
        """They are kept, for a search that needs them again and again."""
        if place not in self._expected:
            self.progress(f"running the original on {self.sets.names[place]}")
            self._expected[place] = self.on_baseline(self.original).outputs(self.sets[place])
        return self._expected[place]

    def sizes(self, graph: Graph) -> Sizes:
        """On the sets that choices may use, and on probes from all over their ranges."""
        if not self._last or self._last[:2] != (graph, self.seen):
            self._last = graph, list(self.seen), self._measured(graph)
        return self._last[2]

    def _measured(self, graph: Graph) -> Sizes:
        baseline, sizes, reached = self.on_baseline(graph), Sizes(graph.constants), Ranges()
        for place in self.seen:
            self.progress(f"measuring ranges on {self.sets.names[place]}")
            outputs = sizes.observe(baseline, self.sets[place])
            if graph is self.original:
                self._expected[place] = outputs
            for name, y in zip(graph.outputs, outputs, strict=True):
                if name in self.original.state:  # It is the next step's input.
                    self.domain.note(name, y)
        self.progress("probing the inputs' ranges")
        for inputs in self.domain.probes(self.domain.box()):
            reached.observe(baseline, inputs)
        sizes.probed.update(sizes)
        for value, ends in reached.items():
            sizes.probed.note(value, _PROBE_SHARE * np.array(ends))
        return sizes

    def outputs(
        self, device: Device, graph: Graph, places: Iterable[int]
    ) -> Iterable[list[NDArray]]:
        subject = Subject(device.name, device, graph)
        return (subject.outputs(self.sets[place]) for place in places)

    def errors(
        self, device: Device, graph: Graph, places: Sequence[int] | None = None
    ) -> Iterator[float]:
        """By default on every set."""
        places = range(len(self.sets)) if places is None else places
        for place in places:  # First, so that the two graphs' memory is not needed at once.
            self.expected(place)
        return map(self.error, self.outputs(device, graph, places), places)

    def error(self, outputs: Sequence[NDArray], place: int) -> float:
        expected = self.expected(place)
        pairs = zip(outputs, expected, strict=True)
        return output_error((x.astype(y.dtype, copy=False) for x, y in pairs), expected)

    def learn(
        self, choose: Callable[[], tuple[Choice, Sequence[float]]], bound: float
    ) -> tuple[Choice, Sequence[float]]:
        """`choose` makes a choice from the sets seen, and gives its error on every set. While it
        fails only on others, the worst of those is learnt from, and the rest remain for proof."""
        while True:
            choice, errors = choose()
            failed = [place for place in self.unseen if errors[place] > bound]
            if not failed or any(errors[place] > bound for place in self.seen):
                return choice, errors
            self.seen.append(max(failed, key=errors.__getitem__))
