"""The ends of what a value holds."""

import math
from typing import Any, NamedTuple

import numpy as np

from webnn_py.graph.data_types import DataType, NDArray

# A larger array is not searched for fractions.
_MAX_SCANNED = 1 << 20


class Interval(NamedTuple):
    """The ends of integers are exact. Floats may also be NaN, unless they are whole numbers."""

    low: Any
    high: Any
    is_whole: bool


def interval_of(x: NDArray, info: DataType) -> Interval:
    if not x.size:
        return Interval(0, 0, True)
    if not info.is_float:
        return Interval(int(x.min()), int(x.max()), True) if info.is_integer else any_of(info)
    low, high = float(x.min()), float(x.max())
    if math.isnan(low):
        return any_of(info)
    is_small = x.size <= _MAX_SCANNED and math.isfinite(high - low)
    return Interval(low, high, is_small and bool((x == np.floor(x)).all()))


def any_of(info: DataType) -> Interval:
    if info.is_integer:
        return Interval(info.min, info.max, True)
    return Interval(0, 1, True) if info.name == "bool" else Interval(-math.inf, math.inf, False)
