"""A profile that keeps enough nodes in float32 to repair an emulated npu's outputs."""

import math
from collections.abc import Hashable, Sequence, Set
from functools import partial
from typing import Any

from webnn_py.devices.device import Device, Kept
from webnn_py.evaluation.criterion import Score, error_of
from webnn_py.evaluation.evidence import Evidence
from webnn_py.evaluation.islands import Candidates, IslandSearch
from webnn_py.evaluation.ranges import Ranges
from webnn_py.evaluation.sizing import Running, indices_of, keys_of, node_keys
from webnn_py.evaluation.subjects import Subject
from webnn_py.evaluation.words import error_text, name_of
from webnn_py.graph.nodes import Graph, Value


def suggest(name: str, device: Device, evidence: Evidence, bound: float) -> dict[str, Any] | None:
    """None for a device that has no precision to give up."""
    graphs, sets = evidence.sets.distinct_graphs(), evidence.sets
    if not device.keeping_float32(graphs[0], set()):
        return None
    evidence.hold_back()

    def choose() -> tuple[tuple[set[Hashable], int], list[Score]]:
        kept, spare = _Remedy(name, device, evidence).nodes(bound)
        return (kept, spare), evidence.all_scores(_keeping(device, kept))

    (kept, spare), scores = evidence.learn(choose, bound)
    error, unseen = error_of(*scores), evidence.unseen
    text = error_text(error)
    if error > bound:
        message = f"even with every node kept in float32, the error is {text}"
    elif not kept:
        message = f"the outputs are already within {bound:g} ({text})"
    else:
        count = len({key for graph in graphs for key in node_keys(graph)})
        message = f"with {len(kept):,} of {count:,} nodes kept in float32"
        message += f" ({spare:,} of them for headroom)" if spare else ""
        message += f", a rerun's error is {text}"
    if error <= bound and unseen:
        message += f"; it holds on {sets.names[unseen[-1]]}, which the search did not use"
        message += f" ({error_text(error_of(scores[unseen[-1]]))})"
    elif error <= bound:
        used = "one set of inputs" if len(sets) == 1 else "sets that the search needed"
        message += f"; that rests on {used}, and may not hold on others"
    profile, caution = _profile(device, graphs, kept) if kept and error <= bound else (None, "")
    return {
        "max_error": bound,
        "error": error if math.isfinite(error) else None,
        "profile": profile,
        "proved_on": sets.names[unseen[-1]] if unseen and error <= bound else None,
        "message": message + caution,
    }


def _kept_in(device: Device, graph: Graph, keys: Set[Hashable]) -> Kept:
    kept = device.keeping_float32(graph, indices_of(graph, keys))
    assert kept
    return kept


def _keeping(device: Device, keys: Set[Hashable]) -> Running:
    return lambda graph: Subject(device.name, _kept_in(device, graph, keys).device, graph)


def _profile(
    device: Device, graphs: Sequence[Graph], keys: Set[Hashable]
) -> tuple[dict[str, Any] | None, str]:
    """One for all the sizes, and what the message must add. It names a node by its label or, if
    others have that too, by its place; and either may mean another node at another size."""
    profiles = [_kept_in(device, graph, keys).profile for graph in graphs]
    names = dict.fromkeys(name for profile in profiles for name in profile["keepFloat32"])
    own = set(_kept_in(device, graphs[0], set()).profile["keepFloat32"])
    added = names.keys() - own
    for graph in graphs:
        for node, key in zip(graph.nodes, node_keys(graph), strict=True):
            if key not in keys and {node.label, node.origin.place} & added:
                return None, (
                    "; but there is no profile, since a node to keep has no label of its own, and "
                    f"at another size its name means {name_of(node)}. Give sets of one size, or "
                    "use adapt"
                )
    caution = "; it names some nodes by their places, which other sizes than yours may shift"
    has_places = len(graphs) > 1 and any(isinstance(name, int) for name in added)
    return profiles[0] | {"keepFloat32": list(names)}, caution * has_places


class _Remedy:
    """Sets of nodes are sets of their keys."""

    def __init__(self, name: str, device: Device, evidence: Evidence) -> None:
        self._evidence, self._trial = evidence, partial(_keeping, device)
        self._subjects = [Subject(name, device, graph) for graph in evidence.seen_graphs]
        self._candidates = {}
        for subject in self._subjects:
            free = {index for index, place in enumerate(subject.placement) if not place.reason}
            self._candidates[subject.graph] = Candidates(subject.graph, free, free)
        self._search = IslandSearch(self._candidates, evidence, evidence.criterion)

    def nodes(self, bound: float) -> tuple[set[Hashable], int]:
        """The nodes to keep, and how many of them only for headroom. No search can rank nodes by
        an error that is an infinity, so what overflows is kept first."""
        found = zip(*map(self._crowded, self._subjects), strict=True)
        kept, spare, constants, masks = (set[Hashable]().union(*sets) for sets in found)
        spare -= kept
        kept |= spare
        error_with = partial(self._search.error, self._trial)
        error = error_with(kept)
        for others in (constants, masks):
            more = kept | others
            if error > bound and more != kept and (less := error_with(more)) < error / 2:
                kept, error = more, less
        if error > bound:
            kept = self._search.run(self._trial, kept, error, bound)
        return kept, len(spare)

    def _crowded(self, subject: Subject) -> list[set[Hashable]]:
        """At one size: the nodes that overflow, those that nearly do, those that read a huge
        constant, and all those that carry one."""
        evidence, graph = self._evidence, subject.graph
        ranges = Ranges(graph.constants)
        for place in (place for place in evidence.seen if evidence.sets.graphs[place] is graph):
            ranges.observe(evidence.on_baseline(graph), evidence.sets[place])
        by_data, by_constant = ranges.crowded(subject)
        near = ranges.short_of_headroom(subject)
        past = self._touching(graph, by_data.difference(*(node.outputs for node in near)))
        # One set says too little to widen a remedy beyond the nodes that overflow on it.
        near = [node for node in near if len(evidence.sets) > 1 or node.index not in past]
        spare = {value for node in near for value in node.outputs}
        constants = {value for value in by_constant if value.data is not None}
        others = (self._touching(graph, values) for values in (spare, constants, by_constant))
        return [keys_of(graph, indices) for indices in (past, *others)]

    def _touching(self, graph: Graph, values: Set[Value]) -> set[int]:
        """A value stays in float32 only if its readers do too."""
        free = (graph.nodes[index] for index in self._candidates[graph].free)
        return {node.index for node in free if not values.isdisjoint((*node.inputs, *node.outputs))}
