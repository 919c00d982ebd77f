"""ONNX: products and convolutions of quantized tensors. WebNN multiplies floats only."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.formats.building import LabellingBuilder, Unsupported
from webnn_py.formats.onnx.handlers.convolution import convolve
from webnn_py.formats.onnx.handlers.matrices import matrix_product
from webnn_py.formats.onnx.handlers.quantization import along_axis, section, shaped, zero_point
from webnn_py.formats.onnx.node import Handlers, OnnxNode

HANDLERS = Handlers()

# float32 holds every integer up to this one.
# A long sum becomes many nodes, and a large window many masks.
_MAX_TERMS, _MAX_WINDOW = 2**20, 2**14
_MAX_EXACT = 1 << 24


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


def _exact_terms(node: OnnxNode, needed: int) -> int:
    """How many products float32 can add up, in any order, without rounding."""
    if needed > _MAX_TERMS:
        raise Unsupported(f"a sum may have up to {_MAX_TERMS} terms, not {needed}")
    return _MAX_EXACT // (_reach(node, 0) * _reach(node, 1))


def _integer_sum(builder: LabellingBuilder, parts: Iterable[MLOperand]) -> MLOperand:
    return reduce(builder.add, (builder.cast(part, "int32") for part in parts))


@HANDLERS.add("MatMulInteger")
def matmul_integer(node: OnnxNode) -> MLOperand:
    builder, a, b = node.builder, _centred(node, 0, -2), _centred(node, 1, -1)
    terms, b_axis = _exact_terms(node, a.shape[-1]), max(len(b.shape) - 2, 0)
    if a.shape[-1] != b.shape[b_axis]:
        raise Unsupported(f"the shapes {list(a.shape)} and {list(b.shape)} cannot be multiplied")
    parts = (
        matrix_product(
            builder,
            section(builder, a, -1, start, terms),
            section(builder, b, b_axis, start, terms),
        )
        for start in range(0, a.shape[-1], terms)
    )
    return _integer_sum(builder, parts)


def _few_taps(builder: LabellingBuilder, weights: MLOperand, terms: int) -> Iterator[MLOperand]:
    """Filters that add up to `weights`, each zero at all but `terms` places of its window."""
    window = weights.shape[2:]
    if math.prod(window) <= terms:
        yield weights
        return
    if math.prod(window) > _MAX_WINDOW:
        raise Unsupported(f"a window may have up to {_MAX_WINDOW} places, not {list(window)}")
    part_of_tap = np.arange(math.prod(window)).reshape(window) // terms
    for part in np.unique(part_of_tap):
        yield builder.mul(weights, builder.constant((part_of_tap == part).astype(np.float32)))


@HANDLERS.add("ConvInteger")
def conv_integer(node: OnnxNode) -> MLOperand:
    builder, x, weights = node.builder, _centred(node, 0, 1), _centred(node, 1, 0)
    terms = _exact_terms(node, math.prod(weights.shape[1:]))
    groups, channels = node.attribute("group", 1), weights.shape[1]
    step = max(terms // math.prod(weights.shape[2:]), 1)

    def some_channels(start: int) -> MLOperand:
        if step >= channels:
            return x
        batch, _, *space = x.shape
        part = section(
            builder, builder.reshaped(x, [batch * groups, channels, *space]), 1, start, step
        )
        return builder.reshaped(part, [batch, groups * part.shape[1], *space])

    parts = (
        convolve(node, some_channels(start), taps, None)
        for start in range(0, channels, step)
        for taps in _few_taps(builder, section(builder, weights, 1, start, step), terms)
    )
    return _integer_sum(builder, parts)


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


@HANDLERS.add("QLinearMatMul")
def qlinear_matmul(node: OnnxNode) -> MLOperand:
    product = matrix_product(node.builder, _real(node, 0, -2), _real(node, 3, -1))
    return _requantized(node, product, -2)


@HANDLERS.add("QLinearConv")
def qlinear_conv(node: OnnxNode) -> MLOperand:
    builder, bias = node.builder, node.optional(8)
    if bias is not None:
        scale = builder.mul(shaped(node, 1, [1]), shaped(node, 4, [math.prod(node.shape(4))]))
        bias = builder.dequantize_linear(bias, scale, builder.constant(0, scale.shape, "int32"))
    return _requantized(node, convolve(node, _real(node, 0, 1), _real(node, 3, 0), bias), 1)
