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


def largest_distance(a: NDArray, b: NDArray, info: DataType) -> int:
    """The largest `ulp_distance` of floats that hold no NaN."""
    gaps = _ordinal(a, info) - _ordinal(b, info)
    return max(int(gaps.max()), -int(gaps.min()))


def _ordinal(x: NDArray, info: DataType) -> NDArray:
    """Round to the type and number its floats in order, with both zeros at 0."""
    with np.errstate(over="ignore", invalid="ignore"):
        if info.name == "float16" and x.dtype in (np.float32, np.float64) and x.ndim:
            bits, steps = x.view(f"i{x.itemsize}"), _half_magnitude(x)
        else:
            bits = x.astype(info.dtype, copy=False).view(f"i{info.dtype.itemsize}")
            wide = np.int32 if bits.itemsize < 4 else np.int64
            steps = (bits & np.iinfo(bits.dtype).max).astype(wide)
    sign = bits >> (8 * bits.itemsize - 1)
    steps ^= sign
    steps -= sign
    return np.asarray(steps)


def _half_magnitude(x: NDArray) -> NDArray:
    """Without numpy's float16, which takes fifty times as long for a subnormal. Each element is
    added to a number whose last bit is one of float16's steps at that size, and whose low bits
    count the steps below its power of two. The sum's low bits then count them all."""
    digits, bias = (23, 127) if x.itemsize == 4 else (52, 1023)
    sizes = np.abs(x)
    sizes.clip(x.dtype.type(0), x.dtype.type(2**16), out=sizes)
    large = sizes.clip(x.dtype.type(2**-14), x.dtype.type(2**16)).view(f"i{x.itemsize}")
    large >>= digits
    large *= (1 << digits) + (1 << 10)
    large += ((digits - 10) << digits) - ((bias - 14) << 10)
    sizes += large.view(x.dtype)
    steps = sizes.view(large.dtype)
    steps &= 0xFFFF
    return steps


def _gap(a: NDArray, b: NDArray) -> NDArray:
    # The difference of two int64 values can overflow int64, but never uint64.
    high, low = np.maximum(a, b).astype(np.uint64), np.minimum(a, b).astype(np.uint64)
    return np.asarray(np.subtract(high, low))
