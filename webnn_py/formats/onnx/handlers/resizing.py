"""ONNX: Resize, Upsample and GridSample."""

import math
from fractions import Fraction
from functools import reduce
from itertools import product

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Composer, Unsupported, from_end
from webnn_py.decompositions.resizing import CROP, MAX_LENGTH, ROUNDINGS, Sampling, Stretch, resized
from webnn_py.formats.onnx.node import OnnxNode, handles

_TRANSFORMS = (
    *("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel"),
    *("align_corners", "asymmetric", "tf_half_pixel_for_nn", CROP),
)


@handles("Resize", "Upsample")
def resize(node: OnnxNode) -> MLOperand:
    is_old = node.op_type == "Upsample" or node.opset < 11
    rounding = node.only("nearest_mode", *ROUNDINGS)
    sampling = Sampling(
        node.only("mode", "nearest", "linear", "cubic"),
        node.only("coordinate_transformation_mode", *(["asymmetric"] if is_old else _TRANSFORMS)),
        None if is_old else rounding,
        **node.stated("cubic_coeff_a", "exclude_outside", "antialias", "extrapolation_value"),
    )
    return resized(node.builder, node.input(0), _stretches(node, sampling, is_old), sampling)


def _numbers(node: OnnxNode, index: int) -> list[float]:
    """An empty tensor stands for an absent input."""
    return list(node.constant(index).reshape(-1).tolist()) if node.has(index) else []


def _stretches(node: OnnxNode, sampling: Sampling, is_old: bool) -> list[Stretch]:
    """The axes that change."""
    shape = node.shape(0)
    axes = [from_end(axis, len(shape)) for axis in node.attribute("axes", range(len(shape)))]
    sizes = [shape[axis] for axis in axes]
    lengths, scales = _targets(node, sizes, is_old)
    if not all(0 < length <= MAX_LENGTH for length in lengths):
        raise Unsupported(f"the new sizes must be from 1 to {MAX_LENGTH}, not {lengths}")
    node.ignore(1)
    roi = _numbers(node, 1) if sampling.transform == CROP else []
    roi = roi or [0.0] * len(axes) + [1.0] * len(axes)
    if len(roi) != 2 * len(axes) or len(set(axes)) != len(axes):
        raise Unsupported(f"the axes {axes} must differ, and roi must have two numbers for each")
    regions = zip(roi[: len(axes)], roi[len(axes) :], strict=True)
    stretches = map(Stretch, axes, sizes, lengths, scales, regions)
    return [s for s in stretches if s.scale != 1 or s.region != (0, 1)]


def _targets(
    node: OnnxNode, sizes: list[int], is_old: bool
) -> tuple[list[int], list[Fraction | float]]:
    """The new length and the scale of each axis."""
    policy = node.only("keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller")
    scales = node.attribute("scales", None) or _numbers(node, 1 if is_old else 2)
    lengths = node.integers(3) or []
    if sorted([len(scales), len(lengths)]) != [0, len(sizes)]:
        raise Unsupported(f"either scales or sizes must be given, with {len(sizes)} numbers")
    if scales:
        products = np.array(scales, np.float32) * np.array(sizes, np.float32)
        return list(map(math.floor, products)), [*scales]
    ratios = list(map(Fraction, lengths, sizes))
    if policy != "stretch":
        ratio = min(ratios) if policy == "not_larger" else max(ratios)
        ratios = [ratio] * len(sizes)
        lengths = [math.floor(ratio * size + Fraction(1, 2)) for size in sizes]
    return lengths, [*ratios]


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
