"""What a profile says of rounding, overflow and sums, for each operator and type."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

from webnn_py.graph.names import camel_case, snake_case
from webnn_py.graph.nodes import Graph, Node, Value, prune
from webnn_py.operators.base import Operator
from webnn_py.operators.limits import ANY

FUSIONS = ("nothing", "elementWise", "everything")


class Rounding(NamedTuple):
    """How one operator treats the floats of one type."""

    operands: str
    results: str
    accumulator: str = "float32"
    # To the 16-bit types. An accumulator always takes the nearest.
    rounding: str = "nearestEven"
    overflow: str = "infinity"
    flush_subnormals: bool = False

    @property
    def narrowest(self) -> str:
        """By range, which is what makes a value overflow or vanish."""
        return min(self.operands, self.results, key=lambda t: (t != "float16", t != "bfloat16"))

    def changes_from(self, other: "Rounding") -> dict[str, Any]:
        """As a profile spells them."""
        pairs = self._asdict().items()
        return {camel_case(key): value for key, value in pairs if value != getattr(other, key)}


def family_of(operator: type[Operator]) -> str:
    return operator.__module__.rpartition(".")[2]


class Arithmetic:
    """A profile's `arithmetic`."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._settings = settings
        self._found: dict[tuple[type[Operator], str], Rounding] = {}
        self.float32_as_float16 = bool(settings.get("float32AsFloat16"))
        self.before_products: dict[str, str] = {
            data_type: held
            for data_type in ("float32", "float16")
            if (held := settings.get(data_type, {}).get("beforeProducts"))
        }
        self.fuses = {self.fusion("float32"), self.fusion("float16")} != {"nothing"}

    def rounding(self, operator: type[Operator], data_type: str) -> Rounding:
        """Each setting overrides the more general ones."""
        if (operator, data_type) not in self._found:
            general, table = self._settings, self._settings.get(data_type, {})
            held = "float16" if self.float32_as_float16 and data_type == "float32" else data_type
            given = {key: general[key] for key in general.keys() & {"overflow", "flushSubnormals"}}
            if held == "float16" == general.get("accumulator"):
                given["accumulator"] = held
            for key in (ANY, family_of(operator), getattr(operator, "name", "")):
                given |= table.get(key, {})
            named = {snake_case(key): value for key, value in given.items()}
            self._found[operator, data_type] = Rounding(held, held)._replace(**named)
        return self._found[operator, data_type]

    def fusion(self, data_type: str) -> str:
        return str(self._settings.get(data_type, {}).get("fuses", FUSIONS[0]))

    def wide_biases(self, node: Node[Any]) -> set[Value]:
        """A unit that multiplies narrow factors into float32 adds its bias as it is."""
        if not node.op.sums or node.output.data_type != "float32":
            return set()
        rule = self.rounding(type(node.op), "float32")
        is_widening = rule.operands != rule.results == rule.accumulator == "float32"
        return {*node.given_inputs[2:]} - {*node.given_inputs[:2]} if is_widening else set()

    def narrowed_nodes(self, graph: Graph) -> set[int]:
        """The indices of those whose results are stored as `before_products` says. What only
        element-wise nodes read is not stored, since they run as part of the node that makes it."""
        if not self.before_products:
            return set()
        products = (node for node in graph.nodes if node.op.sums and node.op.multiplies)
        operands = (value for node in products for value in node.given_inputs)
        stored = {x for node in graph.nodes if not node.op.is_element_wise for x in node.inputs}
        return {n.index for n in prune(graph.nodes, operands) if stored.intersection(n.outputs)}

    def fused_values(self, graph: Graph) -> set[Value]:
        """Those that pass from node to node without being rounded."""
        if not self.fuses:
            return set()
        users: dict[Value, list[Node[Any]]] = defaultdict(list)
        for node in graph.nodes:
            for value in (*node.given_inputs, *node.outputs):
                users[value].append(node)
        inner = {value for node in graph.nodes for value in node.outputs} - {
            *graph.outputs.values()
        }
        return {
            value
            for value in inner
            for fusion in [self.fusion(value.descriptor.data_type)]
            if fusion == "everything"
            or (fusion == "elementWise" and all(n.op.is_element_wise for n in users[value]))
        }
