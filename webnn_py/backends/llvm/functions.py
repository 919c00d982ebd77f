"""Element-wise functions on vectors. NaN, infinities and subnormal results come out as on numpy."""

import math
from collections.abc import Callable, Sequence

from webnn_py.backends.llvm.code import Item
from webnn_py.backends.numpy.kernels import LIMIT, TAIL

_EXP = [1 / math.factorial(n) for n in range(7, -1, -1)]
_ERF = [(-1) ** n * 2 / math.sqrt(math.pi) / math.factorial(n) / (2 * n + 1) for n in range(6)][
    ::-1
]
_TANH = [-1382 / 155925, 62 / 2835, -17 / 315, 2 / 15, -1 / 3, 1]
# Adding this leaves the nearest integer in a float's low bits.
_SHIFTER = 1.5 * 2**23


def at_least(x: Item, bound: Item | float) -> Item:
    return (x < bound).choose(bound, x)


def at_most(x: Item, bound: Item | float) -> Item:
    return (x > bound).choose(bound, x)


def maximum(a: Item, b: Item) -> Item:
    return b.compare("!=", b).choose(b, at_least(a, b))


def minimum(a: Item, b: Item) -> Item:
    return b.compare("!=", b).choose(b, at_most(a, b))


def _polynomial(coefficients: Sequence[float], x: Item) -> Item:
    y = x.like(coefficients[0])
    for coefficient in coefficients[1:]:
        y = y.fma(x, coefficient)
    return y


def exp(x: Item, low: Item | None = None) -> Item:
    """Of x plus `low`, which is what rounding took from x."""
    is_zero = x < -104  # These skip the arithmetic, in which subnormal numbers are slow.
    x = is_zero.choose(0, at_most(x, 89))
    shifted = x.fma(math.log2(math.e), _SHIFTER)
    n = shifted - _SHIFTER
    rest = n.fma(-1.4286068203094173e-06, n.fma(-0.693145751953125, x))
    y = _polynomial(_EXP, rest if low is None else rest + low)
    # Two factors, so that subnormal and very large results survive.
    exponent = shifted.to("i32", "bitcast") - 0x4B400000
    half = exponent.apply("ashr", 1)
    for part in (half, exponent - half):
        y = y * (part + 127).apply("shl", 23).to("float", "bitcast")
    return is_zero.choose(0, y)


def exp_of_difference(a: Item, b: Item) -> Item:
    difference = a - b
    seen = difference - a
    return exp(difference, (a - (difference - seen)) - (b + seen))


def _tail_times(factor: Item | float, a: Item) -> Item:
    t, half = 4 / (a + 4), a * -0.5
    exponent = half * a
    return t * factor * _polynomial(TAIL, t - 0.5) * exp(exponent, half.fma(a, -exponent))


def _gelu(x: Item) -> Item:
    a = at_most(abs(x), LIMIT)
    return (x > 0).choose(x, 0) - _tail_times(a, a)


def _erf(x: Item) -> Item:
    a = at_most(abs(x) * math.sqrt(2), 6)
    far = (1 - _tail_times(2, a)).call("copysign", x)
    return (a < 0.6).choose(x * _polynomial(_ERF, x * x), far)


def _sigmoid(x: Item) -> Item:
    falling = exp(-abs(x))
    return (x < 0).choose(falling, 1) / (falling + 1)


def _tanh(x: Item) -> Item:
    falling = exp(abs(x) * -2)
    far = ((1 - falling) / (falling + 1)).call("copysign", x)
    return (abs(x) < 0.3).choose(x * _polynomial(_TANH, x * x), far)


def _hard_swish(x: Item) -> Item:
    inner = at_most(at_least(x, -3), 3)
    return x.compare(">=", 3).choose(x, inner * (inner + 3) / 6)


def _no_nan(x: Item) -> Item:
    return x.compare("==", x).choose(x, 0)


def _to_int32(x: Item) -> Item:
    is_over = x.compare(">=", 2**31)
    return is_over.choose(2**31 - 1, is_over.choose(0, at_least(_no_nan(x), -(2**31))).to("i32"))


def _comparison(sign: str) -> Callable[[Item, Item], Item]:
    return lambda a, b: a.compare(sign, b).choose(1, 0)


# Floats and 8-bit integers are vectors of float, and int32 is a vector of i32.
FUNCTIONS: dict[str, Callable[..., Item]] = {
    "add": Item.__add__,
    "sub": Item.__sub__,
    "mul": Item.__mul__,
    "div": Item.__truediv__,
    "neg": Item.__neg__,
    "abs": Item.__abs__,
    "max": maximum,
    "min": minimum,
    "exp": exp,
    "erf": _erf,
    "gelu": _gelu,
    "tanh": _tanh,
    "sigmoid": _sigmoid,
    "hardSwish": _hard_swish,
    "sqrt": lambda x: x.call("sqrt"),
    "floor": lambda x: x.call("floor"),
    "ceil": lambda x: x.call("ceil"),
    "roundEven": lambda x: x.call("rint"),
    "reciprocal": lambda x: 1 / x,
    "prelu": lambda x, slope: (x < 0).choose(x * slope, x),
    "where": lambda condition, a, b: condition.compare("!=", 0).choose(a, b),
    "equal": _comparison("=="),
    "notEqual": _comparison("!="),
    "greater": _comparison(">"),
    "greaterOrEqual": _comparison(">="),
    "lesser": _comparison("<"),
    "lesserOrEqual": _comparison("<="),
    "fma": Item.fma,
    "square": lambda x: x * x,
    "at least": at_least,
    "at most": at_most,
    "whole": lambda x: _no_nan(x).call("trunc") + 0,
    "to half": lambda x: x.to("half").to("float"),
    "to int32": _to_int32,
    "byte to int32": lambda x: x.to("i32"),
    "to float": lambda x: x.to("float"),
}
