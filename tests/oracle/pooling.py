"""Pooling."""

import math
from fractions import Fraction

from .convolution import slack, taps
from .graphs import case, describe, operator
from .reductions import sum_of_squares
from .scalars import FLOATS, INF, INTEGERS, LARGEST, NAN, TINIEST, largest, mp
from .tensors import arrange, awkward, eighths, relayout, tabulate, tensor


def _pooling(function):
    def pool(
        x,
        window_dimensions=None,
        padding=(0, 0, 0, 0),
        strides=(1, 1),
        dilations=(1, 1),
        layout="nchw",
        output_shape_rounding="floor",
        output_sizes=None,
    ):
        x = relayout(x, layout, "nchw")
        plane = x.shape[2:]
        window = window_dimensions or plane
        rounded = {"floor": math.floor, "ceil": math.ceil}[output_shape_rounding]
        sizes = output_sizes or [
            rounded(Fraction(slack(axis, window, plane, padding, dilations), strides[axis])) + 1
            for axis in (0, 1)
        ]

        def element(index):
            found = taps(index[2:], window, plane, padding, strides, dilations)
            values = [x.exact(*index[:2], *source) for _, source in found]
            return function(values) if values else 0

        return relayout(tabulate(x.data_type, x.shape[:2] + sizes, element), "nchw", layout)

    return pool


def _tolerance(x, window_dimensions=None, layout="nchw", **_):
    return math.prod(window_dimensions or [x.shape[layout.index(axis)] for axis in "hw"]) + 2


operator("averagePool2d", _tolerance)(_pooling(lambda values: sum(values) / len(values)))
operator("l2Pool2d", _tolerance)(_pooling(lambda values: mp.sqrt(sum_of_squares(values))))
operator("maxPool2d")(_pooling(largest))

STRIDED = {"windowDimensions": [3, 2], "strides": [2, 2]}
GEOMETRY = [
    {"windowDimensions": [2, 3]},
    {"windowDimensions": [2, 2], "dilations": [2, 3], "padding": [1, 0, 0, 2]},
    STRIDED | {"padding": [1, 1, 1, 0]},
    STRIDED | {"outputShapeRounding": "ceil"},
    STRIDED | {"outputSizes": [2, 3]},
    STRIDED | {"outputSizes": [1, 2], "outputShapeRounding": "ceil"},
]
PADDING_ALONE = [
    {"windowDimensions": [2, 2], "padding": [2, 0, 0, 3], "strides": [2, 2]},
    {
        "windowDimensions": [3, 3],
        "padding": [1, 1, 1, 1],
        "strides": [3, 3],
        "outputShapeRounding": "ceil",
    },
]


def cases():
    for offset, name in enumerate(("averagePool2d", "l2Pool2d", "maxPool2d")):
        for number, options in enumerate(GEOMETRY):
            x = eighths(FLOATS[(number + offset) % 2], [1, 1, 4, 5])
            yield case(name, describe(options), options, input=x)
        for data_type, options in zip(FLOATS, PADDING_ALONE, strict=True):
            x = eighths(data_type, [1, 1, 5, 5], -9, -1)
            yield case(
                name,
                "windows of padding alone give 0",
                options,
                input=x,
                own="a window of padding alone gives 0",
            )
        for data_type, layout in zip(FLOATS, ("nchw", "nhwc"), strict=True):
            x = eighths(data_type, arrange(layout, n=2, c=2, h=2, w=3))
            yield case(name, f"whole plane {layout}", {"layout": layout}, input=x)
            yield from _hard_ranges(name, data_type)
        options = {"layout": "nhwc", "windowDimensions": [2, 1], "padding": [0, 1, 0, 0]}
        yield case(name, describe(options), options, input=eighths("float32", [1, 2, 3, 2]))
    options = {"windowDimensions": [1, 2], "padding": [1, 0, 1, 1]}
    for data_type in INTEGERS:
        yield case("maxPool2d", "extremes", options, input=awkward(data_type, [1, 1, 2, 5]))


def _hard_ranges(name, data_type):
    tiny, huge = TINIEST[data_type], LARGEST[data_type]
    pairs = [huge / 2, huge * 0.7, 30 * tiny, 400 * tiny, 1, NAN, NAN, 1, INF, 1, -INF, -INF]
    options = {"windowDimensions": [1, 3], "padding": [0, 0, 1, 0]}
    yield case(name, "extremes", options, input=tensor(data_type, pairs, [1, 1, 6, 2]))
