"""Logarithms of values that float16 cannot hold."""

import numpy as np
import pytest
from scipy import special

from tests.adaptation.test_float16 import adapted, error, number

LARGE = np.float32([[100, 400, 2000, 9000]])
SCORES = np.float32([[0, 1, 40, -1], [1003, 1000, 970, 1001]])
TARGETS = pytest.mark.parametrize(
    ("device", "float16"), [("npu:float16", False), ("npu", True)], ids=["forced", "asked"]
)


def square(b, x):
    return b.mul(x, x)


def decibels(b, x):
    power = b.clamp(b.pow(x, number(b, 2)), min_value=1e-10)
    return b.div(b.mul(b.log(power), number(b, 10)), number(b, np.log(10)))


def with_epsilon(b, x):
    return b.log(b.add(square(b, x), number(b, 1e-10)))


def power_with_epsilon(b, x):
    power = b.matmul(square(b, x), b.constant(np.eye(4, dtype="f") * 3))
    return b.log(b.max(number(b, 1e-10), power))


def offset_power(b, x):
    power = b.matmul(square(b, x), b.constant(np.eye(4, dtype="f") * 1e6))
    return b.log(b.add(power, number(b, 0.01)))


def written_softmax(b, x):
    weights = b.exp(b.sub(x, b.reduce_max(x, axes=[1], keep_dimensions=True)))
    return b.div(weights, b.reduce_sum(weights, axes=[1], keep_dimensions=True))


def by_reciprocal(b, x):
    weights = b.exp(x)
    return b.mul(b.reciprocal(b.reshape(b.reduce_sum(weights, axes=[1]), [2, 1])), weights)


def moved(b, x):
    rows = b.reshape(b.transpose(b.softmax(x, 1)), [8])
    return b.log(b.gather(rows, b.constant(np.int32([0, 5, 7]))))


def read_twice(b, x):
    shares = b.softmax(x, 1)
    return b.add(b.log(shares), b.mul(shares, number(b, 20)))


def log_shares(x):
    return special.log_softmax(x, 1)


CASES = {
    "square": (lambda b, x: b.log(square(b, x)), LARGE, lambda x: np.log(x * x)),
    "small": (lambda b, x: b.log(square(b, x)), np.float32([1e-4, 0.1]), lambda x: np.log(x * x)),
    "wide": (lambda b, x: b.log(square(b, x)), np.float32([1e-4, -9e3]), lambda x: np.log(x * x)),
    "epsilon": (with_epsilon, LARGE, lambda x: np.log(x * x + 1e-10)),
    "silence": (with_epsilon, LARGE - 100, lambda x: np.log(x * x + 1e-10)),
    "silent band": (power_with_epsilon, LARGE - 100, lambda x: np.log(np.fmax(3 * x * x, 1e-10))),
    "offset": (offset_power, LARGE - 100, lambda x: np.log(1e6 * x * x + 0.01)),
    "decibels": (decibels, LARGE, lambda x: 20 * np.log10(x)),
    "sum": (lambda b, x: b.reduce_log_sum(square(b, x)), LARGE, lambda x: np.log(np.sum(x * x))),
    "softmax": (lambda b, x: b.log(b.softmax(x, 1)), SCORES, log_shares),
    "written": (lambda b, x: b.log(written_softmax(b, x)), SCORES, log_shares),
    "reciprocal": (lambda b, x: b.log(by_reciprocal(b, x)), SCORES % 50, log_shares),
    "moved": (moved, SCORES, lambda x: log_shares(x).T.reshape(8)[[0, 5, 7]]),
    "read twice": (read_twice, SCORES, lambda x: log_shares(x) + 20 * special.softmax(x, 1)),
    "guarded": (
        lambda b, x: b.log(b.add(b.softmax(x, 1), number(b, 1e-15))),
        SCORES,
        lambda x: np.log(special.softmax(x, 1) + 1e-15),
    ),
    "clamped": (
        lambda b, x: b.log(b.clamp(b.softmax(x, 1), min_value=1e-15, max_value=1)),
        SCORES,
        lambda x: np.maximum(log_shares(x), np.log(1e-15)),
    ),
    "another row's sum": (
        lambda b, x: b.log(b.div(weights := b.exp(x), b.reduce_sum(weights, axes=[1]))),
        np.float32([[0, 40], [3, 1]]),
        lambda x: x - special.logsumexp(x, 1),
    ),
    "sigmoid": (lambda b, x: b.log(b.sigmoid(x)), -SCORES[0], special.log_expit),
    "exponentials": (
        lambda b, x: b.log(b.reduce_sum(b.exp(x))),
        SCORES[0],
        special.logsumexp,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_logarithm_needs_no_float32(name):
    make, x, expected = CASES[name]
    context, graph, report = adapted(make, sets=[{"x": x}])
    (y,) = context.compute(graph, {"x": x}).values()
    assert error(y, expected(x.astype(float))) < 0.002
    assert not report["warnings"]


def added_mask(b, x, keep):
    return b.softmax(b.add(x, b.mul(b.sub(number(b, 1), keep), number(b, -1e9))), 1)


def selected_mask(b, x, keep):
    return written_softmax(b, b.where(b.cast(keep, "uint8"), x, number(b, -1e4)))


def multiplied_mask(b, x, keep):
    weights = b.mul(b.exp(x), keep)
    return b.div(weights, b.reduce_sum(weights, axes=[1], keep_dimensions=True))


@TARGETS
@pytest.mark.parametrize("softmax", [added_mask, selected_mask, multiplied_mask])
def test_a_masked_share_keeps_its_infinite_logarithm(softmax, device, float16):
    inputs = {"x": SCORES % 50, "keep": np.float32([[1, 0, 1, 1], [1, 1, 1, 0]])}
    context, graph, _ = adapted(
        lambda b, x, keep: b.log(softmax(b, x, keep)), device, [inputs], float16=float16
    )
    (y,) = context.compute(graph, inputs).values()
    expected = log_shares(np.where(inputs["keep"], inputs["x"], -np.inf))
    np.testing.assert_allclose(y, expected, atol=0.03)


def test_quiet_values_come_before_room_for_probes():
    """A probe of equal elements sums to 8 times as much as the loud row."""
    x = np.zeros((2, 16), np.float32)
    x[0, :2], x[1, :2] = 30_000, 0.7

    def make(b, x):
        total = b.matmul(x, b.constant(np.ones((16, 1), np.float32)))
        return b.log(b.add(square(b, total), b.mul(total, b.abs(total))))

    with pytest.warns(UserWarning, match="only within the stated ranges"):
        context, graph, _ = adapted(make, sets=[{"x": x}], max_error=0.001)
    (y,) = context.compute(graph, {"x": x}).values()
    assert error(y, np.log(2 * x.sum(1, keepdims=True, dtype=float) ** 2)) < 0.002
