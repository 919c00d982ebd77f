"""Every rule that applies gives what `reference` gives, on the values that random draws miss."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from tests.helpers.small_graphs import INF, NAN, computed, floats, node_of
from webnn_py.graph.data_types import DATA_TYPES
from webnn_py.legalization.rules import RULES

INTEGERS = "int8", "uint8", "int32", "uint32", "int64", "uint64"
SPECIAL = floats(-INF, -200, -3, -2.5, -1.5, -1, -0.5, 0, 0.25, 0.5, 1, 2.5, 3, 3.5, 200, INF, NAN)


def check_rules(node, live, bounds=None, tolerance=0):
    """Gives the words of the rules that apply."""
    expected, applied = computed([node], live), set()
    for rule in (rule for rule in RULES if isinstance(node.op, rule.operators)):
        if piece := rule.apply(node, bounds or {}, rule.rounds):
            applied.add(rule.words)
            actual = computed(piece.nodes, live)
            for new, old in zip(piece.outputs, node.outputs, strict=True):
                x, y = actual.get(new, new.data), expected[old]
                assert (x.dtype, x.shape) == (y.dtype, y.shape), rule.words
                is_same = (x == y) | ((x != x) & (y != y))
                assert is_same.all() or (
                    tolerance and np.allclose(x, y, tolerance, tolerance, equal_nan=True)
                ), (rule.words, node.op, live, x, y)
    return applied


def ends_of(name):
    info = DATA_TYPES[name]
    return np.array([info.min, info.min + 1, 0, 1, 2, info.max - 1, info.max], name)


def bounds_of(live):
    return {value: (int(x.min()), int(x.max())) for value, x in live.items()}


@pytest.mark.parametrize(
    "operator",
    [
        *("neg", "abs", "ceil", "floor", "round_even", "reciprocal", "is_nan", "is_infinite"),
        *("relu", "leaky_relu", "softsign", "linear", "hard_sigmoid", "hard_swish", "sigmoid"),
        *("tanh", "softplus", "elu", "gelu", "erf"),
    ],
)
def test_a_function_of_one_float(operator):
    assert check_rules(*node_of(operator, SPECIAL), tolerance=1e-6)


COMPARISONS = "equal", "not_equal", "greater", "lesser", "greater_or_equal", "lesser_or_equal"


@pytest.mark.parametrize("operator", ["add", "sub", "mul", "max", "min", *COMPARISONS])
def test_each_pair_of_special_values_in_both_orders(operator):
    for x in (SPECIAL, *map(ends_of, INTEGERS)):
        assert check_rules(*node_of(operator, x[:, None], x))


@pytest.mark.parametrize("operator", ["logical_and", "logical_or", "logical_xor"])
def test_any_number_but_zero_is_true(operator):
    x = np.uint8([0, 1, 2, 255])
    assert check_rules(*node_of(operator, x[:, None], x))


@pytest.mark.parametrize("operator", ["arg_min", "arg_max"])
def test_the_first_extreme_is_taken_also_at_the_ends_of_a_type(operator):
    for x in (SPECIAL[:-1], *map(ends_of, INTEGERS)):
        pairs = np.array(list(product(x, x)))
        assert "written with its opposite" in check_rules(*node_of(operator, pairs, axis=1))


@pytest.mark.parametrize("source", ["float32", "float16", *INTEGERS])
def test_a_cast_through_another_type_wraps_and_saturates_as_before(source):
    if DATA_TYPES[source].is_float:
        arrays = [np.append(SPECIAL, [-129, 127.5, 256, 2049, 6e4]).astype(source)]
    else:
        wide = np.int64([[-1, 1], [0, 127], [0, 128], [0, 300], [0, 2049], [0, 2**24 + 1]])
        arrays = [ends_of(source), *wide.astype(source)]
    for x, target in product(arrays, ["float32", "float16", *INTEGERS]):
        node, live = node_of("cast", x, data_type=target)
        applied = check_rules(node, live, bounds_of(live) if x.dtype.kind != "f" else {})
    assert applied


@pytest.mark.parametrize(
    ("carrier", "inside", "outside"),
    [
        ("int8", [-128, 127], [[-129, 0], [0, 128]]),
        ("uint8", [0, 255], [[-1, 0], [0, 256]]),
        ("float16", [-2048, 2048], [[-2049, 0], [0, 2049]]),
        ("float32", [-(2**24), 2**24], [[-(2**24) - 1, 0], [0, 2**24 + 1]]),
    ],
)
def test_a_type_carries_just_the_integers_that_it_holds(carrier, inside, outside):
    for ends in (inside, *outside):
        node, live = node_of("reverse", np.int64(ends))
        applied = check_rules(node, live, bounds_of(live))
        assert (f"computed in {carrier}" in applied) == (ends is inside)


@pytest.mark.parametrize(
    ("operator", "count", "options"),
    [
        *((name, 2, {}) for name in ("add", "mul", "div", "max")),
        *((name, 1, {}) for name in ("abs", "neg", "sign", "reduce_sum", "reduce_l1")),
        ("pad", 1, {"beginning_padding": [1], "ending_padding": [0], "value": 2**40 + 1}),
        ("clamp", 1, {"min_value": 2**40 + 1}),
    ],
)
def test_small_operands_are_no_reason_to_narrow_a_result(operator, count, options):
    x = np.int64([-128, 127, 100, 100])
    node, live = node_of(operator, *[x, x[::-1]][:count], **options)
    assert check_rules(node, live, bounds_of(live))


@pytest.mark.parametrize("index_type", ["int32", "uint32", "int64"])
@pytest.mark.parametrize("is_constant", [False, True])
def test_indices_count_from_the_end_and_are_clamped(index_type, is_constant):
    x, info = np.arange(24, dtype=np.float32).reshape(2, 3, 4), DATA_TYPES[index_type]
    for index in {max(i, info.min) for i in (info.min, -5, -4, -3, -1, 0, 2, 3, 4, info.max)}:
        for operator, shape, updates, options in [
            ("gather", (1,), None, {"axis": 2}),
            ("gather_elements", (2, 1, 4), None, {"axis": 1}),
            ("gather_nd", (1, 2), None, {}),
            ("scatter_elements", (2, 1, 4), (2, 1, 4), {"axis": 1}),
            ("scatter_nd", (1, 2), (1, 4), {}),
        ]:
            rest = [np.full(shape, index, index_type)]
            rest += [np.full(updates, -1, "f")] if updates else []
            node, live = node_of(operator, x, *rest, **options)
            assert check_rules(with_constants(node, live, 1) if is_constant else node, live)


def with_constants(node, live, *places):
    inputs = [replace(v, data=live[v]) if i in places else v for i, v in enumerate(node.inputs)]
    return replace(node, inputs=tuple(inputs))


@pytest.mark.parametrize("name", ["int4", "uint4", "int8", "uint8", "int32"])
@pytest.mark.parametrize("places", [(), (0, 1, 2)])
def test_quantization_in_blocks_with_ties_and_saturation(name, places):
    info, scale = DATA_TYPES[name], floats([1, 2], [0.5, 4])
    zero = np.array([[info.min, info.max], [0, 1]]).astype(info.dtype)
    codes = np.resize([info.min, info.max, 0, 1, 2], (4, 6)).astype(info.dtype)
    x = np.resize(floats(-1e10, 1e10, 0.5, 1.5, -2.5, 3, -300, 7, 5, 1, 260), (4, 6))
    for operator, first in (("dequantize_linear", codes), ("quantize_linear", x)):
        node, live = node_of(operator, first, scale, zero)
        applied = check_rules(with_constants(node, live, *places), live)
        assert {"written with arithmetic", "has blocks along one axis only"} <= applied


@pytest.mark.parametrize("operator", ["softmax", "reduce_log_sum_exp"])
def test_no_exponential_overflows(operator):
    x = floats([1000, 999], [-1000, -1001], [-INF, 0], [-INF, -INF], [INF, 0], [500, -500])
    options = {"axis": 1} if operator == "softmax" else {"axes": [1]}
    assert check_rules(*node_of(operator, x, **options), tolerance=1e-6)


@pytest.mark.parametrize("operator", ["max_pool2d", "average_pool2d", "l2_pool2d"])
@pytest.mark.parametrize(
    "options",
    [
        {"window_dimensions": [2, 2], "padding": [2, 0, 0, 1]},
        {"window_dimensions": [2, 2], "strides": [2, 3], "output_shape_rounding": "ceil"},
        {"window_dimensions": [2, 1], "dilations": [2, 1], "padding": [0, 1, 1, 0]},
        {"padding": [0, 0, 0, 1], "layout": "nhwc"},
        {},
    ],
)
def test_padding_adds_nothing_to_a_window_of_negative_numbers(operator, options):
    x = -np.arange(1, 25, dtype=np.float32).reshape(1, 2, 3, 4)
    assert "written with slices" in check_rules(*node_of(operator, x, **options), tolerance=1e-6)
