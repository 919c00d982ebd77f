"""Kernels of casts and quantization."""

import math
from typing import Any

from webnn_py.graph.data_types import DataType
from webnn_py.graph.nodes import Node
from webnn_py.kernels.base import Width, define
from webnn_py.kernels.primitives import Array, Backend
from webnn_py.operators import conversion as ops


def saturate(xp: Backend, x: Array, target: DataType) -> Array:
    """Truncate float32 or float64 to an integer type, saturating, with NaN as 0."""
    # Unlike the type's maximum, the power of two above it is exact in every float type.
    too_large = x >= float(target.max + 1)
    inside = xp.clip(xp.where(too_large | xp.isnan(x), 0, x), float(target.min), None)
    return xp.where(
        too_large, xp.full((), target.max, target.name), xp.convert(inside, target.name)
    )


def _saturates(node: Node[Any]) -> bool:
    return node.input.type.kind in ("float", "complex") and node.output.type.is_integer


@define(ops.Cast, Width.SINGLE, when=_saturates)
def cast_to_integer(xp: Backend, node: Node[ops.Cast], x: Array) -> Array:
    x = x.real
    if node.op.convention == "tflite":
        x = xp.where(xp.isnan(x), math.inf, x)
    return saturate(xp, x, node.output.type)


@define(ops.Cast, Width.STORED)
def cast(xp: Backend, node: Node[ops.Cast], x: Array) -> Array:
    source, target = node.input.data_type, node.output.type
    if source == target.name:
        return x
    if source == "complex64":
        x = x.real
    if target.kind == "bool":
        return x != 0
    if target.kind == "complex" or (target.is_float and node.op.convention == "tflite"):
        return xp.convert(xp.convert(x, "float32", source), target.name)
    if target.name == "bfloat16" and source in ("int64", "uint64"):
        # The libraries go through float64. Keep a trace of the bits that it would round away.
        is_long = (x >> 53 != 0) & (x >> 53 != -1)
        x = xp.where(is_long & (x & 0x7FF != 0), (x >> 11 << 11) | 0x800, x)
    return xp.convert(x, target.name, source)


def in_blocks(x: Array, *parameters: Array) -> list[Array]:
    shape, parameter_shape = ops.blocks_as_axes(x.shape, parameters[0].shape)
    return [x.reshape(shape), *(parameter.reshape(parameter_shape) for parameter in parameters)]


def _webnn_steps(xp: Backend, node: object, x: Array, scale: Array) -> Array:
    # Which side of a tie a value falls on is decided by the float32 quotient, on every device.
    return xp.rint(xp.convert(x / scale, "float32"))


def _tflite_steps(xp: Backend, node: object, x: Array, scale: Array) -> Array:
    quotient = xp.convert(x / scale, "float32")
    # Adding a half would round 0.49999997 up.
    whole = xp.floor(xp.abs(quotient))
    magnitude = xp.where(xp.abs(quotient) - whole >= 0.5, whole + 1, whole)
    return xp.where(quotient < 0, -magnitude, magnitude)


def _shlo_steps(xp: Backend, node: Node[Any], x: Array, scale: Array) -> Array:
    def expressed(y: Array) -> Array:
        return xp.convert(xp.convert(y, node.input.data_type), "float32")

    product = expressed(x * expressed(1 / scale))
    nudged = expressed(xp.where(x > 0, product + 0.5, product - 0.5))
    steps = xp.where(nudged < 0, xp.ceil(nudged), xp.floor(nudged))
    return xp.clip(steps, float(node.output.type.min), float(node.output.type.max))


_STEPS = {"webnn": _webnn_steps, "tflite": _tflite_steps, "shlo": _shlo_steps}


@define(ops.QuantizeLinear, Width.SINGLE)
def quantize_linear(
    xp: Backend, node: Node[ops.QuantizeLinear], x: Array, scale: Array, zero_point: Array
) -> Array:
    x, scale, zero_point = in_blocks(x, scale, zero_point)
    target = node.output.type
    steps = _STEPS[node.op.convention](xp, node, x, scale)
    steps = xp.where(xp.isnan(steps), 0, steps)
    if target.bits < 32:
        shifted = steps + xp.convert(zero_point, "float32")
    else:
        steps = xp.convert(xp.clip(steps, -(2.0**33), 2.0**33), "int64")
        if node.op.convention == "shlo":
            steps = xp.clip(steps, target.min, target.max)
        shifted = steps + xp.convert(zero_point, "int64")
    return xp.clip(shifted, target.min, target.max).reshape(node.output.shape)


@define(ops.DequantizeLinear, Width.DOUBLE)
@define(ops.DequantizeLinear, Width.SINGLE, when=lambda node: node.input.type.bits < 32)
def dequantize_linear(
    xp: Backend, node: Node[ops.DequantizeLinear], x: Array, scale: Array, zero_point: Array
) -> Array:
    x, scale, zero_point = in_blocks(x, scale, zero_point)
    exact = "float64" if node.input.type.bits == 32 else "float32"
    steps = xp.convert(x, exact) - xp.convert(zero_point, exact)
    return (steps * scale).reshape(node.output.shape)
