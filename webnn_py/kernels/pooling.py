"""Kernels of pooling and resampling. Both work one axis at a time, the one that shrinks first."""

import math

from webnn_py.graph.nodes import Node
from webnn_py.kernels.base import Width, define, relayout, spread, taps
from webnn_py.kernels.primitives import Array, Backend
from webnn_py.operators import pooling as ops
from webnn_py.operators.layouts import reorder
from webnn_py.operators.rules import with_size


def _pool(xp: Backend, node: Node[ops.Pool2d], x: Array, kind: str, empty: Array) -> Array:
    """The "sum" or "max" of the real elements in each window of an NHWC array."""
    op = node.op
    counts = reorder(node.output.shape, op.layout, "hw")
    for index in sorted((0, 1), key=lambda index: counts[index] / x.shape[index + 1]):
        count, window = counts[index], op.window(node.input)[index]
        axis, start = index + 1, -op.padding[2 * index]
        size, stride, dilation = x.shape[axis], op.strides[index], op.dilations[index]
        before = (slice(None),) * axis
        y = xp.full_like(x, with_size(tuple(x.shape), axis, count), 0)
        y[...] = empty
        # Loop over whichever is fewer: the places within a window, or the windows.
        if window <= count:
            for tap in range(window):
                if reach := taps(size, count, start + tap * dilation, stride):
                    target, source = (*before, reach[0]), x[(*before, reach[1])]
                    y[target] = (
                        y[target] + source if kind == "sum" else xp.maximum(y[target], source)
                    )
        else:
            for place in range(count):
                if reach := taps(size, window, start + place * stride, dilation):
                    whole = xp.reduce(kind, x[(*before, reach[1])], [axis])
                    y[(*before, slice(place, place + 1))] = whole
        x = y
    return x


def real_elements(xp: Backend, node: Node[ops.Pool2d]) -> Array:
    """How many elements of each window are not padding, as int64 in NHWC."""
    counts, along_axes = reorder(node.output.shape, node.op.layout, "hw"), []
    for index, slide in enumerate(ops.slides_of(node)):
        start = xp.arange(counts[index]) * slide.stride - slide.before
        first = xp.clip(-(start // slide.dilation), 0, slide.kernel)
        stop = xp.clip(-((start - slide.size) // slide.dilation), 0, slide.kernel)
        along_axes.append(spread(stop - first, [index + 1], 4))
    return along_axes[0] * along_axes[1]


@define(ops.AveragePool2d, Width.DOUBLE)
def average_pool2d(xp: Backend, node: Node[ops.Pool2d], x: Array) -> Array:
    total = _pool(xp, node, relayout(xp, x, node.op.layout, "nhwc"), "sum", 0)
    return relayout(xp, total / xp.clip(real_elements(xp, node), 1, None), "nhwc", node.op.layout)


@define(ops.L2Pool2d, Width.DOUBLE)
def l2_pool2d(xp: Backend, node: Node[ops.Pool2d], x: Array) -> Array:
    total = _pool(xp, node, relayout(xp, x * x, node.op.layout, "nhwc"), "sum", 0)
    return relayout(xp, xp.sqrt(total), "nhwc", node.op.layout)


@define(ops.MaxPool2d, Width.SINGLE)
def max_pool2d(xp: Backend, node: Node[ops.Pool2d], x: Array) -> Array:
    info = node.input.type
    lowest = (
        -math.inf if info.is_float else xp.sortable(xp.full((), info.min, info.name), info.name)
    )
    x = xp.sortable(relayout(xp, x, node.op.layout, "nhwc"), info.name)
    y = xp.sortable(_pool(xp, node, x, "max", lowest), info.name)
    return relayout(xp, xp.where(real_elements(xp, node) > 0, y, 0), "nhwc", node.op.layout)


def _shrinking_first(node: Node[ops.Resample2d]) -> list[int]:
    return sorted(node.op.axes, key=lambda axis: node.output.shape[axis] / node.input.shape[axis])


def _source_coordinates(xp: Backend, size: int, count: int) -> tuple[Array, int]:
    """Where each output samples the input, as exact numerators over one denominator."""
    numerators = (2 * xp.arange(count) + 1) * size - count
    return xp.clip(numerators, 0, (size - 1) * 2 * count), 2 * count


@define(ops.Resample2d, Width.STORED, when=lambda node: node.op.mode != "linear")
def resample_nearest(xp: Backend, node: Node[ops.Resample2d], x: Array) -> Array:
    for axis in _shrinking_first(node):
        numerators, denominator = _source_coordinates(xp, x.shape[axis], node.output.shape[axis])
        x = xp.take(x, (numerators + denominator // 2 - 1) // denominator, axis)
    return x


@define(ops.Resample2d, Width.DOUBLE)
def resample_linear(xp: Backend, node: Node[ops.Resample2d], x: Array) -> Array:
    # Whole-number weights and one division at the end keep ties between integers exact.
    x, divisor = xp.convert(x, "float64"), 1
    for axis in _shrinking_first(node):
        numerators, denominator = _source_coordinates(xp, x.shape[axis], node.output.shape[axis])
        below = xp.take(x, numerators // denominator, axis)
        above = xp.take(x, -(-numerators // denominator), axis)
        weight = spread(xp.convert(numerators % denominator, "float64"), [axis], 4)
        x = below * (denominator - weight) + xp.where(weight > 0, above * weight, 0)
        divisor *= denominator
    x = x / xp.full((), float(divisor), "float64")
    return x if node.output.type.is_float else xp.rint(x)
