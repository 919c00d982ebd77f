"""Results of the baseline that are kept from one run of a set to the next."""

from typing import Any

from webnn_py.evaluation.subjects import Live, WideSubject
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Graph, Node

# The room, as a share of the weights' size.
_SHARE = 1 / 8


class Recording:
    """Keeps the products that are smaller than their weights, and so cost the most for their
    size, until it is full."""

    def __init__(self, graph: Graph) -> None:
        self._room = _SHARE * sum(value.descriptor.byte_length for value in graph.constants)
        self.kept: dict[tuple[int, Graph, int], list[NDArray]] = {}

    def offer(self, key: tuple[int, Graph, int], node: Node[Any], results: list[NDArray]) -> None:
        is_product = node.op.multiplies and node.op.sums
        is_small = is_product and results[0].size <= node.given_inputs[1].descriptor.size
        if is_small and results[0].nbytes <= self._room:
            self._room -= results[0].nbytes
            self.kept[key] = results


class RecordedSubject(WideSubject):
    """Only for runs of the set at `place` in which the baseline computes every node."""

    def __init__(self, graph: Graph, recording: Recording, place: int) -> None:
        super().__init__(graph)
        self._recording, self._place = recording, place

    def step(self, node: Node[Any], live: Live) -> list[NDArray]:
        key = self._place, self.graph, node.index
        if (results := self._recording.kept.get(key)) is None:
            self._recording.offer(key, node, results := super().step(node, live))
        return results
