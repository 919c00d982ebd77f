"""Each rule, on random nodes, gives what `reference` gives for the node that it replaces."""

import os
from functools import cache

import numpy as np
import pytest

from tests.helpers.drawn import assert_same, drawn
from webnn_py.adaptation.intervals import integer_bounds
from webnn_py.devices.cpu import REFERENCE
from webnn_py.graph.nodes import Graph, Node, Value
from webnn_py.legalization.rules import RULES
from webnn_py.operators import OPERATORS

DRAWS = int(os.environ.get("WEBNN_TEST_DRAWS", 40))
OF_NARROW_RULES = "pow", "cast", "resample2d", "dequantizeLinear"


@cache
def samples(operator):
    """Nodes, each with the arrays of the values round it."""
    found = []
    for seed in range(DRAWS * (6 if operator in OF_NARROW_RULES else 1)):
        solution = drawn(seed, operator)
        found += [(n, solution.arrays) for n in solution.graph.nodes if n.op.name == operator]
    return found


def measured_bounds(node, arrays):
    values = (v for v in node.given_inputs if v.descriptor.type.is_integer and v.data is None)
    given = {v: (int(arrays[v].min()), int(arrays[v].max())) for v in values}
    return integer_bounds(Graph({}, {}, (node,)), given)


def results_of(nodes: list[Node], outputs: list[Value], arrays):
    live = dict(arrays)
    for node in nodes:
        results = REFERENCE.engine.compute(node, node.arrays(live))
        live.update(zip(node.outputs, results, strict=True))
    return [live.get(value, value.data) for value in outputs]


@pytest.mark.parametrize("rule", RULES, ids=lambda r: f"{r.operators[0].__name__}: {r.words}")
def test_a_rule_keeps_the_meaning(rule):
    applied = 0
    for name in (name for name, kind in OPERATORS.items() if issubclass(kind, rule.operators)):
        for place, (node, arrays) in enumerate(samples(name)):
            bounds = measured_bounds(node, arrays) if place % 2 else {}
            if piece := rule.apply(node, bounds, rule.rounds):
                applied += 1
                expected = results_of([node], node.outputs, arrays)
                for x, y in zip(results_of(*piece, arrays), expected, strict=True):
                    assert x.dtype == y.dtype
                    assert_same(x, y, (node.op, node.arrays(arrays)))
    assert applied


@pytest.mark.parametrize("operator", OPERATORS)
def test_integers_stay_within_their_bounds(operator):
    for node, arrays in samples(operator):
        known = measured_bounds(node, arrays)
        for value, y in zip(node.outputs, results_of([node], node.outputs, arrays), strict=True):
            low, high = known.get(value, (-np.inf, np.inf))
            assert value not in known or low <= int(y.min()) <= int(y.max()) <= high, node.op
