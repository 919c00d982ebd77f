"""ONNX: matrix products, of floats and of quantized tensors. WebNN multiplies floats only."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.formats.onnx.handlers.quantization import shaped, zero_point
from webnn_py.formats.onnx.handlers.windows import convolve
from webnn_py.formats.onnx.node import OnnxNode, handles
from webnn_py.operators.base import FLOATS
from webnn_py.transforms.composer import Unsupported, along_axis
from webnn_py.transforms.einsum import einsum
from webnn_py.transforms.narrowing import type_holding
from webnn_py.transforms.products import exact_convolution, exact_matmul, matrix_product


@handles("MatMul")
def matmul(node: OnnxNode) -> MLOperand:
    return matrix_product(node.builder, node.input(0), node.input(1))


@handles("Einsum")
def sum_of_products(node: OnnxNode) -> MLOperand:
    return einsum(node.builder, node.attribute("equation"), node.inputs())


@handles("Gemm")
def gemm(node: OnnxNode) -> MLOperand:
    builder, a, b = node.builder, node.input(0), node.input(1)
    alpha, beta = node.attribute("alpha", 1.0), node.attribute("beta", 1.0)
    a_transpose, b_transpose = bool(node.attribute("transA", 0)), bool(node.attribute("transB", 0))
    # With a beta of 0, not even a NaN in C reaches the result.
    node.ignore(2)
    c = node.optional(2) if beta else None
    data_type = type_holding(a, alpha, beta)
    a, b = builder.converted(a, data_type), builder.converted(b, data_type)
    c = None if c is None else builder.converted(c, data_type)
    if data_type in FLOATS and (len(a.shape) == 2 or node.opset < 29):
        y = builder.gemm(
            a, b, c=c, alpha=alpha, beta=beta, a_transpose=a_transpose, b_transpose=b_transpose
        )
        return builder.converted(y, node.onnx_type(0))
    if data_type not in FLOATS and not (alpha.is_integer() and beta.is_integer()):
        raise Unsupported("for integers, alpha and beta must be whole numbers")
    if a_transpose and len(a.shape) > 1:
        a = builder.adjoint(a)
    # A product beyond float16's range may come back into it once scaled.
    a, b = builder.widened(a), builder.widened(builder.transpose(b) if b_transpose else b)
    y = builder.times(matrix_product(builder, a, b), alpha)
    if c is not None:
        y = builder.add(y, builder.expand(builder.times(builder.widened(c), beta), y.shape))
    return builder.converted(y, node.input(0).data_type)


def _parameter_shape(node: OnnxNode, index: int, axis: int, rank: int) -> Sequence[int]:
    """A vector runs along the axis; a parameter of higher rank is already laid out."""
    shape = node.shape(index) if node.has(index) else ()
    if len(shape) > 1:
        return (1,) * (rank - len(shape)) + shape
    return along_axis(math.prod(shape), axis, rank)


def _centred(node: OnnxNode, index: int, axis: int) -> MLOperand:
    """Input 0 or 1 less its zero point, as float32."""
    x = node.input(index)
    if x.data_type not in ("int8", "uint8"):
        raise Unsupported(f"its input {index} must be int8 or uint8, not {x.data_type}")
    shape = _parameter_shape(node, index + 2, axis, len(x.shape))
    one = node.builder.constant(1, shape, "float32")
    return node.builder.dequantize_linear(x, one, zero_point(node, index + 2, shape, x.data_type))


def _reach(node: OnnxNode, index: int) -> int:
    """A bound on the magnitude of `_centred`."""
    values, limits = node.known(index), np.iinfo(node.onnx_type(index))
    zeros = node.known(index + 2) if node.has(index + 2) else np.zeros(1)
    (low, high), (low_zero, high_zero) = (
        (limits.min, limits.max) if x is None else (int(x.min()), int(x.max()))
        for x in (values, zeros)
    )
    return max(high - low_zero, high_zero - low, 1)


@handles("MatMulInteger")
def matmul_integer(node: OnnxNode) -> MLOperand:
    a, b = _centred(node, 0, -2), _centred(node, 1, -1)
    return exact_matmul(node.builder, a, b, _reach(node, 0) * _reach(node, 1))


@handles("ConvInteger")
def conv_integer(node: OnnxNode) -> MLOperand:
    x, weights = _centred(node, 0, 1), _centred(node, 1, 0)
    groups, largest = node.attribute("group", 1), _reach(node, 0) * _reach(node, 1)
    return exact_convolution(node.builder, x, weights, groups, largest, partial(convolve, node))


def _parameters(node: OnnxNode, index: int, axis: int, rank: int) -> tuple[MLOperand, MLOperand]:
    """The scale at that index, as float32, and the zero point after it."""
    shapes = [_parameter_shape(node, i, axis, rank) for i in (index, index + 1)]
    pair = shaped(node, index, shapes[0]), shaped(node, index + 1, shapes[1])
    shape = np.broadcast_shapes(*shapes)
    scale, zero = (x if x.shape == shape else node.builder.expand(x, shape) for x in pair)
    return node.builder.converted(scale, "float32"), zero


def _real(node: OnnxNode, index: int, axis: int) -> MLOperand:
    x = node.input(index)
    return node.builder.dequantize_linear(x, *_parameters(node, index + 1, axis, len(x.shape)))


def _requantized(node: OnnxNode, y: MLOperand, axis: int) -> MLOperand:
    return node.builder.quantize_linear(y, *_parameters(node, 6, axis, len(y.shape)))


@handles("QLinearMatMul")
def qlinear_matmul(node: OnnxNode) -> MLOperand:
    product = matrix_product(node.builder, _real(node, 0, -2), _real(node, 3, -1))
    return _requantized(node, product, -2)


@handles("QLinearConv")
def qlinear_conv(node: OnnxNode) -> MLOperand:
    builder, bias = node.builder, node.optional(8)
    if bias is not None:
        scale = builder.mul(shaped(node, 1, [1]), shaped(node, 4, [math.prod(node.shape(4))]))
        bias = builder.dequantize_linear(bias, scale, builder.constant(0, scale.shape, "int32"))
    return _requantized(node, convolve(node, _real(node, 0, 1), _real(node, 3, 0), bias), 1)
