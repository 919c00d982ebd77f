import numpy as np
import pytest

from tests.helpers.graphs import ulps
from webnn_py.backends.numpy.primitives import NUMPY
from webnn_py.evaluation.measures import BLOCK, measure
from webnn_py.graph.distance import ulp_distance


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_wide_floats_are_counted_in_float16_as_numpy_rounds_them(dtype):
    halves = np.arange(0x7C01, dtype=np.uint16).view(np.float16).astype(dtype)
    ties = np.append((halves[:-2] + halves[1:-1]) / 2, dtype([65520, 1e5, 3e38, 1e-45]))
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


@pytest.mark.parametrize("name", ["float16", "float32"])
@pytest.mark.parametrize("steps", [1, 2, 7, 900, 5000])
def test_a_later_block_counts_if_it_is_one_step_further_off(name, steps):
    """Just below a power of two, where steps are smallest for the size; and among subnormals."""
    for top in np.array([2, 1024, 2**-14], name).view(f"u{np.dtype(name).itemsize}").tolist():
        bits = np.full((2, 2 * BLOCK), max(top, steps + 1), f"u{np.dtype(name).itemsize}")
        bits[0, 0] -= steps
        bits[0, -1] -= steps + 1
        a, b = bits.view(name).astype(np.float32)
        assert measure(a, b, name).ulp == measure(-b, -a, name).ulp == steps + 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_large_arrays_are_rounded_to_float16_as_numpy_rounds_them(dtype):
    halves = np.arange(0x7C01, dtype=np.uint16).view(np.float16).astype(dtype)
    ties = np.append((halves[:-2] + halves[1:-1]) / 2, dtype([65520, 3e38, 1e-45, np.nan]))
    x = np.concatenate([halves, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    x = np.concatenate([x, -x])
    with np.errstate(all="ignore"):
        rounded, expected = NUMPY.convert(x, "float16"), x.astype(np.float16)
    np.testing.assert_array_equal(rounded, expected)
    with np.errstate(all="ignore"):
        view = np.broadcast_to(x[:90_000].reshape(300, 300).T[::-1], (2, 300, 300))
        np.testing.assert_array_equal(NUMPY.convert(view, "float16"), view.astype(np.float16))
    assert np.array_equal(np.signbit(rounded[rounded == 0]), np.signbit(expected[rounded == 0]))
