"""The other sign, order or size of what each step of `adapt` looks at."""

import numpy as np
import pytest
from scipy.special import softmax

from tests.adaptation.test_float16 import adapted, kinds, number
from tests.helpers.graphs import build
from webnn_py.adaptation.epsilons import with_epsilons
from webnn_py.adaptation.intervals import integer_bounds
from webnn_py.adaptation.lightening import lighter_graph
from webnn_py.adaptation.weights import scaled_weight
from webnn_py.api.graph import source_of
from webnn_py.evaluation.subjects import folded
from webnn_py.legalization.fitting import Fitter
from webnn_py.runtime.sharing import MIN_SHARED_BYTES


def graph_of(make, x):
    return source_of(build("cpu", make, x=x)[1])


def test_a_negation_mirrors_the_bounds():
    graph = graph_of(lambda b, x: b.neg(x), np.int32([3]))
    assert integer_bounds(graph, {graph.inputs["x"]: (2, 5)})[graph.outputs["y"]] == (-5, -2)


@pytest.mark.parametrize("operator", ["add", "max"])
@pytest.mark.parametrize(("given", "left"), [(2**-40, 2**-24), (0, 0), (-1, -1), (1, 1)])
def test_only_a_tiny_positive_number_is_an_epsilon(operator, given, left):
    graph = graph_of(lambda b, x: getattr(b, operator)(x, number(b, given)), np.float32([3]))
    guarded, changes = with_epsilons(graph, {0}, 2**-24)
    assert [value.data.item() for value in guarded.constants] == [left]
    assert len(changes) == (given != left)


@pytest.mark.parametrize("is_mask_first", [True, False])
def test_a_mask_may_be_on_either_side_of_a_comparison(is_mask_first):
    def make(b, x, keep):
        mask = b.where(keep, number(b, 0), number(b, -1e9))
        limit = number(b, -1)
        is_hidden = b.lesser(mask, limit) if is_mask_first else b.greater(limit, mask)
        return b.where(is_hidden, number(b, 7), b.softmax(b.add(x, mask), 0))

    inputs = {"x": np.float32([1, 2, 3]), "keep": np.uint8([1, 1, 0])}
    context, graph, report = adapted(make, "npu", [inputs], float16=True)
    y = context.compute(graph, inputs)["y"]
    np.testing.assert_allclose(y, [*softmax([1, 2]), 7], rtol=0.002)
    assert "mask" in kinds(report)


def test_large_numbers_stay_apart_in_an_argmax_alone():
    def make(b, n):
        return b.arg_max(b.cast(n, "float32"), 0)

    context, graph, _ = adapted(make, "npu", [{"n": np.int32([1, 9001, 9])}], float16=True)
    assert context.compute(graph, {"n": np.int32([9000, 9001, 2])})["y"] == 1


def test_the_largest_weights_are_folded_first():
    def make(b, x):
        for label, length in (("small", 1), ("large", 8), ("middling", 2)):
            weight = b.neg(b.constant(np.ones((length, 1), np.float32)), label=label)
            x = b.concat([x, weight], 0)
        return x

    graph = graph_of(make, np.float32([[1]]))
    _, rewrites = lighter_graph(graph, Fitter(lambda node: None, folded), "memory", 1 / 2)
    assert [rewrite.node.label for rewrite in rewrites] == ["large"]


@pytest.mark.parametrize("sign", [1, -1])
def test_an_overflow_of_either_sign_narrows_the_stated_range(sign):
    def make(b, x):
        return b.mul(b.reduce_sum(x), number(b, sign * 500))

    # With all 100 elements at 2 the result is 100,000, and with all at 1 it fits.
    with pytest.warns(UserWarning, match="overflows on some inputs"):
        _, _, report = adapted(make, sets=[{"x": np.float32([2, 0.5, *[0] * 98])}])
    assert report["input_ranges"] == {"x": [0, 1]}


def test_an_input_that_overflows_narrows_the_stated_range_although_no_result_does():
    # One infinity is harmless, but with both inputs at their largest two are compared.
    sets = [{"x": np.float32([80_000, 1]), "limit": np.float32([1, 70_000])}]
    with pytest.warns(UserWarning, match="overflows on some inputs"):
        _, _, report = adapted(lambda b, x, limit: b.greater(x, limit), sets=sets)
    assert report["input_ranges"]["x"][1] < 65_504


def test_a_large_weight_can_be_held_at_two_scales_at_once():
    weight = np.full(MIN_SHARED_BYTES, 3, np.float32)
    (value,) = graph_of(lambda b, x: b.mul(x, b.constant(weight)), np.float32([1])).constants
    doubled, quartered = scaled_weight(value, 1), scaled_weight(value, -2)
    assert (set(doubled.data), set(quartered.data)) == ({6}, {0.75})
