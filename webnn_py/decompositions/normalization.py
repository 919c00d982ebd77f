"""Normalizations, from reductions and layer_normalization."""

import math
from collections.abc import Sequence

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Composer, Unsupported


def affine(
    builder: Composer, x: MLOperand, scale: MLOperand | None, bias: MLOperand | None
) -> MLOperand:
    y = builder.plus(x if scale is None else builder.mul(x, scale), bias)
    if y.shape != x.shape:
        raise Unsupported(f"the scale and bias must broadcast to the input's {list(x.shape)}")
    return y


def moments(
    builder: Composer, x: MLOperand, axes: Sequence[int], keep: bool
) -> tuple[MLOperand, MLOperand]:
    """The mean and variance, in float32."""
    x = builder.widened(x)
    mean = builder.reduce_mean(x, axes=axes, keep_dimensions=True)
    centred = builder.sub(x, mean)
    variance = builder.reduce_mean(builder.mul(centred, centred), axes=axes, keep_dimensions=keep)
    return builder.reshaped(mean, variance.shape), variance


def root_mean_square(
    builder: Composer, x: MLOperand, axes: Sequence[int], epsilon: float
) -> MLOperand:
    """What RMS normalization divides by."""
    squares = builder.reduce_mean(builder.mul(x, x), axes=axes, keep_dimensions=True)
    return builder.sqrt(builder.offset(squares, epsilon))


def normalized_in_groups(
    builder: Composer, x: MLOperand, groups: int, epsilon: float, channels_last: bool
) -> MLOperand:
    """As [batch, groups, members, area], or with channels last [batch, area, groups, members]."""
    batch, channels = x.shape[0], x.shape[-1 if channels_last else 1]
    if groups < 1 or channels % groups:
        raise Unsupported(f"the groups ({groups}) must divide the channels ({channels})")
    area, members = math.prod(x.shape) // (batch * channels), channels // groups
    if channels_last:
        shape, axes = [batch, area, groups, members], [1, 3]
    else:
        shape, axes = [batch, groups, members, area], [2, 3]
    return builder.layer_normalization(builder.reshaped(x, shape), axes=axes, epsilon=epsilon)


def mean_square_nearby(builder: Composer, x: MLOperand, axis: int, size: int) -> MLOperand:
    """Over a window along one axis, in which places past the ends count as zeros."""
    planes = [math.prod(x.shape[:axis]), 1, x.shape[axis], math.prod(x.shape[axis + 1 :])]
    squares = builder.reshape(builder.mul(x, x), planes)
    padded = builder.pad(squares, [0, 0, (size - 1) // 2, 0], [0, 0, size // 2, 0])
    return builder.reshaped(builder.average_pool2d(padded, window_dimensions=[size, 1]), x.shape)
