"""Values next to a step, which may rightly go either way: quantizing, rounding, comparing."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from webnn_py.devices.cpu import WIDE
from webnn_py.evaluation.expectations import ordinary_size
from webnn_py.evaluation.subjects import Live, Subject
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Graph, Node, Value
from webnn_py.operators.conversion import Cast, QuantizeLinear
from webnn_py.operators.elementwise import Relation, Sign
from webnn_py.operators.movement import Identity, Reshape
from webnn_py.operators.reductions import ArgExtreme, ArgMax

# "Near" is within this many epsilons of the tensor's largest magnitude, which covers the rounding
# of a deep model, but never more than these shares of that magnitude or of one step.
_EPSILONS, _MAX_SHARE, _MAX_STEPS = 256, 0.01, 0.25
# An element is a rival of the extreme one if it is no more than this many times as large.
_RIVALS = 16
# Four of float16's epsilons.
_OFFSET_SHARE = 2**-8


class _Steps(NamedTuple):
    expected: NDArray
    # From a device's result to which of its elements a near tie can explain.
    excuses: Callable[[NDArray], NDArray]


def has_steps(node: Node[Any]) -> bool:
    return node.op.has_steps and node.input.type.is_float and node.output.size > 0


def last_steps(graph: Graph) -> dict[str, Node[Any]]:
    """For each output that comes straight from a node with steps, that node. Only these ties can
    be excused in a run whose inner values are hidden."""
    makers = {value: node for node in graph.nodes for value in node.outputs}
    found = {}
    for name, value in graph.outputs.items():
        node = makers.get(value)
        while node and not has_steps(node) and isinstance(node.op, Cast | Identity | Reshape):
            node = makers.get(node.given_inputs[0])
        if node and has_steps(node):
            found[name] = node
    return found


def tie_words(node: Node[Any]) -> str:
    if isinstance(node.op, ArgExtreme | Relation):
        return "a near tie"
    kind = "quantization" if isinstance(node.op, QuantizeLinear) else "rounding"
    return f"a value next to a {kind} step"


class Ties:
    """What the baseline gave at each node with steps, for one set of inputs."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._steps: dict[Node[Any], _Steps] = {}

    @cached_property
    def _makers(self) -> dict[Value, Node[Any]]:
        return {value: node for node in self._subject.graph.nodes for value in node.outputs}

    def __bool__(self) -> bool:
        return bool(self._steps)

    def note(self, node: Node[Any], live: Live, expected: list[NDArray]) -> None:
        if has_steps(node):
            self._steps[node] = _Steps(expected[0], self._excuses(node, node.arrays(live)))

    def _epsilon(self, node: Node[Any]) -> float:
        """A node that falls back to float32 may still read what was rounded to float16."""
        value = node.given_inputs[0]
        holders = node, self._makers.get(value, node)
        return max(self._subject.precision(holder, value).epsilon for holder in holders)

    def _excuses(self, node: Node[Any], arrays: list[Any]) -> Callable[[NDArray], NDArray]:
        op, x = node.op, arrays[0].astype(np.float64)
        share = min(_EPSILONS * self._epsilon(node), _MAX_SHARE)

        def reach(y: NDArray) -> float:
            return share * ordinary_size(y)

        if isinstance(op, ArgExtreme):
            x = x if isinstance(op, ArgMax) else -x
            top = x.max(op.axis, keepdims=True)
            # What lies far below the winner, as a mask does, says nothing of its rounding.
            is_rival = np.abs(x) <= _RIVALS * np.abs(top)
            size = np.abs(x).max(op.axis, keepdims=True, initial=0, where=is_rival)
            # An offset that all share is rounded only a few times, unlike what sets them apart.
            spread = top - x.min(op.axis, keepdims=True, initial=np.inf, where=is_rival)
            gap = np.minimum(share * size, np.maximum(share * spread, _OFFSET_SHARE * size))
            is_near, last = x >= top - gap, x.shape[op.axis] - 1

            def is_rival_chosen(y: NDArray) -> NDArray:
                places = y.astype(np.int64).reshape(size.shape).clip(0, last)
                chosen = np.take_along_axis(is_near, places, op.axis).reshape(y.shape)
                return np.asarray(chosen & (y >= 0) & (y <= last))

            return is_rival_chosen
        if isinstance(op, Relation):
            other = arrays[1].astype(np.float64)
            # A large part of a tensor says nothing of the rounding of a small one.
            sizes = np.asarray(np.maximum(np.abs(x), np.abs(other)))
            ordinary = sizes[(sizes > 0) & np.isfinite(sizes)]
            usual = np.quantile(ordinary, 0.25) if ordinary.size else 0
            local = share * _RIVALS * np.maximum(sizes, usual)
            is_close = np.asarray(
                np.abs(x - other) <= np.minimum(max(reach(x), reach(other)), local)
            )
            return lambda y: is_close
        unit = float(arrays[1].max()) if isinstance(op, QuantizeLinear) else 1
        margin = min(reach(x), np.inf if isinstance(op, Sign) else _MAX_STEPS * unit)
        # Where the device's own numbers are further apart than that, digits are lost for good.
        is_resolved = (
            np.abs(self._subject.stepper.hold(node, node.given_inputs[0], arrays[0]) - x) <= margin
        )
        low, high = (
            WIDE.engine.compute(node, [np.asarray(x + d), *arrays[1:]])[0]
            for d in (-margin, margin)
        )
        return lambda y: np.asarray(is_resolved & ((y == low) | (y == high)))

    def settle(self, node: Node[Any], results: list[NDArray]) -> list[NDArray]:
        """The results, with each near tie decided as on the baseline."""
        if (steps := self._steps.get(node)) is None:
            return results
        return [np.where(steps.excuses(results[0]), steps.expected, results[0])]

    def settle_output(self, node: Node[Any], actual: NDArray, expected: NDArray) -> NDArray:
        """The same for an output that has the node's results in another shape or type."""
        is_excused = self._steps[node].excuses(actual.reshape(node.output.shape))
        return np.where(is_excused.reshape(actual.shape), expected, actual)

    def run_pinned(
        self, pinned: Subject, inputs: Mapping[str, NDArray]
    ) -> tuple[list[NDArray], dict[Node[Any], int]] | None:
        """Run `pinned_graph`. Gives the outputs that the device has when near ties are decided as
        on the baseline, and how many went the other way at each node; or None if a step differs
        that was not near."""
        graph = self._subject.graph
        fed = [*inputs.values(), *(steps.expected for steps in self._steps.values())]
        names = (f"x{place}" for place in range(len(fed)))
        results = pinned.outputs(dict(zip(names, fed, strict=True)))
        own = dict(zip(pinned.graph.outputs, results, strict=True))
        outputs, flips = {}, {}
        for node, (expected, excuses) in self._steps.items():
            actual, outputs[node.outputs[0]] = own[f"step{node.index}"], expected
            differs = (actual != expected) & (expected == expected)
            if (differs & ~excuses(actual)).any():
                return None
            if count := int(np.count_nonzero(differs)):
                flips[node] = count
        places = enumerate(graph.outputs.values())
        return [outputs[v] if v in outputs else own[f"y{place}"] for place, v in places], flips


def pinned_graph(graph: Graph) -> Graph:
    """The graph cut after each node with steps: that node's result is an output, and its readers
    read an input instead. One value that goes the other way then moves no later one."""
    stepping = [node for node in graph.nodes if has_steps(node)]
    fed: dict[Value | None, Value] = {node.outputs[0]: Value(node.output) for node in stepping}
    nodes = tuple(replace(n, inputs=tuple(fed.get(v, v) for v in n.inputs)) for n in graph.nodes)
    read = {value for node in nodes for value in node.inputs}
    inputs = enumerate([*graph.inputs.values(), *fed.values()])
    outputs = {f"y{i}": v for i, v in enumerate(graph.outputs.values()) if v not in fed}
    outputs |= {f"step{node.index}": node.outputs[0] for node in stepping}
    return Graph({f"x{i}": value for i, value in inputs if value in read}, outputs, nodes)
