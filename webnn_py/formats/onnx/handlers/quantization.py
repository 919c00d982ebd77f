"""ONNX: quantizing and dequantizing, by tensor, by axis and by block."""

import math
from collections.abc import Callable, Sequence

import onnx

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Unsupported, along_axis, from_end
from webnn_py.decompositions.products import in_whole_blocks
from webnn_py.formats.onnx.node import OnnxNode, handles
from webnn_py.formats.onnx.tensors import type_name


def shaped(node: OnnxNode, index: int, shape: Sequence[int]) -> MLOperand:
    """An input in another shape. A constant stays one, as devices want of a scale."""
    known = node.known(index)
    if known is None or known.shape == tuple(shape):
        return node.builder.reshaped(node.input(index), shape)
    return node.operand(known.reshape(shape))


def zero_point(node: OnnxNode, index: int, shape: Sequence[int], data_type: str) -> MLOperand:
    if node.has(index):
        return shaped(node, index, shape)
    return node.builder.constant(0, shape, data_type)


def _linear(
    node: OnnxNode,
    convert: Callable[[MLOperand, MLOperand, MLOperand], MLOperand],
    x: MLOperand,
    float_type: str,
    integer_type: str,
) -> MLOperand:
    axis, block_size = node.attribute("axis", 1), node.attribute("block_size", 0)
    rank, count = len(x.shape), math.prod(node.shape(1))
    is_blocked = block_size > 0 and count > 1
    shape = node.shape(1) if is_blocked else along_axis(count, axis, rank)
    scale = node.builder.converted(shaped(node, 1, shape), float_type)
    operands = x, scale, zero_point(node, 2, shape, integer_type)
    if is_blocked:
        return in_whole_blocks(node.builder, convert, operands, from_end(axis, rank), block_size)
    if count > 1 and count != x.shape[axis]:
        raise Unsupported(f"it has {count} scales for an axis of size {x.shape[axis]}")
    return convert(*operands)


def _output_type(node: OnnxNode, default: str) -> str:
    element_type = node.attribute("output_dtype", 0)
    return node.builder.carrier(type_name(element_type) if element_type else default)


@handles("QuantizeLinear", "com.microsoft.QuantizeLinear")
def quantize_linear(node: OnnxNode) -> MLOperand:
    node.ignore("saturate")  # It concerns float8 only.
    node.only("precision", 0, onnx.TensorProto.FLOAT)
    x = node.input(0)
    if x.data_type != node.onnx_type(1):
        x = node.builder.converted(x, "float32")
    return _linear(node, node.builder.quantize_linear, x, x.data_type, _output_type(node, "uint8"))


@handles("DequantizeLinear", "com.microsoft.DequantizeLinear")
def dequantize_linear(node: OnnxNode) -> MLOperand:
    x, output_type = node.input(0), _output_type(node, node.onnx_type(1))
    float_type = output_type if output_type == node.onnx_type(1) else "float32"
    result = _linear(node, node.builder.dequantize_linear, x, float_type, x.data_type)
    return node.builder.converted(result, output_type)


def dynamically_quantized(node: OnnxNode) -> list[MLOperand]:
    builder, x = node.builder, node.input(0)
    low = builder.clamp(builder.reduce_min(x), max_value=0)
    span = builder.sub(builder.relu(builder.reduce_max(x)), low)
    # ONNX leaves the scale of an input of zeros open. ONNX Runtime gives 1.
    scale = builder.where(
        builder.is_zero(span), builder.scalar(1, x), builder.div(span, builder.scalar(255, x))
    )
    zero = builder.quantize_linear(builder.neg(low), scale, builder.constant(0, data_type="uint8"))
    ones = [1] * len(x.shape)
    y = builder.quantize_linear(x, builder.reshaped(scale, ones), builder.reshaped(zero, ones))
    return [y, scale, zero]


handles("DynamicQuantizeLinear")(dynamically_quantized)


def _packed_zero_points(node: OnnxNode, index: int, shape: Sequence[int], bits: int) -> MLOperand:
    """Each row starts on a new byte."""
    return node.operand(node.unpacked(index, bits).reshape(*shape[:-1], -1)[..., : shape[-1]])


@handles("com.microsoft.MatMulNBits")
def matmul_n_bits(node: OnnxNode) -> MLOperand:
    node.ignore("accuracy_level")  # It permits a coarser product, and never demands one.
    node.only("weight_prepacked", 0)
    builder, a, bits = node.builder, node.input(0), node.only("bits", 4, 8)
    inner, columns, block_size = (node.attribute(name) for name in ("K", "N", "block_size"))
    if a.shape[-1] != inner:
        raise Unsupported(f"K is {inner}, but its input 0 has shape {list(a.shape)}")
    blocks, rows = math.ceil(inner / block_size), math.prod(a.shape[:-1])
    weights = node.operand(node.unpacked(1, bits).reshape(columns, blocks * block_size))
    scale = shaped(node, 2, [columns, blocks])
    middle = 1 << (bits - 1)
    is_packed = node.has(3) and node.onnx_type(3) == "uint8"
    if is_packed:
        zero = _packed_zero_points(node, 3, scale.shape, bits)
    else:
        zero = builder.constant(middle, scale.shape, weights.data_type)
    # Zeros in `a` cancel the filling of a short last block.
    flat = builder.lengthened(builder.reshaped(a, [rows, inner]), 1, blocks * block_size)
    addend = node.optional(5)
    if node.has(3) and not is_packed:
        # WebNN's zero points are integers. The rest is one offset a block, times the block's sum.
        rest = builder.sub(builder.scalar(middle, a), shaped(node, 3, scale.shape))
        sums = builder.reduce_sum(builder.reshape(flat, [rows, blocks, block_size]), axes=[2])
        addend = builder.gemm(sums, builder.mul(rest, scale), c=addend, b_transpose=True)
    real_weights = builder.dequantize_linear(weights, scale, zero)
    product = builder.gemm(flat, real_weights, c=addend, b_transpose=True)
    return builder.reshaped(product, [*a.shape[:-1], columns])


def _quantized_table(node: OnnxNode) -> tuple[MLOperand, MLOperand, MLOperand]:
    bits, scale = node.only("bits", 4, 8), node.input(2)
    if node.onnx_type(0) != "uint8":
        data = node.input(0)
        return data, scale, zero_point(node, 3, scale.shape, data.data_type)
    data = node.operand(node.unpacked(0, bits))
    if node.has(3):
        return data, scale, _packed_zero_points(node, 3, scale.shape, bits)
    return data, scale, node.builder.constant(1 << (bits - 1), scale.shape, data.data_type)


@handles("com.microsoft.GatherBlockQuantized")
def gather_block_quantized(node: OnnxNode) -> MLOperand:
    builder, table, indices = node.builder, _quantized_table(node), node.input(1)
    shape, block_size = table[0].shape, node.attribute("block_size", 128)
    axis = from_end(node.attribute("gather_axis", 0), len(shape))
    block_axis = from_end(node.attribute("quantize_axis", 1), len(shape))
    flat = builder.reshaped(indices, [math.prod(indices.shape)])
    if axis == block_axis:
        real = in_whole_blocks(builder, builder.dequantize_linear, table, axis, block_size)
        rows = builder.gather(real, flat, axis=axis)
    else:
        # Gathering first spares turning the whole table into floats.
        picked = [builder.gather(part, flat, axis=axis) for part in table]
        rows = in_whole_blocks(builder, builder.dequantize_linear, picked, block_axis, block_size)
    # An index out of range gives zeros, where WebNN clamps.
    inside = builder.logical_and(
        builder.greater_or_equal(flat, builder.scalar(-shape[axis], flat)),
        builder.lesser(flat, builder.scalar(shape[axis], flat)),
    )
    inside = builder.reshaped(inside, along_axis(flat.shape[0], axis, len(shape)))
    rows = builder.where(inside, rows, builder.scalar(0, rows))
    return builder.reshaped(rows, [*shape[:axis], *indices.shape, *shape[axis + 1 :]])
