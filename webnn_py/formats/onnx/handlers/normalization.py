"""ONNX: normalization, with ONNX Runtime's fused forms."""

import math
from collections.abc import Sequence
from functools import reduce

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Unsupported, from_end
from webnn_py.decompositions.narrowing import type_holding
from webnn_py.decompositions.normalization import (
    affine,
    mean_square_nearby,
    moments,
    normalized_in_groups,
    root_mean_square,
)
from webnn_py.formats.onnx.node import OnnxNode, OnnxResult, handles

# An epsilon this close moves a float16 result by two steps at the most. It admits the usual 1e-5.
_EPSILON_SLACK = 2.0**-9


def _prepared(
    node: OnnxNode, x: MLOperand, *parameters: int, epsilon: float = 1e-5
) -> tuple[MLOperand, float]:
    """Epsilon, and x in a type that holds both it and the inputs with the given indices."""
    node.only("stash_type", 1, 0, 10)
    epsilon = node.attribute("epsilon", epsilon)
    is_mixed = any(node.has(i) and node.onnx_type(i) == "float32" for i in parameters)
    data_type = "float32" if is_mixed else type_holding(x, epsilon, within=_EPSILON_SLACK)
    return node.builder.converted(x, data_type), epsilon


def _parameter(node: OnnxNode, index: int, x: MLOperand) -> MLOperand | None:
    return node.builder.converted(node.input(index), x.data_type) if node.has(index) else None


@handles("BatchNormalization")
def batch_normalization(node: OnnxNode) -> list[MLOperand]:
    builder, source = node.builder, node.input(0)
    node.only("spatial", 1)
    momentum, is_training = node.attribute("momentum", 0.9), node.attribute("training_mode", 0)
    if node.opset < 14 and node.output_count > 1:
        raise Unsupported("training mode is supported from opset 14")
    x = builder.with_axis(source, 1) if len(source.shape) == 1 else source
    x, epsilon = _prepared(node, builder.widened(x) if is_training else x, 1, 2, 3, 4)
    mean, variance = (builder.converted(node.input(i), x.data_type) for i in (3, 4))
    running = []
    if is_training:
        before = mean, variance
        mean, variance = moments(builder, x, [0, *range(2, len(x.shape))], keep=False)
        for old, new in zip(before, (mean, variance), strict=True):
            mixed = builder.add(
                builder.linear(old, alpha=momentum), builder.linear(new, alpha=1 - momentum)
            )
            running.append(builder.converted(mixed, node.onnx_type(3)))
    scale, bias = _parameter(node, 1, x), _parameter(node, 2, x)
    y = builder.batch_normalization(x, mean, variance, scale=scale, bias=bias, epsilon=epsilon)
    return [builder.converted(builder.reshaped(y, source.shape), source.data_type), *running]


@handles("InstanceNormalization")
def instance_normalization(node: OnnxNode) -> MLOperand:
    builder = node.builder
    x, epsilon = _prepared(node, node.input(0))
    planes = [x.shape[0], x.shape[1], 1, math.prod(x.shape[2:])]
    image = x if len(x.shape) == 4 else builder.reshape(x, planes)
    scale, bias = _parameter(node, 1, x), _parameter(node, 2, x)
    y = builder.instance_normalization(image, scale=scale, bias=bias, epsilon=epsilon)
    return builder.converted(builder.reshaped(y, x.shape), node.onnx_type(0))


def _trailing_axes(node: OnnxNode, x: MLOperand) -> list[int]:
    return list(range(from_end(node.attribute("axis", -1), len(x.shape)), len(x.shape)))


def _layer_normalized(
    node: OnnxNode, x: MLOperand, scale_index: int, default_epsilon: float
) -> list[OnnxResult]:
    """The result, the mean and the inverse standard deviation. The bias follows the scale."""
    builder, axes = node.builder, _trailing_axes(node, x)
    x, epsilon = _prepared(node, x, epsilon=default_epsilon)
    scale, bias = _parameter(node, scale_index, x), _parameter(node, scale_index + 1, x)
    if all(p is None or p.shape == x.shape[axes[0] :] for p in (scale, bias)):
        y = builder.layer_normalization(x, scale=scale, bias=bias, axes=axes, epsilon=epsilon)
    else:
        y = affine(builder, builder.layer_normalization(x, axes=axes, epsilon=epsilon), scale, bias)
    y = builder.converted(y, node.onnx_type(0))
    if not (node.wants(1) or node.wants(2)):
        return [y, None, None]
    node.only("stash_type", 1)
    mean, variance = moments(builder, x, axes, keep=True)
    return [y, mean, builder.reciprocal(builder.sqrt(builder.offset(variance, epsilon)))]


def _rms_normalized(
    node: OnnxNode, x: MLOperand, scale: MLOperand, default_epsilon: float
) -> tuple[MLOperand, MLOperand | None]:
    """The result and, if a statistic is asked for, the inverse root of the mean square."""
    builder, axes = node.builder, _trailing_axes(node, x)
    x, epsilon = _prepared(node, builder.widened(x), epsilon=default_epsilon)
    root = root_mean_square(builder, x, axes, epsilon)
    y = affine(builder, builder.converted(builder.div(x, root), scale.data_type), scale, None)
    return y, builder.reciprocal(root) if node.wants(1) or node.wants(2) else None


@handles("LayerNormalization")
def layer_normalization(node: OnnxNode) -> list[OnnxResult]:
    return _layer_normalized(node, node.input(0), 1, 1e-5)


@handles("RMSNormalization", "SimplifiedLayerNormalization")
def rms_normalization(node: OnnxNode) -> Sequence[OnnxResult]:
    return _rms_normalized(node, node.input(0), node.input(1), 1e-5)


def _wide_sum(node: OnnxNode, *indices: int) -> MLOperand:
    b = node.builder
    return reduce(b.add, (b.widened(node.input(index)) for index in indices if node.has(index)))


@handles("com.microsoft.SkipLayerNormalization")
def skip_layer_normalization(node: OnnxNode) -> list[OnnxResult]:
    total = _wide_sum(node, 0, 1, 4)
    results = _layer_normalized(node, total, 2, 1e-12)
    return [*results, node.builder.converted(total, node.onnx_type(0))]


@handles("com.microsoft.SkipSimplifiedLayerNormalization")
def skip_rms_normalization(node: OnnxNode) -> list[OnnxResult]:
    total = _wide_sum(node, 0, 1, 3)
    y, inverse_root = _rms_normalized(node, total, node.input(2), 1e-12)
    return [y, None, inverse_root, node.builder.converted(total, node.onnx_type(0))]


def _group_normalized(node: OnnxNode, x: MLOperand, groups: int, channels_last: bool) -> MLOperand:
    """In the type it was computed in. Inputs 1 and 2 have one value a channel or one a group."""
    builder = node.builder
    x, epsilon = _prepared(node, x, 1, 2)
    y = normalized_in_groups(builder, x, groups, epsilon, channels_last)
    spread = list(y.shape[2:] if channels_last else (*y.shape[1:3], 1))
    if node.op_type == "GroupNormalization" and node.opset < 21:
        spread[1] = 1
    scale, bias = (
        builder.reshape(builder.converted(node.input(i), x.data_type), spread) for i in (1, 2)
    )
    return builder.reshaped(affine(builder, y, scale, bias), x.shape)


@handles("GroupNormalization")
def group_normalization(node: OnnxNode) -> MLOperand:
    y = _group_normalized(node, node.input(0), node.attribute("num_groups"), channels_last=False)
    return node.builder.converted(y, node.onnx_type(0))


@handles("com.microsoft.GroupNorm", "com.microsoft.SkipGroupNorm")
def fused_group_norm(node: OnnxNode) -> list[MLOperand]:
    builder, x = node.builder, node.input(0)
    channels_last = bool(node.attribute("channels_last", 1))
    if node.op_type == "SkipGroupNorm":
        per_channel = [1, 1, x.shape[3]] if channels_last else [x.shape[1], 1, 1]
        skip = node.input(3)
        if len(skip.shape) == 2:
            skip = builder.reshape(skip, [skip.shape[0], *per_channel])
        bias = builder.reshape(node.input(4), per_channel) if node.has(4) else None
        x = builder.add(builder.widened(x), builder.widened(skip))
        x = builder.plus(x, bias and builder.widened(bias))
    y = _group_normalized(node, x, node.attribute("groups"), channels_last)
    if node.only("activation", 0, 1):
        y = builder.mul(y, builder.sigmoid(y))
    return [builder.converted(z, node.onnx_type(0)) for z in (y, x)]


@handles("LRN")
def local_response_normalization(node: OnnxNode) -> MLOperand:
    builder, size = node.builder, node.attribute("size")
    x = builder.widened(node.input(0))
    means = mean_square_nearby(builder, x, 1, size)
    alpha, bias = node.attribute("alpha", 1e-4), node.attribute("bias", 1.0)
    base = builder.linear(means, alpha=alpha, beta=bias)
    y = builder.div(x, builder.pow(base, builder.scalar(node.attribute("beta", 0.75), x)))
    return builder.converted(y, node.onnx_type(0))


@handles("LpNormalization")
def lp_normalization(node: OnnxNode) -> MLOperand:
    builder = node.builder
    x = builder.widened(node.input(0))
    measure = builder.reduce_l2 if node.only("p", 2, 1) == 2 else builder.reduce_l1
    norm = measure(x, axes=[node.axis(-1)], keep_dimensions=True)
    # A norm of 0 gives 0, not NaN.
    divisor = builder.where(builder.is_zero(norm), builder.scalar(1, x), norm)
    return builder.converted(builder.div(x, divisor), node.onnx_type(0))
