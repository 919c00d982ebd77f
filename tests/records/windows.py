"""Operators over images: convolution, pooling and resampling."""

from tests.judges import spatial as judges

from .record import ANY, DOUBLE, FLOATS, MAX_DIMENSION, SINGLE, Record, f32

NO_STEPS = {"padding": None, "strides": None, "dilations": None}
BAD_STEPS = {
    "input is 3-D": {"input": f32(4, 7, 8)},
    "padding has 2 items": {"padding": [1, 1]},
    "strides has 1 item": {"strides": [2]},
    "strides is empty": {"strides": []},
    "a stride is 0": {"strides": [2, 0]},
    "dilations has 3 items": {"dilations": [1, 1, 1]},
    "a dilation is 0": {"dilations": [0, 1]},
}
BAD_SLIDING = BAD_STEPS | {
    "dilated window is larger than the input": {"dilations": [9, 1]},
    "padded result is too large": {"padding": [0, 0, MAX_DIMENSION, MAX_DIMENSION]},
}
BAD_FILTER = {
    "filter is 3-D": {"filter": f32(6, 3, 2)},
    "groups is 0": {"groups": 0},
    "bias has another length": {"bias": f32(3)},
    "bias is 2-D": {"bias": f32(1, 6)},
}


def pool(name, types, judge, cancels=0):
    # Height: (7 + 1 - 3) / 2 + 1 = 3.5. Width: (8 + 1 - 3) / 4 + 1 = 2.5.
    return Record(
        name,
        {"input": f32(1, 4, 7, 8)},
        f32(1, 4, 3, 2),
        {"input": types},
        {
            "window_dimensions": [3, 2],
            "padding": [1, 0, 0, 1],
            "strides": [2, 4],
            "dilations": [1, 2],
            "layout": "nchw",
            "output_shape_rounding": "floor",
            "output_sizes": None,
        },
        variants=[
            (NO_STEPS | {"window_dimensions": None}, f32(1, 4, 1, 1)),
            (NO_STEPS | {"window_dimensions": None, "layout": "nhwc"}, f32(1, 1, 1, 8)),
            ({"input": f32(1, 7, 8, 4), "layout": "nhwc"}, f32(1, 3, 2, 4)),
            ({"output_shape_rounding": "ceil"}, f32(1, 4, 4, 3)),
            # As in WPT, and against the specification's steps, the padding still counts.
            ({"output_sizes": [4, 3]}, f32(1, 4, 4, 3)),
            ({"output_sizes": [3, 2], "output_shape_rounding": "ceil"}, f32(1, 4, 3, 2)),
        ],
        wrong=BAD_SLIDING
        | {
            "window has 1 item": {"window_dimensions": [3]},
            "window is 0 wide": {"window_dimensions": [3, 0]},
            "window is larger than the input": {"window_dimensions": [12, 2]},
            "output sizes has 4 items": {"output_sizes": [1, 4, 3, 2]},
            "an output size is 0": {"output_sizes": [0, 2]},
            "output sizes are neither floor nor ceiling": {"output_sizes": [5, 2]},
            "output sizes mix floor and ceiling": {"output_sizes": [3, 3]},
        },
        judge=judge,
        cancels=cancels,
    )


RECORDS = [
    pool("averagePool2d", FLOATS, judges.average_pool2d, cancels=DOUBLE),
    pool("l2Pool2d", FLOATS, judges.l2_pool2d),
    pool("maxPool2d", ANY, judges.max_pool2d),
    Record(
        "conv2d",
        {"input": f32(1, 4, 7, 8), "filter": f32(6, 2, 3, 2)},
        f32(1, 6, 3, 7),
        {"input": FLOATS},
        {
            "padding": [1, 0, 0, 1],
            "strides": [2, 1],
            "dilations": [1, 2],
            "groups": 2,
            "input_layout": "nchw",
            "filter_layout": "oihw",
            "bias": f32(6),
        },
        variants=[
            (NO_STEPS | {"filter": f32(6, 4, 3, 2), "groups": None, "bias": None}, f32(1, 6, 5, 7)),
            ({"filter": f32(4, 1, 3, 2), "groups": 4, "bias": f32(4)}, f32(1, 4, 3, 7)),
            ({"input": f32(1, 7, 8, 4), "input_layout": "nhwc"}, f32(1, 3, 7, 6)),
            ({"filter": f32(3, 2, 2, 6), "filter_layout": "hwio"}, f32(1, 6, 3, 7)),
            ({"filter": f32(6, 3, 2, 2), "filter_layout": "ohwi"}, f32(1, 6, 3, 7)),
            ({"filter": f32(2, 3, 2, 6), "filter_layout": "ihwo"}, f32(1, 6, 3, 7)),
        ],
        wrong=BAD_SLIDING
        | BAD_FILTER
        | {
            "groups does not divide the input channels": {"input": f32(1, 5, 7, 8)},
            "filter has other input channels": {"filter": f32(6, 4, 3, 2)},
            "groups does not divide the output channels": {"filter": f32(5, 2, 3, 2), "bias": None},
            "filter is larger than the input": {"filter": f32(6, 2, 9, 2)},
            "layout is convTranspose2d's": {"filter_layout": "iohw"},
        },
        judge=judges.conv2d,
        cancels=SINGLE,
    ),
    # Height: 6 * 2 + 3 - 1 = 14, and 1 of output padding. Width: 7 * 3 + 3 - 1 = 23, and 2.
    Record(
        "convTranspose2d",
        {"input": f32(1, 4, 7, 8), "filter": f32(4, 3, 3, 2)},
        f32(1, 6, 15, 25),
        {"input": FLOATS},
        {
            "padding": [1, 0, 0, 1],
            "strides": [2, 3],
            "dilations": [1, 2],
            "output_padding": [1, 2],
            "output_sizes": None,
            "groups": 2,
            "input_layout": "nchw",
            "filter_layout": "iohw",
            "bias": f32(6),
        },
        variants=[
            (NO_STEPS | {"output_padding": None, "groups": None, "bias": None}, f32(1, 3, 9, 9)),
            ({"output_sizes": [14, 24]}, f32(1, 6, 14, 24)),
            ({"output_sizes": [15, 23], "output_padding": [5, 5]}, f32(1, 6, 15, 23)),
            ({"input": f32(1, 7, 8, 4), "input_layout": "nhwc"}, f32(1, 15, 25, 6)),
            ({"filter": f32(3, 2, 3, 4), "filter_layout": "hwoi"}, f32(1, 6, 15, 25)),
            ({"filter": f32(3, 3, 2, 4), "filter_layout": "ohwi"}, f32(1, 6, 15, 25)),
        ],
        wrong=BAD_STEPS
        | BAD_FILTER
        | {
            "output padding has 1 item": {"output_padding": [1]},
            "output padding reaches the vertical stride": {"output_padding": [2, 0]},
            "output padding reaches the horizontal stride": {"output_padding": [0, 3]},
            "output sizes has 1 item": {"output_sizes": [14]},
            "output height is too small": {"output_sizes": [13, 23]},
            "output height is too large": {"output_sizes": [16, 23]},
            "output width is too small": {"output_sizes": [14, 22]},
            "output width is too large": {"output_sizes": [14, 26]},
            "filter has other input channels": {"filter": f32(2, 3, 3, 2)},
            "output channels are too many": {"groups": 2**30, "bias": None},
            "padding leaves nothing": {"padding": [8, 8, 0, 0]},
            "result is too large": {"strides": [2**30, 3]},
            "layout is conv2d's": {"filter_layout": "oihw"},
        },
        judge=judges.conv_transpose2d,
        cancels=SINGLE,
    ),
    Record(
        "resample2d",
        {"input": f32(2, 3, 5, 4)},
        f32(2, 7, 2, 4),
        {"input": (*FLOATS, "uint8", "int8")},
        {"mode": "linear", "scales": [2.5, 0.5], "sizes": None, "axes": [1, 2]},
        variants=[
            ({"mode": None, "scales": None, "axes": None}, f32(2, 3, 5, 4)),
            ({"mode": "nearest-neighbor", "axes": None}, f32(2, 3, 12, 2)),
            ({"sizes": [6, 1]}, f32(2, 6, 1, 4)),
            ({"axes": [3, 0]}, f32(1, 3, 5, 10)),
            # A scale is a float32, in which this number is 3.
            ({"input": f32(1, 1, 1, 1), "scales": [2.99999999, 1]}, f32(1, 3, 1, 1)),
        ],
        wrong={
            "input is 3-D": {"input": f32(2, 3, 5)},
            "scales has 4 items": {"scales": [1.0, 1.0, 2.0, 2.0]},
            "a scale is 0": {"scales": [0.0, 1.0]},
            "a scale is negative beside sizes": {"scales": [1.0, -1.0], "sizes": [2, 2]},
            "sizes has 1 item": {"sizes": [2]},
            "a size is 0": {"sizes": [2, 0]},
            "a size is too large": {"sizes": [2, MAX_DIMENSION + 1]},
            "axes has 3 items": {"axes": [0, 1, 2]},
            "axis is repeated": {"axes": [1, 1]},
            "axis is the rank": {"axes": [3, 4]},
            "scaled size is 0": {"scales": [0.25, 1.0]},
            "scaled size is too large": {"scales": [1e9, 1.0]},
        },
        judge=judges.resample2d,
        cancels=DOUBLE,
    ),
]
