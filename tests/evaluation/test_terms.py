"""The size of a sum's terms, against the terms written out one by one."""

import statistics
from itertools import product

import numpy as np
import pytest

from tests.helpers.graphs import build
from webnn_py.api.graph import source_of
from webnn_py.evaluation.terms import normalization_terms, terms_of


def numbers(*shape, seed=0):
    return np.float32(np.random.default_rng([seed, *shape]).normal(size=shape) * 3)


def node_of(make, *arrays):
    (node,) = source_of(build("cpu", make, **{f"x{i}": x for i, x in enumerate(arrays)})[1]).nodes
    return node


def assert_terms(make, arrays, terms_at):
    """`terms_at` lists the signed terms of the result at an index."""
    node = node_of(make, *arrays)
    found = terms_of(node, [*arrays, None, None][: len(node.inputs)])
    assert found.shape == node.output.shape and found.dtype == np.float64
    for index in np.ndindex(found.shape):
        assert found[index] == pytest.approx(sum(abs(float(t)) for t in terms_at(*index)), 1e-6)


def test_a_product_of_matrices_counts_its_coefficients():
    a, w, c = numbers(3, 5), numbers(4, 5), numbers(4)
    assert_terms(
        lambda b, a, w, c: b.gemm(a, w, c=c, alpha=-0.5, beta=-3, b_transpose=True),
        [a, w, c],
        lambda i, j: [*(-0.5 * a[i, k] * w[j, k] for k in range(5)), -3 * c[j]],
    )


def test_a_convolution_counts_its_bias():
    x, w, bias = numbers(1, 2, 4, 5), numbers(3, 2, 2, 2), numbers(3)
    places = list(product(range(2), repeat=3))
    assert_terms(
        lambda b, x, w, bias: b.conv2d(x, w, bias=bias),
        [x, w, bias],
        lambda n, o, i, j: (
            [bias[o]] + [x[n, c, i + p, j + q] * w[o, c, p, q] for c, p, q in places]
        ),
    )


def test_sums_and_means():
    x, image = numbers(3, 4), numbers(1, 1, 2, 3)
    assert_terms(lambda b, x: b.reduce_mean(x, axes=[1]), [x], lambda i: x[i] / 4)
    assert_terms(lambda b, x: b.cumulative_sum(x, 0), [x], lambda i, j: x[: i + 1, j])
    assert_terms(lambda b, x: b.average_pool2d(x), [image], lambda *_: image.ravel() / 6)


@pytest.mark.parametrize("operator", ["linear", "hard_sigmoid"])
def test_a_line_has_two_terms(operator):
    x = numbers(6)
    assert_terms(
        lambda b, x: getattr(b, operator)(x, alpha=-1.5, beta=-2), [x], lambda i: [-1.5 * x[i], -2]
    )


def test_the_terms_may_be_more_than_the_type_holds():
    x = np.float16([60000, -60000, 1])
    assert_terms(lambda b, x: b.reduce_sum(x), [x], lambda: x)


def normalized(value, group, scale, bias):
    deviation = (statistics.pvariance(group.ravel().tolist()) + 0.25) ** 0.5
    return [bias, *(x * scale / deviation for x in (value, *group.ravel() / group.size))]


def test_a_normalization_counts_each_term_of_its_mean():
    x, scale, bias = numbers(2, 3, 4, 5), numbers(5, 3), numbers(5, 3, seed=1)
    assert_terms(
        lambda b, x, s, c: b.layer_normalization(x, scale=s, bias=c, axes=[3, 1], epsilon=0.25),
        [x, scale, bias],
        lambda n, c, h, w: normalized(x[n, c, h, w], x[n, :, h], scale[w, c], bias[w, c]),
    )
    assert_terms(
        lambda b, x: b.instance_normalization(x, layout="nhwc", epsilon=0.25),
        [x],
        lambda n, h, w, c: normalized(x[n, h, w, c], x[n, ..., c], 1, 0),
    )


def test_a_batch_normalization_has_its_mean_as_one_term():
    x, mean, variance = numbers(4, 2), np.float32([-2, 1]), np.float32([3.75, 8.75])
    assert_terms(
        lambda b, *xs: b.batch_normalization(*xs, epsilon=0.25),
        [x, mean, variance],
        lambda n, c: [x[n, c] / (2, 3)[c], -mean[c] / (2, 3)[c]],
    )


def test_a_weight_leaves_the_bias_alone():
    x, bias = np.float32([[-1, 3]]), np.float32([-7, 0])
    node = node_of(lambda b, x, c: b.layer_normalization(x, bias=c, epsilon=0), x, bias)
    # The mean magnitude and the deviation are both 2.
    assert normalization_terms(node, [x, None, bias], 10).tolist() == [[15 + 7, 25]]
