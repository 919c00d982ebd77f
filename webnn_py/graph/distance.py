"""The distance between arrays in units in the last place, as WPT measures it."""

import numpy as np

from webnn_py.graph.data_types import DATA_TYPES, DataType, NDArray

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
    gap = np.abs(_ordinal(a, info) - _ordinal(b, info)).astype(np.uint64)
    a_is_nan, b_is_nan = np.isnan(a), np.isnan(b)
    if not (a_is_nan.any() or b_is_nan.any()):
        return np.asarray(gap)
    nan_gap = np.where(a_is_nan & b_is_nan, np.uint64(0), np.uint64(NAN_DISTANCE))
    return np.where(a_is_nan | b_is_nan, nan_gap, gap)


def _ordinal(x: NDArray, info: DataType) -> NDArray:
    """Round to the type and number its floats in order, with both zeros at 0."""
    with np.errstate(over="ignore", invalid="ignore"):
        if x.dtype == np.float32 and info.name == "float16" and x.ndim:
            bits, magnitude = x.view(np.int32), _half_magnitude(x)
        else:
            bits = x.astype(info.dtype, copy=False).view(f"i{info.dtype.itemsize}")
            magnitude = (bits & np.iinfo(bits.dtype).max).astype(np.int64)
    sign = bits >> (8 * bits.itemsize - 1)
    return np.asarray((magnitude ^ sign) - sign)


def _half_magnitude(x: NDArray) -> NDArray:
    """Without numpy's slow float16. Beside a number whose last bit is one of float16's steps at
    that size, a sum's low bits count the steps."""
    exponent = (x.view(np.int32) & 0x7F800000).clip(np.int32(0x38800000), np.int32(0x47000000))
    large = exponent + 0x06C00000
    steps = (np.abs(x) + large.view(np.float32)).view(np.int32) - large
    return np.asarray(np.minimum(steps + ((exponent - 0x38800000) >> 13), 0x7C00))


def _gap(a: NDArray, b: NDArray) -> NDArray:
    # The difference of two int64 values can overflow int64, but never uint64.
    high, low = np.maximum(a, b).astype(np.uint64), np.minimum(a, b).astype(np.uint64)
    return np.asarray(np.subtract(high, low))
