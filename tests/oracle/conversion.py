"""Casts and quantization."""

from .graphs import case, operator
from .scalars import EVERY_TYPE, FLOATS, INF, NAN, TINIEST, exact, mp, nearest, quotient, saturate
from .tensors import column, constant, elementwise, extremes, sample, tabulate, tensor

QUANTIZED = ("int4", "uint4", "int8", "uint8", "int32", "uint32")


@operator("cast", 1)
def cast(x, data_type):
    if x.data_type in FLOATS:
        return elementwise(lambda value: saturate(value, data_type), x, data_type=data_type)
    return tensor(data_type, x.data, x.shape)


def _blockwise(function, data_type, *operands):
    shape = operands[0].shape
    return tabulate(
        data_type, shape, lambda index: function(*(x.stretched(index, shape) for x in operands))
    )


@operator("quantizeLinear")
def quantize_linear(x, scale, zero_point):
    def element(value, step, zero):
        steps = nearest(quotient(value, step), "float32")
        return zero if mp.isnan(steps) else saturate(mp.nint(steps) + zero, zero_point.data_type)

    return _blockwise(element, zero_point.data_type, x, scale, zero_point)


@operator("dequantizeLinear", 1)
def dequantize_linear(x, scale, zero_point):
    def element(value, step, zero):
        return (value - zero) * exact(step)

    return _blockwise(element, scale.data_type, x, scale, zero_point)


def cases():
    for source in EVERY_TYPE:
        values = extremes(source)
        if source in FLOATS:
            values += [-0.9, 2.9, 7.5, -8.9, 15.5, 127.9, -128.9, 255.9, 256]
        if source == "float32":
            values += [2**31 - 128, 2**31, 2**32 - 256, 2**32, 2**63, 2**64 - 2**40, 2**64]
        for target in EVERY_TYPE:
            yield case("cast", f"to {target}", input=tensor(source, values), type=target)
    yield from _exact_casts()
    for data_type in FLOATS:
        for quantized in QUANTIZED:
            yield from _boundaries(data_type, quantized)
        for quantized in QUANTIZED[:4]:
            yield from _blocks(data_type, quantized)
    # Each quotient is a tie in float32 but not in exact arithmetic, or the reverse for 1 / scale.
    x = tensor("float32", [0.05, 0.15, 0.25, 0.35, 0.45, 0.55, 0.65, 0.75, 0.85, 0.95, 1.15])
    scale, zero = tensor("float32", [0.1]), tensor("int8", [0])
    yield case("quantizeLinear", "divides in float32", input=x, scale=scale, zeroPoint=zero)
    x, scale = tensor("float16", [1000, 2047, 6e4]), tensor("float16", [0.3])
    zero = tensor("int32", [1])
    yield case("quantizeLinear", "divides in float32", input=x, scale=scale, zeroPoint=zero)


def _exact_casts():
    ties = [1 + 2**-11, 1 + 3 * 2**-11, 1 + 2**-11 + 2**-23, 2**-25, 3 * 2**-25, 2**-25 + 2**-40]
    x = tensor("float32", [*ties, 65519.996, 65520, -65520])
    yield case("cast", "to float16 ties to even", input=x, type="float16", strict=True)
    x = tensor("float16", [2**-24, -(2**-14) + 2**-24, 0.1, 65504])
    yield case("cast", "to float32 is exact", input=constant(x), type="float32", strict=True)
    x = tensor("int32", [2049, 2051, 65519, 65520, -70000])
    yield case("cast", "to float16 ties to even", input=x, type="float16", strict=True)
    yield case("cast", "scalar", input=tensor("float32", [-2.7], []), type="int32")


def _boundaries(data_type, quantized):
    ends = extremes(quantized)
    zero = tensor(quantized, [ends[0], 3, ends[-1]], [1, 3])
    scale = tensor(data_type, [0.5] * 3, [1, 3])
    x = column(data_type, [-INF, -6e4, -1.25, -0.75, -0.25, 0.25, 0.75, 1.25, 63.75, 6e4, INF, NAN])
    x = tensor(data_type, [value for value in x.data for _ in range(3)], [12, 3])
    note = f"to {quantized} ties, saturation and NaN"
    yield case("quantizeLinear", note, input=x, scale=scale, zeroPoint=zero)
    x = tensor(quantized, [value for value in ends for _ in range(3)], [len(ends), 3])
    scale = tensor(data_type, [0.3, 3 * TINIEST[data_type], 2**-17], [1, 3])
    note = f"to {data_type} extremes"
    yield case("dequantizeLinear", note, input=x, scale=scale, zeroPoint=zero)


def _blocks(data_type, quantized):
    layouts = {"scalar": ([], []), "per axis": ([3, 3], [3, 1]), "blocks": ([4, 6], [2, 2])}
    for note, (shape, blocks) in layouts.items():
        scale = constant(sample(data_type, blocks, 0.2, 1))
        zero = constant(sample(quantized, blocks, 0, 6))
        x = sample(data_type, shape, step=1 / 16)
        yield case("quantizeLinear", f"to {quantized} {note}", input=x, scale=scale, zeroPoint=zero)
        x = sample(quantized, shape, -128, 127)
        note = f"to {data_type} {note}"
        yield case("dequantizeLinear", note, input=x, scale=scale, zeroPoint=zero)
