"""What a report says where there is more than one thing that it could say."""

import numpy as np
import pytest

from tests.comparison.test_verdicts import blamed, judge, number, rms
from tests.helpers.graphs import build


def test_a_poor_conversion_does_not_hide_the_devices_own_fault():
    def weighted(weight):
        return lambda b, x: b.mul(rms(b, x), number(b, x, weight), label="weight")

    x = np.float32([[100, 200, 300, 400]])
    found = judge(weighted(1.5), x, against=build("cpu", weighted(1), x=x)[1])
    assert blamed(found) == [("square", "overflow"), ("weight", "conversion")]


def test_a_cell_of_the_picture_shows_its_worst_element():
    x, factors = np.ones((96, 192), np.float32), np.ones((96, 192), np.float32)
    factors[11, 41] = 1.5
    original = build("cpu", lambda b, x: b.identity(x), x=x)[1]
    found = judge(lambda b, x: b.mul(x, b.constant(factors)), x, "cpu", against=original)
    expected = np.zeros((48, 96))
    expected[5, 20] = 0.5
    np.testing.assert_array_equal(found["worst_place"]["picture"], expected)


@pytest.mark.parametrize("order", [1, -1])
def test_a_cancellation_is_blamed_on_the_operand_that_lost_its_digits(order):
    def make(b, x):
        exact = b.linear(x, alpha=0, beta=3000, label="exact")
        return b.sub(*[b.linear(x, beta=3000, label="rounded"), exact][::order])

    found = judge(make, np.float32([0.25, 0.5, -0.75]))
    assert blamed(found) == [("rounded", "cancellation")]


@pytest.mark.parametrize(("factor", "outcome"), [(300, "infinity"), (-300, "-infinity")])
def test_an_overflow_is_reported_with_its_sign(factor, outcome):
    found = judge(lambda b, x: b.mul(x, number(b, x, factor)), np.float32([1, 400]))
    assert found["first_divergence"]["message"].endswith(f"becomes {outcome}")
