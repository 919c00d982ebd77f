"""No rewrite spoils a result that is right as written, however large or small its numbers."""

import ml_dtypes
import numpy as np
import pytest

from tests.helpers.graphs import run
from tests.helpers.written import number, written_layer_norm

INF, NAN = np.inf, np.nan
EXTREMES = np.float32([3e38, -3e38, 1.5e19, 1e-20, 1e-40, -1e-45, 0, -0.0, INF, -INF, NAN, 3])


def assert_gives(device, make, x, expected):
    """`reference` shows that the graph is right as written."""
    for name in ("reference", device):
        np.testing.assert_allclose(
            run(name, make, x=np.float32(x)), expected, 3e-6, 3e-45, True, name
        )


@pytest.mark.parametrize("repeats", [1, 3000])
@pytest.mark.parametrize(
    ("row", "epsilon", "expected"),
    [
        ([1.5e19, -1.5e19], 1e-5, [1, -1]),
        ([3e38, 3e38], 1e-5, [0, 0]),
        ([1e30, 1e30], 1e-12, [0, 0]),
        ([1.1e-19, -1.1e-19], 0, [1, -1]),
        ([2**-140, -(2**-140)], 2**-40, [2**-120, -(2**-120)]),
        ([1, -1], 2.0**126, [2**-63, -(2**-63)]),
        ([INF, 1], 1e-5, [NAN, NAN]),
        ([NAN, 1], 1e-5, [NAN, NAN]),
    ],
)
def test_layer_normalization(forced, row, epsilon, expected, repeats):
    def make(b, x):
        return b.mul(written_layer_norm(b, x, 1, epsilon), b.constant(2, x.shape[1:], "float32"))

    usual = [(1 + epsilon) ** -0.5, -((1 + epsilon) ** -0.5)]
    x, y = (np.tile(rows, repeats) for rows in ([row, [1, -1]], [expected, usual]))
    assert_gives(forced, make, x, 2 * y)


@pytest.mark.parametrize("in_a_chain", [False, True])
@pytest.mark.parametrize("last", [0, INF, NAN])
def test_gelu(forced, in_a_chain, last):
    def make(b, x):
        x = b.mul(x, number(b, 1, x)) if in_a_chain else x
        gate = b.add(b.erf(b.div(x, number(b, 2**0.5, x))), number(b, 1, x))
        return b.mul(b.mul(x, number(b, 0.5, x)), gate)

    x, y = [3e38, -3e38, 1e20, 1e-20, 2**-140, last], [3e38, 0, 1e20, 5e-21, 2**-141, last]
    assert_gives(forced, make, x * 9, y * 9)


@pytest.mark.parametrize(
    ("query", "keys", "values", "expected"),
    [
        ([1e-44, 1], [[-INF, 0], [0, 0]], [5, 7], 7),
        ([2**-131] * 4096, [[2.0**127, 0]] * 4096, [1e4, 0], 1e4 / (1 + np.exp(-(2**8) / 1e6))),
        ([3, 5], [[5 * 2.0**60, 0], [0, 3 * 2.0**60]], [0, 2], 1),
        ([1e19], [[3e19, -3e19]], [5, 7], 5),
        ([1], [[0, 0]], [3e38, 3e38], 3e38),
        ([1], [[0, -8e7]], [0, 1e38], 1e38 * np.exp(-80)),
        ([1], [[0, -NAN]], [5, 7], NAN),
    ],
)
def test_attention(forced, query, keys, values, expected):
    def make(b, q):
        k, v = (b.constant(np.float32([[x]])) for x in (keys, np.c_[values]))
        return b.matmul(b.softmax(b.mul(b.matmul(q, k), number(b, 1e-6, q)), 3), v)

    assert_gives(forced, make, [[[query]]], expected)


@pytest.mark.parametrize("product", ["gemm", "nchw", "nhwc"])
@pytest.mark.parametrize(
    ("x", "scale", "shift", "expected"),
    [
        ([3e38, -3e38], 100, 1, 1),
        ([2**-148, 0], 1e30, 0, 1e30 * 2**-148),
        ([0, 0], 1e10, 1e-35, 1e-35),
        ([0.25, 0], 3e38, 0, 7.5e37),
        ([INF, 0], -3, 0, -INF),
        ([INF, 0], 0, 0, NAN),
    ],
)
def test_batch_normalization(forced, product, x, scale, shift, expected):
    def make(b, x):
        w, zero, one, s, t = (
            b.constant(np.float32(c))
            for c in (np.ones((2, 2)), [0, 0], [1, 1], [scale, 0.5], [shift, 0])
        )
        axis = 3 if product == "nhwc" else 1
        if product == "gemm":
            y = b.gemm(x, w)
        else:
            x = b.reshape(x, [2 if letter == "c" else 1 for letter in product])
            y = b.conv2d(x, b.constant(1, [2, 2, 1, 1], "float32"), input_layout=product)
        y = b.batch_normalization(y, zero, one, scale=s, bias=t, epsilon=0, axis=axis)
        return b.reshape(y, [2])

    assert_gives(forced, make, [x], [expected, sum(x) / 2])


def test_batch_normalization_after_a_scaled_gemm(forced):
    def make(b, x):
        w, zero, one, scale = (b.constant(np.float32(c)) for c in ([[1]], [0], [1], [1e-20]))
        return b.batch_normalization(b.gemm(x, w, alpha=1e30), zero, one, scale=scale, epsilon=0)

    assert_gives(forced, make, [[1e-30]], 1e-20)


def test_a_bias(forced):
    def make(b, x):
        weights = b.constant(1, [8, 12], "float32")
        return b.add(b.matmul(x, weights), b.constant(EXTREMES))

    with np.errstate(all="ignore"):
        expected = EXTREMES[:, None] + EXTREMES
    assert_gives(forced, make, np.pad(EXTREMES[:, None], [(0, 0), (0, 7)]), expected)


def test_a_square(forced):
    with np.errstate(all="ignore"):
        expected = np.float32(np.float64(EXTREMES) ** 2)
    assert_gives(forced, lambda b, x: b.pow(x, number(b, 2, x)), EXTREMES, expected)


@pytest.mark.parametrize("rows", [1, 2])
@pytest.mark.parametrize(
    ("x", "step", "scale", "expected"),
    [
        (2.0**127, 7, 2**-140, 7 * 2**-7),
        (2.0**127, 0, 2.0**100, 0),
        (2**-149, 7, 2.0**120, 7 * 2**-23),
        (2**-149, 4, 0.25, 2**-143),
        (INF, 0, 1, NAN),
    ],
)
def test_quantized_weights(forced, rows, x, step, scale, expected):
    def make(b, x):
        steps, zero = np.full((64, 2), step, ml_dtypes.int4), np.zeros((1, 2), ml_dtypes.int4)
        parts = steps, np.full((1, 2), scale, np.float32), zero
        return b.matmul(x, b.dequantize_linear(*map(b.constant, parts)))

    assert_gives(forced, make, np.full((rows, 64), x), expected)
