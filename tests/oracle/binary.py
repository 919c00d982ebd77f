"""Element-wise arithmetic on two operands."""

import math
from fractions import Fraction

from .graphs import case, operator
from .scalars import (
    ARITHMETIC,
    FLOATS,
    INF,
    INTEGERS,
    NAN,
    TINIEST,
    exact,
    largest,
    limits,
    mp,
    quotient,
    smallest,
)
from .tensors import column, constant, elementwise, extremes, sample, tensor


def register(name, function, ulp=0):
    operator(name, ulp)(lambda a, b: elementwise(function, a, b))


def _divide(a, b):
    if isinstance(a, float):
        return quotient(a, b)
    return math.trunc(Fraction(a, b)) if b else 0


def _power(a, b):
    if isinstance(a, int):
        if b >= 0:
            return pow(a, b, 2**64)
        return a ** (b % 2) if abs(a) == 1 else 0
    if a == 0 and b < 0:
        return math.copysign(INF, a) if b % 2 == 1 else INF
    if a == 0 or not (math.isfinite(a) and math.isfinite(b)):
        return math.pow(a, b)
    return NAN if a < 0 and not b.is_integer() else mp.power(a, b)


register("add", lambda a, b: exact(a) + b, 1)
register("sub", lambda a, b: exact(a) - b, 1)
register("mul", lambda a, b: exact(a) * b, 1)
register("div", _divide, 2)
register("max", lambda a, b: largest([a, b]))
register("min", lambda a, b: smallest([a, b]))
register("pow", _power, (32, 2))


def pairs(data_type):
    """The extremes of a type, each against a few of them."""
    values = extremes(data_type)
    if data_type in FLOATS:
        others = [-INF, 0, TINIEST[data_type], values[-3], NAN]
    else:
        others = [values[0], -1 if values[0] else values[-3], 0 if values[0] else 1, 3, values[-1]]
    return {"a": column(data_type, values), "b": tensor(data_type, others)}


def cases():
    for name in ("add", "sub", "mul", "div", "max", "min"):
        for data_type in ARITHMETIC:
            yield case(name, "extremes", **pairs(data_type))
        for data_type in FLOATS:
            a, b = sample(data_type, [2, 1, 3]), sample(data_type, [2, 1])
            yield case(name, "broadcast both ways", a=a, b=constant(b))
        yield case(name, "scalars", a=sample("float32", []), b=sample("float32", [], seed=1))
    a, b = sample("float16", [2, 1, 1, 1, 2, 1, 1, 2]), sample("float16", [2, 1, 1, 1, 1, 1])
    yield case("add", "rank 8", a=a, b=b)
    for data_type in FLOATS:
        small = column(data_type, [TINIEST[data_type] * count for count in (7, 100, -999, 1500)])
        for name in ("mul", "div"):
            yield case(name, "subnormals", a=small, b=tensor(data_type, [0.3, -3, 1024, -0.0]))
        yield from _float_powers(data_type)
    for data_type in INTEGERS:
        yield from _integer_powers(data_type)


def _float_powers(data_type):
    bases, exponents = sample(data_type, [4, 1], 0.1, 9), sample(data_type, [3])
    yield case("pow", "broadcast", a=bases, b=exponents)
    bases = column(data_type, [-INF, -2, -1, -0.0, 0, 0.5, 1, INF, NAN])
    exponents = tensor(data_type, [-INF, -3, 0, 0.5, 2, INF, NAN])
    yield case("pow", "special values", a=bases, b=exponents)
    for exponent in (0.5, -0.5, 2):
        b = constant(tensor(data_type, [exponent], []))
        yield case("pow", f"special values to the constant {exponent}", a=bases, b=b)
    powers = [-140, 127, 2000] if data_type == "float32" else [-20, 15, 2000]
    bases = column(data_type, [2, -2, 1.001, 0.51])
    yield case("pow", "subnormal and huge results", a=bases, b=tensor(data_type, powers))


def _integer_powers(data_type):
    low, high = limits(data_type)
    bases = [value for value in (-3, -1, 0, 1, 2, 3, high) if value >= low]
    exponents = [value for value in (-2, -1, 0, 1, 4, 19, 39, 64, high) if value >= low]
    a, b = column(data_type, bases), tensor(data_type, exponents)
    yield case("pow", "exact, wrapping and negative exponents", a=a, b=b)
