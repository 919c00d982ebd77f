"""Carrying values at other scales. A value with the exponent e is held as itself times 2^e."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from webnn_py.graph.nodes import Node, Value
from webnn_py.legalization.rules.types import MOVING
from webnn_py.operators import activations, elementwise, normalization, pooling, reductions
from webnn_py.operators.conversion import Cast, DequantizeLinear, QuantizeLinear
from webnn_py.operators.convolution import Convolution
from webnn_py.operators.matrices import Gemm, Matmul

# A value as it is made; or as it is read, by a node or, with None, as an output of the graph.
Site: TypeAlias = Value | tuple[Node[Any] | None, Value]
# The exponents of these sites, each times its number, add up to zero.
Equation: TypeAlias = Sequence[tuple[Site, float]]

_HOMOGENEOUS = (
    *(*MOVING, elementwise.Add, elementwise.Sub, elementwise.Max, elementwise.Min),
    *(elementwise.Abs, elementwise.Neg, activations.Relu, activations.LeakyRelu),
    *(activations.Clamp, activations.Linear, pooling.Pool2d, pooling.Resample2d),
    *(reductions.ReduceSum, reductions.ReduceMean, reductions.ReduceMax, reductions.ReduceMin),
    *(reductions.ReduceL1, reductions.ReduceL2, reductions.CumulativeSum),
)
_POWERS: dict[type, float] = {
    elementwise.Sqrt: 0.5,
    elementwise.Reciprocal: -1,
    reductions.ReduceSumSquare: 2,
    activations.Prelu: 1,
    elementwise.Sign: 0,
}


def float_inputs(node: Node[Any]) -> list[Value]:
    return [value for value in dict.fromkeys(node.given_inputs) if value.descriptor.type.is_float]


def float_outputs(node: Node[Any]) -> list[Value]:
    return [value for value in node.outputs if value.descriptor.type.is_float]


def _power(node: Node[Any]) -> float | None:
    """The result's exponent over the first operand's, if the operator is a power."""
    if not isinstance(node.op, elementwise.Pow):
        return _POWERS.get(type(node.op))
    known = node.given_inputs[1].data
    is_plain = known is not None and known.size and (known == known.flat[0]).all()
    power = float(known.flat[0]) if known is not None and is_plain else np.nan
    return power if abs(power) <= 8 and power * 4 % 1 == 0 else None


def equations_of(node: Node[Any]) -> list[Equation]:
    """What must hold for a node to give its own result at another scale."""
    op, y = node.op, node.outputs[0]
    floats: list[Site] = [*((node, value) for value in float_inputs(node)), *float_outputs(node)]
    x: list[Any] = [value and (node, value) for value in node.inputs]

    def equal(*sites: Site | None) -> list[Equation]:
        first, *others = filter(None, sites)
        return [[(first, 1), (other, -1)] for other in others]

    if not floats or isinstance(op, reductions.ArgExtreme | elementwise.FloatTest):
        return []
    is_plain_cast = isinstance(op, Cast) and len(floats) == 2
    if is_plain_cast or isinstance(
        op, (*_HOMOGENEOUS, elementwise.Relation, QuantizeLinear, DequantizeLinear)
    ):
        return equal(*floats)
    if isinstance(op, elementwise.Mul | Matmul | Gemm | Convolution):
        return [[(x[0], 1), (x[1], 1), (y, -1)], *equal(y, *x[2:])]
    if isinstance(op, elementwise.Div):
        return [[(x[0], 1), (x[1], -1), (y, -1)]]
    if (power := _power(node)) is not None:
        return [[(x[0], power), (y, -1)], *([(site, 1)] for site in x[1:])]
    if isinstance(op, normalization.Normalization):
        *moments, scale, bias = x[1:]
        found = [*equal(y, scale, bias), *([] if scale else [[(y, 1)]])]
        if moments:
            found += [*equal(x[0], moments[0]), [(x[0], 2), (moments[1], -1)]]
        return found
    return [[(site, 1)] for site in floats]
