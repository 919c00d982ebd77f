"""Putting some nodes of a float32 graph in float16, with casts between those and the rest."""

from collections.abc import Mapping, Set
from functools import cache
from typing import Any, TypeAlias

from webnn_py.adaptation.weights import retyped_weight
from webnn_py.graph.nodes import Graph, Node, Value, float_inputs
from webnn_py.graph.rewriting import Piece, rewrite
from webnn_py.legalization.retyping import cast_node, on_values, typed
from webnn_py.operators.conversion import Cast
from webnn_py.operators.movement import Concat, Identity

# The type that each input and output, by role and name, is to have.
Edges: TypeAlias = Mapping[tuple[str, str], str]


def halved(graph: Graph, edges: Edges, half: Set[int]) -> Graph:
    """`half` has the indices of nodes."""
    constant = cache(retyped_weight)
    # Of each value: the form in which it is made, and then each that it is cast to.
    forms: dict[Value, dict[str, Value]] = {}

    def made(value: Value, data_type: str) -> Value:
        new = typed(value, data_type) if _is_float(value) else value
        forms[value] = {new.descriptor.data_type: new}
        return new

    def read(value: Value, data_type: str, label: str, casts: list[Node[Any]]) -> Value:
        if not _is_float(value) or (value.data is not None and data_type == "float32"):
            return value
        if value.data is not None:
            return constant(value, data_type)
        if data_type not in forms[value]:
            source, result = next(iter(forms[value].values())), typed(value, data_type)
            casts.append(cast_node(source, result, label and f"{label}/{data_type}"))
            forms[value][data_type] = result
        return forms[value][data_type]

    def step(node: Node[Any]) -> list[Node[Any]]:
        data_type, source = "float16" if node.index in half else "float32", node.given_inputs[0]
        casts: list[Node[Any]] = []
        if isinstance(node.op, Cast) and source in forms and _is_float(source):
            operands: list[Any] = [next(iter(forms[source].values()))]
        else:
            operands = [v and read(v, data_type, node.label, casts) for v in node.inputs]
        return [*casts, on_values(node, operands, [made(v, data_type) for v in node.outputs])]

    def at_output(name: str, value: Value) -> Piece:
        casts: list[Node[Any]] = []
        return Piece(casts, [read(value, edges["output", name], name, casts)])

    inputs = {k: made(v, edges["input", k]) for k, v in graph.inputs.items()}
    return rewrite(graph, step, inputs=inputs, at_output=at_output)


def spared_nodes(graph: Graph, edges: Edges) -> dict[int, str]:
    """Those that gain nothing from float16 and may lose by it, with the reason for each."""
    caches = dict.fromkeys(_cache_extensions(graph, edges), "it extends an input that may be empty")
    return caches | dict.fromkeys(_index_makers(graph), "it makes indices from the sizes alone")


def _index_makers(graph: Graph) -> set[int]:
    """Those on the way from constants alone to integers, as for T5's position buckets. A runtime
    folds them, and in float16 each would round a tie in its own way."""
    fed = set(graph.inputs.values())
    for node in graph.nodes:
        fed.update(() if fed.isdisjoint(node.inputs) else node.outputs)
    needed, found = set[Value](), set[int]()
    for node in (node for node in reversed(graph.nodes) if node.outputs[0] not in fed):
        truncates = isinstance(node.op, Cast) and not node.output.type.is_float
        if truncates or not needed.isdisjoint(node.outputs):
            found.add(node.index)
            needed.update(float_inputs(node))
    return found


def _cache_extensions(graph: Graph, edges: Edges) -> set[int]:
    """The concats from a float32 input to an output, as of a key cache. They take as many casts in
    float32 as in float16, and none of an empty tensor, which WebNN cannot hold."""
    inputs = {value for name, value in graph.inputs.items() if edges["input", name] == "float32"}
    outputs = {value for name, value in graph.outputs.items() if edges["output", name] == "float32"}
    # For each value that is such an input or a copy of one: the nodes that copy it.
    copies, found = {value: set[int]() for value in inputs}, set[int]()
    for node in (node for node in graph.nodes if isinstance(node.op, Concat | Identity)):
        for value in copies.keys() & node.given_inputs:
            if len(node.inputs) == 1:
                copies[node.outputs[0]] = copies[value] | {node.index}
            elif node.outputs[0] in outputs:
                found |= copies[value] | {node.index}
    return found


def _is_float(value: Value) -> bool:
    return value.descriptor.data_type == "float32"
