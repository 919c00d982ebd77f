"""What a report says of the baseline itself, gathered in the first run of each set."""

from typing import Any

from webnn_py.evaluation.evidence import Evidence
from webnn_py.evaluation.hazards import hazards
from webnn_py.evaluation.ranges import Ranges
from webnn_py.evaluation.sizing import node_keys
from webnn_py.evaluation.subjects import Live, Watcher
from webnn_py.evaluation.words import identity
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Node


class Observations:
    """The ranges of each graph, and warnings of what the specification leaves open. The first
    survey lends its run of the baseline, and `complete` runs the other sets."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence, graphs = evidence, dict.fromkeys(evidence.sets.graphs)
        self.ranges = {graph: Ranges(graph.constants) for graph in graphs}
        self.warnings: dict[object, dict[str, Any]] = {}
        self._unseen = set(range(len(evidence.sets)))

    def watcher(self, place: int) -> Watcher | None:
        """For a run of the set's graph on the baseline, unless one has been watched."""
        if place not in self._unseen:
            return None
        evidence, graph = self._evidence, self._evidence.sets.graphs[place]
        keys, note = node_keys(graph), self.ranges[graph].watcher(graph, evidence.sets.given(place))

        def watch(node: Node[Any], live: Live, results: list[NDArray]) -> None:
            note(node, live, results)
            for message in hazards(node, node.arrays(live), results):
                kind = keys[node.index], message.partition("(")[0]
                self.warnings.setdefault(kind, {**identity(node), "message": message})
            evidence.progress(f"running the baseline, {evidence.baseline[0]}", 1)

        return watch

    def complete(self, watched: int | None = None) -> None:
        """`watched` is a set that the caller has run. Raises if nothing can be proved."""
        evidence = self._evidence
        self._unseen.discard(watched)
        for place in sorted(self._unseen):
            watch, graph = self.watcher(place), evidence.sets.graphs[place]
            if evidence.against and watch:
                evidence.on_baseline(graph, place).watched(evidence.sets[place], watch)
            evidence.observe(place, None if evidence.against else watch)
        self._unseen.clear()
        evidence.check_numbers()
