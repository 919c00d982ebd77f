"""Quantized operators in the integer arithmetic of LiteRT's reference kernels."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.decompositions.fixed_point import (
    digit_product,
    multiplied,
    multiplied_coarsely,
    rescaled,
    rounded_once,
    split_factor,
)
from webnn_py.formats.building import Handlers
from webnn_py.formats.tflite.node import CLAMPS, TfliteNode
from webnn_py.formats.tflite.reading import UNSCALED
from webnn_py.graph.data_types import DATA_TYPES

# Each gives the result as int64 steps from the output's zero point.
_HANDLERS = Handlers[TfliteNode, MLOperand]()
_BINARY = ("ADD", "SUB", "SQUARED_DIFFERENCE", "MUL", "PRELU")


def is_exact(node: TfliteNode, *indices: int) -> bool:
    """Whether the target can follow the kernels, and these inputs and the output have one scale."""
    found = [*map(node.quantization, indices), node.outputs[0].quantization]
    return node.builder.has_fixed_point and all(q and q.scale.size == 1 for q in found)


def in_fixed_point(node: TfliteNode) -> MLOperand | None:
    operands = (0, 1) if node.name in _BINARY else (0,)
    if node.name not in _HANDLERS or not is_exact(node, *operands):
        return None
    return stored(node, _HANDLERS[node.name](node), CLAMPS.get(node.name))


def scale_of(node: TfliteNode, index: int | None = None) -> Any:
    """The one scale of an input or, with None, of the output."""
    found = node.outputs[0].quantization if index is None else node.quantization(index)
    assert found
    return np.float64(found.scale[0])


def stored(
    node: TfliteNode, steps: MLOperand, bounds: tuple[float, float] | None = None
) -> MLOperand:
    """From steps to the output, within real bounds, which are by default the fused activation's."""
    b, output = node.builder, node.outputs[0].quantization
    assert output
    low, high = node.stored_bounds(output, bounds)
    y = b.add(steps, b.scalar(int(output.zero_point[0]), steps))
    return b.cast(b.clamp(y, min_value=low, max_value=high), node.outputs[0].type_name)


def centred(node: TfliteNode, index: int) -> MLOperand:
    b, found = node.builder, node.quantization(index)
    x = b.cast(node.stored(index), "int64")
    zero = int(found.zero_point[0]) if found else 0
    return b.sub(x, b.scalar(zero, x)) if zero else x


def _aligned(node: TfliteNode, shift: int) -> tuple[list[MLOperand], float]:
    """Both inputs in one fine unit, and that unit."""
    b, unit = node.builder, 2 * float(max(scale_of(node, 0), scale_of(node, 1)))
    terms = (b.times(centred(node, index), 1 << shift) for index in (0, 1))
    factors = (scale_of(node, index) / unit for index in (0, 1))
    return [rescaled(b, x, f) for x, f in zip(terms, factors, strict=True)], unit / (1 << shift)


@_HANDLERS.add("ADD", "SUB")
def _sum(node: TfliteNode) -> MLOperand:
    b, is_wide = node.builder, node.outputs[0].type_name == "int16"
    combine = b.add if node.name == "ADD" else b.sub
    logs = np.log2([scale_of(node, index) for index in (0, 1, None)])
    if is_wide and node.option("potScaleInt16") and (abs(logs - logs.round()) < 1e-3).all():
        factors = np.exp2(logs.round()[:2] - logs.round()[2])
        return combine(*(_halved(node, index, factor) for index, factor in enumerate(factors)))
    terms, unit = _aligned(node, 15 if is_wide else 20)
    return rescaled(b, combine(*terms), unit / scale_of(node))


def _halved(node: TfliteNode, index: int, factor: float) -> MLOperand:
    """Times a power of two, with ties away from zero."""
    b, x = node.builder, centred(node, index)
    if factor >= 1:
        return b.times(x, int(min(factor, 2**31)))
    divisor = int(1 / max(factor, 2**-31))
    return b.div(b.add(x, b.times(b.sign(x), divisor // 2)), b.scalar(divisor, x))


@_HANDLERS.add("SQUARED_DIFFERENCE")
def _squared_difference(node: TfliteNode) -> MLOperand:
    terms, unit = _aligned(node, 0 if node.outputs[0].type_name == "int16" else 7)
    b, gap = node.builder, node.builder.sub(*terms)
    return rescaled(b, b.mul(gap, gap), unit**2 / scale_of(node))


@_HANDLERS.add("MUL")
def _product(node: TfliteNode) -> MLOperand:
    b, factor = node.builder, scale_of(node, 0) * scale_of(node, 1) / scale_of(node)
    return rescaled(b, b.mul(centred(node, 0), centred(node, 1)), factor)


@_HANDLERS.add("QUANTIZE", "ABS", *CLAMPS)
def _requantized(node: TfliteNode) -> MLOperand:
    x = node.builder.abs(centred(node, 0)) if node.name == "ABS" else centred(node, 0)
    return rescaled(node.builder, x, scale_of(node, 0) / scale_of(node))


@_HANDLERS.add("LEAKY_RELU", "PRELU")
def _leaky(node: TfliteNode) -> MLOperand:
    b, x, source = node.builder, centred(node, 0), scale_of(node, 0)
    slope = scale_of(node, 1) if node.name == "PRELU" else np.float32(node.option("alpha"))
    below = b.mul(x, centred(node, 1)) if node.name == "PRELU" else x
    return b.where(
        b.is_negative(x),
        rescaled(b, b.neg(below) if slope < 0 else below, abs(source * slope / scale_of(node))),
        rescaled(b, x, source / scale_of(node)),
    )


@_HANDLERS.add("MEAN", "SUM")
def _mean(node: TfliteNode) -> MLOperand:
    b, x = node.builder, centred(node, 0)
    axes = sorted(set(node.axes())) if x.shape else []
    total = b.reduce_sum(x, axes=axes, keep_dimensions=bool(node.option("keepDims")))
    multiplier, exponent = split_factor(scale_of(node, 0) / scale_of(node))
    if node.name == "MEAN":
        count = math.prod(x.shape[axis] for axis in axes)
        shift = min(count.bit_length() - 1, 32, 31 + int(exponent))
        multiplier, exponent = (multiplier << shift) // count, exponent - shift
    return multiplied(b, total, multiplier, exponent)


def accumulated(
    node: TfliteNode, product: Callable[..., MLOperand], source: int, bias: int
) -> MLOperand:
    """The stored output of `product(x, weights, bias=bias)`, where the weights are input 1."""
    b, first, second = node.builder, node.quantization(source), node.quantization(1)
    assert first and second
    weights = b.dequantized(node.stored(1), replace(second, scale=np.ones_like(second.scale)))
    # The older uint8 kernels multiply the two scales in float32.
    unit = first.scale.astype(np.float32 if node.outputs[0].type_name == "uint8" else np.float64)
    factor = (unit * second.scale).astype(np.float64) / scale_of(node)
    is_dense = node.name == "FULLY_CONNECTED"
    if DATA_TYPES[node.tensor(source).record.type_name].bits == 8:
        x = b.dequantized(node.stored(source), replace(first, scale=np.ones(1)))
        offsets = b.dequantized(node.stored(bias), UNSCALED) if node.has(bias) else None
        total = b.quantized(product(x, weights, bias=offsets), UNSCALED, "int32")
        return stored(node, (rounded_once if is_dense else rescaled)(b, total, factor))
    # One sum has at most the weights of one output channel, which is the last or the first axis.
    channels = weights.shape[-1 if node.name == "DEPTHWISE_CONV_2D" else 0]
    reach = 128 * math.prod(weights.shape) // channels
    total = digit_product(b, centred(node, source), lambda x: product(x, weights, bias=None), reach)
    total = b.plus(total, b.cast(node.stored(bias), "int64") if node.has(bias) else None)
    if is_dense:
        return stored(node, rounded_once(b, total, factor))
    if node.has(bias) and node.tensor(bias).record.type_name == "int32":
        return stored(node, rescaled(b, total, factor))
    return stored(node, multiplied_coarsely(b, total, *split_factor(factor)))


def exact_matmul(node: TfliteNode, left: MLOperand, right: MLOperand) -> MLOperand:
    """The stored product of two centred factors. The right one is taken a byte at a time."""
    b, is_wide = node.builder, node.outputs[0].type_name == "int16"

    def times(factor: MLOperand) -> MLOperand:
        floats = b.cast(factor, "float32")
        return digit_product(b, left, lambda x: b.matmul(x, floats), 256 * left.shape[-1])

    high = b.div(right, b.scalar(256, right))
    total = times(b.sub(right, b.times(high, 256)))
    factor = np.float32(scale_of(node, 0) * scale_of(node, 1)) / scale_of(node)
    if not is_wide:
        return stored(node, rescaled(b, total, factor))
    total = b.add(total, b.times(times(high), 256))
    return stored(node, multiplied_coarsely(b, total, *split_factor(factor)))
