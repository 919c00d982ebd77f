"""resample2d, with coordinates as exact fractions."""

import math
from fractions import Fraction

from .graphs import case, describe, operator
from .movement import counting
from .scalars import FLOATS, INF, LARGEST, NAN, TINIEST, mp, nearest
from .tensors import put, sample, tabulate, tensor

HALF = Fraction(1, 2)


def _neighbours(position, old, new, mode):
    """The input positions that one output position reads, with their weights."""
    at = min(max((position + HALF) * old / new - HALF, 0), old - 1)
    if mode == "nearest-neighbor":
        return [(math.ceil(at - HALF), 1)]
    return [(math.floor(at), 1 - at % 1), (math.ceil(at), at % 1)]


@operator("resample2d", lambda x, mode=None, **_: (84, 10) if mode == "linear" else 0)
def resample2d(x, mode="nearest-neighbor", scales=(1, 1), sizes=None, axes=(2, 3)):
    first, second = axes
    sizes = sizes or [math.floor(x.shape[axes[n]] * nearest(scales[n], "float32")) for n in (0, 1)]

    def element(index):
        terms = [
            (x[put(put(index, first, row), second, column)], Fraction(down * across))
            for row, down in _neighbours(index[first], x.shape[first], sizes[0], mode)
            for column, across in _neighbours(index[second], x.shape[second], sizes[1], mode)
        ]
        if x.data_type not in FLOATS:
            return round(sum(value * weight for value, weight in terms))
        return sum(mp.mpf(value) * weight.numerator / weight.denominator for value, weight in terms)

    return tabulate(x.data_type, put(put(x.shape, first, sizes[0]), second, sizes[1]), element)


GEOMETRY = [
    ([1, 1, 2, 3], {}),
    ([1, 1, 2, 3], {"scales": [2, 2]}),
    ([1, 1, 3, 5], {"scales": [1.5, 0.75]}),
    ([1, 1, 4, 6], {"scales": [0.5, 0.5]}),
    ([1, 1, 2, 3], {"sizes": [3, 7], "scales": [9, 9]}),
    ([1, 2, 3, 2], {"sizes": [3, 2], "axes": [1, 2]}),
    ([2, 1, 1, 3], {"sizes": [4, 3], "axes": [3, 0]}),
    ([1, 1, 1, 14], {"sizes": [1, 21]}),
]


def cases():
    for number, (shape, options) in enumerate(GEOMETRY):
        x = counting(shape, FLOATS[number % 2])
        yield case("resample2d", describe(options), options, input=x)
        options = {"mode": "linear"} | options
        x = sample(FLOATS[number // 2 % 2], shape, 1, 9)
        yield case("resample2d", describe(options), options, input=x)
    doubled = {"scales": [1, 2]}
    for data_type, values in {
        "int8": [-128, 127, 1, 3, -3, -5],
        "uint8": [0, 255, 1, 3, 9, 255],
    }.items():
        x = tensor(data_type, values, [1, 1, 1, 6])
        yield case("resample2d", "nearest", doubled, input=x)
        yield case(
            "resample2d", "linear rounds half to even", doubled | {"mode": "linear"}, input=x
        )
    for data_type in FLOATS:
        tiny, huge = TINIEST[data_type], LARGEST[data_type]
        x = tensor(data_type, [INF, tiny, NAN, -huge], [1, 1, 1, 4])
        yield case("resample2d", "nearest keeps special values", doubled, input=x)
        x = tensor(data_type, [huge, -huge, 400 * tiny, 800 * tiny], [1, 2, 1, 2])
        yield case("resample2d", "linear on extremes", doubled | {"mode": "linear"}, input=x)
