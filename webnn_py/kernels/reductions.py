"""Kernels of the reductions. Sums are float64, where squares of float32 cannot overflow."""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

from webnn_py.graph.data_types import cast_number
from webnn_py.graph.nodes import Node
from webnn_py.kernels.base import KernelFunction, Width, along, define, on_integers
from webnn_py.kernels.primitives import Array, Backend
from webnn_py.operators import reductions as ops
from webnn_py.operators.rules import with_size

Reducer: TypeAlias = Callable[[Backend, Array, Sequence[int]], Array]


def _reduce_nothing(xp: Backend, node: Node[ops.Reduction], x: Array) -> Array:
    """Over no elements, a reduction gives the value that it starts from."""
    start, data_type = _STARTS.get(type(node.op), 0), node.output.data_type
    return xp.full(node.output.shape, cast_number(start, data_type), data_type)


_STARTS = {
    ops.ReduceLogSum: -math.inf,
    ops.ReduceLogSumExp: -math.inf,
    ops.ReduceMax: -math.inf,
    ops.ReduceMean: math.nan,
    ops.ReduceMin: math.inf,
    ops.ReduceProduct: 1,
}
for _operator in ops.Reduction.__subclasses__():
    define(_operator, Width.STORED, when=lambda node: not node.input.size)(_reduce_nothing)


def _over_axes(reduce: Reducer) -> KernelFunction:
    def run(xp: Backend, node: Node[ops.Reduction], x: Array) -> Array:
        return reduce(xp, x, node.op.reduced_axes(node.input)).reshape(node.output.shape)

    return run


def _split_off_largest(xp: Backend, x: Array, axes: Sequence[int]) -> tuple[Array, Array, Array]:
    """The largest element, where it stands, and how often."""
    largest = xp.reduce("max", x, axes)
    is_largest = x == largest
    return largest, is_largest, xp.sum(xp.convert(is_largest, "float64"), axes)


def _log_sum(xp: Backend, x: Array, axes: Sequence[int]) -> Array:
    # Next to 1 the logarithm is as small as the terms that a plain sum rounds away.
    largest, is_largest, times = _split_off_largest(xp, x, axes)
    rest = xp.sum(xp.where(is_largest, 0, x), axes)
    excess = (largest * times - 1) + rest
    return xp.where(xp.abs(excess) < 0.5, xp.log1p(excess), xp.log(largest * times + rest))


def _log_sum_exp(xp: Backend, x: Array, axes: Sequence[int]) -> Array:
    largest, is_largest, times = _split_off_largest(xp, x, axes)
    rest = xp.sum(xp.where(is_largest, 0, xp.exp(x - largest)), axes)
    return largest + xp.log1p((times - 1) + rest)


def _product(xp: Backend, x: Array, axes: Sequence[int]) -> Array:
    # A partial product can leave even float64's range when the whole is ordinary. The sum of
    # logarithms cannot, and stands in wherever the two disagree.
    direct = xp.reduce("prod", x, axes)
    magnitude = xp.exp(xp.sum(xp.log(xp.abs(x)), axes))
    negatives = xp.sum(xp.convert(1 / x < 0, "int64") | xp.convert(x < 0, "int64"), axes)
    estimate = xp.where(negatives % 2 == 1, -magnitude, magnitude)
    return xp.where(xp.abs(direct - estimate) < 1e-9 * magnitude, direct, estimate)


_sum = _over_axes(lambda xp, x, axes: xp.sum(x, axes))
_integer_product = _over_axes(lambda xp, x, axes: xp.reduce("prod", x, axes))
define(ops.ReduceL1, Width.STORED, when=lambda node: node.input.type.kind == "uint")(_sum)
define(ops.ReduceProduct, Width.STORED, when=on_integers)(_integer_product)
for _operator, _kernel in (
    (ops.ReduceSum, _sum),
    (ops.ReduceMean, lambda xp, node, x: _sum(xp, node, x) / node.op.count(node.input)),
    (ops.ReduceL1, lambda xp, node, x: _sum(xp, node, xp.abs(x))),
    (ops.ReduceL2, lambda xp, node, x: xp.sqrt(_sum(xp, node, x * x))),
    (ops.ReduceSumSquare, lambda xp, node, x: _sum(xp, node, x * x)),
    (ops.ReduceLogSum, _over_axes(_log_sum)),
    (ops.ReduceLogSumExp, _over_axes(_log_sum_exp)),
    (ops.ReduceProduct, _over_axes(_product)),
):
    define(_operator, Width.DOUBLE)(_kernel)


@define(ops.ReduceMax, Width.STORED)
@define(ops.ReduceMin, Width.STORED)
def reduce_extreme(xp: Backend, node: Node[ops.Reduction], x: Array) -> Array:
    kind, data_type = "max" if isinstance(node.op, ops.ReduceMax) else "min", node.input.data_type
    extreme = xp.reduce(kind, xp.sortable(x, data_type), node.op.reduced_axes(node.input))
    return xp.sortable(extreme, data_type).reshape(node.output.shape)


@define(ops.ArgMax, Width.STORED)
@define(ops.ArgMin, Width.STORED)
def arg_extreme(xp: Backend, node: Node[ops.ArgExtreme], x: Array) -> Array:
    """The index of the first extreme. In both libraries NaN counts as either."""
    x, axis = xp.sortable(x, node.input.data_type), node.op.axis
    indices = x.argmax(axis) if isinstance(node.op, ops.ArgMax) else x.argmin(axis)
    return indices.reshape(node.output.shape)


@define(ops.CumulativeSum, Width.DOUBLE)
def cumulative_sum(xp: Backend, node: Node[ops.CumulativeSum], x: Array) -> Array:
    axis = node.op.axis
    if node.op.reversed:
        x = xp.flip(x, (axis,))
    if node.op.exclusive:
        zeros = xp.full_like(x, with_size(node.input.shape, axis, 1), 0)
        x = xp.concatenate([zeros, x], axis)[along(axis, 0, -1)]
    y = xp.cumsum(x, axis)
    return xp.flip(y, (axis,)) if node.op.reversed else y
