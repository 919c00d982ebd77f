import numpy as np
import pytest

from tests.helpers.graphs import ulps
from webnn_py.backends.numpy.primitives import NUMPY
from webnn_py.evaluation.measures import measure
from webnn_py.graph.distance import ulp_distance


def test_float32_is_counted_in_float16_as_numpy_rounds_it():
    halves = np.arange(0x7C01, dtype=np.uint16).view(np.float16).astype(np.float32)
    ties = np.append((halves[:-2] + halves[1:-1]) / 2, np.float32([65520, 1e5, 3e38, 1e-45]))
    x = np.concatenate([halves, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    x = np.concatenate([x, -x])
    for other in (0, 1, -3e-6, np.inf):
        fixed = np.full(x.shape, other, np.float16)
        assert np.array_equal(ulp_distance(x, fixed.astype("f"), "float16"), ulps(fixed, x))


def test_a_large_tensor_is_measured_in_all_its_blocks():
    expected = np.ones((700, 100), np.float32).T
    actual = expected.copy()
    expected[0, :3], actual[0, :3] = [4, 1e-6, 1e5], [4, 0, 65504]
    expected[-1, -1], actual[-1, -4:] = 1e-7, [np.nan, np.inf, 1, 0]
    actual[50, 5] = 1 + 30 * 2**-10
    with np.errstate(all="ignore"):
        found = measure(actual, expected, "float16")
    assert found == (30, 1e5 - 65504, (1e5 - 65504) / 1e5, 1, 1, 1, 2)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_large_arrays_are_rounded_to_float16_as_numpy_rounds_them(dtype):
    halves = np.arange(0x7C01, dtype=np.uint16).view(np.float16).astype(dtype)
    ties = np.append((halves[:-2] + halves[1:-1]) / 2, dtype([65520, 3e38, 1e-45, np.nan]))
    x = np.concatenate([halves, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    x = np.concatenate([x, -x])
    with np.errstate(all="ignore"):
        rounded, expected = NUMPY.convert(x, "float16"), x.astype(np.float16)
    np.testing.assert_array_equal(rounded, expected)
    assert np.array_equal(np.signbit(rounded[rounded == 0]), np.signbit(expected[rounded == 0]))
