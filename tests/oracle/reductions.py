"""Reductions, argMin, argMax and cumulativeSum."""

import math

from .choices import WIDE
from .graphs import case, describe, operator
from .scalars import (
    ARITHMETIC,
    FLOATS,
    INF,
    LARGEST,
    NAN,
    SUMMABLE,
    TINIEST,
    exact,
    largest,
    mp,
    smallest,
)
from .tensors import awkward, eighths, filled, positions, put, rows, sample, tabulate, tensor


def groups(x, axes):
    """The values that share their position on all other axes, by that position."""
    found = {}
    for index, value in zip(positions(x.shape), x.data, strict=True):
        found.setdefault(outside(index, axes), []).append(exact(value))
    return found


def outside(index, axes):
    return tuple(position for axis, position in enumerate(index) if axis not in axes)


def _reduce(function, data_type, x, axes, keep_dimensions):
    kept = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    results = [function(values) for values in groups(x, axes).values()]
    return tensor(data_type, results, kept if keep_dimensions else outside(x.shape, axes))


def register(name, function, per_element=0, extra=0):
    def resolved(x, axes):
        return range(len(x.shape)) if axes is None else axes

    def tolerance(x, axes=None, **_):
        return per_element * math.prod(x.shape[axis] for axis in resolved(x, axes)) + extra

    @operator(name, tolerance)
    def reduce(x, axes=None, keep_dimensions=False):
        return _reduce(function, x.data_type, x, resolved(x, axes), keep_dimensions)


def sum_of_squares(values):
    return sum(value * value for value in values)


def _log_sum_exp(values):
    top = largest(values)
    if not mp.isfinite(top):
        return top
    rest = list(values)
    rest.remove(top)
    return top + mp.log1p(mp.fsum(mp.exp(value - top) for value in rest))


register("reduceL1", lambda values: sum(map(abs, values)), 1)
register("reduceL2", lambda values: mp.sqrt(sum_of_squares(values)), 2, 2)
register("reduceLogSum", lambda values: mp.log(sum(values)) if sum(values) >= 0 else NAN, 1, 18)
register("reduceLogSumExp", _log_sum_exp, 2, 18)
register("reduceMax", largest)
register("reduceMean", lambda values: sum(values) / len(values), 1, 2)
register("reduceMin", smallest)
register("reduceProduct", math.prod, 1)
register("reduceSum", sum, 1)
register("reduceSumSquare", sum_of_squares, 2)


def _position_of(extreme):
    def first(values):
        best = extreme(values)
        return next(at for at, value in enumerate(values) if value == best or mp.isnan(value))

    def locate(x, axis, keep_dimensions=False, output_data_type="int32"):
        return _reduce(first, output_data_type, x, [axis], keep_dimensions)

    return locate


operator("argMin")(_position_of(smallest))
operator("argMax")(_position_of(largest))


@operator("cumulativeSum", lambda x, axis, **_: x.shape[axis] - 1)
def cumulative_sum(x, axis, exclusive=False, reversed=False):
    def element(index):
        here = index[axis]
        span = range(here + exclusive, x.shape[axis]) if reversed else range(here + 1 - exclusive)
        return sum(x.exact(*put(index, axis, position)) for position in span)

    return tabulate(x.data_type, x.shape, element)


INTEGER_SUMS = ("reduceL1", "reduceProduct", "reduceSum", "reduceSumSquare")
EXTREMES = ("reduceMax", "reduceMin")
NAMES = (*INTEGER_SUMS, *EXTREMES, "reduceL2", "reduceLogSum", "reduceLogSumExp", "reduceMean")
ALONG_ROWS = {"axes": [1]}


def cases():
    for data_type in FLOATS:
        for name in NAMES:
            yield from _float_cases(name, data_type)
        yield from _hard_ranges(data_type)
    for data_type in ARITHMETIC[2:]:
        x = awkward(data_type, [4, 3])
        for name in EXTREMES + (INTEGER_SUMS if data_type in SUMMABLE else ()):
            yield case(name, "extremes", ALONG_ROWS, input=x)
    yield from _positions()
    yield from _cumulative_sums()


def _float_cases(name, data_type):
    low = 0.5 if name == "reduceLogSum" else -4
    x = eighths(data_type, [2, 3, 2], low, 5)
    variants = [{}, {"axes": [2, 0], "keepDimensions": True}]
    for options in variants + ([{"axes": []}] if data_type == "float32" else []):
        yield case(name, describe(options), options, input=x)
    if data_type == "float32":
        yield case(name, "scalar", input=tensor(data_type, [2.5], []))
    x = rows(data_type, [1, NAN, 2], [1, INF, 2], [-INF, 1, 2], [-INF] * 3, [0] * 3, [INF, -INF, 1])
    yield case(name, "special values", ALONG_ROWS, input=x)


def _hard_ranges(data_type):
    tiny, huge = TINIEST[data_type], LARGEST[data_type]
    ends = rows(data_type, [huge / 2, huge / 3, huge / 2], [3 * tiny, 40 * tiny, 500 * tiny])
    for name in ("reduceL2", "reduceLogSum", "reduceMean", "reduceSum"):
        yield case(name, "huge and subnormal terms", ALONG_ROWS, input=ends)
    x = rows(data_type, [100, 99, 98], [-100, -101, -103], [6e4, 6e4, 0], [-huge] * 3, [huge] * 3)
    yield case("reduceLogSumExp", "large offsets", ALONG_ROWS, input=x, own=WIDE)
    x = rows(data_type, [0, -8], [0, -14], [0, -20], [0, -95])
    yield case("reduceLogSumExp", "results next to zero", ALONG_ROWS, input=x, own=WIDE)
    x = rows(data_type, [1, 1e-3], [1, 1e-6], [1, 1e-9])
    yield case("reduceLogSum", "sums next to one", ALONG_ROWS, input=x, own=WIDE)
    x = rows(data_type, [huge / 2, 64, 1 / 256], [16 * tiny, 1 / 64, 4096])
    yield case("reduceProduct", "partial products out of range", ALONG_ROWS, input=x, own=WIDE)
    if data_type == "float16":
        for name in ("reduceSum", "reduceL1", "reduceSumSquare"):
            x = filled(data_type, [4096, 2], 1)
            yield case(
                name, "4096 ones down a column", {"axes": [0]}, input=x, strict=True, own=WIDE
            )
        for name in ("reduceMean", "reduceL2", "reduceLogSum"):
            yield case(name, "sum beyond 65504", input=filled(data_type, [100], 1000), own=WIDE)
        x = tensor(data_type, [6e4, 6e4, -6e4, -3e4])
        yield case("reduceSum", "partial sums beyond 65504", input=x, own=WIDE)
        yield case("cumulativeSum", "partial sums beyond 65504", input=x, axis=0, own=WIDE)


def _positions():
    for name in ("argMin", "argMax"):
        for data_type in ARITHMETIC:
            yield case(name, "extremes", input=awkward(data_type, [6, 3]), axis=1)
        ties = sample("int32", [2, 4, 3], 0, 3)
        wide = {"keepDimensions": True, "outputDataType": "int64"}
        for axis, options in enumerate([{}, wide, {}]):
            yield case(name, f"first of ties on axis {axis}", options, input=ties, axis=axis)
        for data_type in FLOATS:
            x = rows(data_type, [INF, NAN, -INF, NAN], [-0.0, 0, -0.0, 0], [0, -0.0, 0, 0])
            yield case(name, "first NaN and first zero", input=x, axis=1)
        x = tensor("int64", [2**62 + 1, 2**62 + 2, 2**62, 2**62 + 1])
        yield case(name, "neighbours beyond 2^53", input=x, axis=0)


def _cumulative_sums():
    variants = [{}, {"exclusive": True}, {"reversed": True}, {"exclusive": True, "reversed": True}]
    for number, options in enumerate(variants):
        for data_type in FLOATS:
            x = eighths(data_type, [2, 3, 2])
            yield case("cumulativeSum", describe(options), options, input=x, axis=number % 3)
        x = awkward(SUMMABLE[number], [10])
        yield case("cumulativeSum", f"wraps, {describe(options)}", options, input=x, axis=0)
    x = rows("float32", [1, 1e30, 2], [1, INF, 2], [1, NAN, 2])
    yield case("cumulativeSum", "exclusive before a huge term", variants[1], input=x, axis=1)
