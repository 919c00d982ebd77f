"""Between WebNN's data types and the judges' two: float64 and Python's integers."""

import math

import ml_dtypes
import numpy as np

from tests.judges.libraries import torch


def is_float(x):
    return x.dtype.kind == "f"


def widen(value):
    """An operand, or a list of them, in the judges' types. Anything else stays as it is."""
    if isinstance(value, list | tuple):
        return [widen(item) for item in value]
    if not isinstance(value, np.ndarray):
        return value
    if is_float(value):
        return value.astype(np.float64)
    return np.array(value.tolist(), dtype=object)


def narrow(result, dtype):
    """A judge's result for an output of `dtype`: there, integers wrap and floats saturate."""
    result = np.asarray(result, dtype=object if isinstance(result, int) else None)
    if dtype.kind == "f":
        return result.astype(np.float64)
    limits = ml_dtypes.iinfo(dtype)
    low, count = int(limits.min), 2**limits.bits
    if is_float(result):
        items = [_saturate(item, limits) for item in result.ravel().tolist()]
    else:
        items = [(int(item) - low) % count + low for item in result.ravel().tolist()]
    return np.array(items, dtype).reshape(result.shape)


def as_option(number, dtype):
    """A number among the options, cast to the input's type."""
    if dtype.kind == "f":
        return float(dtype.type(float(number)))
    return _saturate(number, ml_dtypes.iinfo(dtype))


def _saturate(number, limits):
    return 0 if math.isnan(number) else int(min(max(number, int(limits.min)), int(limits.max)))


def with_torch(function, *arrays, **options):
    """One of torch's functions on float64 arrays."""
    tensors = (None if x is None else torch.from_numpy(np.array(x, order="C")) for x in arrays)
    return function(*tensors, **options).numpy()


def relayout(x, source, target):
    return x.transpose([source.index(axis) for axis in target])
