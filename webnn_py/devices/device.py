"""What every device does: say where each node runs, and compile a graph accordingly."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from webnn_py.backends.base import Backend
from webnn_py.backends.numpy_backend import NUMPY
from webnn_py.compiler.engine import Engine, Operation, ReferenceEngine
from webnn_py.compiler.plan import Plan
from webnn_py.compiler.rewrites import NUMPY_PASSES, rewrite
from webnn_py.devices.limits import Limits
from webnn_py.graph.budget import check_memory
from webnn_py.graph.nodes import Graph, Node, prune
from webnn_py.kernels import SHARED_KERNELS, numba_native, numpy_native
from webnn_py.kernels.base import KernelTable

CPU_KERNELS = KernelTable(numba_native.KERNELS, numpy_native.KERNELS, SHARED_KERNELS)
CPU_ENGINE = Engine("cpu", NUMPY, CPU_KERNELS, passes=NUMPY_PASSES)


@dataclass(frozen=True)
class Placement:
    """What ran a node and, if that was a fallback, why."""

    label: str
    operator: str
    device: str
    reason: str | None


class Assignment(NamedTuple):
    """How a device gives one node's outputs. `node` is that node, or a stand-in for it."""

    node: Node[Any]
    engine: Engine
    reason: str | None = None


@dataclass(frozen=True)
class Device:
    description: str
    engine: Engine
    accelerated: bool = False
    # What the builder accepts. Nodes that fall back are within these.
    limits: Limits = field(default_factory=Limits)

    def why_not(self, node: Node[Any]) -> str | None:
        """Why the node must fall back to the cpu, if it must."""
        return None

    def assign(self, graph: Graph) -> list[Assignment]:
        """One assignment for each node, in order."""
        return [
            Assignment(node, CPU_ENGINE if (reason := self.why_not(node)) else self.engine, reason)
            for node in graph.nodes
        ]

    def placement(self, graph: Graph) -> tuple[Placement, ...]:
        return tuple(
            Placement(node.label, node.op.name, assignment.engine.name, assignment.reason)
            for node, assignment in zip(graph.nodes, self.assign(graph), strict=True)
        )

    def compile(self, graph: Graph) -> Plan:
        return Plan(*self._lowered(graph))

    def _lowered(self, graph: Graph) -> tuple[Graph, Backend, Callable[[Node[Any]], Operation]]:
        """The rewritten graph, the back end that holds its values, and how to run each node."""
        check_memory(graph, folded=False)  # Rewrites compute with constants already.
        assignments, home = self.assign(graph), self.engine.backend
        nodes = prune([node for node, _, _ in assignments], graph.outputs.values())
        graph = Graph(graph.inputs, graph.outputs, nodes)
        # Engines with the same passes compute alike, so a rewrite may join their nodes.
        for passes in {engine.passes for _, engine, _ in assignments if engine.backend is home}:
            own = {node.index for node, engine, _ in assignments if engine.passes is passes}
            graph = rewrite(graph, passes, own)
        check_memory(graph, folded=True)  # Only now is it known which weights stay quantized.
        return graph, home, lambda node: assignments[node.index].engine.bind_from(home, node)


CPU = Device(f"cpu: numpy {np.__version__}", CPU_ENGINE)
REFERENCE = Device(
    f"reference: numpy {np.__version__} in float64",
    ReferenceEngine("reference", NUMPY, SHARED_KERNELS),
)
