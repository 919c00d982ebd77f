"""ONNX: operators on quantized tensors, with those of ONNX Runtime's QOperator format."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Unsupported, along_axis, from_end
from webnn_py.decompositions.products import exact_convolution, exact_matmul, matrix_product
from webnn_py.formats.onnx.handlers.matrices import scaled_product
from webnn_py.formats.onnx.handlers.quantization import dynamically_quantized, shaped, zero_point
from webnn_py.formats.onnx.handlers.windows import averaged, convolve
from webnn_py.formats.onnx.node import OnnxNode, handles


def _parameter_shape(node: OnnxNode, index: int, axis: int, rank: int) -> Sequence[int]:
    """A vector runs along the axis; a parameter of higher rank is already laid out."""
    shape = node.shape(index) if node.has(index) else ()
    if len(shape) > 1:
        return (1,) * (rank - len(shape)) + shape
    return along_axis(math.prod(shape), axis, rank)


def _centred(node: OnnxNode, index: int, axis: int, zero: int) -> MLOperand:
    """Input 0 or 1 less its zero point, which is input `zero`, as float32."""
    x = node.input(index)
    if x.data_type not in ("int8", "uint8"):
        raise Unsupported(f"its input {index} must be int8 or uint8, not {x.data_type}")
    shape = _parameter_shape(node, zero, axis, len(x.shape))
    one = node.builder.constant(1, shape, "float32")
    return node.builder.dequantize_linear(x, one, zero_point(node, zero, shape, x.data_type))


def _reach(node: OnnxNode, index: int, zero: int) -> int:
    """A bound on the magnitude of `_centred`."""
    values, limits = node.known(index), np.iinfo(node.onnx_type(index))
    zeros = node.known(zero) if node.has(zero) else np.zeros(1)
    (low, high), (low_zero, high_zero) = (
        (limits.min, limits.max) if x is None else (int(x.min()), int(x.max()))
        for x in (values, zeros)
    )
    return max(high - low_zero, high_zero - low, 1)


@handles("MatMulInteger")
def matmul_integer(node: OnnxNode) -> MLOperand:
    a, b = _centred(node, 0, -2, 2), _centred(node, 1, -1, 3)
    return exact_matmul(node.builder, a, b, _reach(node, 0, 2) * _reach(node, 1, 3))


@handles("ConvInteger")
def conv_integer(node: OnnxNode) -> MLOperand:
    x, weights = _centred(node, 0, 1, 2), _centred(node, 1, 0, 3)
    groups, largest = node.attribute("group", 1), _reach(node, 0, 2) * _reach(node, 1, 3)
    return exact_convolution(node.builder, x, weights, groups, largest, partial(convolve, node))


def _parameters(
    node: OnnxNode, index: int, axis: int, rank: int, data_type: str
) -> tuple[MLOperand, MLOperand]:
    """The scale at that index, as float32, and the zero point after it, which may be absent."""
    shapes = [_parameter_shape(node, i, axis, rank) for i in (index, index + 1)]
    pair = shaped(node, index, shapes[0]), zero_point(node, index + 1, shapes[1], data_type)
    shape = np.broadcast_shapes(*shapes)
    scale, zero = (x if x.shape == shape else node.builder.expand(x, shape) for x in pair)
    return node.builder.converted(scale, "float32"), zero


def _real(node: OnnxNode, index: int, axis: int = 0) -> MLOperand:
    x = node.input(index)
    scale, zero = _parameters(node, index + 1, axis, len(x.shape), x.data_type)
    return node.builder.dequantize_linear(x, scale, zero)


def _requantized(node: OnnxNode, y: MLOperand, axis: int = 0, index: int = 6) -> MLOperand:
    data_type = node.onnx_type({"QLinearWhere": 1, "QLinearConcat": 2}.get(node.op_type, 0))
    return node.builder.quantize_linear(y, *_parameters(node, index, axis, len(y.shape), data_type))


def _channels_first(
    node: OnnxNode, x: MLOperand, run: Callable[[MLOperand], MLOperand]
) -> MLOperand:
    if not node.attribute("channels_last", 0):
        return run(x)
    b, last = node.builder, len(x.shape) - 1
    y = run(b.transposed(x, [0, last, *range(1, last)]))
    return b.transposed(y, [0, *range(2, last + 1), 1])


@handles("QLinearMatMul")
def qlinear_matmul(node: OnnxNode) -> MLOperand:
    product = matrix_product(node.builder, _real(node, 0, -2), _real(node, 3, -1))
    return _requantized(node, product, -2)


@handles("QLinearConv", "com.microsoft.QLinearConv")
def qlinear_conv(node: OnnxNode) -> MLOperand:
    builder, bias = node.builder, node.optional(8)
    if bias is not None:
        scale = builder.mul(shaped(node, 1, [1]), shaped(node, 4, [math.prod(node.shape(4))]))
        bias = builder.dequantize_linear(bias, scale, builder.constant(0, scale.shape, "int32"))
    weights = _real(node, 3, 0)
    y = _channels_first(node, _real(node, 0, 1), lambda x: convolve(node, x, weights, bias))
    return _requantized(node, y, 1)


@handles("com.microsoft.QGemm")
def quantized_gemm(node: OnnxNode) -> MLOperand:
    b, bias = node.builder, node.optional(6)
    if bias is not None:
        unit = b.mul(shaped(node, 1, [1]), shaped(node, 4, [math.prod(node.shape(4))]))
        bias = b.mul(b.cast(bias, "float32"), b.times(unit, node.attribute("alpha", 1.0)))
    weights = _real(node, 3, 0 if node.attribute("transB", 0) else 1)
    y = scaled_product(node, _real(node, 0), weights, bias)
    return _requantized(node, y, index=7) if node.has(7) else y


@handles("com.microsoft.QLinearAdd", "com.microsoft.QLinearMul")
def quantized_arithmetic(node: OnnxNode) -> MLOperand:
    combine = node.builder.add if node.op_type == "QLinearAdd" else node.builder.mul
    return _requantized(node, combine(_real(node, 0), _real(node, 3)))


@handles("com.microsoft.QLinearSigmoid")
def quantized_sigmoid(node: OnnxNode) -> MLOperand:
    return _requantized(node, node.builder.sigmoid(_real(node, 0)), index=3)


@handles("com.microsoft.QLinearLeakyRelu")
def quantized_leaky_relu(node: OnnxNode) -> MLOperand:
    y = node.builder.leaky_relu(_real(node, 0), **node.stated("alpha"))
    return _requantized(node, y, index=3)


@handles("com.microsoft.QLinearSoftmax")
def quantized_softmax(node: OnnxNode) -> MLOperand:
    b, x = node.builder, _real(node, 0)
    axis = node.axis(-1)
    is_old = node.attribute("opset") < 13  # Those took all the later axes together.
    rows = b.reshaped(x, (*x.shape[:axis], math.prod(x.shape[axis:]))) if is_old else x
    return _requantized(node, b.reshaped(b.softmax(rows, axis), x.shape), index=3)


@handles("com.microsoft.QLinearAveragePool", "com.microsoft.QLinearGlobalAveragePool")
def quantized_average_pool(node: OnnxNode) -> MLOperand:
    y = _channels_first(node, _real(node, 0), partial(averaged, node))
    return _requantized(node, y, index=3)


@handles("com.microsoft.QLinearConcat")
def quantized_concat(node: OnnxNode) -> MLOperand:
    parts = [_real(node, index) for index in range(2, node.input_count, 3)]
    y = node.builder.concat(parts, from_end(node.attribute("axis"), len(parts[0].shape)))
    return _requantized(node, y, index=0)


@handles("com.microsoft.QLinearWhere")
def quantized_where(node: OnnxNode) -> MLOperand:
    y = node.builder.where(node.input(0), _real(node, 1), _real(node, 4))
    return _requantized(node, y, index=7)


def _real_product(node: OnnxNode, a: MLOperand, unit: MLOperand, reach: int, at: int) -> MLOperand:
    """Of `a`, which is centred, and input 1, whose scale is at `at`."""
    b, zero = node.builder, 3 if at == 2 else 5
    total = exact_matmul(b, a, _centred(node, 1, -1, zero), reach * _reach(node, 1, zero))
    y = b.mul(b.cast(total, "float32"), b.mul(b.widened(unit), b.widened(node.input(at))))
    return b.plus(b.converted(y, node.onnx_type(at)), node.optional(zero + 1))


@handles("com.microsoft.MatMulIntegerToFloat")
def integers_to_float(node: OnnxNode) -> MLOperand:
    return _real_product(node, _centred(node, 0, -2, 4), node.input(2), _reach(node, 0, 4), 3)


@handles("com.microsoft.DynamicQuantizeMatMul")
def dynamic_product(node: OnnxNode) -> MLOperand:
    b, (q, scale, zero) = node.builder, dynamically_quantized(node)
    return _real_product(node, b.sub(b.cast(q, "float32"), b.cast(zero, "float32")), scale, 255, 2)
