"""Activations, softmax and clamp."""

from .choices import WIDE
from .graphs import case, describe, operator
from .scalars import (
    ARITHMETIC,
    FLOATS,
    INF,
    LARGEST,
    NAN,
    SIGNED,
    exact,
    largest,
    mp,
    option,
    saturate,
    smallest,
)
from .tensors import column, elementwise, extremes, filled, put, rows, sample, tabulate, tensor


def _apply(function, x):
    return elementwise(lambda value: value if mp.isnan(value) else function(exact(value)), x)


def register(name, function, ulp=0):
    operator(name, ulp)(lambda x: _apply(function, x))


def sigmoid(x):
    return 1 / (1 + mp.exp(-x))


def _gelu(x):
    # Beyond 40 the factor differs from 0 or 1 by less than 1e-349.
    return max(x, 0) if abs(x) > 40 else x * mp.erfc(-x / mp.sqrt(2)) / 2


register("relu", lambda x: max(x, 0))
register("sigmoid", sigmoid, (34, 10))
register("tanh", mp.tanh, 16)
register("gelu", _gelu, 18)
register("softplus", lambda x: x if x > 200 else mp.log1p(mp.exp(x)), 18)
register("softsign", lambda x: mp.sign(x) if mp.isinf(x) else x / (1 + abs(x)), 3)
register("hardSwish", lambda x: 0 if x <= -3 else x * min(x + 3, 6) / 6, 4)


@operator("elu", 18)
def elu(x, alpha=1):
    return _apply(lambda value: value if value >= 0 else option(alpha, x) * mp.expm1(value), x)


@operator("leakyRelu", (1, 2))
def leaky_relu(x, alpha=0.01):
    return _apply(lambda value: value if value >= 0 else option(alpha, x) * value, x)


@operator("linear", 2)
def linear(x, alpha=1, beta=0):
    return _apply(lambda value: option(alpha, x) * value + option(beta, x), x)


@operator("hardSigmoid", 2)
def hard_sigmoid(x, alpha=0.2, beta=0.5):
    return clamp(linear(x, alpha, beta), 0, 1)


@operator("prelu", 1)
def prelu(x, slope):
    return elementwise(
        lambda value, factor: value if value >= 0 else exact(value) * factor, x, slope
    )


@operator("clamp")
def clamp(x, min_value=NAN, max_value=NAN):
    low = saturate(-INF if mp.isnan(min_value) else min_value, x.data_type)
    high = saturate(INF if mp.isnan(max_value) else max_value, x.data_type)
    return elementwise(lambda value: smallest([largest([value, low]), high]), x)


@operator("softmax", lambda x, axis=1: 3 * x.shape[axis] + 3)
def softmax(x, axis=1):
    def element(index):
        line = [x.exact(*put(index, axis, position)) for position in range(x.shape[axis])]
        return mp.exp(x.exact(*index)) / mp.fsum(map(mp.exp, line))

    return tabulate(x.data_type, x.shape, element)


# Where the textbook formula cancels, overflows or flushes; for float32, then float16.
TAILS = {
    "sigmoid": ([-17, -80, -88, -90, -95, -103, -104, 17, 90], [-9, -10, -11.2, -14, -17, 8, 12]),
    "tanh": ([1e-40, -1e-20, 1e-7, 1e-4, -0.01, 8, -45, 90], [1e-6, -1e-4, 0.01, 4, -6, 12]),
    "gelu": (
        [-1.5, -2, -3, -4, -5, -6, -8, -10, -12, -13, -13.5, -14, -14.3, 1e-39, 6],
        [-1.5, -2, -3, -3.5, -4, -4.5, -5, -5.5, 1e-6, 300],
    ),
    "softplus": ([-10, -17, -50, -88, -95, -103, 15, 20.5, 89, 1e4], [-8, -12, -16, 10.4, 12, 99]),
    "softsign": ([1e-42, -1e-10, 1e7, -3e7, 1e30], [1e-6, -1e-3, 2049, -6e4]),
    "hardSwish": (
        [-3, -2.9999998, -2.9999, -2.99, 1e-41, 2.9999998, 3, 1e38],
        [-3, -2.998, -2.99, 1e-6, 2.998, 3, 2e4],
    ),
    "elu": ([-1e-42, -1e-20, -1e-8, -1e-5, -1e-3, -17, -104], [-1e-7, -1e-5, -1e-3, -0.02, -18]),
    "leakyRelu": ([-1e-36, -1e-38, -1e-42, 1e-42], [-1e-3, -1e-4, -1e-5, 1e-6]),
    "hardSigmoid": ([-2.5, -2.4999998, -2.4999, -2.49, 2.4999998], [-2.5, -2.498, -2.49, 2.498]),
}
OPTIONS = [
    ("elu", {"alpha": 0.3}),
    ("elu", {"alpha": -2}),
    ("leakyRelu", {"alpha": 1.7}),
    ("leakyRelu", {"alpha": -0.3}),
    ("linear", {"alpha": -1.7}),
    ("linear", {"alpha": 0.3, "beta": 2.1}),
    ("hardSigmoid", {"alpha": -0.15, "beta": 0.7}),
]


def cases():
    for number, data_type in enumerate(FLOATS):
        x = sample(data_type, [2, 2, 3])
        for name in (*TAILS, "relu", "linear"):
            yield case(name, "3D", input=x)
            yield case(name, "extremes", input=tensor(data_type, extremes(data_type)))
        for name, tails in TAILS.items():
            yield case(name, "tails", input=tensor(data_type, tails[number]), own=WIDE)
        for name, options in OPTIONS:
            yield case(name, describe(options), options, input=x)
        near_root = tensor(data_type, [2.99, 2.9999, 3, 3.0001, 3.002])
        yield case(
            "linear", "next to its root", {"alpha": 0.7, "beta": -2.1}, input=near_root, own=WIDE
        )
        huge = tensor(data_type, [LARGEST[data_type], 0.75 * LARGEST[data_type]])
        options = {"alpha": 1.5, "beta": -LARGEST[data_type]}
        yield case("linear", "product beyond the type's range", options, input=huge, own=WIDE)
        slope = sample(data_type, [2, 1, 1, 3])
        yield case("prelu", "broadcast both ways", input=sample(data_type, [4, 1]), slope=slope)
        yield from _softmax_cases(data_type)
    for data_type in FLOATS + SIGNED:
        x, slope = column(data_type, extremes(data_type)), tensor(data_type, [-1, 3])
        yield case("prelu", "extremes", input=x, slope=slope)
        if data_type in SIGNED:
            yield case("relu", "extremes", input=x)
    yield from _clamp_cases()


def _softmax_cases(data_type):
    for axis in range(3):
        yield case("softmax", f"axis {axis}", input=sample(data_type, [2, 3, 2]), axis=axis)
    huge = LARGEST[data_type]
    gaps = [0.1, -70.3, -88.7, -100.1] if data_type == "float32" else [0.1, -9.3, -12.7, -16.1]
    hard = {
        "large offsets": rows(data_type, [1024, 1025, 1021, 1023], [-6e4, -6e4, -60032, -59968]),
        "wide gaps and subnormal results": rows(data_type, gaps, [gap + 33.3 for gap in gaps]),
        "masks": rows(data_type, [1, -huge, 2, -INF], [-huge] * 4, [huge, -huge, 0, huge]),
        "NaN stays in its row": rows(data_type, [1, NAN, 2], [1, 2, 3]),
    }
    for note, x in hard.items():
        yield case("softmax", note, input=x, axis=1)
    yield case("softmax", "axis of one", input=filled(data_type, [1, 3], huge), axis=0)


def _clamp_cases():
    bounds = [(data_type, {"minValue": 1, "maxValue": 100}) for data_type in ARITHMETIC]
    for data_type in (*FLOATS, "int32"):
        bounds += [(data_type, {}), (data_type, {"minValue": -INF, "maxValue": INF})]
        bounds += [(data_type, {"minValue": NAN, "maxValue": 2})]
        bounds += [(data_type, {"minValue": -2, "maxValue": NAN})]
    bounds += [
        ("float16", {"minValue": 0.1, "maxValue": 1e5}),
        ("float32", {"minValue": 0.1, "maxValue": 0.1}),
        ("int8", {"minValue": -1000, "maxValue": 1000}),
        ("uint8", {"minValue": -5, "maxValue": 200}),
        ("int64", {"minValue": -3.9, "maxValue": 3.9}),
        ("int64", {"minValue": -(2**63) + 1, "maxValue": 2**53 + 3}),
        ("uint32", {"minValue": 2**24 + 3, "maxValue": 2**32 - 2}),
        ("uint64", {"minValue": 2**53 + 3, "maxValue": 2**64 - 2}),
    ]
    for data_type, options in bounds:
        yield case(
            "clamp", describe(options), options, input=tensor(data_type, extremes(data_type))
        )
