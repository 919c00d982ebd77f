"""Element-wise operators and activations, each written with others."""

import math
from typing import Any

from webnn_py.builder import MLOperand
from webnn_py.graph.nodes import Node
from webnn_py.legalization.rewriting import Rewriter, Rules, Writing
from webnn_py.operators import activations as act
from webnn_py.operators import elementwise as ops
from webnn_py.operators.base import Operator

RULES = Rules("operator")


def _write(operator: type[Operator], others: str, write: Writing, rounds: bool = False) -> None:
    RULES.add(f"written with {others}", operator, rounds=rounds)(write)


def _truth(b: Rewriter, x: MLOperand) -> MLOperand:
    return b.logical_not(b.logical_not(x))


def _or_nan(b: Rewriter, chosen: MLOperand, x: MLOperand) -> MLOperand:
    return b.logical_or(chosen, b.is_nan(x)) if "float" in x.data_type else chosen


def _falloff(b: Rewriter, x: MLOperand) -> MLOperand:
    return b.exp(b.neg(b.abs(x)))


_write(ops.Neg, "mul", lambda b, n, x: b.times(x, -1))
_write(ops.Abs, "max", lambda b, n, x: b.max(x, b.neg(x)))
_write(ops.Add, "sub", lambda b, n, x, y: b.sub(x, b.neg(y)))
_write(ops.Sub, "add", lambda b, n, x, y: b.add(x, b.neg(y)))
_write(ops.Max, "where", lambda b, n, x, y: b.where(_or_nan(b, b.greater(x, y), x), x, y))
_write(ops.Min, "where", lambda b, n, x, y: b.where(_or_nan(b, b.lesser(x, y), x), x, y))
_write(ops.Reciprocal, "div", lambda b, n, x: b.div(b.scalar(1, x), x))
_write(ops.Div, "reciprocal", lambda b, n, x, y: b.mul(x, b.reciprocal(y)), rounds=True)
_write(ops.Sqrt, "pow", lambda b, n, x: b.pow(x, b.scalar(0.5, x)))
_write(ops.Ceil, "floor", lambda b, n, x: b.neg(b.floor(b.neg(x))))
_write(ops.Floor, "ceil", lambda b, n, x: b.neg(b.ceil(b.neg(x))))
_write(ops.Tan, "sin and cos", lambda b, n, x: b.div(b.sin(x), b.cos(x)), rounds=True)

_write(ops.NotEqual, "equal", lambda b, n, x, y: b.logical_not(b.equal(x, y)))
_write(ops.Equal, "notEqual", lambda b, n, x, y: b.logical_not(b.not_equal(x, y)))
_write(ops.Greater, "lesser", lambda b, n, x, y: b.lesser(y, x))
_write(ops.Lesser, "greater", lambda b, n, x, y: b.greater(y, x))
_write(ops.LesserOrEqual, "greaterOrEqual", lambda b, n, x, y: b.greater_or_equal(y, x))
_write(ops.GreaterOrEqual, "lesserOrEqual", lambda b, n, x, y: b.lesser_or_equal(y, x))
_write(ops.GreaterOrEqual, "equal", lambda b, n, x, y: b.logical_or(b.greater(x, y), b.equal(x, y)))
_write(ops.IsNaN, "notEqual", lambda b, n, x: b.not_equal(x, x))
_write(ops.IsInfinite, "equal", lambda b, n, x: b.equal(b.abs(x), b.scalar(math.inf, x)))
_write(ops.LogicalNot, "equal", lambda b, n, x: b.equal(x, b.scalar(0, x)))
_write(ops.LogicalAnd, "min", lambda b, n, x, y: _truth(b, b.min(x, y)))
_write(ops.LogicalOr, "max", lambda b, n, x, y: _truth(b, b.max(x, y)))
_write(ops.LogicalXor, "notEqual", lambda b, n, x, y: b.not_equal(*map(b.logical_not, (x, y))))

_write(act.Relu, "clamp", lambda b, n, x: b.clamp(x, min_value=0))
_write(act.Prelu, "where", lambda b, n, x, slope: b.where(b.is_negative(x), b.mul(x, slope), x))
_write(act.LeakyRelu, "prelu", lambda b, n, x: b.prelu(x, b.scalar(n.op.alpha, x)))
_write(act.Softsign, "div", lambda b, n, x: _softsign(b, x), rounds=True)


def _softsign(b: Rewriter, x: MLOperand) -> MLOperand:
    largest = b.value(x).descriptor.type.largest
    finite = b.clamp(x, min_value=-largest, max_value=largest)
    return b.div(finite, b.offset(b.abs(finite), 1))


@RULES.add("written with mul", ops.Pow)
def _square(b: Rewriter, node: Node[Any], x: MLOperand, y: MLOperand) -> MLOperand | None:
    known = b.data(y)
    is_square = known is not None and (known == 2).all() and x.shape == node.output.shape
    return b.mul(x, x) if is_square else None


@RULES.add("written with comparisons", ops.Sign)
def _sign(b: Rewriter, node: Node[Any], x: MLOperand) -> MLOperand:
    zero = b.scalar(0, x)
    return b.sub(b.cast(b.greater(x, zero), x.data_type), b.cast(b.lesser(x, zero), x.data_type))


@RULES.add("written with floor", ops.RoundEven)
def _round_even(b: Rewriter, node: Node[Any], x: MLOperand) -> MLOperand:
    size, half = b.abs(x), b.scalar(0.5, x)
    whole = b.floor(size)
    rest, halved = b.sub(size, whole), b.mul(whole, half)
    is_odd_tie = b.logical_and(b.equal(rest, half), b.greater(halved, b.floor(halved)))
    rounded = b.where(b.logical_or(b.greater(rest, half), is_odd_tie), b.offset(whole, 1), whole)
    return b.where(b.is_negative(x), b.neg(rounded), rounded)


@RULES.add("written with max and min", act.Clamp)
def _clamp(b: Rewriter, node: Node[Any], x: MLOperand) -> MLOperand:
    for choose, bound in zip((b.max, b.min), node.op.bounds, strict=True):
        x = x if bound is None else choose(x, b.scalar(bound, x))
    return x


@RULES.add("written with mul and add", act.Linear, rounds=True)
def _linear(b: Rewriter, node: Node[Any], x: MLOperand) -> MLOperand:
    return b.plus(b.times(x, node.op.alpha), b.scalar(node.op.beta, x) if node.op.beta else None)


@RULES.add("written with clamp", act.HardSigmoid, rounds=True)
def _hard_sigmoid(b: Rewriter, node: Node[Any], x: MLOperand) -> MLOperand:
    return b.clamp(b.linear(x, alpha=node.op.alpha, beta=node.op.beta), min_value=0, max_value=1)


@RULES.add("written with clamp", act.HardSwish, rounds=True)
def _hard_swish(b: Rewriter, node: Node[Any], x: MLOperand) -> MLOperand:
    share = b.div(b.clamp(b.offset(x, 3), min_value=0, max_value=6), b.scalar(6, x))
    return b.mul(b.clamp(x, min_value=-3), share)


@RULES.add("written with exp", act.Sigmoid, rounds=True)
def _sigmoid(b: Rewriter, node: Node[Any], x: MLOperand) -> MLOperand:
    return b.div(b.exp(b.clamp(x, max_value=0)), b.offset(_falloff(b, x), 1))


@RULES.add("written with sigmoid", act.Tanh, rounds=True)
def _tanh(b: Rewriter, node: Node[Any], x: MLOperand) -> MLOperand:
    return b.linear(b.sigmoid(b.times(x, 2)), alpha=2, beta=-1)


@RULES.add("written with exp and log", act.Softplus, rounds=True)
def _softplus(b: Rewriter, node: Node[Any], x: MLOperand) -> MLOperand:
    return b.add(b.relu(x), b.log(b.offset(_falloff(b, x), 1)))


@RULES.add("written with exp", act.Elu, rounds=True)
def _elu(b: Rewriter, node: Node[Any], x: MLOperand) -> MLOperand:
    below = b.linear(_falloff(b, x), alpha=node.op.alpha, beta=-node.op.alpha)
    return b.where(b.is_negative(x), below, x)


@RULES.add("written with erf", act.Gelu, rounds=True)
def _gelu(b: Rewriter, node: Node[Any], x: MLOperand) -> MLOperand:
    share = b.linear(b.erf(b.times(x, math.sqrt(0.5))), alpha=0.5, beta=0.5)
    return b.mul(b.clamp(x, min_value=-100), share)


@RULES.add("written with exp", ops.Erf, rounds=True)
def _erf(b: Rewriter, node: Node[Any], x: MLOperand) -> MLOperand:
    """Formula 7.1.26 of Abramowitz and Stegun, which is within 1.5e-7."""
    t = b.reciprocal(b.linear(b.abs(x), alpha=0.3275911, beta=1))
    series = b.times(t, 1.061405429)
    for coefficient in (-1.453152027, 1.421413741, -0.284496736, 0.254829592):
        series = b.mul(b.offset(series, coefficient), t)
    return b.mul(b.sign(x), b.sub(b.scalar(1, x), b.mul(series, b.exp(b.neg(b.mul(x, x))))))
