"""ONNX: Resize and Upsample."""

import math
from fractions import Fraction

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Unsupported, from_end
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
        return [math.floor(product) for product in products], [*scales]
    ratios = list(map(Fraction, lengths, sizes))
    if policy != "stretch":
        ratio = min(ratios) if policy == "not_larger" else max(ratios)
        ratios = [ratio] * len(sizes)
        lengths = [math.floor(ratio * size + Fraction(1, 2)) for size in sizes]
    return lengths, [*ratios]
