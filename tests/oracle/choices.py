"""What a step's results rest on that the specification leaves open."""

import math
from fractions import Fraction

from .scalars import DIGITS, FLOATS, LARGEST, TINIEST, limits, nearest
from .tensors import Tensor, broadcast, positions

# The specification's sample formulas cancel, overflow or round early in such a case.
WIDE = "an operator is accurate over its whole range"
ROUNDED = "a result is rounded to its type before the next operator reads it"

_INDEXING = {"gather", "gatherElements", "gatherND", "scatterElements", "scatterND"}
_MOVING = {
    *("identity", "reshape", "transpose", "expand", "tile", "slice", "split", "concat", "pad"),
    *("reverse", "triangular", "where", *_INDEXING),
}
# IEEE 754 defines these for NaN and the infinities.
_IEEE = {
    *("add", "sub", "mul", "div", "sqrt", "reciprocal", "abs", "neg", "cast"),
    *("equal", "notEqual", "greater", "greaterOrEqual", "lesser", "lesserOrEqual"),
    *("isNaN", "isInfinite", *_MOVING),
}
_WITHOUT_ROUNDING = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "prelu": lambda a, b: a if a >= 0 else a * b,
    "abs": abs,
    "neg": lambda a: -a,
}
_SUMS = {"reduceL1", "reduceProduct", "reduceSum", "reduceSumSquare", "cumulativeSum"}


def own_choices(name, arguments, options, results):
    given = (*arguments, *options.values())
    read = [x for value in given for x in (value if isinstance(value, list) else [value])]
    read = [x for x in read if isinstance(x, Tensor)]
    if name not in _MOVING and not (name == "resample2d" and options.get("mode") != "linear"):
        yield from _unusual_floats(name, read + results)
    if name.startswith(("gru", "lstm")) or (name.endswith("Normalization") and "bias" in options):
        yield "an operator of several steps rounds only its results"
    if read[0].data_type not in FLOATS:
        yield from _integers(name, read)
    if name in _INDEXING:
        yield from _indices(name, *read[:2], options.get("axis", 0))
    if name in _RULES:
        yield from _RULES[name](*arguments, results[0], **options)


def _unusual_floats(name, tensors):
    for x in (x for x in tensors if x.data_type in FLOATS):
        normal = TINIEST[x.data_type] * 2 ** (DIGITS[x.data_type] - 1)
        if name != "cast" and any(0 < abs(value) < normal for value in x.data):
            yield "subnormals are kept"
        if name in _IEEE:
            continue
        if not all(map(math.isfinite, x.data)):
            yield "the result for NaN or an infinity"
        if any(math.sqrt(LARGEST["float32"]) < abs(value) < math.inf for value in x.data):
            yield WIDE


def _together(*tensors):
    shape = broadcast(*(x.shape for x in tensors))
    return [[x.stretched(index, shape) for x in tensors] for index in positions(shape)]


def _integers(name, read):
    low, high = limits(read[0].data_type)
    if name in _WITHOUT_ROUNDING:
        exact = [_WITHOUT_ROUNDING[name](*values) for values in _together(*read)]
    elif name == "div":
        if 0 in read[1].data:
            yield "a zero divisor gives 0"
        exact = [Fraction(a, b) for a, b in _together(*read) if b]
    elif name == "pow":
        if min(read[1].data) < 0:
            yield "an integer to a negative power"
        exact = [a ** min(b, 65) for a, b in _together(*read) if b >= 0]
    else:  # A sum may be taken in any order.
        exact = [sum(map(abs, read[0].data))] if name in _SUMS else []
    if not all(low <= value <= high for value in exact):
        yield "integer overflow wraps"


def _indices(name, x, indices, axis):
    depth = indices.shape[-1] if name.endswith("ND") else 1
    sizes = x.shape[:depth] if name.endswith("ND") else [x.shape[axis]]
    pairs = [(index, sizes[at % depth]) for at, index in enumerate(indices.data)]
    if not all(-size <= index < size for index, size in pairs):
        yield "indices clamp"
    if name.startswith("scatter"):
        places = [min(max(index, -size), size - 1) % size for index, size in pairs]
        if name == "scatterND":
            written = [tuple(places[at : at + depth]) for at in range(0, len(places), depth)]
        else:
            spots = zip(positions(indices.shape), places, strict=True)
            written = [(*at[:axis], place, *at[axis + 1 :]) for at, place in spots]
        if len(set(written)) < len(written):
            yield "the last of repeated indices wins"


def _cast(x, data_type, result):
    """Integers wrap, but the specification has no types of 4 bits."""
    if data_type not in FLOATS and (x.data_type in FLOATS or data_type.endswith("t4")):
        low, high = limits(data_type)
        if not all(low - 1 < value < high + 1 for value in x.data):
            yield "a cast of what is out of range"


def _quantize(x, scale, zero_point, result):
    for value, step in _together(x, scale):
        if math.isfinite(value):
            exact = Fraction(value) / Fraction(step)
            inverse = nearest(1 / step, x.data_type)
            others = (nearest(value / step, x.data_type), nearest(value * inverse, x.data_type))
            if any(not math.isfinite(other) or round(other) != round(exact) for other in others):
                yield "the quotient is rounded to float32"


def _ties(x, axis, result, **_):
    lines = {}
    for at in positions(x.shape):
        lines.setdefault((*at[:axis], *at[axis + 1 :]), []).append(x[at])
    pairs = zip(lines.values(), result.data, strict=True)
    if any(line.count(line[place]) > 1 for line, place in pairs):
        yield "the first of ties wins"


def _clamp(x, result, **bounds):
    if any(math.isnan(bound) for bound in bounds.values()):
        yield "a NaN bound is no bound"


def _resample(x, result, mode=None, **_):
    if mode == "linear" and x.data_type not in FLOATS:
        yield "integers round to nearest, ties to even"
    for old, new in zip(x.shape, result.shape, strict=True):
        has_tie = any((2 * at + 1) * old % (2 * new) == 0 for at in range(new))
        if mode != "linear" and has_tie and nearest(old / new, "float32") != Fraction(old, new):
            yield "a tie is found with an exact scale"


def _cancelling(x, result, **_):
    """Next to a root, the terms of a sum are much larger than the result."""
    if any(0 < abs(y) < abs(value) / 8 for value, y in zip(x.data, result.data, strict=True)):
        yield WIDE


_RULES = {
    **dict.fromkeys(("gelu", "hardSigmoid", "hardSwish", "linear", "softplus"), _cancelling),
    "cast": _cast,
    "quantizeLinear": _quantize,
    "argMin": _ties,
    "argMax": _ties,
    "clamp": _clamp,
    "resample2d": _resample,
}
