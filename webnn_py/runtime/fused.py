"""Operators that only rewrites make. No builder takes them, and no file holds them."""

from typing import Any, Literal, NamedTuple

from webnn_py.operators.base import Operator

MAX_LINKS = 8
MAX_CHAIN_OPERANDS = 4
# With a deviation between this and its reciprocal, squares and their sum are safe in float32.
SAFE_DEVIATION = 1e15


class Link(NamedTuple):
    """One step of a chain. The first six take the chain's next operand; "r" puts it on the left."""

    kind: Literal["add", "sub", "mul", "div", "rsub", "rdiv", "clamp", "gelu", "round"]
    low: float | None = None
    high: float | None = None

    @property
    def takes_operand(self) -> bool:
        return self.kind not in ("clamp", "gelu", "round")


class Chain(Operator):
    """Element-wise steps in float32 that overwrite the first input, which nothing else reads.

    "round" rounds to float16, so that each operator's rounding stays where it was.
    """

    links: tuple[Link, ...]


class WrittenGelu(Operator):
    """gelu as it was written out with erf. Like that, it may cancel in the negative tail."""


class WrittenLayerNorm(Operator):
    """Normalization over the last axis as it was written out in float32. Scale and bias may be
    absent."""

    epsilon: float


class WrittenRmsNorm(Operator):
    """Division by the root mean square of the last axis, as it was written out in float32."""

    epsilon: float


class Attention(Operator):
    """softmax(query @ keys * scale + mask) @ values, where the mask may be absent."""

    scale: float


class Dense(Operator):
    """a @ weights + bias, with a matrix of weights and a vector."""


class QuantizedProduct(Operator):
    """a @ dequantize(weights).T, with the weights as a matrix of rows. It takes a, then the three
    inputs of the dequantization, and never holds all the weights as floats."""


class ByteProduct(Operator):
    """(a - a's zero point) @ (b - b's zero point), of 8-bit integers and in that order, summed
    exactly and rounded once to float32. b is a constant matrix. Only generated code has it."""


class Region(Operator):
    """A run of nodes as one generated program. It brings its own `Operation`."""

    operation: Any
