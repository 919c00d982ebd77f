"""ONNX's element-wise operators, activations and casts."""

import math
from functools import reduce

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.decompositions import functions
from webnn_py.decompositions.composer import Unsupported
from webnn_py.decompositions.division import floored_remainder, truncated_remainder
from webnn_py.decompositions.movement import is_hot
from webnn_py.formats.onnx.node import OnnxNode, OnnxResult, handles
from webnn_py.formats.onnx.tensors import type_name
from webnn_py.graph.data_types import DATA_TYPES
from webnn_py.graph.names import snake_case

_SAME_NAME = (
    "Add Ceil Cos Elu Equal Erf Exp Floor Greater GreaterOrEqual HardSigmoid HardSwish "
    "Identity LeakyRelu Mul Neg Reciprocal Relu Sigmoid Sin Softplus Softsign Sqrt Sub Tan Tanh "
    "Where"
)
_METHODS = {name: snake_case(name) for name in _SAME_NAME.split()} | {
    "And": "logical_and",
    "IsNaN": "is_nan",
    "Less": "lesser",
    "LessOrEqual": "lesser_or_equal",
    "Not": "logical_not",
    "Or": "logical_or",
    "PRelu": "prelu",
    "Round": "round_even",
    "Xor": "logical_xor",
}
# Their attributes have the names and the defaults of WebNN's options.
_OPTIONS = {"Elu": ["alpha"], "LeakyRelu": ["alpha"], "HardSigmoid": ["alpha", "beta"]}
_TRUTH_INPUTS = {"And": 2, "Or": 2, "Xor": 2, "Not": 1, "Where": 1}


@handles(*_METHODS)
def direct(node: OnnxNode) -> OnnxResult:
    options = node.stated(*_OPTIONS.get(node.op_type, ()))
    # To WebNN, any uint8 but 0 is true as it is.
    truths = range(_TRUTH_INPUTS.get(node.op_type, 0))
    inputs = [
        node.before_cast(index, "uint8") if index in truths else node.input(index)
        for index in range(node.input_count)
    ]
    result: MLOperand = getattr(node.builder, _METHODS[node.op_type])(*inputs, **options)
    return result


@handles("Abs", "Sign")
def magnitude_or_sign(node: OnnxNode) -> OnnxResult:
    b, x = node.builder, node.input(0)
    if DATA_TYPES[x.data_type].kind == "uint":
        return b.identity(x) if node.op_type == "Abs" else b.clamp(x, max_value=1)
    return b.abs(x) if node.op_type == "Abs" else b.sign(x)


@handles("Max", "Min", "Sum", "Mean")
def variadic(node: OnnxNode) -> OnnxResult:
    b = node.builder
    y = reduce({"Max": b.max, "Min": b.min}.get(node.op_type, b.add), node.inputs())
    return b.div(y, b.scalar(node.input_count, y)) if node.op_type == "Mean" else y


@handles("Pow")
def power(node: OnnxNode) -> OnnxResult:
    b, x, known = node.builder, node.input(0), node.known(1)
    base = DATA_TYPES[x.data_type]
    if known is not None:
        with np.errstate(all="ignore"):
            exponent = known.astype(base.dtype)
        if np.array_equal(exponent, known):
            return b.pow(x, b.constant(exponent))
    y = node.input(1)
    if not base.is_float and DATA_TYPES[y.data_type].is_float:
        raise Unsupported("WebNN cannot raise an integer to a float's power")
    if base.is_float and y.data_type != x.data_type:
        wide = b.pow(b.converted(x, "float32"), b.converted(y, "float32"))
        return b.converted(wide, x.data_type)
    return b.pow(x, b.converted(y, x.data_type))


def _divisor(node: OnnxNode) -> MLOperand:
    """ONNX Runtime fails on an integer zero, which a branch that is not taken may well meet."""
    b, y, known = node.builder, node.input(1), node.known(1)
    is_safe = DATA_TYPES[y.data_type].is_float or (known is not None and known.all())
    return y if is_safe or not b.open_branches else b.where(b.is_zero(y), b.scalar(1, y), y)


@handles("Div")
def divide(node: OnnxNode) -> OnnxResult:
    return node.builder.div(node.input(0), _divisor(node))


@handles("Mod")
def remainder(node: OnnxNode) -> OnnxResult:
    b, x, y = node.builder, node.input(0), _divisor(node)
    return (truncated_remainder if node.attribute("fmod", 0) else floored_remainder)(b, x, y)


@handles("Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cosh", "Expm1", "Log1p", "Sinh")
def written_out(node: OnnxNode) -> OnnxResult:
    b, x = node.builder, node.input(0)
    y = getattr(functions, node.op_type.lower())(b, b.converted(x, "float32"))
    return b.converted(y, x.data_type)


@handles("IsInf")
def is_infinite(node: OnnxNode) -> OnnxResult:
    b, x = node.builder, node.input(0)
    positive, negative = node.attribute("detect_positive", 1), node.attribute("detect_negative", 1)
    if positive and negative:
        return b.is_infinite(x)
    return b.equal(x, b.scalar(math.inf if positive else -math.inf if negative else math.nan, x))


@handles("Clip")
def clip(node: OnnxNode) -> OnnxResult:
    b, x = node.builder, node.input(0)
    # An absent bound is the type's last finite number, so it stops infinity.
    info = DATA_TYPES[x.data_type]
    lowest, largest = (-info.largest, info.largest) if info.is_float else (None, None)
    if any(node.has(index) and node.known(index) is None for index in (1, 2)):
        x = b.max(x, node.input(1)) if node.has(1) else b.clamp(x, min_value=lowest)
        return b.min(x, node.input(2)) if node.has(2) else b.clamp(x, max_value=largest)
    low, high = (
        node.constant(index).item() if node.has(index) else node.attribute(name, absent)
        for index, name, absent in ((1, "min", lowest), (2, "max", largest))
    )
    if low is not None and high is not None and low > high:
        low = high
    return b.clamp(x, min_value=low, max_value=high)


@handles("Gelu", "com.microsoft.Gelu", "com.microsoft.BiasGelu", "com.microsoft.FastGelu")
def gelu(node: OnnxNode) -> OnnxResult:
    b = node.builder
    x = b.plus(node.input(0), node.optional(1))
    if node.op_type == "FastGelu" or node.only("approximate", "none", "tanh") == "tanh":
        return b.tanh_gelu(x)
    return b.gelu(x)


@handles("com.microsoft.QuickGelu")
def quick_gelu(node: OnnxNode) -> OnnxResult:
    b, x = node.builder, node.input(0)
    return b.mul(x, b.sigmoid(b.linear(x, alpha=node.attribute("alpha", 1.702))))


@handles("Softmax", "LogSoftmax", "Hardmax")
def softmax(node: OnnxNode) -> OnnxResult:
    b, x, shape = node.builder, node.input(0), node.shape(0)
    axis = node.axis(-1 if node.opset >= 13 else 1)
    if node.opset < 13:  # These took all the later axes together.
        x = b.reshaped(x, (*shape[:axis], math.prod(shape[axis:])))
    if node.op_type == "Softmax":
        y = b.softmax(x, axis)
    elif node.op_type == "LogSoftmax":
        y = b.log_softmax(x, axis)
    else:
        flags = is_hot(b, b.arg_max(x, axis), x.shape[axis], axis)
        y = b.cast(flags, x.data_type)
    return b.reshaped(y, shape)


@handles("Cast", "CastLike")
def cast(node: OnnxNode) -> OnnxResult:
    node.ignore("saturate", "round_mode")  # They concern 8-bit floats only.
    target = node.onnx_type(1) if node.op_type == "CastLike" else type_name(node.attribute("to"))
    data_type, known = node.builder.carrier(target), node.known(0)
    if known is not None and known.dtype == np.float64:
        with np.errstate(all="ignore"):
            return known.astype(target)
    b, x = node.builder, node.input(0)
    if target == node.onnx_type(0) or (target == "bool" and b.value(x) in b.truths):
        return x
    if target == "bool":  # Chromium does not compare uint8, which also carries bool.
        return b.logical_or(x, x) if x.data_type == "uint8" else b.not_equal(x, b.scalar(0, x))
    if DATA_TYPES[x.data_type].is_float and DATA_TYPES[data_type].bits < 8:
        raise Unsupported(f"ONNX's runtimes disagree on how a float becomes {data_type}")
    return b.converted(x, data_type)


@handles("Dropout")
def dropout(node: OnnxNode) -> list[OnnxResult]:
    node.ignore("seed", "ratio", 1)
    if node.has(2) and node.constant(2).item() and (not node.has(1) or node.constant(1).item()):
        raise Unsupported("in training mode its result is random")
    return [node.input(0), np.broadcast_to(True, node.shape(0))]
