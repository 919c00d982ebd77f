"""Distances, metrics and their thresholds, against figures worked out by hand."""

import math
import sys

import numpy as np
import pytest

from tests.helpers.small_graphs import INF, NAN, floats
from webnn_py import ValidationError
from webnn_py.evaluation.criterion import Criterion, error_of, to_bound
from webnn_py.evaluation.expectations import FILL, OFFSET, Expected, ordinary_size, sorted_out
from webnn_py.evaluation.functions import UserMetric
from webnn_py.evaluation.makeup import EXACT, LEFT_OUT, Makeup
from webnn_py.evaluation.measures import Difference, combine, is_far_worse, measure, output_error
from webnn_py.evaluation.metrics import METRICS, Tally, are_shares, guarded_rms, total
from webnn_py.evaluation.rms import Scale
from webnn_py.evaluation.words import error_text, for_json, number

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def expecting(values, marks=0, **traits):
    return Expected(np.array(values, float), np.int32(marks), **traits)


@pytest.mark.parametrize(
    ("actual", "expected", "precision", "figures"),
    [
        ([1 + 2**-9, -4], [1, -4], "float16", {"ulp": 2, "absolute": 2**-9, "relative": 2**-11}),
        ([3, 1], [2, -8], "float32", {"absolute": 9, "relative": 9 / 8}),
        ([2, 0], [0, 0], "float32", {"relative": 1, "flushed": 0}),
        ([INF, INF, -INF, 3], [INF, 1, INF, 2], "float16", {"infinities": 2, "ulp": 1 << 9}),
        ([NAN, NAN, 1, 1, 3], [NAN, 1, NAN, NAN, 2], "float32", {"nans": 1, "absolute": 1}),
        ([65504, -65504, 65504], [7e4, -7e4, 65000], "float16", {"saturated": 2}),
        ([0, 0, 0, 0, 0], [1e-5, -1e-5, 0, 2**-14, -1], "float16", {"flushed": 2}),
        ([127, -128, 127, 5], [120, -120, 126, 0], "int8", {"saturated": 2, "ulp": 8}),
        ([255, 0], [250, 9], "uint8", {"saturated": 1, "absolute": 9, "relative": 9 / 250}),
        ([1 + 5j], [2 + 1j], "complex64", {"absolute": 4}),
    ],
)
def test_each_figure_of_a_difference(actual, expected, precision, figures):
    dtype = "float32" if precision == "float16" else precision
    found = measure(np.array(actual, dtype), np.array(expected, dtype), precision)._asdict()
    assert {name: found[name] for name in figures} == figures


def test_over_several_outputs_the_worst_distance_counts_and_counts_add_up():
    both = Difference(1, 5, 3, 1, 2, 3, 4), Difference(2, 4, 6, 10, 20, 30, 40)
    assert combine(both) == (2, 5, 6, 11, 22, 33, 44)


@pytest.mark.parametrize(
    ("actual", "expected", "error"),
    [
        ([1, -4], [2, -4], 0.25),
        ([3, 0], [0, 0], 1),
        ([INF, NAN, 1], [INF, NAN, 2], 0.5),
        ([-INF], [INF], INF),
        ([1], [NAN], INF),
        ([NAN], [1], INF),
        ([1 + 3j], [1 + 2j], 0.5),
    ],
)
def test_the_worst_relative_error(actual, expected, error):
    dtype, same = np.result_type(*actual, 1.0), np.int32([7])
    assert output_error([np.array(actual, dtype), same], [np.array(expected, dtype), same]) == error


@pytest.mark.parametrize(
    ("off", "usual", "ordinary", "is_worse"),
    [
        (0.11, 0.01, 0, True),
        (-0.11, 0.01, 0, True),
        (0.09, -0.01, 0, False),
        (0.11, 0.001, 0.05, True),
        (0.09, 0.001, 0.05, False),
        (NAN, 0.01, 0, True),
        (NAN, NAN, 0, False),
    ],
)
def test_far_worse_is_tenfold_and_no_mask_hides_it(off, usual, ordinary, is_worse):
    y, first = np.array([2, 2, 2, -1e9]), np.array([True, False, False, False])
    actual, usual = np.where(first, y + off, y), np.where(first, y + usual, y)
    assert is_far_worse(actual, usual, y, ordinary) == is_worse


@pytest.mark.parametrize(
    ("tallies", "error"),
    [
        ([(0.5, 1), (0.1, 3)], 0.2),
        ([(INF, 0), (0.1, 3)], 0.1),
        ([(0.5,), (0.1,)], 0.5),
        ([(0.001, None, 2, 10), (0.01, None, 3, 40)], 0.1),
        ([(0.001, None, 4, 10)], 0.001),
        ([(0.001, None, 5, 100)], 0.001),
        ([(0.001, None, 5, 99)], 5 / 99),
        ([(0.02, None, 5, 10), (0.001, None, 0, 10)], 0.02),
    ],
)
def test_the_error_over_several_sets(tallies, error):
    assert total(Tally(*one) for one in tallies) == pytest.approx(error)
    assert error_of(*({"y": Tally(*one), "z": Tally(0)} for one in tallies)) == pytest.approx(error)


@pytest.mark.parametrize(
    ("metric", "actual", "expected", "error"),
    [
        ("absolute", [1, 9, INF, 7], expecting([4, 8, INF, NAN]), 3),
        ("absolute", [1, 9], expecting([4, 8], [LEFT_OUT, 0]), 1),
        ("worst", [1, 9], expecting([40, 8], [LEFT_OUT, 0]), 1 / 8),
        ("cosine", [[11, 10]], expecting([[10, 11]], zero=10), 1),
        ("cosine", [[-2, 0], [0, 0]], expecting([[1, 0], [0, 0]]), 1),
        ("cosine", [[0, 0]], expecting([[1, 0]]), 1),
        ("cosine", [[3, 4, -INF]], expecting([[1, 0, -INF]]), 0.4),
        ("cosine", [[3, 4, 9]], expecting([[1, 0, NAN]]), 0.4),
        ("cosine", [1, 2, 3, 4], expecting([1, 2, 3, 5], EXACT), 0.25),
        ("kl", [1, 2, 3, 4], expecting([1, 2, 3, 5], EXACT), 0.25),
        ("kl", [[1, 0]], expecting([[0.5, 0.5]]), 11.5 * math.log(2)),
        ("kl", [[0.5, 0.5]], expecting([[1, 0]]), math.log(2)),
        ("kl", [[7, 8, 90]], expecting([[2, 3, 0]], [0, 0, LEFT_OUT]), 0),
        ("top1", [[1, 2], [1, 2], [1, 2]], expecting([[3, 3], [4, 3], [NAN, NAN]]), 0.5),
        ("top1", [[-3, -2, 9]], expecting([[-2, -3, 1]], [0, 0, LEFT_OUT]), 1),
        ("rms", [3, 4], expecting([0, 0]), 1),
        ("rms", [13, 7.3], expecting([13, 7], zero=10), 0.1 / 2**0.5),
        ("rms", [2.2, 50], expecting([2, NAN]), 0.1),
        ("rms", [2.2, 50], expecting([2, 90], [0, LEFT_OUT]), 0.1),
        ("rms", [-INF, 1], expecting([INF, 1]), INF),
        ("rms", [1.2, 110, 100], expecting([1, 100, 100], [2, 3, 3]), 0.2),
        ("rms", [[1.51], [1], [1], [1]], expecting([[1]] * 4), 0.51),
        ("rms", [[1.49], [1], [1], [1]], expecting([[1]] * 4), 0.245),
        ("rms", [[1.6, 1], [1, 1]], expecting([[1, 1]] * 2, [2, 3]), 0.6),
        ("rms", [[3.2], [0], [0], [0]], expecting([[2], [0], [0], [0]]), 0.6),
        ("rms", [[2.8], [0], [0], [0]], expecting([[2], [0], [0], [0]]), 0.4),
        ("rms", [1, -500], expecting([1, -1e9], [0, FILL]), 0),
        ("rms", [1, -499], expecting([1, -1e9], [0, FILL]), 1),
        ("rms", [1, 1e9], expecting([1, -1e9], [0, FILL]), 1),
        ("rms", [1, INF], expecting([1, -1e9], [0, FILL]), INF),
        ("rms", [1, 2000], expecting([1, 4000], [0, FILL], far=9000), 0),
    ],
)
def test_a_metric_at_its_edges(metric, actual, expected, error):
    found = METRICS[metric](np.array(actual, float), expected, Scale().add(expected))
    assert found.error == pytest.approx(error, abs=1e-7)


@pytest.mark.parametrize(("metric", "marks"), [("absolute", 0), ("rms", EXACT)])
def test_large_integers_that_are_neighbours_differ(metric, marks):
    expected = Expected(np.int64([2**60 + 1]), np.int32(marks))
    assert METRICS[metric](np.int64([2**60]), expected, Scale()).error == 1


@pytest.mark.parametrize(("kind", "counts"), [("scores", (1, 4)), ("vectors", (0, 0))])
def test_a_winner_changes_only_if_another_passes_it(kind, counts):
    expected = expecting([[2, 1], [2, 1], [2, 1], [2, 2]], kind=kind)
    actual = np.array([[2.0, 1], [1, 1], [1, 2], [1, 2]])
    assert guarded_rms(actual, expected, Scale().add(expected))[2:4] == counts


def test_the_pull_is_half_the_slope_of_each_parts_squared_error():
    expected = expecting([2, -2, 10, 7], [2, 2, 3, EXACT])
    pull = Scale().add(expected).pull(np.array([3.0, -4, 11, 8]), expected)
    np.testing.assert_allclose(pull, [1 / 4 / 2, -2 / 4 / 2, 1 / 100, 0])


@pytest.mark.parametrize(
    ("row", "is_softmax"),
    [([0, 1.019], True), ([0.5, 0.481], True), ([0.5, 0.521], False), ([0.5, 0.479], False)],
)
def test_shares_add_up_to_about_one(row, is_softmax):
    assert are_shares(np.array([row, [NAN, NAN], [0.5, 0.5]])) == is_softmax
    assert not are_shares(np.array([row, [-1, 2]]))


@pytest.mark.parametrize(
    ("values", "constant", "marks"),
    [
        ([1, -1, -1000], [0, 0, -1000], [0, 0, FILL]),
        ([1, -1, 10_002], [0, 0, 10_000], [0, 0, FILL]),
        ([1, -1, -999], [0, 0, -999], [0, 0, OFFSET]),
        ([1, -1, 31], [0, 0, 31], [0, 0, OFFSET]),
        ([1, -1, 29], [0, 0, 29], [0, 0, 0]),
        ([1, -1, 14_000], [0, 0, 10_000], [0, 0, OFFSET]),
        ([1, -1, 16_000], [0, 0, 10_000], [0, 0, 0]),
        ([1, -1e4, -1e9, -INF], [0, -1e4, -1e9, -INF], [0, FILL, FILL, FILL]),
        ([-1e9, -1e9], [-1e9, -1e9], [FILL, FILL]),
        ([-1e4, -1e4], [-1e4, -1e4], [OFFSET, OFFSET]),
        ([NAN, -1e4], [0, -1e4], [0, FILL]),
        ([1e5 + 1, 1e5 + 2], [1e5, 1e5], [OFFSET, OFFSET]),
        ([1100, 1100], [1000, 1000], [0, 0]),
    ],
)
def test_what_is_a_fill_and_what_an_offset(values, constant, marks):
    found = sorted_out(floats(*values), Makeup(floats(*constant)), None).marks
    assert np.broadcast_to(found, len(values)).tolist() == marks


@pytest.mark.parametrize(
    ("values", "size"),
    [
        ([100, -100, -3001, INF], 100),
        ([100, -100, -2999], 2999),
        ([1, 999], 999),
        ([*[0] * 9999, 500, 2001], 500),
        ([*[0] * 9999, 500, 1999], 1999),
        ([2000, 3000, 1e9], 3000),
    ],
)
def test_the_ordinary_size_leaves_out_what_is_huge_and_far_beyond_the_rest(values, size):
    assert ordinary_size(np.array(values, float)) == size


@pytest.mark.parametrize(
    ("expected", "proves_nothing", "is_exact"),
    [
        (expecting([NAN, 1]), False, False),
        (expecting([NAN, 1], [0, FILL]), True, False),
        (expecting([1, 1], FILL), False, False),
        (expecting([1, 1], LEFT_OUT), True, False),
        (expecting([1, 1], [LEFT_OUT, EXACT]), False, True),
        (expecting([1, 1], [0, EXACT]), False, False),
    ],
)
def test_what_an_output_proves(expected, proves_nothing, is_exact):
    assert (expected.proves_nothing, expected.is_exact) == (proves_nothing, is_exact)


@pytest.mark.parametrize(
    ("metric", "is_smooth", "is_mean"),
    [
        *((name, True, False) for name in ("rms", "worst", "absolute")),
        *((name, True, True) for name in ("cosine", "kl")),
        *((other, False, True) for other in ("top1", max)),
    ],
)
def test_the_traits_of_each_metric(metric, is_smooth, is_mean):
    criterion = Criterion.of(metric, 0, None, None)
    assert (criterion.is_smooth, criterion.is_mean, criterion.bound) == (is_smooth, is_mean, 0)
    assert (criterion.smoothed().name, criterion.smoothed().bound) == ("rms", 0.01)


def test_a_users_number_may_be_below_zero_only_by_rounding():
    def giving(result):
        return UserMetric("f", lambda: result)()

    assert list(map(giving, (-1e-6, NAN, floats(2)))) == [0, INF, 2]
    for result in (-1e-4, floats(1, 2)):
        with pytest.raises(ValidationError, match="must give one number"):
            giving(result)
    with pytest.raises(ValidationError, match="must not be negative"):
        to_bound("max_error", -1e-9)


def test_how_numbers_are_written():
    numbers = 999.4, 1000, -3046.2, 9_999_999, 1e7, 0.12345, 6.1e-5
    assert " ".join(map(number, numbers)) == "999 1,000 -3,046 9,999,999 1e7 0.123 6.1e-5"
    assert list(map(for_json, (None, 0.5, INF))) == [None, 0.5, sys.float_info.max]
    assert (error_text(0.1234), error_text(for_json(INF))) == ("0.12", "not finite")
