"""The steps that make a graph accurate in float16, in the order in which a plan has them."""

import math
from collections.abc import Hashable, Iterator, Mapping, Set
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from webnn_py.adaptation.changes import Change, place_of
from webnn_py.adaptation.epsilons import with_epsilons
from webnn_py.adaptation.exponents import exponents_at
from webnn_py.adaptation.halving import halved, spared_nodes
from webnn_py.adaptation.masks import Masking, with_masks
from webnn_py.adaptation.needs import NeedsOf
from webnn_py.adaptation.plans import PlanStage
from webnn_py.adaptation.rescaling import rescaled
from webnn_py.adaptation.scaling import Site
from webnn_py.adaptation.weights import retyped_graph
from webnn_py.evaluation.domain import Box
from webnn_py.evaluation.ranges import Ranges
from webnn_py.evaluation.sizing import indices_of, node_keys, value_keys
from webnn_py.graph.nodes import Graph, Node, Value, float_inputs
from webnn_py.operators.activations import Gelu
from webnn_py.operators.normalization import LayerNormalization
from webnn_py.runtime.rewrites.joining import with_patterns_joined


@dataclass(frozen=True)
class WidenHalves:
    """The other steps start from float32."""

    needs: NeedsOf

    def __call__(self, stage: PlanStage) -> PlanStage:
        if not self.needs(stage.original).has_halves:
            return stage
        return stage.after(retyped_graph(stage.graph, {"float16": "float32"}), ())


@dataclass(frozen=True)
class ReplaceMasks:
    needs: NeedsOf
    # Of each value, by its key: the ends that were measured at any size, if it had numbers.
    ends: Mapping[Hashable, tuple[float, ...]]
    box: Box

    def __call__(self, stage: PlanStage) -> PlanStage:
        graph, changes, _ = self.masking(stage)
        return stage.after(graph, changes)

    def masking(self, stage: PlanStage) -> Masking:
        graph = stage.graph
        box = {name: interval for name, interval in self.box.items() if name in graph.inputs}
        return with_masks(graph, self.needs(stage.original).narrow, self._ranges(graph), box)

    def _ranges(self, graph: Graph) -> Ranges:
        """What no measured size has may be of any magnitude, unless it is only moved."""
        ranges, keys = Ranges(graph.constants), value_keys(graph)
        for value, key in keys.items():
            ranges.note(value, np.array(self.ends.get(key, ()), float))
        for node in graph.nodes:
            for value in (value for value in node.outputs if keys[value] not in self.ends):
                sources = float_inputs(node) if node.op.moves else []
                size = max(map(ranges.magnitude, sources), default=math.inf)
                ranges[value] = -size, size
        return ranges


@dataclass(frozen=True)
class JoinPatterns:
    needs: NeedsOf
    kept_apart: tuple[type, ...]

    def __call__(self, stage: PlanStage) -> PlanStage:
        needs = self.needs(stage.original)

        def may_join(node: Node[Any]) -> bool:
            return type(node.op) not in self.kept_apart and needs.may_join(node)

        joined = with_patterns_joined(stage.graph, may_join)
        return stage.after(joined, _join_changes(stage.graph, joined))


@dataclass(frozen=True)
class ScaleValues:
    needs: NeedsOf
    # By the key of each site that the choice knew of.
    exponents: Mapping[Hashable, int]

    def __call__(self, stage: PlanStage) -> PlanStage:
        graph, needs = stage.graph, self.needs(stage.original)
        scaled = rescaled(graph, exponents := exponents_at(graph, self.exponents))
        half, forced = (standing_for(nodes, scaled, graph) for nodes in (needs.typed, needs.forced))
        stage = stage.after(scaled, _scale_changes(graph, exponents))
        return replace(stage, half=half, forced=forced)


@dataclass(frozen=True)
class RaiseEpsilons:
    needs: NeedsOf
    # The keys of nodes that keep theirs, since they are to stay in float32.
    spared: Set[Hashable] = frozenset()

    def __call__(self, stage: PlanStage) -> PlanStage:
        nodes = (stage.half - indices_of(stage.graph, self.spared)) | stage.forced
        return stage.after(*with_epsilons(stage.graph, nodes, self.needs(stage.original).least))


@dataclass(frozen=True)
class HalveNodes:
    needs: NeedsOf
    # The keys of the nodes that stay in float32, with the reason for each.
    wide: Mapping[Hashable, str]
    # The keys of all the nodes that the choice knew of.
    known: Set[Hashable]

    def __call__(self, stage: PlanStage) -> PlanStage:
        needs, reasons = self.needs(stage.original), self._reasons(stage)
        graph = halved(stage.graph, needs.edges(), stage.half - reasons.keys())
        converted = stage.half if needs.must_convert else set()
        changes = _type_changes(stage.graph, converted, reasons)
        return stage.after(graph, (*_edge_changes(stage.original, graph), *changes))

    def _reasons(self, stage: PlanStage) -> dict[int, str]:
        """A node that only this size has belongs to the island that it reads from."""
        found, inside = dict[int, str](), dict[Value, str]()
        spared = spared_nodes(stage.graph, self.needs(stage.original).edges())
        for node, key in zip(stage.graph.nodes, node_keys(stage.graph), strict=True):
            read = (inside[value] for value in float_inputs(node) if value in inside)
            reason = self.wide.get(key) if key in self.known else next(read, None)
            reason = spared.get(node.index, reason)
            if reason and node.index in stage.half and node.index not in stage.forced:
                found[node.index] = reason
                inside.update(dict.fromkeys(node.outputs, reason))
        return found


def _edge_changes(before: Graph, after: Graph) -> Iterator[Change]:
    reason = "the target cannot take float32 there"
    for role, old, new in (
        ("input", before.input_descriptors, after.input_descriptors),
        ("output", before.output_descriptors, after.output_descriptors),
    ):
        for name in (name for name in old if old[name] != new[name]):
            yield Change("interface", role, "became float16", reason, name, is_measured=True)


def _join_changes(before: Graph, after: Graph) -> Iterator[Change]:
    old = {node.outputs[0]: node.op for node in before.nodes}
    reason = "one operator rounds once, where its parts each round"
    for node in after.nodes:
        if isinstance(node.op, Gelu | LayerNormalization) and node.op != old.get(node.outputs[0]):
            words = "replaces a written-out " + ("gelu" if node.op.name == "gelu" else "norm")
            yield Change("operator", node.op.name, words, reason, place_of(node))


def standing_for(places: set[int], graph: Graph, unscaled: Graph | None = None) -> set[int]:
    """The nodes with their origins at those places. One that rescales a value of the `unscaled`
    graph is among them only if the nodes on both sides are."""
    old = {node.outputs[0] for node in (unscaled or graph).nodes}
    inside, found = set[Value](), set[int]()
    for node in graph.nodes:
        is_own = node.outputs[0] in old or node.op.is_logarithm
        if node.origin.place in places and (is_own or node.inputs[0] in inside):
            found.add(node.index)
            inside.update(node.outputs)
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
        if reader and reader.op.is_logarithm and exponents.get((reader, value)):
            yield Change("scale", "", "a constant is added to a logarithm", reason, place)


def _type_changes(graph: Graph, converted: Set[int], wide: Mapping[int, str]) -> Iterator[Change]:
    for node in graph.nodes:
        if node.index in wide:
            yield Change("float32", "", "computed in float32", wide[node.index], place_of(node))
        elif node.index in converted:
            reason = "it was asked for, or the target lacks float32"
            yield Change("float16", "", "computed in float16", reason, place_of(node))
