"""TFLite: convolutions, pooling and matrix products."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from ai_edge_litert.schema_py_generated import Padding

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Unsupported
from webnn_py.decompositions.windows import window_options
from webnn_py.errors import DataError
from webnn_py.formats.tflite.fixed_point import accumulated, centred, exact_matmul, is_exact
from webnn_py.formats.tflite.node import TfliteNode, handles
from webnn_py.formats.tflite.reading import UNSCALED
from webnn_py.operators.layouts import Slide


def _slides(
    node: TfliteNode, sizes: Sequence[int], kernel: Sequence[int], dilations: Sequence[int] = (1, 1)
) -> list[Slide]:
    strides = [node.option("strideH"), node.option("strideW")]
    if min(strides) < 1:
        raise DataError(f"the strides {strides} must be at least 1")
    slides = [Slide(*axis) for axis in zip(sizes, kernel, strides, dilations, strict=True)]
    return [slide.same() for slide in slides] if node.option("padding") == Padding.SAME else slides


@handles("CONV_2D", "DEPTHWISE_CONV_2D")
def convolution(node: TfliteNode) -> MLOperand:
    x, weights, is_depthwise = node.stored(0), node.stored(1), node.name != "CONV_2D"
    dilations = [node.option("dilationHFactor"), node.option("dilationWFactor")]
    method = partial(
        node.builder.conv2d,
        groups=x.shape[3] if is_depthwise else x.shape[3] // weights.shape[3],
        input_layout="nhwc",
        filter_layout="ihwo" if is_depthwise else "ohwi",
        **window_options(_slides(node, x.shape[1:3], weights.shape[1:3], dilations)),
    )
    return _convolved(node, method, source=0, bias=2)


@handles("TRANSPOSE_CONV")
def transposed_convolution(node: TfliteNode) -> MLOperand:
    slides = _slides(node, node.integers(0)[1:3], node.shape(1)[1:3])
    return _convolved(node, transposed_method(node, node.stored(2), slides), source=2, bias=3)


def transposed_method(
    node: TfliteNode, x: MLOperand, slides: list[Slide]
) -> Callable[..., MLOperand]:
    """The slides are those of the convolution that leads from the output back to x."""
    extra = []
    for axis, slide in enumerate(slides):
        after = (x.shape[axis + 1] - 1) * slide.stride + slide.span - slide.before - slide.size
        slides[axis] = replace(slide, after=max(after, 0))
        extra.append(max(-after, 0))
    return partial(
        node.builder.conv_transpose2d,
        **window_options(slides),
        output_padding=extra,
        input_layout="nhwc",
        filter_layout="ohwi",
    )


@handles("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D")
def pool(node: TfliteNode) -> MLOperand:
    builder, spans = node.builder, [node.option("filterHeight"), node.option("filterWidth")]
    method = builder.max_pool2d if node.name == "MAX_POOL_2D" else builder.average_pool2d
    options = window_options(_slides(node, node.shape(0)[1:3], spans))
    pooled: Callable[..., MLOperand] = partial(
        method, window_dimensions=spans, layout="nhwc", **options
    )
    if node.name == "L2_POOL_2D":  # The root of the mean square, where WebNN's is of the sum.
        x = node.real(0)
        return node.activated(builder.sqrt(pooled(builder.mul(x, x))))
    if node.quantization(0) is None:
        return node.activated(pooled(node.real(0)))
    # TFLite pools the stored integers, and that decides which way a tie in an average goes.
    y = pooled(builder.dequantized(node.stored(0), UNSCALED))
    y = builder.quantized(y, UNSCALED, node.outputs[0].type_name)
    if node.option("fusedActivationFunction") and (quantization := node.outputs[0].quantization):
        return node.activated(builder.dequantized(y, quantization))
    return y


@handles("FULLY_CONNECTED")
def fully_connected(node: TfliteNode) -> MLOperand:
    if node.option("weightsFormat"):
        raise Unsupported("webnn_py has not written shuffled weights")
    builder, shape, (units, depth) = node.builder, node.shape(0), node.shape(1)

    def flat(x: MLOperand) -> MLOperand:
        return builder.reshaped(x, [math.prod(shape) // depth, depth])

    def product(x: MLOperand, weights: MLOperand, bias: MLOperand | None) -> MLOperand:
        return builder.gemm(flat(x), weights, c=bias, b_transpose=True)

    if node.quantization(0) is None:
        node.make_weights_signed(1)
    if is_exact(node, 0) and node.quantization(1):
        y = accumulated(node, product, 0, 2)
    else:
        y = node.activated(product(node.real(0, flat), node.real(1), node.bias(2, 0, 1)))
    return builder.reshaped(y, [*shape[:-1], units]) if node.option("keepNumDims") else y


@handles("BATCH_MATMUL")
def batch_matmul(node: TfliteNode) -> MLOperand:
    builder, flips = node.builder, (node.option("adjX"), node.option("adjY"))
    left, right = (builder.adjoint if is_flipped else lambda x: x for is_flipped in flips)
    if is_exact(node, 0, 1):
        return exact_matmul(node, left(centred(node, 0)), right(centred(node, 1)))
    return builder.matmul(node.real(0, left), node.real(1, right))


def _convolved(
    node: TfliteNode, product: Callable[..., MLOperand], source: int, bias: int
) -> MLOperand:
    """The stored output of `product(x, weights, bias=bias)`. The weights are input 1.

    As in TFLite's reference kernels, a quantized one is a sum of integers, rounded twice. Rounding
    once instead moves about one value in a thousand by a step, which a deep model magnifies.
    """
    if node.quantization(source) is None:
        node.make_weights_signed(1)
    elif is_exact(node, source) and node.quantization(1):
        return accumulated(node, product, source, bias)
    return node.activated(product(node.real(source), node.real(1), bias=node.bias(bias, source, 1)))
