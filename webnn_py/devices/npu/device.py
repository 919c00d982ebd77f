"""Which nodes the npu takes, and on which engine."""

from collections import Counter
from collections.abc import Set
from dataclasses import dataclass
from functools import cache
from typing import Any

from webnn_py.backends.numpy.primitives import NUMPY
from webnn_py.devices.device import Kept
from webnn_py.devices.local import CPU_KERNELS, Assignment, LocalDevice
from webnn_py.devices.npu import integers
from webnn_py.devices.npu.arithmetic import Arithmetic, Rounding
from webnn_py.devices.npu.engine import FLOAT_TYPES, engine_with
from webnn_py.devices.npu.profile import SHIPPED, Profile, settings
from webnn_py.files import read_json
from webnn_py.graph.nodes import Graph, Node
from webnn_py.kernels.base import KernelTable
from webnn_py.operators import OPERATORS
from webnn_py.operators.base import Operator
from webnn_py.operators.conversion import DequantizeLinear, QuantizeLinear
from webnn_py.operators.limits import ANY, Limits
from webnn_py.runtime.engine import Engine
from webnn_py.runtime.rewrites import NUMPY_PASSES

_EXACT_ENGINE = Engine(
    "npu", NUMPY, KernelTable(integers.KERNELS, CPU_KERNELS), passes=NUMPY_PASSES, generates=True
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Npu(LocalDevice):
    profile: Profile
    hardware: Limits
    arithmetic: Arithmetic
    # Labels of nodes, and their places in the graph as it was built.
    kept: frozenset[str | int]

    @property
    def native_limits(self) -> Limits:
        return self.hardware

    def keeping_float32(self, graph: Graph, places: Set[int]) -> Kept | None:
        if self.engine is _EXACT_ENGINE:
            return None
        labels = Counter(node.label for node in graph.nodes)
        chosen = (graph.nodes[place] for place in sorted(places))
        names = [n.label if n.label and labels[n.label] == 1 else n.origin.place for n in chosen]
        profile = self.profile | {"keepFloat32": [*self.profile.get("keepFloat32", ()), *names]}
        return Kept(npu_with("trial", profile), profile)

    def _is_kept(self, node: Node[Any]) -> bool:
        return node.label in self.kept or node.origin.place in self.kept

    def why_not(self, node: Node[Any]) -> str | None:
        if self._is_kept(node):
            return "the profile keeps it in float32"
        return self.hardware.refusal(node)

    def _takes_in_integers(self, node: Node[Any]) -> bool:
        if isinstance(node.op, DequantizeLinear | QuantizeLinear):
            return self.why_not(node) is None
        return self.hardware.supports(type(node.op)) and not self._is_kept(node)

    def assign(self, graph: Graph) -> dict[int, Assignment]:
        assignments = super().assign(graph)
        if self.engine is not _EXACT_ENGINE:
            self._give_own_engines(assignments, graph)
        for joined, parts in integers.integer_patterns(graph):
            if all(map(self._takes_in_integers, parts)):
                # Only a comparison runs the parts; a plan prunes them.
                for node in (*parts, joined):
                    assignments[node.index] = Assignment(node, _EXACT_ENGINE)
        return assignments

    def _give_own_engines(self, assignments: dict[int, Assignment], graph: Graph) -> None:
        fused, engines = self.arithmetic.fused_values(graph), cache(engine_with)
        narrowed = self.arithmetic.narrowed_nodes(graph)
        for node, _, reason in assignments.values():
            fused.difference_update((*node.inputs, *node.outputs) if reason else ())
        for index, (node, _, reason) in assignments.items():
            if not reason:
                own = frozenset(fused.intersection((*node.given_inputs, *node.outputs)))
                own |= self.arithmetic.wide_biases(node)
                roundings = _roundings(self.arithmetic, type(node.op), index in narrowed)
                assignments[index] = Assignment(node, engines(roundings, own))


def _roundings(
    arithmetic: Arithmetic, operator: type[Operator], is_narrowed: bool = False
) -> tuple[Rounding, ...]:
    stores = arithmetic.before_products if is_narrowed else {}
    rules = ((data_type, arithmetic.rounding(operator, data_type)) for data_type in FLOAT_TYPES)
    return tuple(rule._replace(results=stores.get(key, rule.results)) for key, rule in rules)


def npu_with(name: str, profile: Profile) -> Npu:
    """The device for a checked profile."""
    chosen = settings(profile)
    arithmetic = Arithmetic(chosen.get("arithmetic", {}))
    hardware = Limits(chosen.get("limits", {ANY: {}}), arithmetic.float32_as_float16)
    roundings = {_roundings(arithmetic, operator) for operator in OPERATORS.values()}
    minds_neighbours = arithmetic.fuses or arithmetic.before_products
    is_exact = roundings == {_roundings(Arithmetic({}), Operator)} and not minds_neighbours
    # It gives the storage, and says whether any node may have a generated kernel.
    engine = max(map(engine_with, roundings), key=lambda engine: engine.generates)
    return Npu(
        "npu",
        f"{name}: emulated on the CPU",
        _EXACT_ENGINE if is_exact else engine,
        limits=hardware if chosen.get("unsupported") == "refuse" else Limits(),
        profile={"extends": name} if name in SHIPPED else profile,
        hardware=hardware,
        arithmetic=arithmetic,
        kept=frozenset(chosen.get("keepFloat32", ())),
    )


@cache
def shipped_npu(name: str) -> Npu:
    return npu_with(name, read_json(SHIPPED[name]))
