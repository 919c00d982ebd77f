"""Reductions and scans: numpy, scipy.special and Python's integers."""

import numpy as np
from scipy import special

from .numbers import is_float


def _reduction(function):
    def reduce(input, axes=None, keep_dimensions=False):
        axes = list(range(input.ndim)) if axes is None else axes
        # A further axis gives scalars and empty `axes` something to reduce.
        result = function(input[..., None], axis=(*axes, input.ndim), keepdims=True)[..., 0]
        return result if keep_dimensions else result.squeeze(tuple(axes))

    return reduce


def _product(x, **where):
    # Nine float32 factors can leave float64's range on the way to a finite product.
    return np.prod(x.astype(np.longdouble) if is_float(x) else x, **where)


def _position(function):
    return lambda input, axis, keep_dimensions=False: function(
        input, axis, keepdims=keep_dimensions
    )


def cumulative_sum(input, axis, exclusive=False, reversed=False):
    flipped = (axis,) if reversed else ()
    sums = np.cumulative_sum(np.flip(input, flipped), axis=axis, include_initial=True)
    return np.flip(np.delete(sums, -1 if exclusive else 0, axis), flipped)


JUDGES = {
    "argMax": _position(np.argmax),
    "argMin": _position(np.argmin),
    "cumulativeSum": cumulative_sum,
    "reduceL1": _reduction(lambda x, **where: np.sum(np.abs(x), **where)),
    "reduceL2": _reduction(np.linalg.vector_norm),
    "reduceLogSum": _reduction(lambda x, **where: np.log(np.sum(x, **where))),
    "reduceLogSumExp": _reduction(special.logsumexp),
    "reduceMax": _reduction(np.max),
    "reduceMean": _reduction(np.mean),
    "reduceMin": _reduction(np.min),
    "reduceProduct": _reduction(_product),
    "reduceSum": _reduction(np.sum),
    "reduceSumSquare": _reduction(lambda x, **where: np.sum(np.square(x), **where)),
}
