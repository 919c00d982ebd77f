"""What a device is: limits, storage for tensors, and a way to compile a whole graph."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Protocol

from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Graph, Node, Value, part_of
from webnn_py.kernels.primitives import Array, Storage
from webnn_py.operators.limits import Limits

UNKNOWN_HARDWARE = "the hardware is unknown"


class Executable(Protocol):
    def run(self, inputs: Sequence[Array]) -> list[Array]:
        """From arrays of the device's storage, in the order of the graph's inputs, to those of
        its outputs. It writes to none of them later. Any thread may call it."""


@dataclass(frozen=True)
class Placement:
    """What ran a node and, if that was a fallback, why."""

    label: str
    operator: str
    device: str
    reason: str | None


@dataclass(frozen=True, eq=False)
class Device(ABC):
    name: str
    # What really runs, in words.
    description: str
    accelerated: bool = field(default=False, kw_only=True)
    knows_hardware: bool = field(default=True, kw_only=True)
    # Whether it is given WebNN's builder calls, and so must refuse forbidden ones itself. Such a
    # graph reaches `compile` with nodes that nothing has validated.
    has_builder: bool = field(default=False, kw_only=True)
    # What the builder accepts. Nodes that fall back are within these.
    limits: Limits = field(default_factory=Limits, kw_only=True)
    # An emulated device that rounds as this one was found to, if that is other than the types say.
    twin: "Device | None" = field(default=None, kw_only=True)
    # By each narrower type, the operators that were seen to compute float32 in it.
    narrowed: Mapping[str, list[str]] = field(default_factory=dict, kw_only=True)
    # Whether it is held to this project's answers where the specification gives none.
    is_ours: ClassVar[bool] = False
    # Whether it takes every graph within its limits, so that it need not be asked.
    limits_tell_all: ClassVar[bool] = False
    # Whether a search can afford to compile a whole model on it again and again.
    compiles_quickly: ClassVar[bool] = False

    @property
    def storage(self) -> Storage:
        return Storage()

    @abstractmethod
    def compile(self, graph: Graph) -> Executable: ...

    def planned_placement(self, graph: Graph) -> tuple[Placement, ...] | None:
        """The same as `placement`, if it is known without compiling."""
        return None

    def placement(self, graph: Graph, executable: Executable) -> tuple[Placement, ...]:
        own = (Placement(node.label, node.op.name, self.name, None) for node in graph.nodes)
        return self.planned_placement(graph) or tuple(own)

    @property
    def native_limits(self) -> Limits:
        """What runs without falling back, as far as that is known beforehand."""
        return self.limits

    def keeping_float32(self, graph: Graph, places: Set[int]) -> "Kept | None":
        """The same device with these nodes of the graph in float32, if it has such a setting."""
        return None

    def kinds(self, graph: Graph, executable: Executable) -> list[str]:
        """WebNN's names for what runs the graph. An emulated device counts as what it emulates."""
        names = (place.device.partition(":")[0] for place in self.placement(graph, executable))
        other = "gpu" if self.accelerated else "cpu"
        found = {name if name in ("cpu", "gpu", "npu") else other for name in names}
        return sorted(found) if self.knows_hardware else []

    def hardware_note(self, executable: Executable) -> str | None:
        """What a verdict must add, if the device's name may suggest other hardware than ran."""
        return None if self.knows_hardware else UNKNOWN_HARDWARE

    def with_timeout(self, seconds: float) -> "Device":
        """The same device, on which a tiny graph counts as hung after so long, and a larger one
        later. One that runs in this process cannot be stopped, and ignores it."""
        return self

    def stepper(self, graph: Graph) -> "Stepper":
        return Stepper(self, graph)

    def compute(self, graph: Graph, inputs: Mapping[str, NDArray]) -> dict[str, NDArray]:
        """Compile a graph to run it once."""
        return self.run(self.compile(graph), graph, inputs)

    def run(
        self, executable: Executable, graph: Graph, inputs: Mapping[str, NDArray]
    ) -> dict[str, NDArray]:
        """From numpy arrays to new numpy arrays."""
        storage = self.storage
        arrays = [
            storage.upload(inputs[name].astype(d.type.dtype, copy=False), d.data_type)
            for name, d in graph.input_descriptors.items()
        ]
        return {
            name: storage.download(x, value.descriptor.data_type)
            for (name, value), x in zip(graph.outputs.items(), executable.run(arrays), strict=True)
        }


class Kept(NamedTuple):
    device: Device
    # The profile that describes it.
    profile: dict[str, Any]


class Stepper:
    """Runs a graph's nodes one at a time, on numpy arrays, and keeps what it prepares for each.
    This one compiles a node as a graph of its own, which every device can do."""

    def __init__(self, device: Device, graph: Graph) -> None:
        self._device, self._twin = device, device.twin and device.twin.stepper(graph)
        self._compiled: dict[int, tuple[Executable, Graph]] = {}

    def reads(self, node: Node[Any]) -> list[Value]:
        """The values that `run` needs, which may be more than the node's own inputs."""
        return node.given_inputs

    def precision(self, node: Node[Any], data_type: str) -> str:
        """The narrowest type in which the node holds values of the given type."""
        return self._twin.precision(node, data_type) if self._twin else data_type

    def result_type(self, node: Node[Any], data_type: str) -> str:
        """The type to which it rounds its results, which may be wider than its operands'."""
        return self._twin.result_type(node, data_type) if self._twin else data_type

    def accumulator(self, node: Node[Any]) -> str | None:
        """The type of the node's running sum, where that is known to be narrow."""
        return self._twin.accumulator(node) if self._twin else None

    def hold(self, node: Node[Any], value: Value, x: NDArray) -> NDArray:
        """What is left of an array once the node has read or written it as this value."""
        if self._twin:
            return self._twin.hold(node, value, x)
        return x.astype(value.descriptor.type.dtype, copy=False)

    def run(self, node: Node[Any], live: Mapping[Value, NDArray]) -> list[NDArray]:
        if node.index not in self._compiled:
            part = part_of([node], node.outputs)
            self._compiled[node.index] = self._device.compile(part), part
        executable, part = self._compiled[node.index]
        inputs = {name: live[value] for name, value in part.inputs.items()}
        return list(self._device.run(executable, part, inputs).values())
