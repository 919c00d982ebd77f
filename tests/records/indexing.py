"""Operators that pick elements: the gathers, the scatters, and where."""

from tests.judges import movement as judges

from .record import ANY, INDICES, Record, f32, i32, u8
from .reduction import BAD_AXIS

TYPES = {"input": ANY, "indices": INDICES}

RECORDS = [
    Record(
        "gather",
        {"input": f32(2, 3, 4), "indices": i32(5, 6)},
        f32(2, 5, 6, 4),
        TYPES,
        {"axis": 1},
        variants=[
            ({"axis": None}, f32(5, 6, 3, 4)),
            ({"indices": i32()}, f32(2, 4)),
            # WPT has scalar results, though the specification's table starts at rank 1.
            ({"input": f32(3), "indices": i32(), "axis": 0}, f32()),
        ],
        wrong=BAD_AXIS | {"result has rank 9": {"indices": i32(*[1] * 7)}},
        judge=judges.gather,
    ),
    Record(
        "gatherElements",
        {"input": f32(2, 3, 4), "indices": i32(2, 5, 4)},
        f32(2, 5, 4),
        TYPES,
        {"axis": 1},
        variants=[({"indices": i32(1, 3, 4), "axis": None}, f32(1, 3, 4))],
        wrong=BAD_AXIS
        | {
            "indices have another rank": {"indices": i32(2, 5)},
            "indices differ off the axis": {"indices": i32(2, 5, 3)},
        },
        judge=judges.gather_elements,
    ),
    Record(
        "gatherND",
        {"input": f32(2, 3, 4), "indices": i32(5, 6, 2)},
        f32(5, 6, 4),
        TYPES,
        variants=[({"indices": i32(3)}, f32()), ({"indices": i32(1)}, f32(3, 4))],
        wrong={
            "input is a scalar": {"input": f32()},
            "indices are a scalar": {"indices": i32()},
            "coordinates are longer than the rank": {"indices": i32(5, 4)},
            "result has rank 9": {"indices": i32(*[1] * 8)},
        },
        judge=judges.gather_nd,
    ),
    Record(
        "scatterElements",
        {"input": f32(2, 3, 4), "indices": i32(2, 2, 4), "updates": f32(2, 2, 4)},
        f32(2, 3, 4),
        TYPES,
        {"axis": 1},
        variants=[({"indices": i32(1, 3, 4), "updates": f32(1, 3, 4), "axis": None}, f32(2, 3, 4))],
        wrong=BAD_AXIS
        | {
            "indices have another rank": {"indices": i32(2, 2), "updates": f32(2, 2)},
            "indices differ off the axis": {"indices": i32(2, 2, 3), "updates": f32(2, 2, 3)},
            "updates differ from indices": {"updates": f32(2, 1, 4)},
        },
        judge=judges.scatter_elements,
    ),
    Record(
        "scatterND",
        {"input": f32(2, 3, 4), "indices": i32(5, 2), "updates": f32(5, 4)},
        f32(2, 3, 4),
        TYPES,
        variants=[({"indices": i32(3), "updates": f32()}, f32(2, 3, 4))],
        wrong={
            "input is a scalar": {"input": f32()},
            "indices are a scalar": {"indices": i32()},
            "coordinates are longer than the rank": {"indices": i32(5, 4), "updates": f32(5)},
            "updates have another shape": {"updates": f32(5, 1)},
        },
        judge=judges.scatter_nd,
    ),
    Record(
        "where",
        {"condition": u8(2, 1, 1), "true_value": f32(3, 1), "false_value": f32(4)},
        f32(2, 3, 4),
        {"condition": ("uint8",), "true_value": ANY},
        variants=[({"condition": u8(), "true_value": f32(), "false_value": f32()}, f32())],
        wrong={
            "values do not broadcast": {"true_value": f32(3)},
            "condition does not broadcast": {"condition": u8(2, 1)},
        },
        judge=judges.where,
    ),
]
