"""Devices that run in this process: each node goes to an engine, and a plan runs them all."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from webnn_py.backends.numba import kernels as numba_kernels
from webnn_py.backends.numpy import kernels as numpy_kernels
from webnn_py.backends.numpy.primitives import NUMPY
from webnn_py.devices.device import Device, Executable, Placement, Stepper
from webnn_py.graph.budget import check_memory
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Graph, Node, Value, prune
from webnn_py.kernels import SHARED_KERNELS
from webnn_py.kernels.base import KernelTable
from webnn_py.kernels.primitives import Backend
from webnn_py.runtime import fused_kernels
from webnn_py.runtime.engine import Engine
from webnn_py.runtime.plan import Plan
from webnn_py.runtime.rewrites import NUMPY_PASSES, rewrite

CPU_KERNELS = KernelTable(
    numba_kernels.KERNELS, numpy_kernels.KERNELS, fused_kernels.KERNELS, SHARED_KERNELS
)
CPU_ENGINE = Engine("cpu", NUMPY, CPU_KERNELS, passes=NUMPY_PASSES)


class Assignment(NamedTuple):
    """How a device gives one node's outputs. `node` is that node, or one that replaces it."""

    node: Node[Any]
    engine: Engine
    reason: str | None = None


@dataclass(frozen=True, eq=False)
class LocalDevice(Device):
    engine: Engine
    plan: type[Plan] = field(default=Plan, kw_only=True)

    @property
    def storage(self) -> Backend:
        return self.engine.backend

    def why_not(self, node: Node[Any]) -> str | None:
        """Why the node must fall back to the cpu, if it must."""
        return None

    def assign(self, graph: Graph) -> dict[int, Assignment]:
        """By the index of each node."""
        reasons = ((node, self.why_not(node)) for node in graph.nodes)
        return {
            node.index: Assignment(node, CPU_ENGINE if reason else self.engine, reason)
            for node, reason in reasons
        }

    def placement(self, graph: Graph, executable: Executable) -> tuple[Placement, ...]:
        return tuple(
            Placement(node.label, node.op.name, assignment.engine.name, assignment.reason)
            for node, assignment in zip(graph.nodes, self.assign(graph).values(), strict=True)
        )

    def stepper(self, graph: Graph) -> Stepper:
        return EngineStepper(self, graph)

    def compile(self, graph: Graph) -> Plan:
        assignments, home = self.assign(graph), self.storage
        nodes = prune([a.node for a in assignments.values()], graph.outputs.values())
        graph = Graph(graph.inputs, graph.outputs, nodes)
        # Engines with the same passes compute alike, so a rewrite may join their nodes.
        for passes in {a.engine.passes for a in assignments.values() if a.engine.backend is home}:
            own = {index for index, a in assignments.items() if a.engine.passes is passes}
            graph = rewrite(graph, passes, own)
        check_memory(graph, folded=True)  # Only now is it known which weights stay quantized.
        return self.plan(graph, home, lambda n: assignments[n.index].engine.bind_from(home, n))


class EngineStepper(Stepper):
    """Runs each node on the engine that it has in the whole graph, with no rewrites."""

    def __init__(self, device: LocalDevice, graph: Graph) -> None:
        self._assignments = device.assign(graph)

    def reads(self, node: Node[Any]) -> list[Value]:
        return self._assignments[node.index].node.given_inputs

    def precision(self, node: Node[Any], data_type: str) -> str:
        return self._assignments[node.index].engine.precision(data_type)

    def run(self, node: Node[Any], live: Mapping[Value, NDArray]) -> list[NDArray]:
        node, engine, _ = self._assignments[node.index]
        return engine.compute(node, node.arrays(live))
