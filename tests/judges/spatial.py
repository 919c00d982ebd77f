"""Convolution, pooling and resampling: torch."""

import math
from functools import cache, partial

import numpy as np

from tests.judges.libraries import functional

from .numbers import is_float, relayout, with_torch


def _pad(x, padding, value=0):
    return np.pad(x, [(0, 0), (0, 0), padding[:2], padding[2:]], constant_values=value)


def conv2d(
    input,
    filter,
    padding=(0, 0, 0, 0),
    strides=(1, 1),
    dilations=(1, 1),
    groups=1,
    input_layout="nchw",
    filter_layout="oihw",
    bias=None,
):
    x = _pad(relayout(input, input_layout, "nchw"), padding)
    weights = relayout(filter, filter_layout, "oihw")
    options = {"stride": strides, "dilation": dilations, "groups": groups}
    y = with_torch(functional.conv2d, x, weights, bias, **options)
    return relayout(y, "nchw", input_layout)


def conv_transpose2d(
    input,
    filter,
    padding=(0, 0, 0, 0),
    strides=(1, 1),
    dilations=(1, 1),
    output_padding=(0, 0),
    output_sizes=None,
    groups=1,
    input_layout="nchw",
    filter_layout="iohw",
    bias=None,
):
    x, weights = relayout(input, input_layout, "nchw"), relayout(filter, filter_layout, "iohw")
    options = {"stride": strides, "dilation": dilations, "groups": groups}
    whole = with_torch(functional.conv_transpose2d, x, weights, **options)
    height, width = output_sizes or [
        whole.shape[2 + axis] - sum(padding[2 * axis : 2 * axis + 2]) + output_padding[axis]
        for axis in (0, 1)
    ]
    # torch's padding is symmetric, so crop its whole result; nothing reaches beyond that.
    top, _, left, _ = padding
    y = _pad(whole, (0, top + height, 0, left + width))[..., top:, left:][..., :height, :width]
    return relayout(y if bias is None else y + bias[:, None, None], "nchw", input_layout)


def _pool(
    reduce,
    input,
    window_dimensions=None,
    padding=(0, 0, 0, 0),
    strides=(1, 1),
    dilations=(1, 1),
    layout="nchw",
    output_shape_rounding="floor",
    output_sizes=None,
):
    x = relayout(input, layout, "nchw")
    window = window_dimensions or x.shape[2:]

    def size(axis):
        padded = x.shape[2 + axis] + sum(padding[2 * axis : 2 * axis + 2])
        room = padded - (window[axis] - 1) * dilations[axis] - 1
        return getattr(math, output_shape_rounding)(room / strides[axis]) + 1

    height, width = output_sizes or (size(0), size(1))
    # torch's ceil_mode drops a last window that starts in the padding, so pad for it and crop.
    roomy = np.add(padding, (0, strides[0], 0, strides[1]))

    def slide(function, x, argument, fill):
        planes = _pad(x.reshape(-1, 1, *x.shape[2:]), roomy, fill)
        y = with_torch(function, planes, *argument, stride=strides, dilation=dilations)
        return y[..., :height, :width].reshape(*x.shape[:2], height, width)

    # avg_pool2d and lp_pool2d have no dilation; a filter of ones sums the same windows.
    sums = partial(slide, functional.conv2d, argument=[np.ones((1, 1, *window))], fill=0)
    maxima = partial(
        slide, partial(functional.max_pool2d, kernel_size=window), argument=[], fill=-np.inf
    )
    counts = sums(np.ones(x.shape))
    return relayout(np.where(counts > 0, reduce(x, counts, sums, maxima), 0), "nchw", layout)


def _largest(x, counts, sums, maxima):
    if is_float(x):
        return maxima(x)
    # float64 cannot hold every integer, but it can hold their ranks.
    ordered, ranks = np.unique(x, return_inverse=True)
    return ordered[maxima(ranks.astype(np.float64)).clip(0).astype(int)]


@cache
def _weights(source, target):
    """torch's linear weights, [target, source], in their exact unit of 1 / (2 * target)."""
    weights = with_torch(functional.interpolate, np.eye(source)[None], size=target, mode="linear")
    return np.rint(weights[0].T * 2 * target)


def resample2d(input, mode="nearest-neighbor", scales=(1, 1), sizes=None, axes=(2, 3)):
    sizes = sizes or [
        math.floor(input.shape[axis] * float(np.float32(scale)))
        for axis, scale in zip(axes, scales, strict=True)
    ]
    y = input.astype(np.float64)
    for axis, size in zip(axes, sizes, strict=True):
        weights = _weights(input.shape[axis], size)
        if mode == "linear":
            # An infinity with no weight must stay out of the sum.
            terms = np.moveaxis(y, axis, -1)[..., None, :] * weights
            y = np.moveaxis(terms.sum(-1, where=weights > 0), -1, axis)
        else:
            # The nearest element is the heaviest, and a tie goes to the first.
            y = y.take(weights.argmax(1), axis)
    y = y / (4 * math.prod(sizes)) if mode == "linear" else y
    return y if is_float(input) else np.rint(y)


average_pool2d = partial(_pool, lambda x, counts, sums, maxima: sums(x) / counts)
l2_pool2d = partial(_pool, lambda x, counts, sums, maxima: np.sqrt(sums(x * x)))
max_pool2d = partial(_pool, _largest)
