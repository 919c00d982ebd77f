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
from webnn_py.devices.npu.arithmetic import Arithmetic, NpuEngine
from webnn_py.devices.npu.profile import SHIPPED, Profile, settings
from webnn_py.files import read_json
from webnn_py.graph.names import snake_case
from webnn_py.graph.nodes import Graph, Node
from webnn_py.kernels import SHARED_KERNELS
from webnn_py.kernels.base import KernelTable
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
        for joined, parts in integers.integer_patterns(graph):
            if all(map(self._takes_in_integers, parts)):
                # Only a comparison runs the parts; a plan prunes them.
                for node in (*parts, joined):
                    assignments[node.index] = Assignment(node, _EXACT_ENGINE)
        return assignments


def npu_with(name: str, profile: Profile) -> Npu:
    """The device for a checked profile."""
    chosen = settings(profile)
    arithmetic = Arithmetic(**{snake_case(k): v for k, v in chosen.get("arithmetic", {}).items()})
    hardware = Limits(chosen.get("limits", {ANY: {}}), arithmetic.float32_as_float16)
    only_rounds = arithmetic == Arithmetic(float32_as_float16=True)
    engine = NpuEngine("npu", NUMPY, SHARED_KERNELS, arithmetic, generates=only_rounds)
    return Npu(
        "npu",
        f"{name}: emulated on the CPU",
        _EXACT_ENGINE if arithmetic == Arithmetic() else engine,
        limits=hardware if chosen.get("unsupported") == "refuse" else Limits(),
        profile={"extends": name} if name in SHIPPED else profile,
        hardware=hardware,
        kept=frozenset(chosen.get("keepFloat32", ())),
    )


@cache
def shipped_npu(name: str) -> Npu:
    return npu_with(name, read_json(SHIPPED[name]))
