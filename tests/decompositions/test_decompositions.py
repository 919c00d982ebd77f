"""Each decomposition against plain numpy, without a model around it."""

from fractions import Fraction

import numpy as np
import pytest

from webnn_py.decompositions import (
    attention,
    division,
    fixed_point,
    movement,
    normalization,
    products,
    recurrent,
    windows,
)
from webnn_py.decompositions.composer import Composer
from webnn_py.decompositions.einsum import einsum
from webnn_py.decompositions.narrowing import as_fed, carrier_of
from webnn_py.decompositions.resizing import Sampling, Stretch, resized
from webnn_py.devices.cpu import CPU
from webnn_py.errors import ValidationError
from webnn_py.operators.layouts import Slide
from webnn_py.operators.limits import Limits


def floats(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


def check(expected, make, *arrays):
    builder, feeds = Composer(Limits(), False), {f"x{i}": x for i, x in enumerate(arrays)}
    y = make(builder, *(builder.input(name, x.shape, x.dtype.name) for name, x in feeds.items()))
    actual = CPU.compute(builder.finish({"y": y}), feeds)["y"]
    assert actual.shape == expected.shape
    if actual.dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)
    else:
        np.testing.assert_array_equal(actual, expected)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def test_activations():
    x = floats(3, 5)
    check(np.log(softmax(x)), lambda b, x: b.log_softmax(x, 1), x)
    gelu = x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))
    check(gelu, Composer.tanh_gelu, x)


def test_division_that_rounds_down():
    a, b = np.int32([7, -7, 7, -7, 6, 0]), np.int32([2, 2, -2, -2, -3, -5])
    check(a // b, Composer.floor_div, a, b)
    check(a % b, Composer.floor_mod, a, b)


@pytest.mark.parametrize("divisor", [None, 1e-45, 0.1, 2e38])
def test_remainders_of_floats_are_exact_even_where_the_quotient_overflows(divisor):
    x, y = np.random.default_rng(0).integers(0, 2**32, (2, 20_000), np.uint32).view(np.float32)
    x[:999], y = np.finfo(np.float32).max, y if divisor is None else np.float32(divisor)
    b, feeds = Composer(Limits(), False), {"x": x, "y": y}
    operand = b.constant(y) if divisor else b.input("y", y.shape, "float32")
    graph = b.finish(
        {"r": division.truncated_remainder(b, b.input("x", x.shape, "float32"), operand)}
    )
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(CPU.compute(graph, feeds)["r"], np.fmod(x, y))


def test_ranges_that_run_both_ways():
    x = floats(5, 6)
    check(x[4:0:-2, 1::3], lambda b, x: b.take_ranges(x, [range(4, 0, -2), range(1, 6, 3)]), x)


@pytest.mark.parametrize("mode", ["edge", "reflect", "symmetric", "wrap"])
@pytest.mark.parametrize("far", [1, 5])
def test_padding_from_the_input(mode, far):
    x = floats(2, 3)
    expected = np.pad(x, [(1, 0), (2, far)], mode)
    check(expected, lambda b, x: movement.pad_from_input(b, x, [1, 2], [0, far], mode), x)


def test_padding_with_an_operand():
    x = floats(2, 3)
    expected = np.pad(x, [(1, 0), (0, 2)], constant_values=7)
    check(expected, lambda b, x, v: movement.pad_with(b, x, [1, 0], [0, 2], v), x, np.float32([7]))


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_one_hot(axis):
    indices = np.int32([[0, 3, 9], [-1, 2, 1]])
    expected = np.moveaxis(indices[..., None] == np.arange(4), -1, axis)
    check(expected, lambda b, x: movement.is_hot(b, x, 4, axis), indices)


@pytest.mark.parametrize("equation", ["iij,jk->ki", "abj,jk", "...j,jj->..."])
def test_einsum(equation):
    x, y = floats(2, 2, 3), floats(3, 3)
    check(np.einsum(equation, x, y), lambda b, *both: einsum(b, equation, both), x, y)


def test_products_of_integers_are_exact():
    x, y = np.full((2, 999), 255, np.int32), np.arange(999, dtype=np.int32) % 7 + 247
    check(x @ y, products.matrix_product, x, y)
    as_floats = x.astype(np.float32), y.astype(np.float32)
    check(x @ y, lambda b, x, y: products.exact_matmul(b, x, y, 255**2), *as_floats)

    def convolution(b, x, y):
        return products.exact_convolution(b, x, y, 1, 255**2, b.conv2d)

    images = (part.reshape(-1, 3, 9, 37) for part in as_floats)
    check((x @ y).reshape(2, 1, 1, 1), convolution, *images)


def test_a_fixed_point_factor_rounds_ties_away_from_zero():
    total = np.int32([-10, -6, -4, 4, 6, 10])
    expected = np.array([-3, -2, -1, 1, 2, 3])
    check(expected, lambda b, x: fixed_point.rescaled(b, x, np.array([0.25])), total)


def test_a_short_last_block():
    x, scale, zero = np.int8([1, 2, 3, 4, 5]), np.float32([2, 10]), np.int8([1, -1])

    def make(b, *operands):
        return products.in_whole_blocks(b, b.dequantize_linear, operands, 0, 3)

    check(np.array([0, 2, 4, 50, 60]), make, x, scale, zero)


def test_normalizations():
    x = floats(2, 6, 5)
    expected = np.sqrt((x * x).mean(2, keepdims=True) + 0.5)
    check(expected, lambda b, x: normalization.root_mean_square(b, x, [2], 0.5), x)
    check(x.var((0, 2)), lambda b, x: normalization.moments(b, x, [0, 2], False)[1], x)
    squares = np.pad(x * x, [(0, 0), (0, 1), (0, 0)])
    expected = (squares[:, :-1] + squares[:, 1:]) / 2
    check(expected, lambda b, x: normalization.mean_square_nearby(b, x, 1, 2), x)
    groups = x.reshape(2, 2, 3, 5)
    centred = groups - groups.mean((2, 3), keepdims=True)
    expected = centred / np.sqrt(groups.var((2, 3), keepdims=True) + 0.5)
    check(expected, lambda b, x: normalization.normalized_in_groups(b, x, 2, 0.5, False), x)


def test_attention_with_shared_heads_a_window_and_a_sink():
    query, key, value = floats(1, 4, 3, 8), floats(1, 2, 3, 8), floats(1, 2, 3, 5)
    scores = query @ key.repeat(2, 1).swapaxes(2, 3) / np.sqrt(8)
    scores = np.where(np.tri(3) - np.tri(3, k=-2), scores, -np.inf)
    weights = softmax(np.concatenate([scores, np.ones((1, 4, 3, 1))], 3))[..., :3]
    expected = (weights @ value.repeat(2, 1)).swapaxes(1, 2).reshape(1, 3, 20)

    def make(b, query, key, value, places):
        visible = attention.visible_keys(b, places, b.scalar(2, places), 3, 2)
        scores = attention.masked(b, attention.attention_scores(b, query, key, 0), visible)
        weights = attention.softmax_with_sink(b, scores, b.scalar(1, scores))
        return attention.merge_heads(b, attention.grouped_product(b, weights, value))

    check(expected, make, query, key, value, np.int32([[0, 1, 2]]))


@pytest.mark.parametrize(
    ("interleaved", "real", "imaginary"), [(True, [0, 2], [1, 3]), (False, [0, 1], [2, 3])]
)
def test_rotation_is_a_complex_product(interleaved, real, imaginary):
    x, angles = floats(1, 2, 3, 6), floats(1, 3, 2)
    turned, expected = (x[..., real] + 1j * x[..., imaginary]) * np.exp(1j * angles), x.copy()
    expected[..., real], expected[..., imaginary] = turned.real, turned.imag
    arrays = x, np.cos(angles), np.sin(angles)
    check(expected, lambda b, *all_: attention.rotated(b, *all_, interleaved), *arrays)


@pytest.mark.parametrize(
    ("transform", "places"),
    [("align_corners", np.linspace(0, 3, 7)), ("half_pixel", (np.arange(7) + 0.5) * 4 / 7 - 0.5)],
)
def test_linear_resizing(transform, places):
    x, stretches = floats(1, 1, 1, 4), [Stretch(3, 4, 7, Fraction(7, 4))]
    expected = np.interp(places, range(4), x.ravel()).reshape(1, 1, 1, 7)
    check(expected, lambda b, x: resized(b, x, stretches, Sampling("linear", transform)), x)


@pytest.mark.parametrize(("odd_last", "padding"), [(True, (0, 1)), (False, (1, 0))])
def test_pooling_a_signal_with_same_padding(odd_last, padding):
    x, slide = floats(6), Slide(6, kernel=3, stride=2).same(odd_last)
    padded = np.pad(x, padding, constant_values=-np.inf)
    expected = np.array([[[padded[start : start + 3].max() for start in (0, 2, 4)]]])
    check(expected, lambda b, x: windows.pooled(b, b.max_pool2d, x, [slide]), x[None, None])


def test_a_gru_step_by_step():
    x, weight, feedback = floats(3, 1, 4), floats(1, 6, 4), floats(1, 6, 2)
    hidden = np.zeros((1, 2))
    for step in x:
        gates = step @ weight[0, :4].T + hidden @ feedback[0, :4].T
        update, reset = np.split(1 / (1 + np.exp(-gates)), 2, 1)
        new = np.tanh(step @ weight[0, 4:].T + (reset * hidden) @ feedback[0, 4:].T)
        hidden = (1 - update) * new + update * hidden

    def make(b, x, *weights):
        def cell_of(_, *own):
            return recurrent.Cell(b, "zrn", ["sigmoid", "tanh"], *own, None, None).advance

        return recurrent.unrolled(b, cell_of, x, weights, [None], "forward", False)[0]

    check(hidden[None], make, x, weight, feedback)


def test_narrowing_keeps_values_or_refuses():
    narrow = as_fed("x", np.int64([-5, 2**31 - 1]), carrier_of("int64", has_int64=False))
    assert (narrow.dtype, narrow.tolist()) == (np.int32, [-5, 2**31 - 1])
    with pytest.raises(ValidationError, match="holds 2147483648"):
        as_fed("x", np.int64([2**31]), "int32")
