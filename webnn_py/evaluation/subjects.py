"""A graph on a device, or on the baseline: run whole, or a node at a time."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any, TypeAlias

from webnn_py.builder.calls import Call
from webnn_py.devices.cpu import REFERENCE, WIDE
from webnn_py.devices.device import Device, Executable, Placement
from webnn_py.errors import LimitError, NotSupportedError
from webnn_py.graph.data_types import DATA_TYPES, DataType, NDArray
from webnn_py.graph.nodes import Graph, Node, Value

Live: TypeAlias = dict[Value, NDArray]
NodeRunner: TypeAlias = Callable[[Node[Any], Live], list[NDArray]]
Watcher: TypeAlias = Callable[[Node[Any], Live, list[NDArray]], None]


def folded(node: Node[Any], arrays: Mapping[Value, NDArray]) -> list[NDArray]:
    return REFERENCE.engine.compute(node, node.arrays(arrays))


class Subject:
    # Whether running the graph whole is the same as running its nodes one at a time.
    is_stepwise = False

    def __init__(self, name: str, device: Device, graph: Graph) -> None:
        self.name, self.device, self.graph = name, device, graph
        self.stepper = device.stepper(graph)
        # Nodes that the device takes within the graph, but not as a graph of their own.
        self.not_alone: set[int] = set()

    def call(self, node: Node[Any] | None = None) -> Call:
        name, label = (f"{node.op.name} ", node.label) if node else ("", "")
        return Call(f"{name}on {self.name}", label, self.device.storage.failures)

    @cached_property
    def executable(self) -> Executable:
        with self.call():
            return self.device.compile(self.graph)

    def forget_executable(self) -> None:
        """Free its copy of the weights, on a device that is quick to make that again."""
        if self.device.is_ours:
            vars(self).pop("executable", None)

    def forget_steps(self) -> None:
        """The same for the copy that single nodes use."""
        if self.device.is_ours:
            self.stepper = self.device.stepper(self.graph)

    @property
    def hardware_note(self) -> str | None:
        return None if self.device.is_ours else self.device.hardware_note(self.executable)

    @property
    def placement(self) -> tuple[Placement, ...]:
        return self.device.planned_placement(self.graph) or self.device.placement(
            self.graph, self.executable
        )

    def outputs(self, inputs: Mapping[str, NDArray]) -> list[NDArray]:
        """As `compute` gives them: rewrites and the device's own fusions are part of this."""
        executable = self.executable
        with self.call():
            return list(self.device.run(executable, self.graph, inputs).values())

    def step(self, node: Node[Any], live: Live) -> list[NDArray]:
        with self.call(node):
            if node.index not in self.not_alone:
                try:
                    return self.stepper.run(node, live)
                except (LimitError, NotSupportedError):
                    self.not_alone.add(node.index)
            return folded(node, live)

    def precision(self, node: Node[Any], value: Value | None = None) -> DataType:
        """The type in which the node holds a value, by default its first output."""
        data_type = (value or node.outputs[0]).descriptor.data_type
        return DATA_TYPES[self.stepper.precision(node, data_type)]

    @cached_property
    def _dying(self) -> dict[int, list[Value]]:
        last_use = {
            value: node.index
            for node in self.graph.nodes
            for value in (*node.given_inputs, *self.stepper.reads(node), *node.outputs)
        }
        dying: dict[int, list[Value]] = {node.index: [] for node in self.graph.nodes}
        for value in last_use.keys() - self.graph.outputs.values():
            dying[last_use[value]].append(value)
        return dying

    def live_bytes(self) -> list[int]:
        """What a run holds before each node."""
        held, sizes = sum(v.descriptor.byte_length for v in self.graph.inputs.values()), []
        for node in self.graph.nodes:
            sizes.append(held)
            dying = (value for value in self._dying[node.index] if value.data is None)
            held += sum(value.descriptor.byte_length for value in node.outputs)
            held -= sum(value.descriptor.byte_length for value in dying)
        return sizes

    def start(self, inputs: Mapping[str, NDArray]) -> Live:
        values = self.graph.inputs.items()
        return {v: inputs[name].astype(v.descriptor.type.dtype, copy=False) for name, v in values}

    def walk(self, *runs: Live, start: int = 0) -> Iterator[Node[Any]]:
        """The nodes in order. Values leave the runs once nothing more will read them."""
        for node in self.graph.nodes[start:]:
            yield node
            for live in runs:
                for value in self._dying[node.index]:
                    live.pop(value, None)

    def stepped(
        self, inputs: Mapping[str, NDArray], step: NodeRunner, until: Node[Any] | None = None
    ) -> list[NDArray]:
        """The graph's outputs, or those of `until`, with each node's results from `step`."""
        live = self.start(inputs)
        for node in self.walk(live):
            live.update(zip(node.outputs, step(node, live), strict=True))
            if node is until:
                return [live[value] for value in node.outputs]
        return [live[value] for value in self.graph.outputs.values()]

    def watched(self, inputs: Mapping[str, NDArray], watch: Watcher) -> list[NDArray]:
        def step(node: Node[Any], live: Live) -> list[NDArray]:
            watch(node, live, results := self.step(node, live))
            return results

        return self.stepped(inputs, step)


class WideSubject(Subject):
    """`reference` with no rounding to 16-bit floats, or it would overflow where the device does."""

    is_stepwise = True

    def __init__(self, graph: Graph) -> None:
        super().__init__("reference", WIDE, graph)

    def outputs(self, inputs: Mapping[str, NDArray]) -> list[NDArray]:
        return self.stepped(inputs, self.step)

    def step(self, node: Node[Any], live: Live) -> list[NDArray]:
        with self.call(node):  # Not by the stepper, which would keep all the weights in float64.
            return WIDE.engine.compute(node, node.arrays(live))
