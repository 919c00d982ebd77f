"""Kernels of casts and quantization."""

from typing import Any

from webnn_py.backends.base import Array, Backend
from webnn_py.graph.data_types import DataType
from webnn_py.graph.nodes import Node
from webnn_py.kernels.base import KernelTable, Width
from webnn_py.operators import conversion as ops

KERNELS = KernelTable()


def saturate(xp: Backend, x: Array, target: DataType) -> Array:
    """Truncate float32 or float64 to an integer type, saturating, with NaN as 0."""
    # Unlike the type's maximum, the power of two above it is exact in every float type.
    too_large = x >= float(target.max + 1)
    inside = xp.clip(xp.where(too_large | xp.isnan(x), 0, x), float(target.min), None)
    return xp.where(
        too_large, xp.full((), target.max, target.name), xp.convert(inside, target.name)
    )


def _float_to_integer(node: Node[Any]) -> bool:
    return node.input.type.is_float and not node.output.type.is_float


@KERNELS.define(ops.Cast, Width.SINGLE, when=_float_to_integer)
def cast_to_integer(xp: Backend, node: Node[ops.Cast], x: Array) -> Array:
    return saturate(xp, x, node.output.type)


@KERNELS.define(ops.Cast, Width.STORED)
def cast(xp: Backend, node: Node[ops.Cast], x: Array) -> Array:
    return xp.convert(x, node.op.data_type, source=node.input.data_type)


def in_blocks(x: Array, *parameters: Array) -> list[Array]:
    """Reshape a tensor and its blockwise parameters so that ordinary broadcasting pairs them."""
    shape: list[int] = []
    parameter_shape: list[int] = []
    for size, blocks in zip(x.shape, parameters[0].shape, strict=True):
        shape += [size] if blocks in (1, size) else [blocks, size // blocks]
        parameter_shape += [blocks] if blocks in (1, size) else [blocks, 1]
    return [x.reshape(shape), *(parameter.reshape(parameter_shape) for parameter in parameters)]


@KERNELS.define(ops.QuantizeLinear, Width.SINGLE)
def quantize_linear(
    xp: Backend, node: Node[ops.QuantizeLinear], x: Array, scale: Array, zero_point: Array
) -> Array:
    x, scale, zero_point = in_blocks(x, scale, zero_point)
    target = node.output.type
    # Which side of a tie a value falls on is decided by the float32 quotient, on every device.
    steps = xp.rint(xp.convert(x / scale, "float32"))
    steps = xp.where(xp.isnan(steps), 0, steps)
    if target.bits < 32:
        shifted = steps + xp.convert(zero_point, "float32")
    else:
        steps = xp.convert(xp.clip(steps, -(2.0**33), 2.0**33), "int64")
        shifted = steps + xp.convert(zero_point, "int64")
    return xp.clip(shifted, target.min, target.max).reshape(node.output.shape)


@KERNELS.define(ops.DequantizeLinear, Width.SINGLE, when=lambda node: node.input.type.bits < 32)
def dequantize_linear(
    xp: Backend, node: Node[ops.DequantizeLinear], x: Array, scale: Array, zero_point: Array
) -> Array:
    x, scale, zero_point = in_blocks(x, scale, zero_point)
    exact = "float64" if node.input.type.bits == 32 else "float32"
    steps = xp.convert(x, exact) - xp.convert(zero_point, exact)
    return (steps * scale).reshape(node.output.shape)


KERNELS.define(ops.DequantizeLinear, Width.DOUBLE)(dequantize_linear)
