"""ONNX's operators on the bits of integers, by arithmetic."""

from functools import reduce

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Composer
from webnn_py.formats.onnx.node import OnnxNode, handles
from webnn_py.graph.data_types import DATA_TYPES


def _unsigned(b: Composer, x: MLOperand) -> MLOperand:
    return b.converted(x, "u" + x.data_type.removeprefix("u"))


def _inverted(b: Composer, x: MLOperand) -> MLOperand:
    info = DATA_TYPES[x.data_type]
    return b.sub(b.scalar(info.min + info.max, x), x)


def _powers(x: MLOperand) -> np.ndarray:
    """Of two, for each bit of an unsigned type."""
    return np.array([1 << bit for bit in range(DATA_TYPES[x.data_type].bits)], x.data_type)


@handles("BitwiseNot")
def invert(node: OnnxNode) -> MLOperand:
    return _inverted(node.builder, node.input(0))


@handles("BitwiseAnd", "BitwiseOr", "BitwiseXor")
def combine(node: OnnxNode) -> MLOperand:
    b, (x, y) = node.builder, (_unsigned(node.builder, x) for x in node.inputs())

    def bit(z: MLOperand, power: int) -> MLOperand:
        upper = b.div(z, b.scalar(power, z))
        return b.sub(upper, b.times(b.div(upper, b.scalar(2, z)), 2))

    both = reduce(b.add, (b.times(b.mul(bit(x, p), bit(y, p)), p) for p in _powers(x).tolist()))
    if node.op_type != "BitwiseAnd":
        both = b.sub(b.add(x, y), b.times(both, 1 if node.op_type == "BitwiseOr" else 2))
    return b.converted(both, node.input(0).data_type)


@handles("BitShift")
def shift(node: OnnxNode) -> MLOperand:
    """A count that is negative or too large shifts out every bit."""
    b, source = node.builder, node.input(0)
    x, count = _unsigned(b, source), _unsigned(b, node.input(1))
    powers = _powers(x)
    places = b.cast(b.clamp(count, max_value=len(powers) - 1), "int32")
    power, zero = b.gather(b.constant(powers), places), b.scalar(0, x)
    is_inside = b.lesser(count, b.scalar(len(powers), count))
    if node.only("direction", "LEFT", "RIGHT") == "LEFT":
        return b.converted(b.where(is_inside, b.mul(x, power), zero), source.data_type)
    is_negative = b.is_negative(source)
    y = b.where(is_inside, b.div(b.where(is_negative, _inverted(b, x), x), power), zero)
    return b.converted(b.where(is_negative, _inverted(b, y), y), source.data_type)
