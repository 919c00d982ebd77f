"""A node whose values are held at scales that meet its equations gives the same results."""

import numpy as np
import pytest
from scipy.linalg import null_space

from tests.helpers.recorded import computed, random_operands, recorded_nodes
from webnn_py.adaptation.rescaling import rescaled
from webnn_py.adaptation.scaling import equations_of, float_inputs, float_outputs
from webnn_py.graph.descriptors import Descriptor
from webnn_py.graph.nodes import Node, Value, part_of
from webnn_py.operators import OPERATORS
from webnn_py.operators.normalization import LayerNormalization


def results_of(graph, given):
    live = dict(zip(graph.inputs.values(), given, strict=True))
    for node in graph.nodes:
        live.update(zip(node.outputs, computed(node.op, node.arrays(live)), strict=True))
    return [live[value] for value in graph.outputs.values()]


def allowed_exponents(node):
    """Even exponents that meet the equations, and are 0 only where those leave no choice."""
    sites = [*((node, value) for value in float_inputs(node)), *float_outputs(node)]
    equations = equations_of(node)
    rows = np.zeros((len(equations) + 1, len(sites)))
    for row, equation in zip(rows, equations, strict=False):
        for site, number in equation:
            row[sites.index(site)] += number
    is_free = np.abs(null_space(rows)).sum(1) > 1e-9 if sites else np.zeros(0, bool)
    tries = np.random.default_rng(0).choice([-4, -2, 2, 4], (4000, len(sites))) * is_free
    return dict(zip(sites, tries[~(tries @ rows.T).any(1)][0].tolist(), strict=True))


@pytest.mark.parametrize("name", OPERATORS)
def test_any_scales_that_the_equations_allow_keep_the_results(name):
    for node in recorded_nodes(name):
        graph = part_of([node], node.outputs)
        given = [x for x in random_operands(node) if x is not None]
        actual = results_of(rescaled(graph, allowed_exponents(graph.nodes[0])), given)
        for y, expected in zip(actual, results_of(graph, given), strict=True):
            if node.op.is_logarithm:  # It rounds thrice, beside a constant that is below 4.
                step = 4 * node.output.type.epsilon
                np.testing.assert_allclose(y, expected, rtol=step, atol=step)
            else:
                np.testing.assert_array_equal(y, expected)


def test_an_epsilon_is_scaled_as_a_variance_is():
    x, output = (Value(Descriptor("float32", (2,))) for _ in range(2))
    node = Node(LayerNormalization(epsilon=0.25, axes=[0]), (x, None, None), (output,))
    graph = part_of([node], node.outputs)
    graph = rescaled(graph, {(graph.nodes[0], x): -3})
    (y,) = results_of(graph, [np.float32([-0.5, 0.5])])
    np.testing.assert_allclose(y, np.array([-0.5, 0.5]) / np.sqrt(0.25 + 0.25), rtol=1e-6)
