"""What every device does: say where each node runs, and compile a graph accordingly."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from webnn_py.backends.numpy_backend import NUMPY
from webnn_py.compiler.engine import Engine, Operation
from webnn_py.compiler.plan import Plan
from webnn_py.devices.limits import Limits
from webnn_py.graph.nodes import Graph, Node
from webnn_py.kernels import SHARED_KERNELS

CPU_ENGINE = Engine("cpu", NUMPY, SHARED_KERNELS)


@dataclass(frozen=True)
class Placement:
    """What ran a node and, if that was a fallback, why."""

    label: str
    operator: str
    device: str
    reason: str | None


@dataclass(frozen=True)
class Device:
    description: str
    engine: Engine
    accelerated: bool = False
    # What the builder accepts. Nodes that fall back are within these.
    limits: Limits = Limits()  # noqa: RUF009

    def why_not(self, node: Node[Any]) -> str | None:
        """Why the node must fall back to the cpu, if it must."""
        return None

    def engine_for(self, node: Node[Any]) -> Engine:
        return CPU_ENGINE if self.why_not(node) else self.engine

    def placement(self, node: Node[Any]) -> Placement:
        return Placement(node.label, node.op.name, self.engine_for(node).name, self.why_not(node))

    def bind(self, node: Node[Any]) -> Operation:
        return self.engine_for(node).bind_from(self.engine.backend, node)

    def compile(self, graph: Graph) -> Plan:
        return Plan(graph, self.engine.backend, self.bind)


CPU = Device(f"cpu: numpy {np.__version__}", CPU_ENGINE)
