"""Functions of float32 that WebNN lacks, within a few ULP over their whole range."""

import math
from collections.abc import Sequence

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Composer

# From here, 1 is lost beside x, and x squared is still finite.
_LARGE = 2.0**30


def _below(b: Composer, x: MLOperand, bound: float, low: MLOperand, high: MLOperand) -> MLOperand:
    return b.where(b.lesser(x, b.scalar(bound, x)), low, high)


def _odd(b: Composer, x: MLOperand, of_size: MLOperand) -> MLOperand:
    """An odd function, from its value at the size of x. Zero keeps its sign."""
    return b.where(b.is_zero(x), x, _below(b, x, 0, b.neg(of_size), of_size))


def _series(b: Composer, x: MLOperand, t: MLOperand, coefficients: Sequence[float]) -> MLOperand:
    """x (1 + c0 t + c1 t^2 + ...)."""
    total = b.times(t, coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = b.mul(b.offset(total, coefficient), t)
    return b.add(x, b.mul(x, total))


def expm1(b: Composer, x: MLOperand) -> MLOperand:
    near = _series(b, x, x, [1 / math.factorial(n) for n in range(2, 11)])
    y = _below(b, b.abs(x), 0.7, near, b.offset(b.exp(x), -1))
    return b.where(b.is_zero(x), x, y)


def log1p(b: Composer, x: MLOperand) -> MLOperand:
    """The factor undoes what the rounding of 1 + x did to x."""
    total = b.offset(x, 1)
    kept, plain = b.offset(total, -1), b.log(total)
    y = _below(b, x, _LARGE, b.mul(plain, b.div(x, kept)), plain)
    return b.where(b.is_zero(kept), x, y)


def _half_exp(b: Composer, size: MLOperand) -> MLOperand:
    """It is finite a little beyond where exp is."""
    root = b.exp(b.times(size, 0.5))
    return _below(b, size, 80, b.times(b.exp(size), 0.5), b.mul(b.times(root, 0.5), root))


def cosh(b: Composer, x: MLOperand) -> MLOperand:
    half = _half_exp(b, b.abs(x))
    return b.add(half, b.div(b.scalar(0.25, x), half))


def sinh(b: Composer, x: MLOperand) -> MLOperand:
    size = b.abs(x)
    near = _series(b, size, b.mul(x, x), [1 / math.factorial(n) for n in range(3, 13, 2)])
    half = _half_exp(b, size)
    return _odd(b, x, _below(b, size, 1, near, b.sub(half, b.div(b.scalar(0.25, x), half))))


def atan(b: Composer, x: MLOperand) -> MLOperand:
    """The angle is measured from the nearest of 0, 45 and 90 degrees."""
    size = b.abs(x)

    def by_size(low: MLOperand, middle: MLOperand, high: MLOperand) -> MLOperand:
        return _below(b, size, 0.5, low, _below(b, size, 2, middle, high))

    t = by_size(size, b.div(b.offset(size, -1), b.offset(size, 1)), b.div(b.scalar(-1, x), size))
    angle = _series(b, t, b.mul(t, t), [(-1) ** n / (2 * n + 1) for n in range(1, 12)])
    return _odd(b, x, b.add(angle, by_size(*(b.scalar(n * math.pi / 4, x) for n in range(3)))))


def asin(b: Composer, x: MLOperand) -> MLOperand:
    return atan(b, b.div(x, b.sqrt(b.mul(b.offset(b.neg(x), 1), b.offset(x, 1)))))


def acos(b: Composer, x: MLOperand) -> MLOperand:
    return b.times(atan(b, b.sqrt(b.div(b.offset(b.neg(x), 1), b.offset(x, 1)))), 2)


def atanh(b: Composer, x: MLOperand) -> MLOperand:
    size = b.abs(x)
    return _odd(b, x, b.times(log1p(b, b.div(b.times(size, 2), b.offset(b.neg(size), 1))), 0.5))


def asinh(b: Composer, x: MLOperand) -> MLOperand:
    size, square = b.abs(x), b.mul(x, x)
    near = log1p(b, b.add(size, b.div(square, b.offset(b.sqrt(b.offset(square, 1)), 1))))
    return _odd(b, x, _below(b, size, _LARGE, near, b.offset(b.log(size), math.log(2))))


def acosh(b: Composer, x: MLOperand) -> MLOperand:
    excess = b.offset(x, -1)
    near = log1p(b, b.add(excess, b.mul(b.sqrt(excess), b.sqrt(b.offset(x, 1)))))
    return _below(b, x, _LARGE, near, b.offset(b.log(x), math.log(2)))
