"""TFLite: reductions and normalizations."""

import math

from webnn_py.builder import MLOperand
from webnn_py.decompositions.normalization import mean_square_nearby
from webnn_py.formats.tflite.node import TfliteNode, handles

_METHODS = {
    "MEAN": "reduce_mean",
    "SUM": "reduce_sum",
    "REDUCE_PROD": "reduce_product",
    "REDUCE_MAX": "reduce_max",
    "REDUCE_MIN": "reduce_min",
    "REDUCE_ANY": "reduce_max",
    "REDUCE_ALL": "reduce_min",
}


@handles(*_METHODS)
def reduction(node: TfliteNode) -> MLOperand:
    builder, x = node.builder, node.real(0)
    axes = sorted(set(node.axes())) if x.shape else []
    keep = bool(node.option("keepDims"))
    if node.name == "MEAN" and x.data_type in ("int32", "int64"):
        count = math.prod(x.shape[axis] for axis in axes)
        total = builder.reduce_sum(x, axes=axes, keep_dimensions=keep)
        return builder.div(total, builder.scalar(count, x))
    y: MLOperand = getattr(builder, _METHODS[node.name])(x, axes=axes, keep_dimensions=keep)
    return y


@handles("ARG_MAX", "ARG_MIN")
def extreme_place(node: TfliteNode) -> MLOperand:
    builder, x = node.builder, node.real(0)
    method = builder.arg_max if node.name == "ARG_MAX" else builder.arg_min
    axis = node.axis(node.integers(1)[0], len(x.shape))
    return method(x, axis, output_data_type=builder.carrier(node.outputs[0].type_name))


@handles("CUMSUM")
def cumulative_sum(node: TfliteNode) -> MLOperand:
    return node.builder.cumulative_sum(
        node.real(0),
        node.axis(node.integers(1)[0], len(node.shape(0))),
        exclusive=bool(node.option("exclusive")),
        reversed=bool(node.option("reverse")),
    )


@handles("L2_NORMALIZATION")
def l2_normalization(node: TfliteNode) -> MLOperand:
    builder, x = node.builder, node.real(0)
    norm = builder.reduce_l2(x, axes=[len(x.shape) - 1], keep_dimensions=True)
    return node.activated(builder.div(x, builder.clamp(norm, min_value=1e-6)))


@handles("LOCAL_RESPONSE_NORMALIZATION")
def local_response_normalization(node: TfliteNode) -> MLOperand:
    builder, x = node.builder, node.real(0)
    width = 2 * min(node.option("radius"), x.shape[3]) + 1
    means = mean_square_nearby(builder, x, 3, width)
    base = builder.linear(means, alpha=node.option("alpha") * width, beta=node.option("bias"))
    return builder.mul(x, builder.pow(base, builder.scalar(-node.option("beta"), x)))
