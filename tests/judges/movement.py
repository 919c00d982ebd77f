"""Data movement and indexing: numpy's one-call functions and onnx's reference."""

import numpy as np
from onnx.reference.ops.op_gathernd import _gather_nd_impl
from onnx.reference.ops.op_scatter_elements import scatter_elements as _scatter_elements
from onnx.reference.ops.op_scatternd import _scatter_nd_impl

from .libraries import skip_unless_judged_by


def _clamped(indices, sizes):
    sizes = np.array(sizes, dtype=object)
    return np.asarray(np.clip(indices, -sizes, sizes - 1), np.int64)


def _clamped_nd(indices, input):
    return _clamped(indices, input.shape[: indices.shape[-1]])


def pad(input, beginning_padding, ending_padding, mode="constant", value=0):
    if input.ndim == 0:
        return input
    widths = list(zip(beginning_padding, ending_padding, strict=True))
    if mode == "constant":
        return np.pad(input, widths, constant_values=np.array(value, input.dtype))
    return np.pad(input, widths, {"edge": "edge", "reflection": "reflect"}[mode])


def slice_(input, starts, sizes, strides=None):
    ranges = zip(starts, sizes, strides or [1] * input.ndim, strict=True)
    return input[tuple(slice(start, start + size, step) for start, size, step in ranges)]


def split(input, splits, axis=0):
    return np.split(input, np.cumsum(splits)[:-1] if isinstance(splits, list) else splits, axis)


def triangular(input, upper=True, diagonal=0):
    return (np.triu if upper else np.tril)(input, diagonal)


def gather(input, indices, axis=0):
    return np.take(input, _clamped(indices, input.shape[axis]), axis)


def gather_elements(input, indices, axis=0):
    return np.take_along_axis(input, _clamped(indices, input.shape[axis]), axis)


def gather_nd(input, indices):
    return _gather_nd_impl(input, _clamped_nd(indices, input), 0)[0]


def scatter_elements(input, indices, updates, axis=0):
    skip_unless_judged_by(onnx="1.24")
    return _scatter_elements(input, _clamped(indices, input.shape[axis]), updates, axis)


def scatter_nd(input, indices, updates):
    return _scatter_nd_impl(input, _clamped_nd(indices, input), updates)


def where(condition, true_value, false_value):
    return np.where(condition.astype(bool), true_value, false_value)
