"""Epsilons that are too small for float16."""

from collections.abc import Set
from dataclasses import replace
from typing import Any

import numpy as np

from webnn_py.adaptation.changes import Change, place_of
from webnn_py.evaluation.words import number
from webnn_py.graph.nodes import Graph, Node, Value
from webnn_py.graph.rewriting import rewrite
from webnn_py.operators import activations, elementwise, normalization


def with_epsilons(graph: Graph, half: Set[int], least: float) -> tuple[Graph, list[Change]]:
    """An epsilon that became zero would let a row of zeros divide by zero."""
    words, reason = f"an epsilon became {number(least)}", "float16 would make it zero"
    changes = []

    def step(node: Node[Any]) -> list[Node[Any]] | None:
        if node.index not in half or not (guarded := _guarded(node, least)):
            return None
        changes.append(Change("epsilon", "", words, reason, place_of(node)))
        return [guarded]

    return rewrite(graph, step), changes


def _guarded(node: Node[Any], least: float) -> Node[Any] | None:
    op = node.op
    if isinstance(op, normalization.Normalization) and 0 < op.epsilon < least:
        return replace(node, op=replace(op, epsilon=least))
    if isinstance(op, activations.Clamp) and 0 < (op.min_value or 0) < least:
        is_open = op.max_value is None or op.max_value >= least
        return replace(node, op=replace(op, min_value=least)) if is_open else None
    if isinstance(op, elementwise.Add | elementwise.Max):
        inputs = tuple(_at_least(value, least) for value in node.given_inputs)
        return None if inputs == node.inputs else replace(node, inputs=inputs)
    return None


def _at_least(value: Value, least: float) -> Value:
    x = value.data
    if x is None or x.size != 1 or not 0 < x.item() < least:
        return value
    return replace(value, data=np.full_like(x, least), made_by=None)
