"""What a graph is held to: sets of inputs, the baseline's outputs for them, and a bound."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import Any, TypeVar

import numpy as np

from webnn_py.devices.cpu import REFERENCE
from webnn_py.devices.device import Device
from webnn_py.errors import ValidationError
from webnn_py.evaluation.criterion import Criterion, Score, error_of
from webnn_py.evaluation.domain import Box, Domain
from webnn_py.evaluation.expectations import Expectation
from webnn_py.evaluation.inputs import InputSets
from webnn_py.evaluation.makeup import Tracer
from webnn_py.evaluation.padding import Padding
from webnn_py.evaluation.ranges import Ranges, Sizes
from webnn_py.evaluation.recording import RecordedSubject, Recording
from webnn_py.evaluation.rms import Scale
from webnn_py.evaluation.sizing import Running
from webnn_py.evaluation.subjects import Live, Subject, Watcher, WideSubject
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Graph, Node

# Probes are extreme already, so they need only this share of the usual headroom.
_PROBE_SHARE = 0.5

Choice = TypeVar("Choice")


@dataclass
class Evidence:
    sets: InputSets
    criterion: Criterion = field(default_factory=Criterion)
    # Takes what is going on, and the number of nodes just done.
    progress: Callable[..., None] = lambda doing, count=0: None
    baseline: tuple[str, Device] = "reference", REFERENCE
    # For each set, the graph that gives the expected outputs, if that is not the set's own.
    against: Sequence[Graph] | None = None
    # The ranges that the user stated for integer inputs.
    stated_ranges: Any = None
    recording: Recording | None = None

    def __post_init__(self) -> None:
        self.originals = self.against or self.sets.graphs
        self.original = self.originals[0]
        self.criterion.judged(self.original.outputs)
        self.hold_back()
        self._scales: dict[str, Scale] = defaultdict(Scale)
        self._scaled: set[int] = set()
        self._has_numbers: dict[str, bool] = defaultdict(bool)
        self._expected: dict[int, Expectation] = {}
        self._last: tuple[dict[int, Graph], dict[Graph, Sizes]] | None = None
        self._reached: dict[int, tuple[Box, Ranges]] = {}

    def hold_back(self) -> None:
        """Choices rest on the sets at `seen`. The rest are for the proof alone."""
        self.seen = list(range(len(self.sets) - (len(self.sets) + 1) // 3))

    @property
    def bound(self) -> float:
        return self.criterion.bound

    @property
    def unseen(self) -> list[int]:
        return [place for place in range(len(self.sets)) if place not in self.seen]

    @property
    def seen_graphs(self) -> list[Graph]:
        return self.sets.distinct_graphs(self.seen)

    @cached_property
    def domain(self) -> Domain:
        return Domain(self.sets, self.criterion, self.stated_ranges)

    def on_baseline(self, graph: Graph, place: int | None = None) -> Subject:
        """With `place`, it is only for whole runs of that set, and may recall their results."""
        name, device = self.baseline
        if device is REFERENCE and self.recording and place is not None:
            return RecordedSubject(graph, self.recording, place)
        return WideSubject(graph) if device is REFERENCE else Subject(name, device, graph)

    def observe(self, place: int, also: Watcher | None = None) -> Expectation:
        """Run the original on a set. `also` gets to see each node's results."""
        if not also and place in self._expected:
            return self._expected[place]
        baseline = self.on_baseline(self.originals[place], place)
        given = self.sets.given(place)
        with self.sets.naming(place):
            return self.take_in(place, expectation_from(baseline, given, self.criterion, also))

    def take_in(self, place: int, found: Expectation) -> Expectation:
        """What the original gave for a set counts towards the scales."""
        if place not in self._scaled:
            self._scaled.add(place)
            for name, expected in found.outputs.items():
                self._scales[name].add(expected)
                self._has_numbers[name] |= not expected.proves_nothing
        return found

    def expected(self, place: int) -> Expectation:
        """It is kept, for a search that needs it again and again."""
        if place not in self._expected:
            self.progress(f"running the original on {self.sets.names[place]}")
            self._expected[place] = self.observe(place)
        return self._expected[place]

    def scales(self) -> Mapping[str, Scale]:
        """Of each output that is judged, over all the sets."""
        for place in range(len(self.sets)):
            if place not in self._scaled:
                self.expected(place)
        return self._scales

    def all_nan(self) -> list[str]:
        """The outputs of which nothing can be proved."""
        return [name for name in self.scales() if not self._has_numbers[name]]

    def check_numbers(self) -> None:
        if self.criterion.strict and self.criterion.metric == "worst":
            return  # As in WPT, a NaN is then a value like any other.
        if empty := self.all_nan():
            advice = (
                "give real inputs" if self.sets.random else "give inputs for which it has numbers"
            )
            raise ValidationError(
                f"nothing was proved: the expected output {empty[0]!r} is NaN, comes from NaN or "
                f"is masked, on every set; {advice}, or choose other outputs with --only"
            )

    def score(
        self,
        outputs: Sequence[NDArray],
        expectation: Expectation,
        criterion: Criterion | None = None,
    ) -> Score:
        return (criterion or self.criterion).score(outputs, expectation, self.scales())

    def sizes(self, form: Callable[[Graph], Graph]) -> dict[Graph, Sizes]:
        """Of the graphs that `form` makes of the model's: on the sets that choices may use, and on
        probes from all over their ranges."""
        graphs = {place: form(self.sets.graphs[place]) for place in self.seen}
        if not self._last or self._last[0] != graphs:
            self._last = graphs, self._measured(graphs)
        return self._last[1]

    def _measured(self, graphs: Mapping[int, Graph]) -> dict[Graph, Sizes]:
        found = {graph: Sizes(graph.constants) for graph in dict.fromkeys(graphs.values())}
        for place, graph in graphs.items():
            self.progress(f"measuring ranges on {self.sets.names[place]}")
            watch = self._noting(found[graph], graph, self.sets.given(place), notes_state=True)
            if graph is self.originals[place]:
                self._expected[place] = self.observe(place, also=watch)
            else:
                self.on_baseline(graph).watched(self.sets[place], watch)
        for sizes in found.values():
            sizes.probed.update(sizes)
        self.progress("probing the inputs' ranges")
        for place in self.sets.to_probe(self.seen):
            graph, reached, box = graphs[place], Ranges(), self.domain.box()
            for inputs in self.domain.probes(box, place):
                watch = self._noting(reached, graph, self.sets.given(place) | inputs)
                self.on_baseline(graph).watched(inputs, watch)
            for value, ends in reached.items():
                found[graph].probed.note(value, _PROBE_SHARE * np.array(ends))
            if graph is self.originals[place] and not self.criterion.mask:
                self._reached[place] = box, reached
        return found

    def reached(self, graph: Graph, box: Box, place: int) -> Ranges | None:
        """The ranges over all the probes of a box at a set's sizes, if those have been run."""
        known, ranges = self._reached.get(place, (None, None))
        return ranges if graph is self.originals[place] and known == box else None

    def _noting(
        self, ranges: Ranges, graph: Graph, given: Mapping[str, NDArray], notes_state: bool = False
    ) -> Watcher:
        """Note the inputs now, and each result as it comes."""
        padding = Padding(graph, self.criterion, given)
        next_state = {v: name for name, v in graph.outputs.items() if name in graph.state}
        for name, value in graph.inputs.items():
            ranges.note(value, padding.without(value, given[name]))

        def watch(node: Node[Any], live: Live, results: list[NDArray]) -> None:
            for value, y in zip(node.outputs, results, strict=True):
                ranges.note(value, padding.without(value, y))
                if notes_state and value in next_state:
                    self.domain.note(next_state[value], y)

        return watch

    def subjects(self, running: Running, places: Iterable[int]) -> Iterator[tuple[int, Subject]]:
        """Sets of one size in a row have the same one."""
        subject = None
        for graph, group in groupby(places, self.sets.graphs.__getitem__):
            last, subject = subject, running(graph)
            if last and subject.device.is_ours:
                _ = subject.executable  # It shares the weights that the last one has prepared.
            del last
            yield from ((place, subject) for place in group)

    def outputs(self, running: Running, places: Iterable[int]) -> Iterator[list[NDArray]]:
        return (one.outputs(self.sets[place]) for place, one in self.subjects(running, places))

    def scores(
        self, running: Running, places: Sequence[int], criterion: Criterion | None = None
    ) -> Iterator[Score]:
        self.scales()
        # First, so that the two graphs' memory is not needed at once.
        pairs = zip(list(map(self.expected, places)), self.outputs(running, places), strict=True)
        return (self.score(outputs, expected, criterion) for expected, outputs in pairs)

    def all_scores(self, running: Running) -> list[Score]:
        places = self.sets.by_size()
        found = dict(zip(places, self.scores(running, places), strict=True))
        return [found[place] for place in range(len(places))]

    def seen_error(self, running: Running, criterion: Criterion | None = None) -> float:
        return error_of(*self.scores(running, self.sets.by_size(self.seen), criterion))

    def learn(
        self, choose: Callable[[], tuple[Choice, Sequence[Score]]], bound: float
    ) -> tuple[Choice, Sequence[Score]]:
        """`choose` makes a choice from the sets seen, and gives its score on every set. While it
        fails only for the others, the worst of those is learnt from; the rest remain for proof."""
        while True:
            choice, scores = choose()
            if error_of(*scores) <= bound or error_of(*(scores[i] for i in self.seen)) > bound:
                return choice, scores
            self.seen.append(max(self.unseen, key=lambda place: error_of(scores[place])))


def expectation_from(
    baseline: Subject,
    given: Mapping[str, NDArray],
    criterion: Criterion,
    also: Watcher | None = None,
) -> Expectation:
    tracer = Tracer(baseline.graph)

    def watch(node: Node[Any], live: Live, results: list[NDArray]) -> None:
        tracer.watch(node, live, results)
        if also:
            also(node, live, results)

    outputs = baseline.watched(given, watch)
    outputs = outputs if baseline.is_stepwise else baseline.outputs(given)
    return criterion.expectation(baseline.graph, tracer, outputs, given)
