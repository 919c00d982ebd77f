"""Interval arithmetic holds all that runs give, and no more than it says it does."""

from itertools import product

import numpy as np
import pytest

from tests.helpers.small_graphs import INF, computed, floats, graph_of, scalar
from webnn_py.adaptation.intervals import Intervals, index_values, integer_bounds
from webnn_py.evaluation.intervals import Interval
from webnn_py.evaluation.subjects import folded

SPANS = (-7, -2), (-7, 3), (-2, 5), (0, 4), (2, 5), (-3, 0)


def interval_for(make, data_type, *spans, fold=None):
    """Also gives the results for every choice of whole numbers within the spans."""
    grids = np.meshgrid(*(np.arange(low, high + 1) for low, high in spans))
    arrays = {f"x{i}": np.stack([x.ravel()] * 3, 1).astype(data_type) for i, x in enumerate(grids)}
    graph = graph_of(make, **arrays)
    inputs, y = graph.inputs.values(), graph.outputs["y"]
    given = {value: Interval(*span, True) for value, span in zip(inputs, spans, strict=True)}
    results = computed(graph.nodes, zip(inputs, arrays.values(), strict=True))[y]
    return Intervals(graph, given, fold).of(y), results


def assert_holds(interval, results, is_tight):
    assert interval.low <= results.min() <= results.max() <= interval.high
    assert not interval.is_whole or (results % 1 == 0).all()
    assert not is_tight or interval[:2] == (results.min(), results.max())


@pytest.mark.parametrize("data_type", ["int32", "float32"])
@pytest.mark.parametrize("operator", ["add", "sub", "mul", "max", "min", "div"])
def test_two_operands_of_either_sign(operator, data_type):
    for first, second in product(SPANS, SPANS):
        may_be_zero = operator == "div" and second[0] <= 0 <= second[1]
        interval, results = interval_for(
            lambda b, x, y: getattr(b, operator)(x, y), data_type, first, second
        )
        if may_be_zero and data_type == "float32":
            assert interval == (-INF, INF, False)
        else:
            assert_holds(interval, results, not may_be_zero)


def with_zero(make):
    """The bounds of these take in 0, as for a sum of no terms."""
    return lambda b, x: b.pad(b.reshape(y := make(b, x), [np.prod(y.shape)]), [1], [0])


@pytest.mark.parametrize(
    "make",
    [
        lambda b, x: b.neg(x),
        lambda b, x: b.relu(x),
        lambda b, x: b.clamp(x, min_value=-3, max_value=4),
        lambda b, x: b.clamp(x, max_value=-1),
        lambda b, x: b.linear(x, alpha=-2, beta=0.5),
        lambda b, x: b.pad(x, [1, 0], [0, 0], value=9),
        lambda b, x: b.triangular(b.reshape(b.tile(x, [1, 3]), [x.shape[0], 3, 3])),
        lambda b, x: b.reduce_mean(x, axes=[1]),
        lambda b, x: b.cast(x, "float16"),
        lambda b, x: b.sqrt(b.linear(x, beta=7)),
        lambda b, x: b.exp(x),
        with_zero(lambda b, x: b.abs(x)),
        with_zero(lambda b, x: b.cast(b.linear(x, alpha=30), "int8")),
        with_zero(lambda b, x: b.reduce_sum(x, axes=[1])),
        with_zero(lambda b, x: b.reduce_l1(x, axes=[1])),
        with_zero(lambda b, x: b.reduce_sum_square(x, axes=[1])),
        with_zero(lambda b, x: b.cumulative_sum(x, 1)),
    ],
)
def test_one_operand_of_either_sign(make):
    for span in SPANS:
        assert_holds(*interval_for(make, "float32", span), is_tight=True)


def remainder(b, x, y):
    return b.sub(x, b.mul(y, b.div(x, y)))


@pytest.mark.parametrize(
    ("make", "data_type", "spans", "ends"),
    [
        (remainder, "int32", [(-20, 20), (2, 5)], (-4, 4)),
        (remainder, "int32", [(7, 20), (-5, -2)], (0, 4)),
        (remainder, "int32", [(-2, -1), (2, 5)], (-2, 0)),
        (remainder, "int32", [(0, 9), (0, 2)], (-18, 9)),
        (lambda b, x, y: b.sub(x, b.mul(b.div(y, x), y)), "int32", [(1, 2), (3, 3)], (-8, -1)),
        (lambda b, x, y: b.div(x, y), "int32", [(0, 9), (-1, 2)], (-9, 9)),
        (lambda b, x, y: b.pow(x, y), "int32", [(-3, 2), (0, 3)], (-27, 27)),
        (lambda b, x, y: b.pow(x, y), "int32", [(0, 0), (0, 3)], (0, 1)),
        (lambda b, x: b.reduce_product(x, axes=[1]), "int32", [(-3, 2)], (-27, 27)),
        (lambda b, x: b.reduce_product(x, axes=[1]), "int32", [(0, 2)], (0, 8)),
        (lambda b, x: b.arg_min(x, 1), "float32", [(0, 4)], (0, 2)),
        (lambda b, x: b.floor(b.linear(x, alpha=0.5)), "float32", [(-3, 3)], (-2, 2)),
        (lambda b, x: b.sqrt(x), "float32", [(0, 4)], (0, 2)),
        (lambda b, x, y: b.add(x, y), "int8", [(-64, -63), (-64, -63)], (-128, -126)),
        (lambda b, x, y: b.add(x, y), "int8", [(63, 64), (62, 63)], (125, 127)),
        # These may wrap.
        (lambda b, x, y: b.add(x, y), "int8", [(-65, -63), (-64, -63)], (-128, 127)),
        (lambda b, x, y: b.add(x, y), "int8", [(63, 64), (62, 64)], (-128, 127)),
        (lambda b, x: b.cast(x, "uint8"), "int32", [(-1, 4)], (0, 255)),
        (lambda b, x: b.linear(x, alpha=300), "float16", [(1, 300)], (300, INF)),
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_bounds_worked_out_by_hand(make, data_type, spans, ends):
    interval, results = interval_for(make, data_type, *spans)
    assert interval[:2] == ends
    assert_holds(interval, results, is_tight=False)


def test_whole_numbers_stay_whole_and_constants_are_worked_out():
    def make(b, x):
        return b.linear(b.mul(x, b.cos(scalar(b, 0))), alpha=2, beta=-1)

    assert interval_for(make, "float32", (0, 1), fold=folded)[0] == (-1, 1, True)
    graph = graph_of(lambda b, x: b.cast(b.sin(b.constant(floats(0))), "int32"), x=floats(1))
    assert integer_bounds(graph, {}, folded) == {graph.outputs["y"]: (0, 0)}


@pytest.mark.parametrize(
    ("make", "is_index"),
    [
        (lambda b, i: i, True),
        (lambda b, i: b.neg(b.add(b.mul(i, i), i)), True),
        (lambda b, i: b.reverse(b.cast(i, "int32")), True),
        (lambda b, i: b.div(i, i), False),
        (lambda b, i: b.max(i, i), False),
        (lambda b, i: b.clamp(i, min_value=0, max_value=1), False),
        (lambda b, i: b.cast(b.cast(i, "float32"), "int32"), False),
        (lambda b, i: b.cast(b.cast(i, "int8"), "int32"), False),
    ],
)
def test_an_index_may_only_pass_through_what_keeps_its_low_bits(make, is_index):
    graph = graph_of(lambda b, i, x: b.gather(x, make(b, i)), i=np.int64([1]), x=np.int64([4, 5]))
    found = index_values(graph)
    assert (graph.inputs["i"] in found) == is_index
    assert found.isdisjoint([graph.inputs["x"], graph.outputs["y"]])


@pytest.mark.parametrize(
    ("low", "high", "is_index"), [(0, 9, True), (None, 9, False), (-(2**32), 9, False)]
)
def test_a_cast_from_floats_is_an_index_behind_a_narrow_clamp(low, high, is_index):
    def make(b, x):
        bounds = {"max_value": high} | ({} if low is None else {"min_value": low})
        return b.gather(x, b.clamp(b.cast(x, "int64"), **bounds))

    graph = graph_of(make, x=floats(1))
    assert (graph.nodes[0].outputs[0] in index_values(graph)) == is_index
