"""A profile that keeps enough nodes in float32 to repair an emulated npu's outputs."""

import math
from collections.abc import Set
from typing import Any

from webnn_py.devices.device import Device, Kept
from webnn_py.evaluation.criterion import Score, error_of
from webnn_py.evaluation.evidence import Evidence
from webnn_py.evaluation.islands import IslandSearch
from webnn_py.evaluation.ranges import Ranges
from webnn_py.evaluation.subjects import Subject
from webnn_py.evaluation.words import error_text
from webnn_py.graph.nodes import Graph, Value


def suggest(name: str, device: Device, evidence: Evidence, bound: float) -> dict[str, Any] | None:
    """None for a device that has no precision to give up."""
    graph, sets = evidence.sets.graphs[0], evidence.sets
    if not device.keeping_float32(graph, set()):
        return None
    subject = Subject(name, device, graph)
    evidence.hold_back()

    def choose() -> tuple[tuple[set[int], int], list[Score]]:
        kept, spare = _Remedy(subject, evidence).nodes(bound)
        return (kept, spare), list(evidence.scores(_keeping(subject, kept).device, graph))

    (kept, spare), scores = evidence.learn(choose, bound)
    error, unseen = error_of(*scores), evidence.unseen
    text = error_text(error)
    if error > bound:
        message = f"even with every node kept in float32, the error is {text}"
    elif not kept:
        message = f"the outputs are already within {bound:g} ({text})"
    else:
        message = f"with {len(kept):,} of {len(graph.nodes):,} nodes kept in float32"
        message += f" ({spare:,} of them for headroom)" if spare else ""
        message += f", a rerun's error is {text}"
    if error <= bound and unseen:
        message += f"; it holds on {sets.names[unseen[-1]]}, which the search did not use"
        message += f" ({error_text(error_of(scores[unseen[-1]]))})"
    elif error <= bound:
        used = "one set of inputs" if len(sets) == 1 else "sets that the search needed"
        message += f"; that rests on {used}, and may not hold on others"
    return {
        "max_error": bound,
        "error": error if math.isfinite(error) else None,
        "profile": _keeping(subject, kept).profile if kept and error <= bound else None,
        "proved_on": sets.names[unseen[-1]] if unseen and error <= bound else None,
        "message": message,
    }


def _keeping(subject: Subject, places: Set[int]) -> Kept:
    kept = subject.device.keeping_float32(subject.graph, places)
    assert kept
    return kept


class _Remedy:
    def __init__(self, subject: Subject, evidence: Evidence) -> None:
        self._subject, self._evidence = subject, evidence
        nodes = subject.graph.nodes
        placement = zip(nodes, subject.placement, strict=True)
        self._free = {node.index for node, place in placement if not place.reason}
        self._search = IslandSearch(
            subject.graph, self._trial, self._free, self._free, evidence, evidence.criterion
        )

    def _trial(self, wide: Set[int]) -> tuple[Device, Graph]:
        return _keeping(self._subject, wide).device, self._subject.graph

    def nodes(self, bound: float) -> tuple[set[int], int]:
        """The nodes to keep, and how many of them only for headroom. No search can rank nodes by
        an error that is an infinity, so what overflows is kept first."""
        subject, evidence = self._subject, self._evidence
        ranges = Ranges(subject.graph.constants)
        for place in evidence.seen:
            ranges.observe(evidence.on_baseline(subject.graph), evidence.sets[place])
        by_data, by_constant = ranges.crowded(subject)
        near = ranges.short_of_headroom(subject)
        kept = self._touching(by_data.difference(*(node.outputs for node in near)))
        # One set says too little to widen a remedy beyond the nodes that overflow on it.
        near = [node for node in near if len(evidence.sets) > 1 or node.index not in kept]
        spare = self._touching({value for node in near for value in node.outputs}) - kept
        kept |= spare
        error = self._search.error(kept)
        for masks in ({value for value in by_constant if value.data is not None}, by_constant):
            more = kept | self._touching(masks)
            if error > bound and more != kept and (less := self._search.error(more)) < error / 2:
                kept, error = more, less
        return (kept if error <= bound else self._search.run(kept, error, bound)), len(spare)

    def _touching(self, values: Set[Value]) -> set[int]:
        """A value stays in float32 only if its readers do too."""
        nodes = self._subject.graph.nodes
        return self._free & {
            n.index for n in nodes if not values.isdisjoint((*n.inputs, *n.outputs))
        }
