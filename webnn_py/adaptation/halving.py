"""Putting some nodes of a float32 graph in float16, with casts between those and the rest."""

from collections.abc import Mapping, Set
from functools import cache
from typing import Any, TypeAlias

from webnn_py.graph.nodes import Graph, Node, Value, assembled
from webnn_py.legalization.retyping import cast_node, converted_constant, on_values, typed
from webnn_py.operators.conversion import Cast

# The type that each input and output, by role and name, is to have.
Edges: TypeAlias = Mapping[tuple[str, str], str]


class Halver:
    """It converts each constant once, however many graphs it makes."""

    def __init__(self, graph: Graph, edges: Edges) -> None:
        self.graph, self._edges = graph, edges
        self._constant = cache(converted_constant)

    def forget(self) -> None:
        """Free the converted constants."""
        self._constant.cache_clear()

    def halved(self, half: Set[int]) -> Graph:
        """`half` has the indices of nodes."""
        nodes: list[Node[Any]] = []
        # Of each value: the form in which it is made, and then each that it is cast to.
        forms: dict[Value, dict[str, Value]] = {}

        def made(value: Value, data_type: str) -> Value:
            new = typed(value, data_type) if _is_float(value) else value
            forms[value] = {new.descriptor.data_type: new}
            return new

        def read(value: Value, data_type: str, label: str) -> Value:
            if not _is_float(value) or (value.data is not None and data_type == "float32"):
                return value
            if value.data is not None:
                return self._constant(value, data_type)
            if data_type not in forms[value]:
                source, result = next(iter(forms[value].values())), typed(value, data_type)
                nodes.append(cast_node(source, result, label and f"{label}/{data_type}"))
                forms[value][data_type] = result
            return forms[value][data_type]

        graph = self.graph
        inputs = {k: made(v, self._edges["input", k]) for k, v in graph.inputs.items()}
        for node in graph.nodes:
            data_type, source = "float16" if node.index in half else "float32", node.given_inputs[0]
            if isinstance(node.op, Cast) and source in forms and _is_float(source):
                operands: list[Any] = [next(iter(forms[source].values()))]
            else:
                operands = [value and read(value, data_type, node.label) for value in node.inputs]
            nodes.append(on_values(node, operands, [made(v, data_type) for v in node.outputs]))
        outputs = {k: read(v, self._edges["output", k], k) for k, v in graph.outputs.items()}
        return assembled(inputs, outputs, nodes)


def _is_float(value: Value) -> bool:
    return value.descriptor.data_type == "float32"
