"""Where a graph has to be in float16, on its target or by the user's wish, and where the
target keeps fewer digits than that."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from webnn_py.adaptation.halving import Edges
from webnn_py.devices.device import Device, Stepper
from webnn_py.graph.data_types import DATA_TYPES
from webnn_py.graph.nodes import NO_ORIGIN, Graph, Node, Value, float_inputs, float_outputs
from webnn_py.legalization.retyping import on_values, typed
from webnn_py.operators.elementwise import Mul

_HALF, _SINGLE = DATA_TYPES["float16"], DATA_TYPES["float32"]
_SMALLEST_SUBNORMAL = _HALF.smallest_normal * _HALF.epsilon


def _floats(node: Node[Any]) -> set[str]:
    return {value.descriptor.data_type for value in (*float_inputs(node), *float_outputs(node))}


def _as_type(node: Node[Any], data_type: str) -> Node[Any]:
    def changed(value: Value) -> Value:
        return typed(value, data_type) if value.descriptor.type.is_float else value

    return on_values(
        node, [v and changed(v) for v in node.inputs], list(map(changed, node.outputs))
    )


def _held(stepper: Stepper, node: Node[Any], data_type: str, number: float) -> list[float]:
    """What is left of a number as the node's operand and as its result, were they of that type."""
    node, x = _as_type(node, data_type), np.array([number], np.float32)
    values = (*float_inputs(node)[:1], *float_outputs(node)[:1])
    return [float(stepper.hold(node, value, x)[0]) for value in values]


def _coarseness(stepper: Stepper, node: Node[Any], data_type: str) -> str | None:
    """How the node loses digits that no scale brings back, in words."""
    if set(_held(stepper, node, data_type, 1 + _HALF.epsilon)) != {1 + _HALF.epsilon}:
        return "round to bfloat16"
    accumulator = stepper.accumulator(_as_type(node, data_type))
    return accumulator and f"sum in {accumulator}"


def _scales_in_float16(device: Device, like: Node[Any]) -> bool:
    """Whether a node that is added to scale a float32 value would itself round it to float16."""
    x, y = (typed(like.outputs[0], "float32") for _ in range(2))
    node = replace(like, op=Mul(), inputs=(x, x), outputs=(y,), index=0, label="", origin=NO_ORIGIN)
    return (
        device.stepper(Graph({"x": x}, {"y": y}, (node,))).precision(node, "float32") == "float16"
    )


class HalfNeeds:
    """Of the original at one size. Sets of nodes are sets of their places in it."""

    def __init__(self, device: Device, everywhere: bool, graph: Graph) -> None:
        self._limits, self._graph, stepper = device.limits, graph, device.stepper(graph)
        floats = [node for node in graph.nodes if _floats(node) & {"float16", "float32"}]
        narrowing = {n.index for n in floats if stepper.precision(n, "float32") == "float16"}
        self.rounds_inputs = bool(narrowing) and _scales_in_float16(
            device, graph.nodes[min(narrowing)]
        )
        narrowing |= {
            n.index for n in floats if stepper.accumulator(_as_type(n, "float32")) == "float16"
        }
        lacking = {n.index for n in floats if self._limits.refusal(n) and self._lacks_float32(n)}
        already = {node.index for node in floats if node.output.data_type == "float16"}
        already |= {node.index for node in floats if _floats(node) == {"float16"}}
        # The nodes that are to be of type float16, and those that cannot be computed in float32.
        self.typed = {node.index for node in floats} if everywhere else already | lacking
        single, half = (
            {n.index: words for n in floats if (words := _coarseness(stepper, n, data_type))}
            for data_type in ("float32", "float16")
        )
        self.coarse = {k: words for k, words in single.items() if k not in self.typed}
        self.coarse |= {k: half[k] for k in self.typed & half.keys() & single.keys()}
        self.is_float16_finer = any(
            k not in half and self.takes_in_float16(graph.nodes[k]) for k in self.coarse
        )
        # Those that make an infinity of float32's largest number, although they have its range.
        self.overflowing = {
            k
            for k in single.keys() - narrowing - self.typed
            if np.isinf(_held(stepper, graph.nodes[k], "float32", _SINGLE.largest)).any()
        }
        self.forced = (
            narrowing
            | lacking
            | (self.typed & single.keys())
            | {node.index for node in floats if node.index in already and self._lacks_float32(node)}
        )
        self.narrow = self.typed | self.forced
        self.holds_halves = bool(self.typed) or any(
            stepper.precision(graph.nodes[k], "float32") == "float16" for k in narrowing
        )
        # Those that only read float16, and whose results can be scaled afterwards.
        self.wide_results = {
            n.index
            for n in (() if self.rounds_inputs else floats)
            if n.index not in self.typed
            and stepper.result_type(n, "float32") != "float16"
            and stepper.accumulator(n) != "float16"
        }
        self.must_convert = self.typed != already
        self.has_halves = any("float16" in _floats(node) for node in floats)
        types = ((n, "float16" if n.index in self.typed else "float32") for n in floats)
        held = (_held(stepper, *pair, _HALF.smallest_normal / 2) for pair in types)
        # The least positive number that the target holds.
        self.least = _SMALLEST_SUBNORMAL if all(map(all, held)) else _HALF.smallest_normal

    def _lacks_float32(self, node: Node[Any]) -> bool:
        """Whether the target wants float16 here, whatever else it may refuse the node for."""
        wide, half = (self._limits.refusal(_as_type(node, t)) for t in ("float32", "float16"))
        return bool(wide and wide.endswith("not float32") and "not float16" not in (half or ""))

    def takes_in_float16(self, node: Node[Any]) -> bool:
        return not self._limits.refusal(_as_type(node, "float16"))

    def may_join(self, node: Node[Any]) -> bool:
        """Whether this new node stands for ones that round, and the target takes it."""
        if node.origin.place in self.narrow:
            return self.takes_in_float16(node)
        return node.origin.place in self.coarse and not self._limits.refusal(node)

    def edges(self) -> Edges:
        """Each keeps its type, unless the target takes no float32 there or cannot cast it."""
        casts, found = self._limits.to_dict()["cast"], {}
        for role, values in (("input", self._graph.inputs), ("output", self._graph.outputs)):
            types = self._limits.boundary(role).types
            offered = casts[role]["dataTypes"]
            is_kept = "float16" not in types or ("float32" in types and "float32" in offered)
            for name, value in values.items():
                data_type = value.descriptor.data_type
                is_halved = data_type == "float32" and not is_kept and self.must_convert
                found[role, name] = "float16" if is_halved else data_type
        return found


NeedsOf: TypeAlias = Callable[[Graph], HalfNeeds]
