"""What a device would refuse, by its limits and by asking its engine."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from webnn_py.devices.device import Device
from webnn_py.errors import LimitError, OperationError, RefusalError
from webnn_py.evaluation.searches import shortest_run
from webnn_py.formats.calls import is_extended_node
from webnn_py.graph.data_types import EXTENDED_ONLY
from webnn_py.graph.nodes import Graph, Node, part_of
from webnn_py.operators.limits import Limits

Nodes = Sequence[Node[Any]]

# No engine fuses this many nodes.
_MAX_FUSED = 100


@dataclass(frozen=True)
class Refusal:
    """A node, or an "input", "constant" or "output" of the graph, which has no `index`."""

    index: int | None
    label: str
    operator: str
    reason: str


def refusals(graph: Graph, device: Device, extended: bool) -> list[Refusal]:
    reasons = {node: limit_refusal(node, device.limits, extended) for node in graph.nodes}
    if not device.limits_tell_all:
        reasons |= Interview(graph, device).refused([n for n in graph.nodes if not reasons[n]])
    return [*_refused_tensors(graph, device.limits), *_listed(reasons)]


def general_reason(reason: str, label: str, operator: str) -> str:
    """An engine's words may name the node, which would make each a cause of its own."""
    reason = reason.replace(f"[{label}]", "") if label else reason
    return re.sub(" +(?=[: ])", "", reason).removeprefix(f"{operator}: ")


def refused_node(graph: Graph, refusal: Refusal) -> Node[Any]:
    """For an input or an output, the first node that touches it."""
    if refusal.index is not None:
        return graph.nodes[refusal.index]
    edge = {"input": graph.inputs, "output": graph.outputs}.get(refusal.operator, {}).get(
        refusal.label
    )
    touching = (
        n
        for n in graph.nodes
        if edge in n.outputs or edge in n.given_inputs or refusal.label == _reader_of(n)
    )
    return next(touching)


def _reader_of(node: Node[Any]) -> str:
    return f"read by {node.label or f'#{node.index}'}"


def limit_refusal(node: Node[Any], limits: Limits, extended: bool) -> str | None:
    if is_extended_node(node) and not extended:
        return f"it uses what is {EXTENDED_ONLY}"
    return limits.refusal(node)


def past_limits(graph: Graph, limits: Limits) -> list[Refusal]:
    reasons = {node: limits.refusal(node) for node in graph.nodes}
    return [*_refused_tensors(graph, limits), *_listed(reasons)]


def _listed(reasons: dict[Node[Any], str | None]) -> Iterator[Refusal]:
    return (Refusal(n.index, n.label, n.op.name, why) for n, why in reasons.items() if why)


def _refused_tensors(graph: Graph, limits: Limits) -> Iterator[Refusal]:
    tensors = [("input", name, value) for name, value in graph.inputs.items()]
    tensors += [("output", name, value) for name, value in graph.outputs.items()]
    readers = {v: node for node in graph.nodes for v in node.given_inputs if v.data is not None}
    tensors += [("constant", _reader_of(n), v) for v, n in readers.items()]
    for role, name, value in tensors:
        if rule := limits.boundary_refusal(role, value.descriptor):
            yield Refusal(None, name, role, rule)


class Interview:
    """An engine only says that it refuses a graph, so it is given ever smaller parts."""

    def __init__(self, graph: Graph, device: Device) -> None:
        self._graph, self._device = graph, device
        self.is_too_large = False

    def refused(self, nodes: Nodes) -> dict[Node[Any], str]:
        found: dict[Node[Any], str] = {}
        while self._ask(nodes):
            run = shortest_run(nodes, self._ask)
            found[run[-1]] = reason = self._ask(run) or "the engine refuses it at times"
            if len(run) > _MAX_FUSED:  # No node is at fault, but this kind tips the balance.
                reason += ", but only in a large part of the graph, so it may lack memory"
                self.is_too_large = True
                alike = (node for node in nodes if node.op.name == run[-1].op.name)
                return found | dict.fromkeys(alike, reason)
            # Trying the operator's other nodes now saves a search of the whole graph for each.
            makers = {value: node for node in nodes for value in node.outputs if len(run) > 1}
            for twin in (n for n in nodes if n not in found and n.op.name == run[-1].op.name):
                feeders = {makers[v] for v in twin.given_inputs if v in makers} - found.keys()
                before = sorted(feeders, key=lambda node: node.index)
                if (words := self._ask([*before, twin])) and not self._ask(before):
                    found[twin] = words
            nodes = [node for node in nodes if node not in found]
        return found

    def _ask(self, nodes: Nodes) -> str | None:
        """The engine's words, if it refuses these nodes as a graph."""
        if not nodes:
            return None
        own = set(nodes)
        wanted = {v for node in self._graph.nodes if node not in own for v in node.inputs}
        wanted.update(self._graph.outputs.values())
        results = [value for node in nodes for value in node.outputs if value in wanted]
        return engine_refusal(self._device, part_of(nodes, results))


def engine_refusal(device: Device, graph: Graph) -> str | None:
    try:
        device.compile(graph)
    except (LimitError, OperationError, RefusalError) as error:
        return str(error)
    return None
