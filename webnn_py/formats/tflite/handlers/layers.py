"""TFLite: convolutions, pooling and matrix products."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ai_edge_litert.schema_py_generated import Padding

from webnn_py.builder import MLOperand
from webnn_py.errors import DataError
from webnn_py.formats.building import Unsupported
from webnn_py.formats.tflite.accumulating import convolved
from webnn_py.formats.tflite.node import TfliteNode, handles
from webnn_py.formats.tflite.reading import UNSCALED


def _window(node: TfliteNode, sizes: Sequence[int], spans: Sequence[int]) -> dict[str, Any]:
    """The strides and padding of a window that slides over an image."""
    strides, padding = [node.option("strideH"), node.option("strideW")], []
    if min(strides) < 1:
        raise DataError(f"the strides {strides} must be at least 1")
    for size, span, stride in zip(sizes, spans, strides, strict=True):
        is_same = node.option("padding") == Padding.SAME
        total = max((size - 1) // stride * stride + span - size, 0) if is_same else 0
        padding += [total // 2, total - total // 2]
    return {"strides": strides, "padding": padding}


@handles("CONV_2D", "DEPTHWISE_CONV_2D")
def convolution(node: TfliteNode) -> MLOperand:
    x, weights, is_depthwise = node.stored(0), node.stored(1), node.name != "CONV_2D"
    dilations = [node.option("dilationHFactor"), node.option("dilationWFactor")]
    spans = [(size - 1) * d + 1 for size, d in zip(weights.shape[1:3], dilations, strict=True)]
    method: Callable[..., MLOperand] = partial(
        node.builder.conv2d,
        dilations=dilations,
        groups=x.shape[3] if is_depthwise else x.shape[3] // weights.shape[3],
        input_layout="nhwc",
        filter_layout="ihwo" if is_depthwise else "ohwi",
        **_window(node, x.shape[1:3], spans),
    )
    return convolved(node, lambda a, b, bias: method(a, b, bias=bias), source=0, bias=2)


@handles("TRANSPOSE_CONV")
def transposed_convolution(node: TfliteNode) -> MLOperand:
    sizes, weights, x = node.integers(0)[1:3], node.stored(1), node.stored(2)
    window = _window(node, sizes, weights.shape[1:3])
    padding, extra = [], []
    for axis, stride in enumerate(window["strides"]):
        before = window["padding"][2 * axis]
        after = (x.shape[axis + 1] - 1) * stride + weights.shape[axis + 1] - before - sizes[axis]
        padding += [before, max(after, 0)]
        extra.append(max(-after, 0))
    method = partial(
        node.builder.conv_transpose2d,
        padding=padding,
        strides=window["strides"],
        output_padding=extra,
        input_layout="nhwc",
        filter_layout="ohwi",
    )
    return convolved(node, lambda a, b, bias: method(a, b, bias=bias), source=2, bias=3)


@handles("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D")
def pool(node: TfliteNode) -> MLOperand:
    builder, spans = node.builder, [node.option("filterHeight"), node.option("filterWidth")]
    method = builder.max_pool2d if node.name == "MAX_POOL_2D" else builder.average_pool2d
    options = _window(node, node.shape(0)[1:3], spans)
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
        raise Unsupported("shuffled weights are not imported")
    builder, shape, (units, depth) = node.builder, node.shape(0), node.shape(1)
    rows = node.real(0, lambda x: builder.reshaped(x, [math.prod(shape) // depth, depth]))
    bias = node.bias(2, source=0, weights=1)
    y = node.activated(builder.gemm(rows, node.real(1), c=bias, b_transpose=True))
    return builder.reshaped(y, [*shape[:-1], units]) if node.option("keepNumDims") else y


@handles("BATCH_MATMUL")
def batch_matmul(node: TfliteNode) -> MLOperand:
    def adjoint(x: MLOperand) -> MLOperand:
        *batch, rows, columns = range(len(x.shape))
        return node.builder.transpose(x, permutation=[*batch, columns, rows])

    a, b = (
        node.real(index, adjoint) if node.option(flag) else node.real(index)
        for index, flag in enumerate(["adjX", "adjY"])
    )
    return node.builder.matmul(a, b)
