"""ONNX's GridSample, by gathers."""

import math
from functools import reduce
from itertools import product

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Composer
from webnn_py.formats.onnx.node import OnnxNode, handles


def _reflected(b: Composer, x: MLOperand, low: float, span: float) -> MLOperand:
    if not span:
        return b.times(x, 0)
    x = b.linear(x, beta=-low)
    turns = b.round_even(b.div(x, b.scalar(2 * span, x)))
    return b.linear(b.abs(b.sub(x, b.times(turns, 2 * span))), beta=low)


def _taps(node: OnnxNode, grid: MLOperand, size: int) -> list[tuple[MLOperand, MLOperand]]:
    """Along one axis, the places that are read, each with its weight."""
    b, corners = node.builder, node.attribute("align_corners", 0)
    padding = node.only("padding_mode", "zeros", "border", "reflection")
    x = b.linear(b.linear(grid, beta=1), alpha=(size - corners) / 2, beta=(corners - 1) / 2)
    if padding == "reflection":
        x = _reflected(b, x, (corners - 1) / 2, size - corners)
    margin = 2 if padding == "zeros" else 0
    x = b.clamp(x, min_value=-margin, max_value=size - 1 + margin)
    if node.only("mode", "linear", "bilinear", "nearest") == "nearest":
        taps = [(b.round_even(x), b.scalar(1, x))]
    else:
        share = b.sub(x, low := b.floor(x))
        taps = [(low, b.linear(share, alpha=-1, beta=1)), (b.linear(low, beta=1), share)]
    clamped = [b.clamp(place, min_value=0, max_value=size - 1) for place, _ in taps]
    return [
        (b.cast(inside, "int32"), b.where(b.equal(inside, place), weight, b.scalar(0, x)))
        for inside, (place, weight) in zip(clamped, taps, strict=True)
    ]


@handles("GridSample", "com.microsoft.GridSample")
def grid_sample(node: OnnxNode) -> MLOperand:
    b, (batch, channels, *sizes), points = node.builder, node.shape(0), node.shape(1)[1:-1]
    rank, count = len(sizes), math.prod(points)
    x = b.reshape(b.converted(node.input(0), "float32"), [batch, channels, math.prod(sizes)])
    grid = b.reshape(b.converted(node.input(1), "float32"), [batch, 1, count, rank])
    # The grid lists a point's coordinates from the last axis to the first.
    columns = (b.reshape(part, [batch, 1, count]) for part in b.split(grid, rank, axis=3)[::-1])
    terms = []
    for corner in product(*(_taps(node, *pair) for pair in zip(columns, sizes, strict=True))):
        steps = (b.times(tap[0], math.prod(sizes[axis + 1 :])) for axis, tap in enumerate(corner))
        places = b.expand(reduce(b.add, steps), [batch, channels, count])
        weight = reduce(b.mul, (tap[1] for tap in corner))
        terms.append(b.mul(b.gather_elements(x, places, axis=2), weight))
    y = b.reshape(reduce(b.add, terms), [batch, channels, *points])
    return b.converted(y, node.input(0).data_type)
