"""Kernels of the normalizations. In float64 a large mean does not swamp a small spread."""

import math

from webnn_py.graph.nodes import Node
from webnn_py.kernels.base import Width, define, spread
from webnn_py.kernels.primitives import Array, Backend
from webnn_py.operators import normalization as ops


def aligned(xp: Backend, node: Node[ops.Normalization], parameter: Array) -> Array:
    """A scale, bias, mean or variance, shaped to broadcast against the input."""
    axes = node.op.parameter_axes(node.input)
    ascending = tuple(sorted(range(len(axes)), key=axes.__getitem__))
    return spread(xp.transpose(parameter, ascending), sorted(axes), node.input.rank)


def _rescale(
    xp: Backend, node: Node[ops.Normalization], x: Array, scale: Array, bias: Array
) -> Array:
    if scale is not None:
        x = x * aligned(xp, node, scale)
    return x if bias is None else x + aligned(xp, node, bias)


@define(ops.BatchNormalization, Width.DOUBLE)
def batch_normalization(
    xp: Backend,
    node: Node[ops.BatchNormalization],
    x: Array,
    mean: Array,
    variance: Array,
    scale: Array,
    bias: Array,
) -> Array:
    deviation = xp.sqrt(aligned(xp, node, variance) + node.op.epsilon)
    return _rescale(xp, node, (x - aligned(xp, node, mean)) / deviation, scale, bias)


@define(ops.InstanceNormalization, Width.DOUBLE)
@define(ops.LayerNormalization, Width.DOUBLE)
def standardize(
    xp: Backend, node: Node[ops.Normalization], x: Array, scale: Array, bias: Array
) -> Array:
    axes = node.op.moment_axes(node.input)
    count = math.prod(x.shape[axis] for axis in axes)
    # (n x - sum) / n is exact where x - sum / n would leave the mean's rounding error behind.
    centred = (x * count - xp.sum(x, axes)) / count
    deviation = xp.sqrt(xp.sum(centred * centred, axes) / count + node.op.epsilon)
    return _rescale(xp, node, centred / deviation, scale, bias)
