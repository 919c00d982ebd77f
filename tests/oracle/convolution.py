"""Convolution and its transpose."""

from .choices import WIDE
from .graphs import case, describe, operator
from .scalars import FLOATS, TINIEST
from .tensors import (
    arrange,
    constant,
    eighths,
    filled,
    positions,
    relayout,
    sample,
    tabulate,
    tensor,
)


def _tolerance(default_layout):
    def share(x, kernel, groups=1, input_layout="nchw", filter_layout=default_layout, **_):
        height, width = (kernel.shape[filter_layout.index(axis)] for axis in "hw")
        return 2 * height * width * x.shape[input_layout.index("c")] // groups

    return share


@operator("conv2d", _tolerance("oihw"))
def conv2d(
    x,
    kernel,
    padding=(0, 0, 0, 0),
    strides=(1, 1),
    dilations=(1, 1),
    groups=1,
    input_layout="nchw",
    filter_layout="oihw",
    bias=None,
):
    x, kernel = relayout(x, input_layout, "nchw"), relayout(kernel, filter_layout, "oihw")
    outputs, inputs, *window = kernel.shape

    def element(index):
        batch, output, *place = index
        first = output // (outputs // groups) * inputs
        total = bias.exact(output) if bias else 0
        for tap, source in taps(place, window, x.shape[2:], padding, strides, dilations):
            for channel in range(inputs):
                total += x.exact(batch, first + channel, *source) * kernel[output, channel, *tap]
        return total

    sizes = [
        slack(axis, window, x.shape[2:], padding, dilations) // strides[axis] + 1 for axis in (0, 1)
    ]
    result = tabulate(x.data_type, [x.shape[0], outputs, *sizes], element)
    return relayout(result, "nchw", input_layout)


def slack(axis, window, plane, padding, dilations):
    """How far a window can slide along one axis of a padded plane."""
    padded = plane[axis] + padding[2 * axis] + padding[2 * axis + 1]
    return padded - (window[axis] - 1) * dilations[axis] - 1


def taps(place, window, plane, padding, strides, dilations):
    """Each position in the window at `place` that lies on the plane, and where it lies."""
    for tap in positions(window):
        at = [place[n] * strides[n] + tap[n] * dilations[n] - padding[2 * n] for n in (0, 1)]
        if 0 <= at[0] < plane[0] and 0 <= at[1] < plane[1]:
            yield tap, at


@operator("convTranspose2d", _tolerance("iohw"))
def conv_transpose2d(
    x,
    kernel,
    padding=(0, 0, 0, 0),
    strides=(1, 1),
    dilations=(1, 1),
    output_padding=(0, 0),
    output_sizes=None,
    groups=1,
    input_layout="nchw",
    filter_layout="iohw",
    bias=None,
):
    x, kernel = relayout(x, input_layout, "nchw"), relayout(kernel, filter_layout, "iohw")
    inputs, outputs, *window = kernel.shape
    sizes = output_sizes or [
        (x.shape[2 + n] - 1) * strides[n]
        - slack(n, window, (0, 0), padding, dilations)
        + output_padding[n]
        for n in (0, 1)
    ]
    shape = [x.shape[0], outputs * groups, *sizes]
    totals = {index: bias.exact(index[1]) if bias else 0 for index in positions(shape)}
    for batch, channel, *place in positions(x.shape):
        first = channel // (inputs // groups) * outputs
        for tap, target in taps(place, window, sizes, padding, strides, dilations):
            for output in range(outputs):
                term = x.exact(batch, channel, *place) * kernel[channel, output, *tap]
                totals[batch, first + output, *target] += term
    return relayout(tabulate(x.data_type, shape, totals.get), "nchw", input_layout)


FILTER_LAYOUTS = {
    "conv2d": ("oihw", "hwio", "ohwi", "ihwo"),
    "convTranspose2d": ("iohw", "hwoi", "ohwi"),
}
GEOMETRY = [
    {},
    {"padding": [2, 0, 0, 3]},
    {"strides": [2, 3], "padding": [0, 1, 1, 0]},
    {"dilations": [2, 1], "strides": [1, 2]},
]
TRANSPOSED_GEOMETRY = [
    {"strides": [2, 2], "outputPadding": [1, 0]},
    {"strides": [2, 2], "outputPadding": [1, 1], "padding": [1, 2, 0, 1]},
    {"strides": [2, 3], "outputSizes": [7, 11], "outputPadding": [0, 1], "padding": [0, 0, 1, 1]},
]


def cases():
    for name, layouts in FILTER_LAYOUTS.items():
        for number, filter_layout in enumerate(layouts):
            for offset, input_layout in enumerate(("nchw", "nhwc")):
                yield _grouped(name, FLOATS[(number + offset) % 2], input_layout, filter_layout)
        for data_type in FLOATS:
            x, kernel = eighths(data_type, [1, 1, 3, 4]), eighths(data_type, [1, 1, 2, 3])
            for options in GEOMETRY + (TRANSPOSED_GEOMETRY if name != "conv2d" else []):
                yield case(name, describe(options), options, input=x, filter=kernel)
            yield from _channels(name, data_type)


def _grouped(name, data_type, input_layout, filter_layout):
    x = eighths(data_type, arrange(input_layout, n=1, c=4, h=2, w=3), -2, 2)
    channels = {"o": 6, "i": 2} if name == "conv2d" else {"o": 3, "i": 4}
    kernel = constant(eighths(data_type, arrange(filter_layout, h=1, w=2, **channels), -2, 2))
    options = {"inputLayout": input_layout, "filterLayout": filter_layout, "groups": 2}
    options["bias"] = eighths(data_type, [6])
    return case(name, describe(options), options, input=x, filter=kernel)


def _channels(name, data_type):
    x, kernel = eighths(data_type, [2, 3, 2, 2]), eighths(data_type, [3, 1, 2, 1])
    yield case(name, "depthwise with two batches", {"groups": 3}, input=x, filter=kernel)
    x, kernel = sample(data_type, [1, 4, 2, 2], 1, 2), sample(data_type, [4, 4, 1, 1], 1, 2)
    yield case(name, "every bit of the operands counts", input=x, filter=kernel)
    x = tensor(data_type, [TINIEST[data_type] * n for n in (2, 40, 600, 998)], [1, 1, 2, 2])
    yield case(name, "subnormals", input=x, filter=filled(data_type, [1, 1, 1, 2], 1.5))
    if data_type == "float16":
        x, kernel = filled(data_type, [1, 2, 1, 1], 200), filled(data_type, [2, 2, 1, 1], 200)
        options = {"bias": tensor(data_type, [-6e4, -3e4])}
        yield case(
            name, "bias brings the sum back in range", options, input=x, filter=kernel, own=WIDE
        )
