"""Carrying values at other scales. A value with the exponent e is held as itself times 2^e."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from webnn_py.graph.nodes import Node, Value, float_inputs, float_outputs
from webnn_py.operators import activations, elementwise, normalization
from webnn_py.operators.conversion import Cast

# A value as it is made; or as it is read, by a node or, with None, as an output of the graph.
Site: TypeAlias = Value | tuple[Node[Any] | None, Value]
# The exponents of these sites, each times its number, add up to zero.
Equation: TypeAlias = Sequence[tuple[Site, float]]


def power_of(node: Node[Any]) -> float | None:
    """The result's exponent over the first operand's, if the operator is a power."""
    if not isinstance(node.op, elementwise.Pow):
        return 1 if isinstance(node.op, activations.Prelu) else node.op.degree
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

    if not floats:
        return []
    is_plain_cast = isinstance(op, Cast) and len(floats) == 2
    if is_plain_cast or op.degree == 1 or (op.degree == 0 and not float_outputs(node)):
        return equal(*floats)
    if op.is_logarithm:  # Its operand's scale comes out as a constant, which is taken off.
        return [[(y, 1)]]
    if op.multiplies:
        return [[(x[0], 1), (x[1], 1), (y, -1)], *equal(y, *x[2:])]
    if isinstance(op, elementwise.Div):
        return [[(x[0], 1), (x[1], -1), (y, -1)]]
    if (power := power_of(node)) is not None:
        return [[(x[0], power), (y, -1)], *([(site, 1)] for site in x[1:])]
    if isinstance(op, normalization.Normalization):
        *moments, scale, bias = x[1:]
        found = [*equal(y, scale, bias), *([] if scale else [[(y, 1)]])]
        if moments:
            found += [*equal(x[0], moments[0]), [(x[0], 2), (moments[1], -1)]]
        return found
    return [[(site, 1)] for site in floats]
