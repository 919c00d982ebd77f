"""Constants that only have to be huge, as a mask's do, and those that only have to be tiny."""

import math
from collections.abc import Mapping, Set
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from webnn_py.adaptation.changes import Change, place_of
from webnn_py.comparison.ranges import Ranges
from webnn_py.comparison.words import number
from webnn_py.graph.nodes import Graph, Node, Value
from webnn_py.operators import (
    activations,
    elementwise,
    movement,
    normalization,
    pooling,
    reductions,
)
from webnn_py.operators.conversion import Cast
from webnn_py.transforms.rules.types import MOVING
from webnn_py.transforms.scaling import float_inputs

# Four of these add up to less than float16's largest number.
MASK = 16_000
# From here a constant may be a mask. float16's own largest number is a usual one.
HUGE = 60_000
# From here a bound is as good as infinite.
_BOUNDLESS = 1e30
_ABSORBING = (
    *(activations.Softmax, activations.Sigmoid, activations.Tanh, activations.Relu),
    *(elementwise.Exp, elementwise.Relation, elementwise.FloatTest, pooling.MaxPool2d),
    *(reductions.ArgExtreme, reductions.ReduceMax, reductions.ReduceLogSumExp),
)
_PASSING = (
    *(*MOVING, Cast, elementwise.Add, elementwise.Sub, elementwise.Mul, elementwise.Div),
    *(elementwise.Neg, elementwise.Max, elementwise.Min, activations.Linear, activations.Clamp),
)
_BOUNDING = (
    *(elementwise.Max, elementwise.Min, elementwise.Greater, elementwise.GreaterOrEqual),
    *(elementwise.Lesser, elementwise.LesserOrEqual),
)
_OPTIONS: dict[type, tuple[str, ...]] = {
    movement.Pad: ("value",),
    activations.Linear: ("alpha", "beta"),
}


def find_masks(graph: Graph, half: Set[int], ranges: Ranges) -> dict[Node[Any], float]:
    """The nodes with a huge constant whose size cannot reach an output, and that size."""
    exposed, found = set(graph.outputs.values()), {}
    narrowed: set[Value] = set()
    for node in reversed(graph.nodes):
        is_passing = isinstance(node.op, _PASSING) and exposed.isdisjoint(node.outputs)
        is_absorbed = is_passing or isinstance(node.op, _ABSORBING)
        if not is_absorbed:
            exposed.update(node.given_inputs)
        if node.index not in half and narrowed.isdisjoint(node.outputs):
            continue
        narrowed.update(node.given_inputs)
        sizes = [ranges.magnitude(value) for value in float_inputs(node) if value.data is not None]
        if node.output.type.is_float:
            sizes += [abs(getattr(node.op, key)) for key in _OPTIONS.get(type(node.op), ())]
        size = max(filter(math.isfinite, sizes), default=0)
        if size >= (
            _BOUNDLESS if isinstance(node.op, _BOUNDING) else HUGE if is_absorbed else np.inf
        ):
            found[node] = size
    return found


def with_masks(graph: Graph, masks: Mapping[Node[Any], float]) -> tuple[Graph, list[Change]]:
    def clipped(x: Any, size: float) -> Any:
        return np.where((np.abs(x) >= HUGE) & np.isfinite(x), np.copysign(size, x), x)

    @cache
    def constant(value: Value, size: float) -> Value:
        if value.data is None or not value.descriptor.type.is_float:
            return value
        return Value(value.descriptor, clipped(value.data, size).astype(value.data.dtype))

    nodes, changes = list(graph.nodes), []
    for place, node in enumerate(nodes):
        if node not in masks:
            continue
        size = math.inf if isinstance(node.op, _BOUNDING) else MASK
        keys = _OPTIONS.get(type(node.op), ())
        options = {key: float(clipped(getattr(node.op, key), size)) for key in keys}
        inputs = tuple(value and constant(value, size) for value in node.inputs)
        op = replace(node.op, **options) if options else node.op
        nodes[place] = replace(node, op=op, inputs=inputs)
        new = "infinity" if size == math.inf else number(size)
        words = f"a constant of magnitude {number(masks[node])} became {new}"
        reason = "it only has to be huge, and float16 has no room for it"
        changes.append(Change("mask", "", words, reason, place_of(node)))
    return replace(graph, nodes=tuple(nodes)), changes


def masked_values(graph: Graph, indices: Set[int], ranges: Ranges) -> set[Value]:
    """The values whose size comes from the masks of these nodes, and so needs no headroom."""
    found: set[Value] = set()
    for node in graph.nodes:
        if node.index in indices or (
            isinstance(node.op, _PASSING) and not found.isdisjoint(node.given_inputs)
        ):
            found.update(v for v in node.outputs if ranges.magnitude(v) >= MASK / 2)
    return found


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
