"""Reductions and scans: numpy and Python's integers."""

import numpy as np

from .numbers import is_float


def over_axes(function):
    def reduce(input, axes=None, keep_dimensions=False):
        axes = list(range(input.ndim)) if axes is None else axes
        # A further axis gives scalars and empty `axes` something to reduce.
        result = function(input[..., None], axis=(*axes, input.ndim), keepdims=True)[..., 0]
        return result if keep_dimensions else result.squeeze(tuple(axes))

    return reduce


def product(x, **where):
    # Nine float32 factors can leave float64's range on the way to a finite product.
    return np.prod(x.astype(np.longdouble) if is_float(x) else x, **where)


def position(function):
    return lambda input, axis, keep_dimensions=False: function(
        input, axis, keepdims=keep_dimensions
    )


def cumulative_sum(input, axis, exclusive=False, reversed=False):
    flipped = (axis,) if reversed else ()
    sums = np.cumulative_sum(np.flip(input, flipped), axis=axis, include_initial=True)
    return np.flip(np.delete(sums, -1 if exclusive else 0, axis), flipped)
