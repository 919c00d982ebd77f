"""The distance between arrays in units in the last place, as WPT measures it."""

import numpy as np

from webnn_py.graph.data_types import DATA_TYPES, NDArray

NAN_DISTANCE = 2**64 - 1


def ulp_distance(a: NDArray, b: NDArray, data_type: str) -> NDArray:
    """Element by element, how many values of the type lie from `a` to `b`, as uint64.

    The zeros are one value, and infinity is one step from the largest number. A NaN is at 0 from
    any NaN and at `NAN_DISTANCE` from any number. For integers it is the exact difference.
    """
    info = DATA_TYPES[data_type]
    if info.kind == "complex":
        parts = (ulp_distance(part(a), part(b), "float32") for part in (np.real, np.imag))
        return np.asarray(np.maximum(*parts))
    if not info.is_float:
        wide = np.uint64 if data_type == "uint64" else np.int64
        return _gap(a.astype(wide), b.astype(wide))
    with np.errstate(over="ignore", invalid="ignore"):
        a, b = a.astype(info.dtype, copy=False), b.astype(info.dtype, copy=False)
    gap = _gap(_ordinal(a), _ordinal(b))
    a_is_nan, b_is_nan = np.isnan(a), np.isnan(b)
    nan_gap = np.where(a_is_nan & b_is_nan, np.uint64(0), np.uint64(NAN_DISTANCE))
    return np.where(a_is_nan | b_is_nan, nan_gap, gap)


def _ordinal(floats: NDArray) -> NDArray:
    """Number the floats of a type in order, with both zeros at 0."""
    bits = floats.view(f"i{floats.itemsize}")
    magnitude = (bits & np.iinfo(bits.dtype).max).astype(np.int64)
    return np.asarray(np.where(bits < 0, -magnitude, magnitude))


def _gap(a: NDArray, b: NDArray) -> NDArray:
    # The difference of two int64 values can overflow int64, but never uint64.
    high, low = np.maximum(a, b).astype(np.uint64), np.minimum(a, b).astype(np.uint64)
    return np.asarray(np.subtract(high, low))
