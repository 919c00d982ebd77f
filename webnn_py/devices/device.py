"""What every device does: say where each node runs, and compile a graph accordingly."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from webnn_py.backends.numpy_backend import NUMPY
from webnn_py.compiler.engine import Engine, Operation, ReferenceEngine
from webnn_py.compiler.plan import Plan
from webnn_py.devices.limits import Limits
from webnn_py.graph.nodes import Graph, Node, prune
from webnn_py.kernels import SHARED_KERNELS

CPU_ENGINE = Engine("cpu", NUMPY, SHARED_KERNELS)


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
        engines = {node: engine for node, engine, _ in self.assign(graph)}
        home = self.engine.backend

        def bind(node: Node[Any]) -> Operation:
            return engines[node].bind_from(home, node)

        nodes = prune(list(engines), graph.outputs.values())
        return Plan(Graph(graph.inputs, graph.outputs, nodes), home, bind)


CPU = Device(f"cpu: numpy {np.__version__}", CPU_ENGINE)
REFERENCE = Device(
    f"reference: numpy {np.__version__} in float64",
    ReferenceEngine("reference", NUMPY, SHARED_KERNELS),
)
