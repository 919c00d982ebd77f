"""A graph with its values held at chosen scales."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from webnn_py.adaptation.scaling import Site, equations_of
from webnn_py.adaptation.weights import scaled_weight
from webnn_py.graph.descriptors import Descriptor
from webnn_py.graph.nodes import Graph, Node, Value
from webnn_py.graph.rewriting import Piece, rewrite
from webnn_py.operators import activations, elementwise

# The largest exponent of a factor that is a normal number in float16.
_MAX_STEP = 14


def _with_scaled_options(op: Any, exponent: int) -> Any:
    """`exponent` is that of the first operand."""
    powers = {"min_value": 1, "max_value": 1, "value": 1, "epsilon": 2}
    powers |= {"beta": 1} if isinstance(op, activations.Linear) else {}
    given = ((k, getattr(op, k)) for k in powers if getattr(op, k, None) is not None)
    changed = {key: number * 2.0 ** (powers[key] * exponent) for key, number in given}
    return replace(op, **changed) if changed else op


def _with_addend(node: Node[Any], number: float, label: str) -> list[Node[Any]]:
    scalar, shifted = Descriptor(node.output.data_type, ()), Value(node.output)
    addend = Value(scalar, np.array(number, scalar.type.dtype))
    total = Node(elementwise.Add(), (shifted, addend), node.outputs, label)
    return [replace(node, outputs=(shifted,)), total]


def is_rescaling(node: Node[Any]) -> bool:
    """Whether it multiplies by one power of two, as the nodes that `rescaled` adds do."""
    factor = node.given_inputs[-1].data
    if not isinstance(node.op, elementwise.Mul) or factor is None or factor.shape:
        return False
    return math.frexp(factor.item())[0] == 0.5


def restored_values(graph: Graph) -> set[Value]:
    """Those that a rescaling makes only for nodes that take no scale, such as a sigmoid. Scaling
    one of them would only add another such rescaling."""
    read = {
        value
        for node in graph.nodes
        for value in node.given_inputs
        if [((node, value), 1)] not in equations_of(node)
    }
    return {node.outputs[0] for node in graph.nodes if is_rescaling(node)} - read


def rescaled(graph: Graph, exponents: Mapping[Site, int]) -> Graph:
    """The exponents must meet the equations of every node, and those that are absent are 0.
    Constants take their factors in. Elsewhere a `mul` goes before a reader that wants another
    scale; it has that reader's label and origin. An `add` after a logarithm takes the scale off."""
    made: dict[tuple[Value, int], Value] = {}
    constant = cache(scaled_weight)

    def read(reader: Node[Any] | None, value: Value, label: str, nodes: list[Node[Any]]) -> Value:
        wanted, now, x = exponents.get((reader, value), 0), exponents.get(value, 0), value
        if value.data is not None:
            return constant(value, wanted) if wanted else value
        while now != wanted:
            stride = max(-_MAX_STEP, min(_MAX_STEP, wanted - now))
            if (value, now := now + stride) not in made:
                scalar = Descriptor(value.descriptor.data_type, ())
                factor = Value(scalar, np.array(2.0**stride, scalar.type.dtype))
                y = made[value, now] = replace(value)
                nodes.append(Node(elementwise.Mul(), (x, factor), (y,), label))
            x = made[value, now]
        return x

    def step(node: Node[Any]) -> list[Node[Any]]:
        label, nodes = node.label and f"{node.label}/rescale", list[Node[Any]]()
        inputs = tuple(value and read(node, value, label, nodes) for value in node.inputs)
        exponent = exponents.get((node, node.given_inputs[0]), 0)
        op = _with_scaled_options(node.op, exponent).resolve(node.input) if exponent else node.op
        origin = node.origin._replace(exponent=exponents.get(node.outputs[0], 0))
        scaled = replace(node, op=op, inputs=inputs, origin=origin)
        if exponent and op.is_logarithm:
            return [*nodes, *_with_addend(scaled, -exponent * math.log(2), label)]
        return [*nodes, scaled]

    def at_output(name: str, value: Value) -> Piece:
        nodes: list[Node[Any]] = []
        return Piece(nodes, [read(None, value, f"{name}/rescale", nodes)])

    return rewrite(graph, step, at_output=at_output)
