"""Matrix products."""

from tests.judges import layers as judges

from .record import FLOATS, SINGLE, Record, f32

RECORDS = [
    Record(
        "matmul",
        {"a": f32(5, 1, 2, 3), "b": f32(6, 3, 4)},
        f32(5, 6, 2, 4),
        {"a": FLOATS},
        variants=[({"a": f32(2, 3), "b": f32(3, 4)}, f32(2, 4)), ({"a": f32(2, 3)}, f32(6, 2, 4))],
        wrong={
            "a is a vector": {"a": f32(3)},
            "b is a vector": {"b": f32(3)},
            "inner sizes differ": {"b": f32(2, 4)},
            "batches do not broadcast": {"a": f32(5, 2, 3)},
            "result has too many elements": {"a": f32(2**16, 1), "b": f32(1, 2**16)},
        },
        judge=judges.matmul,
        cancels=SINGLE,
    ),
    Record(
        "gemm",
        {"a": f32(3, 2), "b": f32(4, 3)},
        f32(2, 4),
        {"a": FLOATS},
        {"c": f32(4), "alpha": 0.5, "beta": 2.0, "a_transpose": True, "b_transpose": True},
        variants=[
            ({"a": f32(2, 3), "a_transpose": None, "c": None}, f32(2, 4)),
            ({"b": f32(3, 4), "b_transpose": None, "c": f32()}, f32(2, 4)),
            ({"c": f32(2, 1), "alpha": None, "beta": None}, f32(2, 4)),
        ],
        wrong={
            "a is 3-D": {"a": f32(1, 3, 2)},
            "b is a vector": {"b": f32(3)},
            "inner sizes differ": {"b": f32(3, 4)},
            "c does not broadcast": {"c": f32(2)},
            "c would stretch the product": {"a": f32(3, 1), "c": f32(2, 4)},
            "c is 3-D": {"c": f32(1, 2, 4)},
        },
        judge=judges.gemm,
        numbers={"alpha": 1, "beta": 1},
        cancels=SINGLE,
    ),
]
