"""Operators that work along axes."""

import numpy as np
from scipy import special

from tests.judges import layers
from tests.judges import reductions as judges

from .record import ANY, DOUBLE, FLOATS, SUMMABLE, Operand, Record, f32, i32

BAD_AXIS = {"axis is the rank": {"axis": 3}, "input is a scalar": {"input": f32(), "axis": 0}}
BAD_AXES = {"axis is the rank": {"axes": [0, 3]}, "axis is repeated": {"axes": [1, 1]}}


def reduction(name, types, function, cancels=0):
    return Record(
        name,
        {"input": f32(2, 3, 4)},
        f32(1, 3, 1),
        {"input": types},
        {"axes": [2, 0], "keep_dimensions": True},
        variants=[
            ({"keep_dimensions": None}, f32(3)),
            ({"axes": None}, f32(1, 1, 1)),
            ({"axes": None, "keep_dimensions": None}, f32()),
            ({"axes": [], "keep_dimensions": None}, f32(2, 3, 4)),
            ({"input": f32(), "axes": None}, f32()),
        ],
        wrong=BAD_AXES,
        judge=judges.over_axes(function),
        cancels=cancels,
    )


def arg_extreme(name, function):
    return Record(
        name,
        {"input": f32(2, 3, 4), "axis": 1},
        Operand("int64", (2, 1, 4)),
        {"input": ANY},
        {"keep_dimensions": True, "output_data_type": "int64"},
        variants=[
            ({"keep_dimensions": None, "output_data_type": None}, i32(2, 4)),
            ({"input": f32(3), "axis": 0, "keep_dimensions": None}, Operand("int64", ())),
        ],
        wrong=BAD_AXIS
        | {
            "result type is a float": {"output_data_type": "float32"},
            "result type is unsigned": {"output_data_type": "uint32"},
        },
        judge=judges.position(function),
    )


RECORDS = [
    reduction("reduceL1", SUMMABLE, lambda x, **where: np.sum(np.abs(x), **where)),
    reduction("reduceProduct", SUMMABLE, judges.product),
    reduction("reduceSum", SUMMABLE, np.sum, cancels=DOUBLE),
    reduction("reduceSumSquare", SUMMABLE, lambda x, **where: np.sum(np.square(x), **where)),
    reduction("reduceL2", FLOATS, np.linalg.vector_norm),
    reduction("reduceLogSum", FLOATS, lambda x, **where: np.log(np.sum(x, **where))),
    reduction("reduceLogSumExp", FLOATS, special.logsumexp),
    reduction("reduceMean", FLOATS, np.mean, cancels=DOUBLE),
    reduction("reduceMax", ANY, np.max),
    reduction("reduceMin", ANY, np.min),
    arg_extreme("argMin", np.argmin),
    arg_extreme("argMax", np.argmax),
    Record(
        "cumulativeSum",
        {"input": f32(2, 3, 4), "axis": 1},
        f32(2, 3, 4),
        {"input": SUMMABLE},
        {"exclusive": True, "reversed": True},
        variants=[
            ({"exclusive": None, "reversed": None}, f32(2, 3, 4)),
            ({"input": f32(2, 1)}, f32(2, 1)),
        ],
        wrong=BAD_AXIS,
        judge=judges.cumulative_sum,
        cancels=DOUBLE,
    ),
    Record(
        "softmax",
        {"input": f32(2, 3, 4), "axis": 1},
        f32(2, 3, 4),
        {"input": FLOATS},
        variants=[({"input": f32(3), "axis": 0}, f32(3))],
        wrong=BAD_AXIS,
        judge=layers.softmax,
    ),
]
