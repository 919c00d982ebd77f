"""ONNX: Resize and Upsample. resample2d where it reads the same places, otherwise gathers."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.formats.building import Unsupported
from webnn_py.formats.onnx.handlers.precision import widened
from webnn_py.formats.onnx.node import Handlers, OnnxNode, from_end
from webnn_py.graph.data_types import NDArray
from webnn_py.operators.base import FLOATS

HANDLERS = Handlers()
_MAX_LENGTH = 2**22
_CROP = "tf_crop_and_resize"
_TRANSFORMS = (
    *("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel"),
    *("align_corners", "asymmetric", "tf_half_pixel_for_nn", _CROP),
)
_ROUNDINGS: dict[str, Callable[[NDArray], NDArray]] = {
    "round_prefer_floor": lambda x: np.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


@dataclass(frozen=True)
class Stretch:
    """How one axis changes. A scale that comes from sizes is a fraction, to keep ties exact."""

    axis: int
    size: int
    length: int
    scale: Fraction | float
    region: tuple[float, float] = (0.0, 1.0)

    def sources(self, transform: str, precision: str = "float64") -> NDArray:
        """Where in the input each element of the output lies."""
        steps, last = np.arange(self.length, dtype=np.float64), self.size - 1
        if transform in ("align_corners", _CROP):
            start, end = self.region
            if self.length == 1:
                return steps + (last * (start + end) / 2 if transform == _CROP else 0)
            return start * last + steps * (end - start) * last / (self.length - 1)
        if transform == "pytorch_half_pixel" and self.length == 1:
            return steps
        centres = steps if transform == "asymmetric" else steps + 0.5
        is_symmetric = transform == "half_pixel_symmetric"
        if is_symmetric:
            centres -= self.length / 2
        places: NDArray
        if isinstance(self.scale, Fraction):
            places = centres * self.scale.denominator / self.scale.numerator
        else:
            places = (centres / self.scale).astype(precision).astype(np.float64)
        if is_symmetric:
            places += self.size / 2
        return places if transform in ("asymmetric", "tf_half_pixel_for_nn") else places - 0.5

    def webnn_sources(self) -> NDArray:
        exact = Stretch(self.axis, self.size, self.length, Fraction(self.length, self.size))
        return self.inside(exact.sources("half_pixel"))

    def inside(self, places: NDArray) -> NDArray:
        return np.clip(places, 0, self.size - 1)


class Sampling:
    """The attributes that say how the output is read from the input."""

    def __init__(self, node: OnnxNode) -> None:
        self.is_old = node.op_type == "Upsample" or node.opset < 11
        self.mode = node.only("mode", "nearest", "linear", "cubic")
        transforms = ("asymmetric",) if self.is_old else _TRANSFORMS
        self.transform = node.only("coordinate_transformation_mode", *transforms)
        self.rounding = node.only("nearest_mode", *_ROUNDINGS)
        self.cubic_a = node.attribute("cubic_coeff_a", -0.75)
        self.exclude_outside = node.attribute("exclude_outside", 0)
        self.antialias = node.attribute("antialias", 0)
        self.fill = node.attribute("extrapolation_value", 0.0)

    def nearest(self, stretch: Stretch) -> NDArray:
        rounding = ("floor" if stretch.scale >= 1 else "ceil") if self.is_old else self.rounding
        # Dividing by a float32 scale in float32 puts 3 / 0.6 on 5, and not just below it.
        places = stretch.sources(self.transform, "float32")
        return stretch.inside(_ROUNDINGS[rounding](places)).astype(np.int32)

    def blur(self, stretch: Stretch) -> float:
        return float(max(1 / stretch.scale, 1)) if self.antialias else 1.0

    def taps(self, stretch: Stretch) -> tuple[NDArray, NDArray]:
        """For each element of the output, a row of indices and a row of their weights."""
        blur, a = self.blur(stretch), self.cubic_a
        reach = math.ceil((1 if self.mode == "linear" else 2) * blur)
        if 2 * reach * stretch.length > 4 * _MAX_LENGTH:
            raise Unsupported(f"antialiasing would need over {4 * _MAX_LENGTH} weights")
        places = stretch.sources(self.transform)[:, None]
        indices = np.floor(places) + np.arange(1 - reach, reach + 1)
        d = np.abs(indices - places) / blur
        if self.mode == "linear":
            weights = np.maximum(1 - d, 0)
        else:
            far = a * (d - 1) * (d - 2) ** 2 * (d < 2)
            weights = np.where(d <= 1, 1 + d * d * ((a + 2) * d - (a + 3)), far)
        if self.exclude_outside:
            weights *= indices == stretch.inside(indices)
        totals = weights.sum(axis=1, keepdims=True)
        return stretch.inside(indices).astype(np.int32), weights / np.where(totals, totals, 1)

    def matches_webnn(self, stretch: Stretch) -> bool:
        theirs = stretch.webnn_sources()
        if self.transform == _CROP or self.mode == "cubic":
            return False
        if self.mode == "nearest":
            return np.array_equal(self.nearest(stretch), _ROUNDINGS["round_prefer_floor"](theirs))
        ours = stretch.inside(stretch.sources(self.transform))
        return self.blur(stretch) == 1 and np.array_equal(ours, theirs)


@HANDLERS.add("Resize", "Upsample")
def resize(node: OnnxNode) -> MLOperand:
    builder, x, sampling = node.builder, node.input(0), Sampling(node)
    stretches = _stretches(node, sampling)
    if not stretches:
        return x
    is_nearest = sampling.mode == "nearest"
    if not is_nearest and x.data_type not in FLOATS:
        raise Unsupported(f"ONNX does not say how {sampling.mode} resizing rounds integers")
    if (
        len(x.shape) == 4
        and len(stretches) <= 2
        and x.data_type in (*FLOATS, "int8", "uint8")
        and all(map(sampling.matches_webnn, stretches))
    ):
        lengths = {stretch.axis: stretch.length for stretch in stretches}
        if len(lengths) == 1:
            neighbour = stretches[0].axis ^ 1
            lengths[neighbour] = x.shape[neighbour]
        axes = sorted(lengths)
        return builder.resample2d(
            x,
            mode="nearest-neighbor" if is_nearest else "linear",
            sizes=[lengths[axis] for axis in axes],
            axes=axes,
        )
    y = x if is_nearest else widened(builder, x)
    for stretch in stretches:
        y = _resample_axis(node, y, stretch, sampling)
    return builder.converted(y, x.data_type)


def _resample_axis(node: OnnxNode, x: MLOperand, stretch: Stretch, sampling: Sampling) -> MLOperand:
    builder, axis = node.builder, stretch.axis
    trailing = (1,) * (len(x.shape) - axis - 1)
    if sampling.mode == "nearest":
        y = builder.gather(x, node.operand(sampling.nearest(stretch)), axis=axis)
    else:
        indices, weights = sampling.taps(stretch)
        factors = node.operand(weights.astype(np.float32).reshape(weights.shape + trailing))
        terms = builder.mul(builder.gather(x, node.operand(indices), axis=axis), factors)
        y = builder.reduce_sum(terms, axes=[axis + 1])
    if sampling.transform != _CROP:
        return y
    places = stretch.sources(_CROP).astype(np.float32)
    outside = (places != stretch.inside(places)).reshape(-1, *trailing)
    return builder.where(node.operand(outside), builder.scalar(sampling.fill, y), y)


def _numbers(node: OnnxNode, index: int) -> list[float]:
    """An empty tensor stands for an absent input."""
    return list(node.constant(index).reshape(-1).tolist()) if node.has(index) else []


def _stretches(node: OnnxNode, sampling: Sampling) -> list[Stretch]:
    """The axes that change."""
    shape = node.shape(0)
    axes = [from_end(axis, len(shape)) for axis in node.attribute("axes", range(len(shape)))]
    sizes = [shape[axis] for axis in axes]
    lengths, scales = _targets(node, sizes, sampling.is_old)
    if not all(0 < length <= _MAX_LENGTH for length in lengths):
        raise Unsupported(f"the new sizes must be from 1 to {_MAX_LENGTH}, not {lengths}")
    node.ignore(1)
    roi = _numbers(node, 1) if sampling.transform == _CROP else []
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
        return [math.floor(product) for product in products], [*scales]
    ratios = list(map(Fraction, lengths, sizes))
    if policy != "stretch":
        ratio = min(ratios) if policy == "not_larger" else max(ratios)
        ratios = [ratio] * len(sizes)
        lengths = [math.floor(ratio * size + Fraction(1, 2)) for size in sizes]
    return lengths, [*ratios]
