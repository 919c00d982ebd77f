"""The three normalizations."""

from tests.judges import layers as judges

from .record import FLOATS, Record, f32
from .reduction import BAD_AXES, BAD_AXIS

PLAIN = {"scale": None, "bias": None, "epsilon": None}


def not_one_per_channel(*names):
    return {f"{name} has another length": {name: f32(2)} for name in names}


RECORDS = [
    Record(
        "batchNormalization",
        {"input": f32(2, 3, 4), "mean": f32(4), "variance": f32(4)},
        f32(2, 3, 4),
        {"input": FLOATS},
        {"scale": f32(4), "bias": f32(4), "axis": 2, "epsilon": 0.001},
        variants=[
            (PLAIN | {"input": f32(2, 4), "axis": None}, f32(2, 4)),
            ({"input": f32(4), "axis": 0}, f32(4)),
        ],
        wrong=BAD_AXIS | not_one_per_channel("mean", "variance", "scale", "bias"),
        judge=judges.batch_normalization,
        numbers={"epsilon": 1e-5},
    ),
    Record(
        "instanceNormalization",
        {"input": f32(2, 3, 4, 5)},
        f32(2, 3, 4, 5),
        {"input": FLOATS},
        {"scale": f32(5), "bias": f32(5), "epsilon": 0.001, "layout": "nhwc"},
        variants=[
            (PLAIN, f32(2, 3, 4, 5)),
            ({"layout": None, "scale": f32(3), "bias": f32(3)}, f32(2, 3, 4, 5)),
        ],
        wrong=not_one_per_channel("scale", "bias")
        | {
            "input is 3-D": {"input": f32(3, 4, 5)},
            "scale suits the other layout": {"scale": f32(3)},
        },
        judge=judges.instance_normalization,
        numbers={"epsilon": 1e-5},
    ),
    Record(
        "layerNormalization",
        {"input": f32(2, 3, 4)},
        f32(2, 3, 4),
        {"input": FLOATS},
        {"scale": f32(4, 2), "bias": f32(4, 2), "axes": [2, 0], "epsilon": 0.001},
        variants=[
            ({"axes": None, "scale": f32(3, 4), "bias": f32(3, 4)}, f32(2, 3, 4)),
            ({"axes": [], "scale": f32(), "bias": f32()}, f32(2, 3, 4)),
            (PLAIN | {"input": f32(), "axes": None}, f32()),
        ],
        wrong={rule: PLAIN | change for rule, change in BAD_AXES.items()}
        | {
            "scale's rank is not the number of axes": {"scale": f32(4)},
            "bias's rank is not the number of axes": {"bias": f32(4, 2, 1)},
            "scale is not in the order of axes": {"scale": f32(2, 4)},
            "bias is not in the order of axes": {"bias": f32(2, 4)},
        },
        judge=judges.layer_normalization,
        numbers={"epsilon": 1e-5},
    ),
]
