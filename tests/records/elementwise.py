"""Operators that work element by element."""

from .record import ANY, FLOATS, SIGNED, Operand, Record, f16, f32, i8, i32, u8


def unary(name, types, **options):
    return Record(
        name,
        {"input": f32(2, 3)},
        f32(2, 3),
        {"input": types},
        options,
        variants=[({"input": f32()} | dict.fromkeys(options), f32())],
    )


def predicate(name, types):
    return Record(
        name,
        {"a": Operand(types[0], (2, 3))},
        u8(2, 3),
        {"a": types},
        variants=[({"a": Operand(types[0], ())}, u8())],
    )


def binary(name, types, result_type, left="a", right="b"):
    def pair(left_shape, right_shape):
        return {left: Operand(types[0], left_shape), right: Operand(types[0], right_shape)}

    return Record(
        name,
        pair((2, 1, 3), (4, 1)),
        Operand(result_type, (2, 4, 3)),
        {left: types},
        variants=[
            (pair((), ()), Operand(result_type, ())),
            (pair((), (2, 3)), Operand(result_type, (2, 3))),
        ],
        wrong={
            "shapes do not broadcast": pair((2, 3), (2,)),
            "result has too many elements": pair((2**16, 1), (2**16,)),
        },
    )


def quantization(name, input, result, types):
    def blocks(*shape):
        return {"scale": f32(*shape), "zero_point": i8(*shape)}

    return Record(
        name,
        {"input": input(3, 4)} | blocks(1, 2),
        result(3, 4),
        types,
        variants=[
            (blocks(1, 1), result(3, 4)),
            (blocks(3, 4), result(3, 4)),
            (blocks() | {"input": input()}, result()),
        ],
        wrong={
            "scale has a lower rank": blocks(4),
            "scale has a higher rank": blocks(1, 3, 4),
            "scale and zero point differ in shape": {"zero_point": i8(3, 2)},
            "blocks do not divide the input": blocks(1, 3),
            "scale is larger than the input": blocks(3, 8),
        },
    )


QUANTIZED = ("uint8", "int8", "uint32", "int32")

RECORDS = [
    *(unary(name, SIGNED) for name in ("abs", "neg", "sign", "relu")),
    *(unary(name, FLOATS) for name in ("ceil", "floor", "roundEven", "reciprocal", "sqrt")),
    *(unary(name, FLOATS) for name in ("cos", "sin", "tan", "erf", "exp", "log")),
    *(unary(name, FLOATS) for name in ("gelu", "hardSwish", "sigmoid", "softplus", "softsign")),
    unary("tanh", FLOATS),
    unary("elu", FLOATS, alpha=0.5),
    unary("leakyRelu", FLOATS, alpha=0.5),
    unary("hardSigmoid", FLOATS, alpha=0.5, beta=0.25),
    unary("linear", FLOATS, alpha=0.5, beta=0.25),
    *(binary(name, ANY, "float32") for name in ("add", "sub", "mul", "div", "max", "min", "pow")),
    *(binary(name, ANY, "uint8") for name in ("equal", "greater", "lesser")),
    *(binary(name, ANY, "uint8") for name in ("notEqual", "greaterOrEqual", "lesserOrEqual")),
    *(binary(name, ("uint8",), "uint8") for name in ("logicalAnd", "logicalOr", "logicalXor")),
    binary("prelu", SIGNED, "float32", "input", "slope"),
    predicate("logicalNot", ("uint8",)),
    predicate("isNaN", FLOATS),
    predicate("isInfinite", FLOATS),
    Record(
        "clamp",
        {"input": f32(2, 3)},
        f32(2, 3),
        {"input": ANY},
        {"min_value": 1.0, "max_value": 6.0},
        variants=[
            ({"min_value": None, "max_value": None}, f32(2, 3)),
            ({"min_value": float("-inf"), "max_value": float("inf")}, f32(2, 3)),
            ({"min_value": float("nan")}, f32(2, 3)),
            ({"min_value": 6}, f32(2, 3)),
            # The bounds are compared after they are cast to the input's type.
            ({"input": u8(2), "min_value": 400, "max_value": 300}, u8(2)),
            ({"input": f16(2), "min_value": 1.0001, "max_value": 1.0}, f16(2)),
        ],
        wrong={
            "minimum is above maximum": {"min_value": 7.0},
            "64-bit bounds differ by one": {
                "input": Operand("int64", (2,)),
                "min_value": 2**60 + 1,
                "max_value": 2**60,
            },
        },
    ),
    Record(
        "cast",
        {"input": f32(2, 3), "data_type": "int32"},
        i32(2, 3),
        {"input": ANY},
        variants=[({"data_type": name}, Operand(name, (2, 3))) for name in (*ANY, "int4", "uint4")],
        wrong={
            "type is not WebNN's": {"data_type": "float64"},
            "type needs an extended context": {"data_type": "bfloat16"},
        },
    ),
    quantization("quantizeLinear", f32, i8, {"input": FLOATS, "zero_point": QUANTIZED}),
    quantization("dequantizeLinear", i8, f32, {"input": QUANTIZED, "scale": FLOATS}),
]
