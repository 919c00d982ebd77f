"""TFLite: conversions, arithmetic, comparisons and activations."""

from functools import reduce

from webnn_py.builder import MLOperand
from webnn_py.decompositions.division import floored_quotient, floored_remainder
from webnn_py.formats.tflite.node import CLAMPS, TfliteNode, handles
from webnn_py.graph.data_types import NDArray

_SAME_NAME = (
    *("ABS", "CEIL", "COS", "ELU", "EXP", "FLOOR", "HARD_SWISH", "LOG", "NEG", "SIGN"),
    *("SIN", "SQRT", "TANH", "EQUAL", "NOT_EQUAL", "GREATER", "LOGICAL_AND", "LOGICAL_NOT"),
    *("LOGICAL_OR", "POW", "PRELU"),
)
_METHODS = {name: name.lower() for name in _SAME_NAME} | {
    "GREATER_EQUAL": "greater_or_equal",
    "LESS": "lesser",
    "LESS_EQUAL": "lesser_or_equal",
    "LOGISTIC": "sigmoid",
    "ROUND": "round_even",
}


@handles(*_METHODS)
def direct(node: TfliteNode) -> MLOperand:
    y: MLOperand = getattr(node.builder, _METHODS[node.name])(*map(node.real, node.places))
    return y


@handles("MAXIMUM", "MINIMUM")
def extreme(node: TfliteNode) -> MLOperand:
    """LiteRT compares the stored values, whatever their scales."""
    b, (x, y) = node.builder, map(node.stored, (0, 1))
    choose, carrier = b.max if node.name == "MAXIMUM" else b.min, x.data_type
    if carrier == "int16":
        x, y = b.cast(x, "int32"), b.cast(y, "int32")
    return b.converted(choose(x, y), carrier)


@handles("FLOOR_DIV", "FLOOR_MOD")
def floor_division(node: TfliteNode) -> MLOperand:
    method = floored_quotient if node.name == "FLOOR_DIV" else floored_remainder
    return method(node.builder, node.real(0), node.real(1))


@handles("DENSIFY")
def densify(node: TfliteNode) -> NDArray:
    return node.constant(0)


@handles("QUANTIZE", "DEQUANTIZE")
def requantize(node: TfliteNode) -> MLOperand:
    """A quantized output is quantized like any other operator's."""
    return node.builder.converted(node.real(0), "float32")


@handles("CAST")
def cast(node: TfliteNode) -> MLOperand:
    return node.builder.cast_to(node.stored(0), node.outputs[0].type_name)


@handles("ADD", "SUB", "MUL", "DIV")
def arithmetic(node: TfliteNode) -> MLOperand:
    return node.activated(getattr(node.builder, node.name.lower())(node.real(0), node.real(1)))


@handles("ADD_N")
def add_n(node: TfliteNode) -> MLOperand:
    return reduce(node.builder.add, map(node.real, node.places))


@handles("SQUARE", "SQUARED_DIFFERENCE")
def square(node: TfliteNode) -> MLOperand:
    x = reduce(node.builder.sub, map(node.real, node.places))
    return node.builder.mul(x, x)


@handles("RSQRT")
def reciprocal_root(node: TfliteNode) -> MLOperand:
    return node.builder.reciprocal(node.builder.sqrt(node.real(0)))


@handles(*CLAMPS)
def clamp(node: TfliteNode) -> MLOperand:
    return node.builder.bounded(node.real(0), *CLAMPS[node.name])


@handles("LEAKY_RELU")
def leaky_relu(node: TfliteNode) -> MLOperand:
    return node.builder.leaky_relu(node.real(0), alpha=node.option("alpha"))


@handles("GELU")
def gelu(node: TfliteNode) -> MLOperand:
    x = node.real(0)
    return node.builder.tanh_gelu(x) if node.option("approximate") else node.builder.gelu(x)


@handles("SOFTMAX")
def softmax(node: TfliteNode) -> MLOperand:
    builder, x, beta = node.builder, node.real(0), node.option("beta")
    return builder.softmax(x if beta == 1 else builder.linear(x, alpha=beta), len(x.shape) - 1)


@handles("LOG_SOFTMAX")
def log_softmax(node: TfliteNode) -> MLOperand:
    return node.builder.log_softmax(node.real(0), len(node.shape(0)) - 1)
