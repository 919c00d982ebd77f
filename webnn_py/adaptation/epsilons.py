"""Epsilons that are too small for float16."""

from collections.abc import Set
from dataclasses import replace

import numpy as np

from webnn_py.adaptation.changes import Change, place_of
from webnn_py.evaluation.words import number
from webnn_py.graph.nodes import Graph, Value
from webnn_py.operators import activations, elementwise, normalization


def with_epsilons(graph: Graph, half: Set[int], least: float) -> tuple[Graph, list[Change]]:
    """An epsilon that became zero would let a row of zeros divide by zero."""
    nodes, changes = list(graph.nodes), []
    for place, node in enumerate(nodes):
        if node.index not in half:
            continue
        if isinstance(node.op, normalization.Normalization) and 0 < node.op.epsilon < least:
            nodes[place] = replace(node, op=replace(node.op, epsilon=least))
        elif isinstance(node.op, activations.Clamp) and 0 < (node.op.min_value or 0) < least:
            is_open = node.op.max_value is None or node.op.max_value >= least
            nodes[place] = replace(node, op=replace(node.op, min_value=least)) if is_open else node
        elif isinstance(node.op, elementwise.Add | elementwise.Max):
            inputs = tuple(_at_least(value, least) for value in node.given_inputs)
            nodes[place] = node if inputs == node.inputs else replace(node, inputs=inputs)
        if nodes[place] is not node:
            words, reason = f"an epsilon became {number(least)}", "float16 would make it zero"
            changes.append(Change("epsilon", "", words, reason, place_of(node)))
    return replace(graph, nodes=tuple(nodes)), changes


def _at_least(value: Value, least: float) -> Value:
    x = value.data
    if x is None or x.size != 1 or not 0 < x.item() < least:
        return value
    return Value(value.descriptor, np.full_like(x, least))
