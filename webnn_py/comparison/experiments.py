"""Runs of the graph in which the baseline computes some nodes and the device the others."""

from collections.abc import Callable, Mapping, Sequence, Set
from copy import copy
from functools import partial
from typing import Any

from webnn_py.comparison.checkpoints import Checkpoints
from webnn_py.comparison.judging import ordinary_error
from webnn_py.comparison.survey import Survey
from webnn_py.errors import LimitError, NotSupportedError
from webnn_py.evaluation.measures import is_far_worse
from webnn_py.evaluation.subjects import Live, NodeRunner, Subject
from webnn_py.graph.data_types import DATA_TYPES, NDArray
from webnn_py.graph.nodes import Node, part_of


class Experiments:
    """Each gives the error of the outputs, on one set of inputs. Near ties go as on the baseline,
    or the last bit of any node could seem to be to blame."""

    def __init__(
        self,
        subject: Subject,
        baseline: Subject,
        inputs: Mapping[str, NDArray],
        survey: Survey,
        on_run: Callable[[], None],
        measure: Callable[[list[NDArray]], float],
    ) -> None:
        self.subject, self.baseline, self.survey = subject, baseline, survey
        self._inputs, self._on_run, self._measure = inputs, on_run, measure
        self._known: dict[bytes, float] = {}
        self._checkpoints = Checkpoints(subject, inputs)

    def measuring(self, measure: Callable[[list[NDArray]], float]) -> "Experiments":
        """The same ones, in another metric."""
        other = copy(self)
        other._measure, other._known = measure, {}
        return other

    def run(self, step: NodeRunner, first: int) -> float:
        """`step` leaves the nodes before `first` to the baseline."""
        return self._run(step, bytes([True] * first))

    def _run(self, step: NodeRunner, choices: bytes) -> float:
        self._on_run()
        settle = self.survey.ties.settle
        outputs = self._checkpoints.run(choices, lambda n, live: settle(n, step(n, live)))
        return self._measure(outputs)

    def undoing(self, undone: Set[int]) -> float:
        """With these nodes on the baseline, and the rest on the device one at a time."""
        key = bytes(node.index in undone for node in self.subject.graph.nodes)

        def step(node: Node[Any], live: Live) -> list[NDArray]:
            return (self.baseline if node.index in undone else self.subject).step(node, live)

        if key not in self._known:
            self._known[key] = self._run(step, key)
        return self._known[key]

    def compiling(self, run: Sequence[int]) -> float:
        """With this run of nodes compiled as one graph, and the rest on the baseline."""
        try:
            return self.run(self._together(run), run[0])
        except (LimitError, NotSupportedError):  # The cut has a type that it takes only inside.
            return 0

    def _together(self, run: Sequence[int]) -> NodeRunner:
        subject, graph, start, stop = self.subject, self.subject.graph, run[0], run[-1] + 1
        nodes = graph.nodes[start:stop]
        needed = {v for node in graph.nodes[stop:] for v in node.inputs} | {*graph.outputs.values()}
        part = part_of(nodes, [v for node in nodes for v in node.outputs if v in needed])
        results: Live = {}

        def step(node: Node[Any], live: Live) -> list[NDArray]:
            if node.index == start:
                with subject.call():
                    inputs = {name: live[value] for name, value in part.inputs.items()}
                    arrays = subject.device.compute(part, inputs).values()
                results.update(zip(part.outputs.values(), arrays, strict=True))
            if not start <= node.index < stop or results.keys().isdisjoint(node.outputs):
                return self.baseline.step(node, live)
            if results.keys() >= set(node.outputs):
                return [results[value] for value in node.outputs]
            pairs = zip(node.outputs, self.baseline.step(node, live), strict=True)
            return [results.get(value, x) for value, x in pairs]

        return step

    def is_wrong_together(self, run: Sequence[int]) -> bool:
        """Whether the last results are far worse than when the nodes run one at a time. The
        outputs cannot tell: a graph that magnifies rounding also magnifies another sum's order."""
        subject, baseline, last = self.subject, self.baseline, self.subject.graph.nodes[run[-1]]
        results = partial(subject.stepped, self._inputs, until=last)
        try:
            together = results(self._together(run))
        except (LimitError, NotSupportedError):
            return True  # Nothing speaks for the device.
        apart = results(lambda n, live: (subject if n.index in run else baseline).step(n, live))
        # An engine may pass narrow values between nodes that are wide when they run alone.
        types = subject.precision(last), *(DATA_TYPES[name] for name in subject.device.narrowed)
        ordinary = max(map(ordinary_error, types))
        triples = zip(together, apart, results(baseline.step), strict=True)
        return any(is_far_worse(*arrays, ordinary) for arrays in triples)
