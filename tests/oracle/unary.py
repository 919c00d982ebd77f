"""Element-wise functions of one operand."""

import math

from .choices import WIDE
from .graphs import case, operator
from .scalars import FLOATS, INF, LARGEST, NAN, SIGNED, TINIEST, exact, mp, quotient
from .tensors import elementwise, extremes, sample, tensor

ABSOLUTE = (2**-10, 2**-9)


def register(name, function, **tolerance):
    operator(name, **tolerance)(lambda x: elementwise(function, x))


def _periodic(function):
    return lambda x: function(x) if math.isfinite(x) else NAN


def _from_zero(function):
    return lambda x: function(x) if x >= 0 else NAN


register("abs", abs)
register("neg", lambda x: -x)
register("sign", lambda x: (x > 0) - (x < 0))
register("ceil", mp.ceil)
register("floor", mp.floor)
register("roundEven", lambda x: round(x) if math.isfinite(x) else x)
register("reciprocal", lambda x: quotient(1, x), ulp=2)
register("sqrt", _from_zero(mp.sqrt), ulp=1)
register("exp", lambda x: mp.exp(exact(x)), ulp=(32, 1))
register("log", _from_zero(mp.log), atol=2**-10)
register("erf", lambda x: x if math.isnan(x) else mp.erf(x), atol=ABSOLUTE)
register("sin", _periodic(mp.sin), atol=ABSOLUTE)
register("cos", _periodic(mp.cos), atol=ABSOLUTE)
register("tan", _periodic(mp.tan), atol=ABSOLUTE)


def cases():
    for data_type in FLOATS + SIGNED:
        for name in ("abs", "neg", "sign"):
            yield case(name, "extremes", input=tensor(data_type, extremes(data_type)))
    for data_type in FLOATS:
        yield from _rounding(data_type)
        yield from _transcendental(data_type)
    tails = {
        "float32": [-80, -87.3, -87.5, -90, -95, -100, -103.9, -104, 80, 88.72, 88.73, 1e-8],
        "float16": [-9.7, -9.71, -12, -16, -17.3, -17.4, 10, 11.08, 11.1, 1e-4],
    }
    for data_type, values in tails.items():
        yield case("exp", "subnormal and overflowing results", input=tensor(data_type, values))
    near_one = [1 - 2**-24, 1 - 2**-23, 1 + 2**-23, 1 + 2**-22, 2**-126, 3 * 2**-140]
    yield case("sqrt", "next to 1 and the smallest normal", input=tensor("float32", near_one))


def _rounding(data_type):
    halves = [-2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 0.5 - 2**-25, 2.75, 1022.5, 1023.5, 2**23 - 0.5]
    for name in ("ceil", "floor", "roundEven"):
        yield case(name, "halves", input=tensor(data_type, [*halves, 2**23 + 1]))
    for name in ("ceil", "floor", "roundEven", "reciprocal", "sqrt", "exp"):
        yield case(name, "extremes", input=tensor(data_type, extremes(data_type)))


def _transcendental(data_type):
    tiny, huge = TINIEST[data_type], LARGEST[data_type]
    ranges = {"exp": (-8, 8), "reciprocal": (-9, 9), "sqrt": (0, 99), "log": (0.2, 6)}
    ranges |= {"erf": (-3, 3), "sin": (-7, 7), "cos": (-7, 7), "tan": (-1.2, 1.2)}
    for name, (low, high) in ranges.items():
        yield case(name, "3D", input=sample(data_type, [2, 2, 3], low, high))
    yield case("exp", "scalar", input=tensor(data_type, [1], []))
    yield case("log", "whole range", input=tensor(data_type, [tiny, 5 * tiny, 1, 1.001, huge]))
    yield case("erf", "tails", input=tensor(data_type, [-huge, -6, -tiny, 1e-3, 4, 30, huge]))
    for name in ("sin", "cos", "tan"):
        yield case(
            name, "large angles", input=tensor(data_type, [355, -710, 1e4, 60000, huge]), own=WIDE
        )
    # WPT's absolute check accepts neither NaN nor an infinity, and these results are exact.
    special = tensor(data_type, [-INF, INF, NAN, 0])
    for name in ("log", "erf", "sin", "cos", "tan"):
        yield case(name, "special values", input=special, strict=True)
