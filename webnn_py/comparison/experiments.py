"""Runs of the graph in which the baseline computes some nodes and the device the others."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Set
from typing import Any

from webnn_py.comparison.measures import output_error
from webnn_py.comparison.subjects import Live, NodeRunner, Subject
from webnn_py.comparison.survey import Survey
from webnn_py.errors import LimitError, NotSupportedError
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Node, part_of, prune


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
    ) -> None:
        self.subject, self.baseline, self.survey = subject, baseline, survey
        self._inputs, self._on_run = inputs, on_run
        self._known: dict[frozenset[int], float] = {}

    def run(self, step: NodeRunner) -> float:
        self._on_run()
        settle = self.survey.ties.settle
        outputs = self.subject.stepped(self._inputs, lambda n, live: settle(n, step(n, live)))
        return output_error(outputs, self.survey.expected)

    def undoing(self, undone: Set[int]) -> float:
        """With these nodes on the baseline, and the rest on the device one at a time."""
        key = frozenset(undone)
        if key not in self._known:
            self._known[key] = self.run(
                lambda n, live: (self.baseline if n.index in key else self.subject).step(n, live)
            )
        return self._known[key]

    def compiling(self, start: int, stop: int) -> float:
        """With this run of nodes compiled as one graph, and the rest on the baseline."""
        subject, graph = self.subject, self.subject.graph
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

        try:
            return self.run(step)
        except (LimitError, NotSupportedError):  # The cut has a type that it takes only inside.
            return 0

    def wrong_fusion(self, bound: float) -> tuple[list[Node[Any]], float]:
        """The shortest run of nodes that is wrong when compiled together, and its error."""
        nodes = self.subject.graph.nodes
        stops = range(1, len(nodes))
        stop = 1 + bisect_left(stops, True, key=lambda k: self.compiling(0, k) > bound)
        start = bisect_left(range(1, stop), True, key=lambda j: self.compiling(j, stop) <= bound)
        joined = prune(nodes[start:stop], nodes[stop - 1].outputs)
        return list(joined), self.compiling(start, stop)
