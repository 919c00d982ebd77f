"""Operators that rearrange elements and compute nothing."""

import numpy as np

from tests.judges import movement as judges

from .elementwise import unary
from .record import ANY, MAX_DIMENSION, MAX_RANK, MAX_TENSOR_COUNT, Record, f16, f32, u8
from .reduction import BAD_AXES, BAD_AXIS

INPUT = {"input": f32(2, 3, 4)}
TYPES = {"input": ANY}
TOO_MANY = MAX_TENSOR_COUNT + 1

RECORDS = [
    unary("identity", ANY, lambda input: input),
    Record(
        "concat",
        {"inputs": [f32(2, 3), f32(2, 1), f32(2, 2)], "axis": 1},
        f32(2, 6),
        {"inputs": ANY},
        variants=[({"inputs": [f32(2, 3)], "axis": 0}, f32(2, 3))],
        wrong={
            "no inputs": {"inputs": []},
            "too many inputs": {"inputs": [f32(1, 1)] * TOO_MANY},
            "axis is the rank": {"axis": 2},
            "inputs are scalars": {"inputs": [f32(), f32()], "axis": 0},
            "types differ": {"inputs": [f32(2, 3), f16(2, 3)]},
            "ranks differ": {"inputs": [f32(2, 3), f32(2, 3, 1)]},
            "sizes differ off the axis": {"inputs": [f32(2, 3), f32(1, 3)]},
            "result is too long": {"inputs": [u8(1, 2**30), u8(1, 2**30)]},
        },
        judge=lambda inputs, axis: np.concatenate(inputs, axis),
    ),
    Record(
        "expand",
        {"input": f32(3, 1), "new_shape": [2, 3, 4]},
        f32(2, 3, 4),
        TYPES,
        variants=[({"input": f32()}, f32(2, 3, 4)), ({"input": f32(), "new_shape": []}, f32())],
        wrong={
            "sizes differ": {"new_shape": [2, 4]},
            "input would shrink": {"new_shape": [1, 4]},
            "rank would fall": {"new_shape": [3]},
            "a dimension is 0": {"new_shape": [3, 0]},
            "rank is too high": {"new_shape": [1] * (MAX_RANK - 1) + [3, 1]},
            "result has too many elements": {"new_shape": [3, 2**30]},
        },
        judge=lambda input, new_shape: np.broadcast_to(input, new_shape),
    ),
    Record(
        "pad",
        INPUT | {"beginning_padding": [0, 2, 1], "ending_padding": [1, 0, 3]},
        f32(3, 5, 8),
        TYPES,
        {"mode": "constant", "value": 1.0},
        variants=[
            ({"mode": "reflection"}, f32(3, 5, 8)),
            ({"mode": "edge", "beginning_padding": [5, 0, 0]}, f32(8, 3, 7)),
            ({"mode": None, "value": float("nan")}, f32(3, 5, 8)),
            ({"input": f32(), "beginning_padding": [], "ending_padding": []}, f32()),
        ],
        wrong={
            "beginning is not one for each axis": {"beginning_padding": [1, 1]},
            "ending is not one for each axis": {"ending_padding": [1, 1, 1, 1]},
            "reflection begins too far out": {"mode": "reflection", "beginning_padding": [2, 0, 0]},
            "reflection ends too far out": {"mode": "reflection", "ending_padding": [0, 0, 4]},
            "result is too long": {"ending_padding": [0, 0, MAX_DIMENSION]},
            "mode was removed": {"mode": "symmetric"},
        },
        judge=judges.pad,
        numbers={"value": 0},
    ),
    Record(
        "reshape",
        INPUT | {"new_shape": [4, 6]},
        f32(4, 6),
        TYPES,
        variants=[
            ({"input": f32(1, 1), "new_shape": []}, f32()),
            ({"input": f32(), "new_shape": [1] * MAX_RANK}, f32(*[1] * MAX_RANK)),
        ],
        wrong={
            "element counts differ": {"new_shape": [5, 5]},
            "a dimension is 0": {"new_shape": [24, 0]},
            "a dimension is left to infer": {"new_shape": [4, -1]},
            "many elements become a scalar": {"new_shape": []},
            "rank is too high": {"new_shape": [1] * MAX_RANK + [24]},
        },
        judge=lambda input, new_shape: np.reshape(input, new_shape),
    ),
    Record(
        "reverse",
        INPUT,
        f32(2, 3, 4),
        TYPES,
        {"axes": [2, 0]},
        variants=[
            ({"axes": None}, f32(2, 3, 4)),
            ({"axes": []}, f32(2, 3, 4)),
            ({"input": f32(), "axes": None}, f32()),
        ],
        wrong=BAD_AXES,
        judge=lambda input, axes=None: np.flip(input, axes),
    ),
    Record(
        "slice",
        INPUT | {"starts": [1, 0, 0], "sizes": [1, 3, 4]},
        f32(1, 2, 2),
        TYPES,
        {"strides": [5, 2, 3]},
        variants=[
            ({"strides": None}, f32(1, 3, 4)),
            ({"input": f32(), "starts": [], "sizes": [], "strides": None}, f32()),
        ],
        wrong={
            "a size is 0": {"sizes": [1, 0, 4]},
            "starts is not one for each axis": {"starts": [0, 0]},
            "sizes is not one for each axis": {"sizes": [1, 1, 1, 1]},
            "strides is not one for each axis": {"strides": [1]},
            "a stride is 0": {"strides": [1, 0, 1]},
            "start is past the end": {"starts": [3, 0, 0]},
            "slice runs past the end": {"sizes": [2, 3, 4]},
        },
        judge=judges.slice_,
    ),
    Record(
        "split",
        INPUT | {"splits": [1, 3]},
        [f32(2, 3, 1), f32(2, 3, 3)],
        TYPES,
        {"axis": 2},
        variants=[
            ({"splits": 2, "axis": None}, [f32(1, 3, 4), f32(1, 3, 4)]),
            ({"splits": 1}, [f32(2, 3, 4)]),
        ],
        wrong=BAD_AXIS
        | {
            "count is 0": {"splits": 0},
            "count is too high": {"input": f32(1, 1, TOO_MANY), "splits": TOO_MANY},
            "count does not divide the axis": {"splits": 3},
            "no sizes": {"splits": []},
            "too many sizes": {"input": f32(1, 1, TOO_MANY), "splits": [1] * TOO_MANY},
            "a size is 0": {"splits": [4, 0]},
            "sizes do not add up": {"splits": [1, 2]},
        },
        judge=judges.split,
    ),
    Record(
        "tile",
        INPUT | {"repetitions": [3, 1, 2]},
        f32(6, 3, 8),
        TYPES,
        variants=[({"input": f32(), "repetitions": []}, f32())],
        wrong={
            "repetitions is not one for each axis": {"repetitions": [2, 2]},
            "a repetition is 0": {"repetitions": [1, 0, 1]},
            "result is too long": {"repetitions": [2**30, 1, 1]},
        },
        judge=lambda input, repetitions: np.tile(input, repetitions),
    ),
    Record(
        "transpose",
        INPUT,
        f32(3, 4, 2),
        TYPES,
        {"permutation": [1, 2, 0]},
        variants=[
            ({"permutation": None}, f32(4, 3, 2)),
            ({"input": f32(), "permutation": None}, f32()),
        ],
        wrong={
            "permutation is too short": {"permutation": [1, 0]},
            "permutation is empty": {"permutation": []},
            "axis is the rank": {"permutation": [1, 2, 3]},
            "axis is repeated": {"permutation": [0, 1, 1]},
        },
        judge=lambda input, permutation=None: np.transpose(input, permutation),
    ),
    Record(
        "triangular",
        INPUT,
        f32(2, 3, 4),
        TYPES,
        {"upper": False, "diagonal": -1},
        variants=[
            ({"upper": None, "diagonal": None}, f32(2, 3, 4)),
            ({"diagonal": 2**31 - 1}, f32(2, 3, 4)),
            ({"diagonal": -(2**31)}, f32(2, 3, 4)),
        ],
        wrong={
            "input is a vector": {"input": f32(3)},
            "diagonal is above a long": {"diagonal": 2**31},
            "diagonal is below a long": {"diagonal": -(2**31) - 1},
        },
        judge=judges.triangular,
    ),
]
