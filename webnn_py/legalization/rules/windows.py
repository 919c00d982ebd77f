"""Convolutions, pools and resampling, without the options that engines lack."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.decompositions.resizing import Sampling, Stretch, resample_axis
from webnn_py.graph.nodes import Node
from webnn_py.legalization.rewriting import Rewriter, Rules
from webnn_py.legalization.rules.layouts import relaid
from webnn_py.legalization.rules.ranks import around
from webnn_py.operators import pooling
from webnn_py.operators.convolution import Conv2d, Convolution, ConvTranspose2d
from webnn_py.operators.layouts import Slide, reorder
from webnn_py.operators.pooling import slides_of

RULES = Rules("operator")
_MAX_TAPS = 256
_MAX_GROUPS = 64


def _padded(
    b: Rewriter, x: MLOperand, layout: str, padding: Sequence[int], value: float = 0
) -> MLOperand:
    before, after = (reorder((0, 0, *padding[side::2]), "nchw", layout) for side in (0, 1))
    return b.pad(x, before, after, value=value) if any(padding) else x


def _real_elements(node: Node[Any]) -> Any:
    """How many of each window's elements are not padding, shaped to broadcast."""
    counts = []
    sizes = reorder(node.output.shape, node.op.layout, "hw")
    for s, count in zip(slides_of(node), sizes, strict=True):
        places = np.arange(count)[:, None] * s.stride - s.before + np.arange(s.kernel) * s.dilation
        counts.append(((places >= 0) & (places < s.size)).sum(1))
    return np.outer(*counts).reshape(reorder((1, 1, *map(len, counts)), "nchw", node.op.layout))


def _filled(b: Rewriter, node: Node[Any], x: MLOperand) -> MLOperand:
    """With real padding that adds nothing to a window."""
    info, padding = node.input.type, [n for s in slides_of(node) for n in (s.before, s.after)]
    lowest = -math.inf if info.is_float else info.min
    return _padded(b, x, node.op.layout, padding, lowest if _is_max(node) else 0)


def _is_max(node: Node[Any]) -> bool:
    return isinstance(node.op, pooling.MaxPool2d)


def _zero_where_empty(b: Rewriter, node: Node[Any], y: MLOperand) -> MLOperand:
    is_real = (_real_elements(node) > 0).astype(np.uint8)
    return y if is_real.all() else b.where(b.constant(is_real), y, b.scalar(0, y))


@RULES.add("padded by a node of its own", pooling.Pool2d, rounds=True)
def _pool_without_padding(b: Rewriter, node: Node[Any], x: MLOperand) -> MLOperand | None:
    op, window = node.op, node.op.window(node.input)
    if (padded := _filled(b, node, x)) is x:
        return None
    plain = {"padding": [0] * 4, "output_sizes": None, "output_shape_rounding": "floor"}
    (y,) = b.apply(op, padded, window_dimensions=window, **plain)
    y = b.take_ranges(y, list(map(range, node.output.shape)))
    if isinstance(op, pooling.AveragePool2d):
        factors = math.prod(window) / np.maximum(_real_elements(node), 1)
        return b.mul(y, b.constant(factors.astype(x.data_type)))
    return _zero_where_empty(b, node, y) if _is_max(node) else y


def _taps(b: Rewriter, x: MLOperand, axis: int, slide: Slide, count: int) -> Iterator[MLOperand]:
    for start in range(0, slide.span, slide.dilation):
        ranges = list(map(range, x.shape))
        ranges[axis] = range(start, start + count * slide.stride, slide.stride)
        yield b.take_ranges(x, ranges)


@RULES.add("written with a reduction", pooling.Pool2d)
def _global_pool(b: Rewriter, node: Node[Any], x: MLOperand) -> MLOperand | None:
    if any(s.kernel != s.size or s.before or s.after for s in slides_of(node)):
        return None
    ways = {"averagePool2d": b.reduce_mean, "l2Pool2d": b.reduce_l2, "maxPool2d": b.reduce_max}
    return ways[node.op.name](x, axes=[node.op.layout.index(letter) for letter in "hw"])


@RULES.add("written with slices", pooling.Pool2d, rounds=True)
def _pool_by_slices(b: Rewriter, node: Node[Any], x: MLOperand) -> MLOperand | None:
    op, slides = node.op, slides_of(node)
    if sum(slide.kernel for slide in slides) > _MAX_TAPS:
        return None
    y = _filled(b, node, b.mul(x, x) if isinstance(op, pooling.L2Pool2d) else x)
    for axis, slide in zip(map(op.layout.index, "hw"), slides, strict=True):
        taps = _taps(b, y, axis, slide, node.output.shape[axis])
        y = reduce(b.max if _is_max(node) else b.add, taps)
    if isinstance(op, pooling.AveragePool2d):
        return b.div(y, b.constant(np.maximum(_real_elements(node), 1).astype(x.data_type)))
    return _zero_where_empty(b, node, y) if _is_max(node) else b.sqrt(y)


@RULES.add("padded by a node of its own", Conv2d)
def _convolution_without_padding(b: Rewriter, node: Node[Any], x: MLOperand, *rest: Any) -> Any:
    padded = _padded(b, x, node.op.input_layout, node.op.padding)
    return None if padded is x else b.apply(node.op, padded, *rest, padding=[0] * 4)


def _spaced(b: Rewriter, x: MLOperand, layout: str, steps: Sequence[int]) -> MLOperand:
    """With zeros between neighbours, so that they lie so many steps apart."""
    for axis, step in zip(map(layout.index, "hw"), steps, strict=True):
        if step > 1 and x.shape[axis] > 1:
            before, size, after = around(x.shape, axis)
            wide = b.lengthened(b.reshaped(x, [before * size, 1, after]), 1, step)
            shape = (*x.shape[:axis], size * step, *x.shape[axis + 1 :])
            x = b.section(b.reshape(wide, shape), axis, 0, (size - 1) * step + 1)
    return x


@RULES.add("its filter was dilated with zeros", Convolution)
def _undilated(b: Rewriter, node: Node[Any], x: MLOperand, weights: MLOperand, bias: Any) -> Any:
    if max(node.op.dilations) == 1:
        return None
    weights = _spaced(b, weights, node.op.filter_layout, node.op.dilations)
    return b.apply(node.op, x, weights, bias, dilations=[1, 1])


@RULES.add("written with conv2d", ConvTranspose2d)
def _by_conv2d(b: Rewriter, node: Node[Any], x: MLOperand, weights: MLOperand, bias: Any) -> Any:
    op, layout = node.op, node.op.input_layout
    weights = relaid(b, weights, op.filter_layout, "iohw")
    channels, outputs, *window = weights.shape
    parts = op.groups, channels // op.groups, outputs, math.prod(window)
    shape = op.groups * outputs, channels // op.groups, *window
    weights = b.reverse(b.regrouped(weights, parts, [0, 2, 1, 3], shape), axes=[2, 3])
    x, padding = _spaced(b, x, layout, op.strides), []
    ranges = list(map(range, node.output.shape))
    for index, axis in enumerate(map(layout.index, "hw")):
        reach, start = op.span(index, window[index]) - 1, op.padding[2 * index]
        end, cut = start + node.output.shape[axis], max(0, start - reach)
        padding += [max(0, reach - start), max(0, end - x.shape[axis])]
        ranges[axis] = range(cut, cut + node.output.shape[axis])
    options = {"dilations": op.dilations, "groups": op.groups, "input_layout": layout}
    return b.take_ranges(b.conv2d(x, weights, bias=bias, padding=padding, **options), ranges)


@RULES.add("done one group at a time", Conv2d)
def _by_groups(b: Rewriter, node: Node[Any], x: MLOperand, weights: MLOperand, bias: Any) -> Any:
    op, count, axis = node.op, node.op.groups, node.op.input_layout.index("c")
    if not 1 < count <= _MAX_GROUPS:
        return None
    parts = zip(
        b.split(x, count, axis=axis),
        b.split(weights, count, axis=op.filter_layout.index("o")),
        b.split(bias, count) if bias else [None] * count,
        strict=True,
    )
    return b.concat([b.apply(op, *part, groups=1)[0] for part in parts], axis)


@RULES.add("computed in float32 and rounded", pooling.Resample2d)
def _resample_integers(b: Rewriter, node: Node[Any], x: MLOperand) -> MLOperand | None:
    if node.input.type.is_float or node.op.mode != "linear":
        return None
    return b.round_even(b.apply(node.op, b.cast(x, "float32"))[0])


@RULES.add("written with gather", pooling.Resample2d)
def _resample(b: Rewriter, node: Node[Any], x: MLOperand) -> MLOperand | None:
    is_linear = node.op.mode == "linear"
    if is_linear and not node.input.type.is_float:
        return None
    sampling = Sampling("linear" if is_linear else "nearest", rounding="round_prefer_floor")
    for axis in node.op.axes:
        size, length = x.shape[axis], node.output.shape[axis]
        if size != length:
            stretch = Stretch(axis, size, length, Fraction(length, size))
            x = resample_axis(b, b.widened(x) if is_linear else x, stretch, sampling)
    return x
