"""Where a graph has to be in float16, on its target or by the user's wish."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from webnn_py.adaptation.halving import Edges
from webnn_py.devices.device import Device
from webnn_py.graph.data_types import DATA_TYPES
from webnn_py.graph.nodes import Graph, Node, Value, float_inputs, float_outputs
from webnn_py.legalization.retyping import on_values, typed

_HALF = DATA_TYPES["float16"]
_SMALLEST_SUBNORMAL = _HALF.smallest_normal * _HALF.epsilon


def _floats(node: Node[Any]) -> set[str]:
    return {value.descriptor.data_type for value in (*float_inputs(node), *float_outputs(node))}


def _as_type(node: Node[Any], data_type: str) -> Node[Any]:
    def changed(value: Value) -> Value:
        return typed(value, data_type) if value.descriptor.type.is_float else value

    return on_values(
        node, [v and changed(v) for v in node.inputs], list(map(changed, node.outputs))
    )


class HalfNeeds:
    """Of the original at one size. Sets of nodes are sets of their places in it."""

    def __init__(self, device: Device, everywhere: bool, graph: Graph) -> None:
        self._limits, self._graph, stepper = device.limits, graph, device.stepper(graph)
        floats = [node for node in graph.nodes if _floats(node) & {"float16", "float32"}]
        narrowing = {n.index for n in floats if stepper.precision(n, "float32") == "float16"}
        lacking = {n.index for n in floats if self._limits.refusal(n) and self._lacks_float32(n)}
        already = {node.index for node in floats if node.output.data_type == "float16"}
        already |= {node.index for node in floats if _floats(node) == {"float16"}}
        # The nodes that are to be of type float16, and those that cannot be computed in float32.
        self.typed = {node.index for node in floats} if everywhere else already | lacking
        self.forced = (
            narrowing
            | lacking
            | {node.index for node in floats if node.index in already and self._lacks_float32(node)}
        )
        self.narrow = self.typed | self.forced
        self.rounds_inputs = bool(narrowing)
        self.must_convert = self.typed != already
        self.has_halves = any("float16" in _floats(node) for node in floats)
        tiny = np.array([_HALF.smallest_normal / 2], np.float32)
        held = (stepper.hold(n, typed(n.outputs[0], "float16"), tiny) for n in floats)
        # The least positive number that the target holds.
        self.least = _SMALLEST_SUBNORMAL if all(map(np.all, held)) else _HALF.smallest_normal

    def _lacks_float32(self, node: Node[Any]) -> bool:
        """Whether the target wants float16 here, whatever else it may refuse the node for."""
        wide, half = (self._limits.refusal(_as_type(node, t)) for t in ("float32", "float16"))
        return bool(wide and wide.endswith("not float32") and "not float16" not in (half or ""))

    def takes_in_float16(self, node: Node[Any]) -> bool:
        return not self._limits.refusal(_as_type(node, "float16"))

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
