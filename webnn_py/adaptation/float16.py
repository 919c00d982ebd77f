"""Making a graph accurate in float16: masks first, then scales, then islands of float32."""

import math
from collections.abc import Iterator, Set
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from webnn_py.adaptation.changes import Change, place_of
from webnn_py.adaptation.constants import deciding_nodes, unscalable_nodes
from webnn_py.adaptation.epsilons import with_epsilons
from webnn_py.adaptation.exponents import choose_exponents, sites_of
from webnn_py.adaptation.halving import Edges, Halver
from webnn_py.adaptation.masks import Masking, with_masks
from webnn_py.adaptation.rescaling import rescaled
from webnn_py.adaptation.scaling import Site
from webnn_py.devices.device import Device
from webnn_py.evaluation.criterion import Criterion
from webnn_py.evaluation.evidence import Evidence
from webnn_py.evaluation.islands import IslandSearch
from webnn_py.evaluation.ranges import HEADROOM, Ranges, Sizes
from webnn_py.evaluation.subjects import Subject
from webnn_py.graph.data_types import DATA_TYPES
from webnn_py.graph.nodes import Graph, Node, Value, float_inputs, float_outputs
from webnn_py.legalization.retyping import on_values, typed, with_types
from webnn_py.operators.activations import Gelu
from webnn_py.operators.normalization import LayerNormalization
from webnn_py.runtime.rewrites.joining import with_patterns_joined

_HALF = DATA_TYPES["float16"]
_SMALLEST_SUBNORMAL = _HALF.smallest_normal * _HALF.epsilon
# An ordinary value should be this many times the least number that the device holds.
_DIGITS = 2**11
# No scale gives up the real inputs' digits for probes that reach more than this much further.
_MAX_STRETCH = 2**8
# An error past this share of the bound leaves too little room for other inputs.
_COMFORT = 0.4


def _floats(node: Node[Any]) -> set[str]:
    return {value.descriptor.data_type for value in (*float_inputs(node), *float_outputs(node))}


def _as_type(node: Node[Any], data_type: str) -> Node[Any]:
    def changed(value: Value) -> Value:
        return typed(value, data_type) if value.descriptor.type.is_float else value

    return on_values(
        node, [v and changed(v) for v in node.inputs], list(map(changed, node.outputs))
    )


class HalfFitting:
    """Sets of nodes are sets of their indices."""

    def __init__(self, device: Device, evidence: Evidence, everywhere: bool) -> None:
        self._device, self._evidence = device, evidence
        graph = self._original = evidence.original
        floats = [node for node in graph.nodes if _floats(node) & {"float16", "float32"}]
        limits, stepper = device.limits, device.stepper(graph)
        narrowing = {n.index for n in floats if stepper.precision(n, "float32") == "float16"}
        lacking = {
            node.index for node in floats if limits.refusal(node) and self._lacks_float32(node)
        }
        already = {node.index for node in floats if node.output.data_type == "float16"}
        already |= {node.index for node in floats if _floats(node) == {"float16"}}
        # The nodes that are to be of type float16, and those that cannot be computed in float32.
        self._typed = {node.index for node in floats} if everywhere else already | lacking
        self._forced = (
            narrowing
            | lacking
            | {node.index for node in floats if node.index in already and self._lacks_float32(node)}
        )
        self._rounds_inputs = bool(narrowing)
        self.must_convert = self._typed != already
        self.is_needed = bool(self._typed or self._forced)
        tiny = np.array([_HALF.smallest_normal / 2], np.float32)
        held = (stepper.hold(n, typed(n.outputs[0], "float16"), tiny) for n in floats)
        self._least = _SMALLEST_SUBNORMAL if all(map(np.all, held)) else _HALF.smallest_normal
        self.changes: list[Change] = []
        self._masking: tuple[Ranges, Masking] | None = None

    def _lacks_float32(self, node: Node[Any]) -> bool:
        """Whether the target wants float16 here, whatever else it may refuse the node for."""
        wide, half = (
            self._device.limits.refusal(_as_type(node, t)) for t in ("float32", "float16")
        )
        return bool(wide and wide.endswith("not float32") and "not float16" not in (half or ""))

    def has_headroom(self) -> bool:
        subject = Subject(self._device.name, self._device, self._original)
        if self._evidence.sizes(self._original).probed.crowded(subject)[0]:
            return False
        return bool(self._evidence.sets.random) or not self._masked().is_urgent

    @cached_property
    def _widened(self) -> Graph:
        has_halves = any("float16" in _floats(node) for node in self._original.nodes)
        return with_types(self._original, {"float16": "float32"}) if has_halves else self._original

    def _masked(self) -> Masking:
        """It is found again only once the ranges have been measured again."""
        ranges, box = self._evidence.sizes(self._widened).probed, self._evidence.domain.box()
        if not self._masking or self._masking[0] is not ranges:
            half = self._typed | self._forced
            self._masking = ranges, with_masks(self._widened, half, ranges, box)
        return self._masking[1]

    def fitted(self, criterion: Criterion, trial_device: Device) -> Graph:
        """The original itself if there is nothing to do. The criterion must be a smooth one."""
        graph, changes, _ = self._masked()
        self.changes = list(changes)
        edges, bound = dict(self._edges()), criterion.bound
        draft = self._drafted(graph, edges, trial_device, criterion)
        sizes_tried, enough = {len(graph.nodes)}, _COMFORT * bound
        for kept_apart in ((), Gelu, LayerNormalization):
            if draft.error <= enough:
                break
            joined = with_patterns_joined(graph, partial(self._may_join, kept_apart))
            if len(joined.nodes) not in sizes_tried:
                sizes_tried.add(len(joined.nodes))
                draft.halver.forget()
                other = self._drafted(joined, edges, trial_device, criterion)
                other.changes[:0] = _join_changes(graph, joined)
                draft = min(draft, other, key=lambda draft: draft.error)
                del other  # It holds a copy of the weights.
            # Joining only some is worth a try where no node can stay in float32.
            enough = math.inf if self._typed - self._forced else bound
        wide = set(draft.unsafe)
        if draft.error > bound:
            wide = draft.search.run(wide, draft.error, bound)
        if not (self.changes or draft.changes or wide or self.must_convert):
            return self._original
        converted = draft.half if self.must_convert else set()
        self.changes += draft.changes
        self.changes += _type_changes(draft.halver.graph, converted, wide, draft.unsafe)
        return draft.halver.halved(draft.half - wide)

    def _may_join(self, kept_apart: Any, node: Node[Any]) -> bool:
        if isinstance(node.op, kept_apart):
            return False
        is_half = node.origin.place in self._typed or node.origin.place in self._forced
        return is_half and not self._device.limits.refusal(_as_type(node, "float16"))

    def _drafted(
        self, graph: Graph, edges: Edges, device: Device, criterion: Criterion
    ) -> "_Draft":
        typed, forced = (_standing_for(places, graph) for places in (self._typed, self._forced))
        sizes = self._evidence.sizes(graph)
        deciding, rounded = deciding_nodes(graph, sizes), graph.inputs.values()
        unscalable = unscalable_nodes(graph, sizes, forced, rounded if self._rounds_inputs else ())
        narrow = _narrow_sites(graph, (typed | forced) - unscalable - (deciding - forced), edges)
        peaks = {
            value: min(sizes.probed.magnitude(value), _MAX_STRETCH * (size or math.inf))
            for value in sizes.probed
            for size in [sizes.magnitude(value)]
        }
        self._evidence.progress("choosing scales")
        exponents = choose_exponents(graph, narrow, peaks, sizes, self._least * _DIGITS)
        scaled = rescaled(graph, exponents)
        half, forced = (
            _standing_for(places, scaled, graph) for places in (self._typed, self._forced)
        )
        crowded, unscalable, deciding = (
            _with_rescaling(graph, scaled, indices)
            for indices in (_crowded(graph, sizes, exponents), unscalable, deciding)
        )
        scaled, guards = with_epsilons(scaled, half | forced, self._least)
        if guards and (crowded & half) - forced:  # A larger epsilon makes some quotients smaller.
            crowded &= _crowded(scaled, self._evidence.sizes(scaled), {})
        unsafe = {
            place: reason
            for places, reason in (
                (crowded, "no scale leaves it headroom"),
                (unscalable, "no scale suits both a large constant and the values beside it"),
                (deciding, "it decides between large numbers, which float16 would merge"),
            )
            for place in places & (half - forced)
        }
        halver = Halver(scaled, edges)

        def trial(wide: Set[int]) -> tuple[Device, Graph]:
            return device, halver.halved(half - wide)

        search = IslandSearch(scaled, trial, half, half - forced, self._evidence, criterion)
        changes = [*_scale_changes(graph, exponents), *guards]
        return _Draft(halver, half, unsafe, search, changes, search.error(set(unsafe)))

    def _edges(self) -> Iterator[tuple[tuple[str, str], str]]:
        """Each keeps its type, unless the target takes no float32 there or cannot cast it."""
        limits, graph = self._device.limits, self._original
        casts = limits.to_dict()["cast"]
        for role, values in (("input", graph.inputs), ("output", graph.outputs)):
            types = limits.boundary(role).types
            offered = casts[role]["dataTypes"]
            is_kept = "float16" not in types or ("float32" in types and "float32" in offered)
            for name, value in values.items():
                data_type = value.descriptor.data_type
                if data_type == "float32" and not is_kept and self.must_convert:
                    data_type, reason = "float16", "the target cannot take float32 there"
                    change = Change(
                        "interface", role, "became float16", reason, name, is_measured=True
                    )
                    self.changes.append(change)
                yield (role, name), data_type


@dataclass
class _Draft:
    """A rescaled graph, and its error with only the `unsafe` nodes left in float32."""

    halver: Halver
    half: set[int]
    # With the reason for each.
    unsafe: dict[int, str]
    search: IslandSearch
    changes: list[Change]
    error: float


def _crowded(graph: Graph, sizes: Sizes, exponents: dict[Site, int]) -> set[int]:
    """The nodes that would lack headroom in float16, even at these scales."""

    def is_crowded(site: Site, value: Value) -> bool:
        peak = sizes.probed.magnitude(value) * 2.0 ** exponents.get(site, 0)
        return peak * (HEADROOM if value.data is None else 1) > _HALF.largest

    return {
        node.index
        for node in graph.nodes
        if any(is_crowded(value, value) for value in float_outputs(node))
        or any(is_crowded((node, value), value) for value in float_inputs(node))
    }


def _narrow_sites(graph: Graph, half: set[int], edges: Edges) -> set[Site]:
    narrow: set[Site] = {v for k, v in graph.inputs.items() if edges["input", k] == "float16"}
    narrow |= {(None, v) for k, v in graph.outputs.items() if edges["output", k] == "float16"}
    for node in graph.nodes:
        if node.index in half:
            narrow.update(node.outputs, ((node, value) for value in node.given_inputs))
    return narrow.intersection(sites_of(graph))


def _join_changes(before: Graph, after: Graph) -> Iterator[Change]:
    old = {node.outputs[0]: node.op for node in before.nodes}
    reason = "one operator rounds once, where its parts each round"
    for node in after.nodes:
        if isinstance(node.op, Gelu | LayerNormalization) and node.op != old.get(node.outputs[0]):
            words = "replaces a written-out " + ("gelu" if node.op.name == "gelu" else "norm")
            yield Change("operator", node.op.name, words, reason, place_of(node))


def _standing_for(places: set[int], graph: Graph, unscaled: Graph | None = None) -> set[int]:
    """The nodes with their origins at those places. One that rescales a value of the `unscaled`
    graph is among them only if the nodes on both sides are."""
    old = {node.outputs[0] for node in (unscaled or graph).nodes}
    inside, found = set[Value](), set[int]()
    for node in graph.nodes:
        if node.origin.place in places and (node.outputs[0] in old or node.inputs[0] in inside):
            found.add(node.index)
            inside.update(node.outputs)
    return found


def _with_rescaling(before: Graph, after: Graph, indices: set[int]) -> set[int]:
    """The same nodes in the rescaled graph, with the new nodes that lead to them."""
    is_chosen = {node.outputs[0]: node.index in indices for node in before.nodes}
    read, found = set[Value](), set[int]()
    for node in reversed(after.nodes):
        if is_chosen.get(node.outputs[0], node.outputs[0] in read):
            found.add(node.index)
            read.update(node.given_inputs)
    return found


def _scale_changes(graph: Graph, exponents: dict[Site, int]) -> Iterator[Change]:
    reason = "values would overflow float16, come near that, or lose digits at its low end"
    readers: list[tuple[Node[Any] | None, Value, str]] = [
        (node, value, place_of(node)) for node in graph.nodes for value in float_inputs(node)
    ]
    readers += [(None, value, name) for name, value in graph.outputs.items()]
    for reader, value, place in readers:
        if exponents.get((reader, value), 0) != exponents.get(value, 0):
            words = "a power of two was folded into a constant"
            words = "an operand is multiplied by a power of two" if value.data is None else words
            yield Change("scale", "", words, reason, place)


def _type_changes(
    graph: Graph, converted: set[int], wide: set[int], unsafe: dict[int, str]
) -> Iterator[Change]:
    for node in graph.nodes:
        if node.index in wide:
            reason = unsafe.get(node.index, "its rounding moves the outputs")
            yield Change("float32", "", "computed in float32", reason, place_of(node))
        elif node.index in converted:
            reason = "it was asked for, or the target lacks float32"
            yield Change("float16", "", "computed in float16", reason, place_of(node))
