"""Judging a converted graph by its original: which of its layers cost the outputs most."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from webnn_py.devices.cpu import WIDE
from webnn_py.errors import ValidationError
from webnn_py.evaluation.subjects import Live, Subject
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.descriptors import Descriptor
from webnn_py.graph.nodes import Graph, Node, Value
from webnn_py.graph.rewriting import Piece, rewrite
from webnn_py.legalization.retyping import cast_node

# Enough of a result to tell whether two graphs agree on it.
_SAMPLE = 1024
# Layers that are nearer than this share of their results only round in another order.
_SAME = 2e-6
# More layers than this are tried in groups, and only those of the costliest groups one by one.
_GROUPS, _KEPT_GROUPS = 32, 4
_RANKED = 5


def aligned(original: Graph, graph: Graph, name: str) -> Graph:
    """The original with its outputs in the graph's order, if the two have the same interface.
    A float may stand for another float there, and an integer for another integer."""
    for role, theirs, ours in (
        ("input", original.input_descriptors, graph.input_descriptors),
        ("output", original.output_descriptors, graph.output_descriptors),
    ):
        for key in dict.fromkeys([*ours, *theirs]):
            if key not in theirs:
                raise ValidationError(f"{name} has no {role} {key!r}, but the graph compared has")
            if key not in ours:
                raise ValidationError(
                    f"{name} has the {role} {key!r}, but the graph compared has not"
                )
            if not _are_alike(theirs[key], ours[key]):
                raise ValidationError(
                    f"{name} has the {role} {key!r} as {theirs[key]}, "
                    f"but the graph compared has it as {ours[key]}"
                )
    outputs = {key: original.outputs[key] for key in graph.outputs}
    return replace(original, outputs=outputs)


def _are_alike(a: Descriptor, b: Descriptor) -> bool:
    are_wide_integers = all(d.type.is_integer and d.type.bits >= 32 for d in (a, b))
    are_floats = a.type.is_float and b.type.is_float
    return a == b or (a.shape == b.shape and (are_floats or are_wide_integers))


class Cost(NamedTuple):
    """The outputs' error with only this layer converted, and with only this one restored."""

    node: Node[Any]
    alone: float
    without: float


class Conversion:
    """A layer is what lies between values that both graphs have. It is restored by computing it
    with the original's nodes and weights. `layers` has the result of each that differs."""

    def __init__(
        self, converted: Subject, original: Subject, inputs: Mapping[str, NDArray]
    ) -> None:
        self._graph, self._original = converted.graph, original.graph
        self._makers = {
            v: n for g in (self._graph, self._original) for n in g.nodes for v in n.outputs
        }
        self._ours = {v: self._graph.inputs[name] for name, v in self._original.inputs.items()}
        self._pieces: dict[Value, Piece] = {}
        twins, samples = _twins(self._graph, self._original), _samples(original, inputs)
        twins = _unscaled(twins, _samples(converted, inputs), samples, self._graph)
        self.layers: list[Value] = []
        known = converted.start(inputs)

        def watch(node: Node[Any], live: Live, results: list[NDArray]) -> None:
            for value, x in zip(node.outputs, results, strict=True):
                if value in twins:
                    known[value], self._pieces[value] = x, self._restored(twins[value], value)
                    self._ours.setdefault(twins[value], value)
                    if _differs(x, _computed(self._pieces[value], known)):
                        self.layers.append(value)

        converted.watched(inputs, watch)

    def _region(self, end: Value, edges: Collection[Value]) -> list[Node[Any]]:
        found, pending = dict[Node[Any], None](), [end]
        while pending:
            if (node := self._makers.get(pending.pop())) and node not in found:
                found[node] = None
                pending += (value for value in node.given_inputs if value not in edges)
        return sorted(found, key=lambda node: node.index)

    def _restored(self, theirs: Value, ours: Value) -> Piece:
        if theirs in self._ours:  # The conversion has added nodes after the original's last.
            return Piece([cast_node(self._ours[theirs], ours, "")], [ours])
        nodes, forms = [], dict[Value | None, Value]()
        for node in self._region(theirs, self._ours):
            for value in node.given_inputs:
                if value in self._ours and value not in forms:
                    forms[value] = Value(value.descriptor)
                    nodes.append(cast_node(self._ours[value], forms[value], ""))
            forms |= {value: Value(value.descriptor) for value in node.outputs}
            inputs, outputs = (
                tuple(forms.get(v, v) for v in vs) for vs in (node.inputs, node.outputs)
            )
            nodes.append(replace(node, inputs=inputs, outputs=outputs))  # type: ignore[arg-type]
        return Piece([*nodes, cast_node(forms[theirs], ours, "")], [ours])

    def keeping(self, layers: Collection[Value]) -> Graph:
        """The graph with only these layers as they were converted."""
        restored = set(self.layers).difference(layers)

        def step(node: Node[Any]) -> list[Node[Any]] | None:
            if restored.isdisjoint(node.outputs):
                return None
            unused = tuple(Value(v.descriptor) if v in restored else v for v in node.outputs)
            new = (n for v in node.outputs if v in restored for n in self._pieces[v].nodes)
            return [replace(node, outputs=unused), *new]

        return rewrite(self._graph, step)

    def costs(self, guide: Callable[[Graph], float], error: Callable[[Graph], float]) -> list[Cost]:
        """Of the costliest layers, in order. `guide` measures smoothly what `error` reports."""
        ranked = self.layers
        while True:
            size = math.ceil(len(ranked) / _GROUPS) or 1
            groups = [ranked[start : start + size] for start in range(0, len(ranked), size)]
            groups.sort(key=lambda group: -guide(self.keeping(group)))
            ranked = [
                layer
                for group in groups[: _KEPT_GROUPS if size > 1 else _RANKED]
                for layer in group
            ]
            if size == 1:
                break
        return [
            Cost(
                self._main_node(layer),
                error(self.keeping([layer])),
                error(self.keeping([other for other in self.layers if other is not layer])),
            )
            for layer in ranked
        ]

    def _main_node(self, layer: Value) -> Node[Any]:
        """The one with the weights, or else the first."""
        nodes = self._region(layer, self._pieces)
        varying = (n for n in nodes if any(v.data is None for v in n.given_inputs))
        return next(
            (node for node in nodes if node.op.multiplies and node.op.sums),
            next(varying, nodes[-1]),
        )


def _varying(graph: Graph) -> list[tuple[Node[Any], Value]]:
    found, known = [], set(graph.inputs.values())
    for node in graph.nodes:
        if not known.isdisjoint(node.inputs):
            known.update(node.outputs)
            found += [(node, value) for value in node.outputs]
    return found


def _twins(graph: Graph, original: Graph) -> dict[Value, Value]:
    """The values that stand for each other: by their names in the files, by the last node with a
    label, or by their order among those of one operator, if both graphs have as many."""
    twins: dict[Value, Value] = {}
    namings: Sequence[tuple[Callable[[Node[Any], Value], Hashable], bool]] = (
        (lambda node, value: value.origin, True),
        (lambda node, value: node.label, True),
        (lambda node, value: node.op.name, False),
    )
    for name_of, is_own_name in namings:
        ours, theirs = groups = [defaultdict[Hashable, list[Value]](list) for _ in range(2)]
        for group, values in zip(groups, map(_varying, (graph, original)), strict=True):
            for node, value in values:
                if (name := name_of(node, value)) and value.descriptor.type.is_float:
                    group[name, value.descriptor.shape].append(value)
        taken = set(twins.values())
        for key, alike in ours.items():
            is_even = len(alike) == len(theirs[key])
            pairs = zip(alike[::-1], theirs[key][::-1], strict=False)
            for a, b in list(pairs)[: None if is_even else int(is_own_name)]:
                twins |= {} if a in twins or b in taken else {a: b}
    return twins | {value: original.outputs[name] for name, value in graph.outputs.items()}


def _samples(subject: Subject, inputs: Mapping[str, NDArray]) -> dict[Value, NDArray]:
    samples = {}

    def watch(node: Node[Any], live: Live, results: list[NDArray]) -> None:
        for value, x in zip(node.outputs, results, strict=True):
            samples[value] = x.real.flat[:: x.size // _SAMPLE | 1].astype(np.float64)

    subject.watched(inputs, watch)
    return samples


def _unscaled(
    twins: Mapping[Value, Value], ours: Live, theirs: Live, graph: Graph
) -> dict[Value, Value]:
    """Without those that are held at another scale, as after `adapt`: such a layer cannot be
    restored alone. A scale that is still there in an output is a fault."""

    def power(value: Value) -> float:
        a, b = ours[value], theirs[twins[value]]
        with np.errstate(all="ignore"):
            exponent = np.round(np.log2(np.linalg.norm(a) / np.linalg.norm(b)))
            return float(exponent) if not _differs(a, b * 2**exponent, 0.1) else math.nan

    if any(power(value) != 0 for value in graph.outputs.values()):
        return dict(twins)
    return {value: twin for value, twin in twins.items() if not abs(power(value)) > 0}


def _computed(piece: Piece, known: Live) -> NDArray:
    live = dict(known)
    for node in piece.nodes:
        live.update(zip(node.outputs, WIDE.engine.compute(node, node.arrays(live)), strict=True))
    return live[piece.outputs[0]]


def _differs(x: NDArray, y: NDArray, share: float = _SAME) -> bool:
    a, b = (array.real.astype(np.float64) for array in (x, y))
    is_same = (a == b) | (np.isnan(a) & np.isnan(b))
    return not np.linalg.norm((a - b)[~is_same]) <= share * np.linalg.norm(b[~is_same])
