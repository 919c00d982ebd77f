"""Devices that run in this process: each node goes to an engine, and a plan runs them all."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from webnn_py.backends.llvm import settings
from webnn_py.backends.numpy import kernels as numpy_kernels
from webnn_py.backends.numpy.primitives import NUMPY
from webnn_py.devices.device import Device, Placement, Stepper
from webnn_py.graph.budget import check_memory
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Graph, Node, Value, as_built, prune
from webnn_py.kernels import SHARED_KERNELS
from webnn_py.kernels.base import KernelTable, Width
from webnn_py.kernels.primitives import Array, Backend
from webnn_py.runtime import fused_kernels
from webnn_py.runtime.engine import Conversion, Engine, Operation
from webnn_py.runtime.plan import Plan
from webnn_py.runtime.rewrites import NUMPY_PASSES, after_passes

CPU_KERNELS = KernelTable(numpy_kernels.KERNELS, fused_kernels.KERNELS, SHARED_KERNELS)
CPU_ENGINE = Engine("cpu", NUMPY, CPU_KERNELS, passes=NUMPY_PASSES, generates=True)


class Assignment(NamedTuple):
    """How a device gives one node's outputs. `node` is that node, or one that replaces it."""

    node: Node[Any]
    engine: Engine
    reason: str | None = None


@dataclass(frozen=True, eq=False)
class LocalDevice(Device):
    engine: Engine
    plan: type[Plan] = field(default=Plan, kw_only=True)
    is_ours = limits_tell_all = compiles_quickly = True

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

    def planned_placement(self, graph: Graph) -> tuple[Placement, ...]:
        return tuple(
            Placement(node.label, node.op.name, assignment.engine.name, assignment.reason)
            for node, assignment in zip(graph.nodes, self.assign(graph).values(), strict=True)
        )

    def stepper(self, graph: Graph) -> Stepper:
        return EngineStepper(self, graph)

    def compile(self, graph: Graph) -> Plan:
        assignments, home = self.assign(graph), self.storage

        def engine_of(node: Node[Any]) -> Engine:
            return assignments[node.origin.place].engine

        # From here on the place of a node's origin leads to its assignment.
        graph = as_built(replace(graph, nodes=tuple(a.node for a in assignments.values())))
        graph = replace(graph, nodes=prune(graph.nodes, graph.outputs.values()))
        # Engines with the same passes compute alike, so a rewrite may join their nodes.
        for passes in {a.engine.passes for a in assignments.values() if a.engine.backend is home}:
            own = {index for index, a in assignments.items() if a.engine.passes is passes}
            graph = after_passes(graph, passes, own)
        check_memory(graph, folded=True)  # Only now is it known which weights stay quantized.
        if self.engine.generates and settings.work_of(graph.nodes) >= settings.least_work():
            from webnn_py.backends.llvm.regions import with_regions

            graph = with_regions(graph, engine_of)
        return self.plan(graph, home, lambda node: engine_of(node).bind_from(home, node))


class EngineStepper(Stepper):
    """Runs each node on the engine that it has in the whole graph, with no rewrites."""

    def __init__(self, device: LocalDevice, graph: Graph) -> None:
        self._assignments = device.assign(graph)
        self._operations: dict[int, Operation] = {}
        # The results of constants alone, and constants as each conversion leaves them.
        self._folded: dict[Value, NDArray] = {}
        self._prepared: dict[tuple[Value, Backend, Conversion | None], Array] = {}
        # Its own results, by how it stored them. To store one again would change nothing.
        self._stored = WeakValueDictionary[tuple[Value, Conversion | None], NDArray]()

    def reads(self, node: Node[Any]) -> list[Value]:
        return self._assignments[node.index].node.given_inputs

    def precision(self, node: Node[Any], data_type: str) -> str:
        return self._assignments[node.index].engine.precision(data_type)

    def result_type(self, node: Node[Any], data_type: str) -> str:
        return self._assignments[node.index].engine.result_type(data_type)

    def accumulator(self, node: Node[Any]) -> str | None:
        return self._assignments[node.index].engine.accumulator(node)

    def hold(self, node: Node[Any], value: Value, x: NDArray) -> NDArray:
        x = x.astype(value.descriptor.type.dtype, copy=False)
        engine, is_read = self._assignments[node.index].engine, value in node.inputs
        store = engine.widening(Width.STORED, value) if is_read else engine.storing(value)
        return np.asarray(store(x), x.dtype) if store else x

    def run(self, node: Node[Any], live: Mapping[Value, NDArray]) -> list[NDArray]:
        node, engine, _ = self._assignments[node.index]
        is_constant = all(self._is_fixed(value, live) for value in node.given_inputs)
        if is_constant and node.outputs[0] in self._folded:
            return [self._folded[value] for value in node.outputs]
        if node.index not in self._operations:
            self._operations[node.index] = engine.bind(node)
        (before, run, _), xp = self._operations[node.index], engine.backend
        with xp.running():
            pairs = zip(node.inputs, before, strict=True)
            results = run(*[v and self._operand(v, live, xp, convert) for v, convert in pairs])
        types = (value.descriptor.data_type for value in node.outputs)
        arrays = list(map(xp.lend, results, types))
        for value, x in zip(node.outputs, arrays, strict=True):
            self._stored[value, engine.storing(value)] = x
        if is_constant:
            self._folded.update(zip(node.outputs, arrays, strict=True))
        return arrays

    def _is_fixed(self, value: Value, live: Mapping[Value, NDArray]) -> bool:
        return value.data is not None or self._folded.get(value) is live[value]

    def _operand(
        self, value: Value, live: Mapping[Value, NDArray], xp: Backend, convert: Conversion | None
    ) -> Array:
        key, is_fixed = (value, xp, convert), self._is_fixed(value, live)
        if is_fixed and key in self._prepared:
            return self._prepared[key]
        array, descriptor = live[value] if value.data is None else value.data, value.descriptor
        x = xp.upload(array.astype(descriptor.type.dtype, copy=False), descriptor.data_type)
        x = convert(x) if convert and self._stored.get((value, convert)) is not array else x
        if is_fixed:
            self._prepared[key] = x
        return x
