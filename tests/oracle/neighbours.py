"""Extended cases: every cast between two types, and the quantization conventions, in fractions."""

import math
from fractions import Fraction

# Bits of the significand, and the least and greatest exponent.
FLOATS = {"float32": (24, -126, 127), "float16": (11, -14, 15), "bfloat16": (8, -126, 127)}
INTEGERS = {
    f"{'' if signed else 'u'}int{bits}": (-signed * 2 ** (bits - 1), 2 ** (bits - signed) - 1)
    for bits in (2, 4, 8, 16, 32, 64)
    for signed in (1, 0)
}
TYPES = [*FLOATS, *INTEGERS, "bool", "complex64"]


def nearest(x, data_type):
    if x == 0 or not math.isfinite(x):
        return float(x)
    bits, least, greatest = FLOATS[data_type]
    unit = Fraction(2) ** (max(math.frexp(x)[1] - 1, least) - bits + 1)
    y = round(Fraction(x) / unit) * unit
    return math.copysign(math.inf if abs(y) >= 2 ** (greatest + 1) else y, x)


def cast(x, target, convention):
    if isinstance(x, complex):
        return x if target == "complex64" else cast(x.real, target, convention)
    if target == "complex64":
        return complex(nearest(x, "float32"), 0)
    if target == "bool":
        return x != 0
    if target in FLOATS:
        return nearest(nearest(x, "float32") if convention == "tflite" else x, target)
    low, high = INTEGERS[target]
    if isinstance(x, int):
        return (x - low) % (high - low + 1) + low
    if math.isnan(x):
        return high if convention == "tflite" else 0
    return int(min(max(x, low), high))


def samples(data_type):
    if data_type == "bool":
        return [True, False]
    if data_type == "complex64":
        return [complex(x, 9) for x in samples("float32")]
    if data_type in FLOATS:
        plain = [0, 0.3, 0.998, 1.15, 1.97, -1, -2.8, 6.9, -8.7, 14, 90, -130, 4e4, 7e4, -3e9, 1e19]
        return [nearest(x, data_type) for x in (*plain, math.inf, -math.inf, math.nan)]
    low, high = INTEGERS[data_type]
    # The last two lie just past a tie of bfloat16, which a detour through a float forgets.
    plain = [0, 1, -1, 5, 77, 201, 333, -40_000, 2**24 + 2**16 + 1, 2**60 + 2**52 + 1]
    return [low, high, *(n for n in plain if low < n < high)]


def written(x):
    if isinstance(x, complex):
        return [written(x.real), written(x.imag)]
    if isinstance(x, int):
        return str(x) if abs(x) > 2**53 else x
    return {"inf": "Infinity", "-inf": "-Infinity", "nan": "NaN"}.get(repr(x), x)


def tensor(values, data_type, **extra):
    descriptor = {"shape": [len(values)], "dataType": data_type}
    return {"data": [written(x) for x in values], "descriptor": descriptor, **extra}


def entry(name, own_choice, inputs, operators, outputs):
    graph = {"inputs": inputs, "operators": operators, "expectedOutputs": outputs}
    tolerance = {"metricType": "ULP", "value": 0}
    return {
        "name": name,
        "extended": True,
        "ownChoice": own_choice,
        "graph": graph,
        "tolerance": tolerance,
    }


def cast_case(source, convention):
    values, options = samples(source), {"options": {"convention": convention}}
    return entry(
        f"cast {source} to every type as {convention} does",
        "a cast of what is out of range",
        {"x": tensor(values, source)},
        [
            {"name": "cast", "arguments": [{"input": "x"}, {"dataType": t}, options], "outputs": t}
            for t in TYPES
        ],
        {t: tensor([cast(x, t, convention) for x in values], t) for t in TYPES},
    )


def quantize(x, scale, zero_point, expressed, storage, convention):
    low, high = INTEGERS[storage]
    if convention == "shlo":
        product = nearest(x * nearest(1 / scale, expressed), expressed)
        steps = int(min(max(nearest(product + (0.5 if x > 0 else -0.5), expressed), low), high))
    else:
        quotient = Fraction(min(max(nearest(x / scale, "float32"), -1e30), 1e30))
        away = int(quotient + Fraction(1 if quotient > 0 else -1, 2))
        steps = away if convention == "tflite" else round(quotient)
    return min(max(steps + zero_point, low), high)


def quantize_case(expressed, storage, convention):
    """There and back, by element: ties, near ties, both limits, and three zero points."""
    low, high = INTEGERS[storage]
    values = [1, 2.2, 2.4, 1.25, -1.25, 0.24999998, 0.7, low / 2, high / 2, 3e38, -3e38]
    rows = [
        (nearest(x, expressed), nearest(scale, expressed), zero_point)
        for x in values
        for scale, zero_point in ((0.5, 0), (0.5, min(3, high)), (0.1, max(low, -100)))
    ]
    steps = [quantize(*row, expressed, storage, convention) for row in rows]
    back = [
        nearest((q - z) * Fraction(s), expressed) for q, (_, s, z) in zip(steps, rows, strict=True)
    ]
    x, scale, zero_point = zip(*rows, strict=True)
    parameters = [{"scale": "scale"}, {"zeroPoint": "zero"}]
    forward = [{"input": "x"}, *parameters, {"options": {"convention": convention}}]
    return entry(
        f"quantize {expressed} to {storage} as {convention} does, and dequantize",
        "the quotient is rounded to float32",
        {
            "x": tensor(x, expressed),
            "scale": tensor(scale, expressed, constant=True),
            "zero": tensor(zero_point, storage, constant=True),
        },
        [
            {"name": "quantizeLinear", "arguments": forward, "outputs": "q"},
            {
                "name": "dequantizeLinear",
                "arguments": [{"input": "q"}, *parameters],
                "outputs": "y",
            },
        ],
        {"q": tensor(steps, storage), "y": tensor(back, expressed)},
    )


def cases():
    for source in TYPES:
        yield from (cast_case(source, convention) for convention in ("webnn", "tflite"))
    for storage in ("int2", "uint2", "int4", "int8", "uint8", "int16", "uint16", "int32"):
        for expressed in ("float32", "bfloat16"):
            yield from (quantize_case(expressed, storage, c) for c in ("webnn", "tflite", "shlo"))
