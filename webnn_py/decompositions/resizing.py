"""Resizing: resample2d where it reads the same places, otherwise gathers."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Composer, Unsupported
from webnn_py.graph.data_types import NDArray
from webnn_py.operators.base import FLOATS

MAX_LENGTH = 2**22
CROP = "tf_crop_and_resize"
ROUNDINGS: dict[str, Callable[[NDArray], NDArray]] = {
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
        if transform in ("align_corners", CROP):
            start, end = self.region
            if self.length == 1:
                return steps + (last * (start + end) / 2 if transform == CROP else 0)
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


@dataclass(frozen=True)
class Sampling:
    """How the output is read from the input. The default rounding is down, or up to shrink."""

    mode: str = "nearest"
    transform: str = "half_pixel"
    rounding: str | None = None
    cubic_coeff_a: float = -0.75
    exclude_outside: bool = False
    antialias: bool = False
    extrapolation_value: float = 0.0

    def nearest(self, stretch: Stretch) -> NDArray:
        rounding = self.rounding or ("floor" if stretch.scale >= 1 else "ceil")
        # Dividing by a float32 scale in float32 puts 3 / 0.6 on 5, and not just below it.
        places = stretch.sources(self.transform, "float32")
        return stretch.inside(ROUNDINGS[rounding](places)).astype(np.int32)

    def blur(self, stretch: Stretch) -> float:
        return float(max(1 / stretch.scale, 1)) if self.antialias else 1.0

    def taps(self, stretch: Stretch) -> tuple[NDArray, NDArray]:
        """For each element of the output, a row of indices and a row of their weights."""
        blur, a = self.blur(stretch), self.cubic_coeff_a
        reach = math.ceil((1 if self.mode == "linear" else 2) * blur)
        if 2 * reach * stretch.length > 4 * MAX_LENGTH:
            raise Unsupported(f"antialiasing would need over {4 * MAX_LENGTH} weights")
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
        if self.transform == CROP or self.mode == "cubic":
            return False
        if self.mode == "nearest":
            return np.array_equal(self.nearest(stretch), ROUNDINGS["round_prefer_floor"](theirs))
        ours = stretch.inside(stretch.sources(self.transform))
        return self.blur(stretch) == 1 and np.array_equal(ours, theirs)


def resized(
    builder: Composer, x: MLOperand, stretches: Sequence[Stretch], sampling: Sampling
) -> MLOperand:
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
    y = x if is_nearest else builder.widened(x)
    for stretch in stretches:
        y = resample_axis(builder, y, stretch, sampling)
    return builder.converted(y, x.data_type)


def resample_axis(
    builder: Composer, x: MLOperand, stretch: Stretch, sampling: Sampling
) -> MLOperand:
    axis = stretch.axis
    trailing = (1,) * (len(x.shape) - axis - 1)
    if sampling.mode == "nearest":
        y = builder.gather(x, builder.constant(sampling.nearest(stretch)), axis=axis)
    else:
        indices, weights = sampling.taps(stretch)
        factors = builder.constant(weights.astype(np.float32).reshape(weights.shape + trailing))
        terms = builder.mul(builder.gather(x, builder.constant(indices), axis=axis), factors)
        y = builder.reduce_sum(terms, axes=[axis + 1])
    if sampling.transform != CROP:
        return y
    places = stretch.sources(CROP).astype(np.float32)
    outside = (places != stretch.inside(places)).reshape(-1, *trailing)
    flags = builder.constant(outside.astype(np.uint8))
    return builder.where(flags, builder.scalar(sampling.extrapolation_value, y), y)
