"""Kernels of element-wise arithmetic, comparison, logic and selection."""

import operator
from collections.abc import Callable
from typing import Any

from webnn_py.graph.nodes import Node
from webnn_py.kernels.base import KernelFunction, Width, define, on_integers
from webnn_py.kernels.primitives import Array, Backend
from webnn_py.operators import elementwise as ops


def primitive(name: str) -> KernelFunction:
    """The kernel of an operator that is one of the back end's primitives."""
    return lambda xp, node, *arrays: getattr(xp, name)(*arrays)


def _python_operator(function: Callable[..., Array]) -> KernelFunction:
    return lambda xp, node, *arrays: function(*arrays)


def _comparison(compare: Callable[[Array, Array], Array]) -> KernelFunction:
    def run(xp: Backend, node: Node[Any], a: Array, b: Array) -> Array:
        data_type = node.input.data_type
        return compare(xp.sortable(a, data_type), xp.sortable(b, data_type))

    return run


def _logical(combine: Callable[[Array, Array], Array]) -> KernelFunction:
    return lambda xp, node, a, b: combine(a != 0, b != 0)


for _operator, _width, _kernel in (
    (ops.Add, Width.SINGLE, _python_operator(operator.add)),
    (ops.Sub, Width.SINGLE, _python_operator(operator.sub)),
    (ops.Mul, Width.SINGLE, _python_operator(operator.mul)),
    (ops.Neg, Width.STORED, _python_operator(operator.neg)),
    (ops.Equal, Width.STORED, _python_operator(operator.eq)),
    (ops.NotEqual, Width.STORED, _python_operator(operator.ne)),
    (ops.Greater, Width.STORED, _comparison(operator.gt)),
    (ops.GreaterOrEqual, Width.STORED, _comparison(operator.ge)),
    (ops.Lesser, Width.STORED, _comparison(operator.lt)),
    (ops.LesserOrEqual, Width.STORED, _comparison(operator.le)),
    (ops.LogicalAnd, Width.STORED, _logical(operator.and_)),
    (ops.LogicalOr, Width.STORED, _logical(operator.or_)),
    (ops.LogicalXor, Width.STORED, _logical(operator.xor)),
    (ops.LogicalNot, Width.STORED, lambda xp, node, a: a == 0),
    (ops.Where, Width.STORED, lambda xp, node, mask, a, b: xp.where(mask != 0, a, b)),
    (ops.Reciprocal, Width.SINGLE, lambda xp, node, x: 1 / x),
    (ops.IsNaN, Width.STORED, primitive("isnan")),
    (ops.IsInfinite, Width.STORED, primitive("isinf")),
    (ops.Abs, Width.STORED, primitive("abs")),
    (ops.Ceil, Width.SINGLE, primitive("ceil")),
    (ops.Floor, Width.SINGLE, primitive("floor")),
    (ops.RoundEven, Width.SINGLE, primitive("rint")),
    (ops.Cos, Width.SINGLE, primitive("cos")),
    (ops.Sin, Width.SINGLE, primitive("sin")),
    (ops.Erf, Width.SINGLE, primitive("erf")),
    (ops.Exp, Width.SINGLE, primitive("exp")),
    (ops.Sqrt, Width.SINGLE, primitive("sqrt")),
    # Where these are large, their absolute tolerance is less than one ULP.
    (ops.Log, Width.DOUBLE, primitive("log")),
    (ops.Tan, Width.DOUBLE, primitive("tan")),
):
    define(_operator, _width)(_kernel)


@define(ops.Div, Width.STORED, when=on_integers)
def divide_integers(xp: Backend, node: Node[ops.Div], a: Array, b: Array) -> Array:
    # The processor traps on a zero divisor, and on the smallest integer divided by -1.
    by_multiplying = (b == 0) | (b == -1) if node.input.type.kind == "int" else b == 0
    quotient = xp.truncated_quotient(a, xp.where(by_multiplying, 1, b), node.input.data_type)
    return xp.where(by_multiplying, a * b, quotient)


define(ops.Div, Width.SINGLE)(_python_operator(operator.truediv))


@define(ops.Pow, Width.STORED, when=on_integers)
def integer_power(xp: Backend, node: Node[ops.Pow], a: Array, b: Array) -> Array:
    if node.input.data_type == "uint64":
        # Modulo 2^64, powers repeat with a period that divides 2^62 once they are past 64.
        return xp.power(a, xp.where((b >> 63) != 0, (b & (2**62 - 1)) | 2**62, b))
    negative = b < 0
    power = xp.power(a, xp.where(negative, b & 1, b))
    return xp.where(negative & (xp.abs(a) != 1), 0, power)


@define(ops.Pow, Width.SINGLE)
def power(xp: Backend, node: Node[ops.Pow], a: Array, b: Array) -> Array:
    # pow(1, NaN) and pow(NaN, 0) are 1 only for a quiet NaN, and multiplying makes one quiet.
    return xp.power(a * 1, b * 1)


@define(ops.Max, Width.STORED)
@define(ops.Min, Width.STORED)
def extreme(xp: Backend, node: Node[ops.Binary], a: Array, b: Array) -> Array:
    choose = xp.maximum if isinstance(node.op, ops.Max) else xp.minimum
    data_type = node.input.data_type
    return xp.sortable(choose(xp.sortable(a, data_type), xp.sortable(b, data_type)), data_type)


@define(ops.Sign, Width.SINGLE)
def sign(xp: Backend, node: Node[ops.Sign], x: Array) -> Array:
    return xp.convert(x > 0, "int8") - xp.convert(x < 0, "int8")
