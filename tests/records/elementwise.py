"""Operators that work element by element."""

import numpy as np
from scipy import special

from tests.judges import elementwise as judges
from tests.judges.libraries import functional, torch
from tests.judges.numbers import with_torch

from .record import ANY, FLOATS, SIGNED, Operand, Record, Sweep, f16, f32, i8, i32, u8

COARSE = Sweep(2**-10, 2**-9, "ATOL")
SLOPES = ({}, {"alpha": 0.3}, {"alpha": -1.7})
LINES = ({}, {"alpha": 0.3, "beta": 0.7}, {"alpha": -1.7, "beta": 100.1})


def unary(name, types, judge, sweep=None, *, in_idl=True, **defaults):
    """`defaults` has the operator's options, which are numbers."""
    options = {key: default / 2 + 0.125 for key, default in defaults.items()}
    return Record(
        name,
        {"input": f32(2, 3)},
        f32(2, 3),
        {"input": types},
        options,
        variants=[({"input": f32()} | dict.fromkeys(options), f32())],
        judge=judge,
        numbers=defaults,
        sweep=sweep,
        in_idl=in_idl,
    )


def predicate(name, types, judge, sweep=None):
    return Record(
        name,
        {"a": Operand(types[0], (2, 3))},
        u8(2, 3),
        {"a": types},
        variants=[({"a": Operand(types[0], ())}, u8())],
        judge=judge,
        sweep=sweep,
    )


def binary(name, types, result_type, judge, sweep=None, *, left="a", right="b", in_idl=True):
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
        judge=judge,
        sweep=sweep,
        in_idl=in_idl,
    )


def quantization(name, input, result, types, judge):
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
        judge=judge,
    )


def arithmetic(name, judge, sweep):
    return binary(name, ANY, "float32", judge, sweep)


def relation(name, function):
    return binary(name, ANY, "uint8", judges.relation(function))


def logical(name, function):
    return binary(name, ("uint8",), "uint8", judges.logical(function))


QUANTIZED = ("uint8", "int8", "uint32", "int32")

RECORDS = [
    unary("abs", SIGNED, judges.unary(torch.abs, np.abs), Sweep()),
    unary("neg", SIGNED, judges.unary(torch.neg, np.negative), Sweep()),
    unary("sign", SIGNED, judges.unary(torch.sign, np.sign), Sweep()),
    unary("relu", SIGNED, judges.unary(torch.relu, lambda x: np.maximum(x, 0)), Sweep()),
    unary("ceil", FLOATS, judges.unary(torch.ceil), Sweep()),
    unary("floor", FLOATS, judges.unary(torch.floor), Sweep()),
    unary("roundEven", FLOATS, judges.unary(torch.round), Sweep()),
    unary("reciprocal", FLOATS, judges.unary(torch.reciprocal), Sweep(2, 2)),
    unary("sqrt", FLOATS, judges.unary(torch.sqrt), Sweep(1, 1)),
    unary("cos", FLOATS, judges.unary(torch.cos), COARSE),
    unary("sin", FLOATS, judges.unary(torch.sin), COARSE),
    unary("tan", FLOATS, judges.unary(torch.tan), COARSE),
    unary("erf", FLOATS, judges.unary(torch.erf), COARSE),
    unary("exp", FLOATS, judges.unary(torch.exp), Sweep(32, 1)),
    unary("log", FLOATS, judges.unary(torch.log), Sweep(2**-10, 2**-10, "ATOL")),
    unary("gelu", FLOATS, judges.gelu, Sweep(18, 18)),
    unary(
        "hardSwish",
        FLOATS,
        judges.with_limits(judges.unary(functional.hardswish), 0, np.inf),
        Sweep(4, 4),
    ),
    unary("sigmoid", FLOATS, lambda input: special.expit(input), Sweep(34, 10)),
    unary("softplus", FLOATS, lambda input: -special.log_expit(-input), Sweep(18, 18)),
    unary(
        "softsign",
        FLOATS,
        judges.with_limits(judges.unary(functional.softsign), -1, 1),
        Sweep(3, 3),
    ),
    unary("tanh", FLOATS, judges.unary(torch.tanh), Sweep(16, 16)),
    unary("elu", FLOATS, judges.elu, Sweep(18, 18, options=SLOPES), alpha=1),
    unary("leakyRelu", FLOATS, judges.leaky_relu, Sweep(1, 2, options=SLOPES), alpha=0.01),
    unary(
        "hardSigmoid", FLOATS, judges.hard_sigmoid, Sweep(2, 2, options=LINES), alpha=0.2, beta=0.5
    ),
    unary("linear", FLOATS, judges.linear, Sweep(2, 2, options=LINES), alpha=1, beta=0),
    arithmetic("add", judges.binary(torch.add, np.add), Sweep(1, 1, commutes=True)),
    arithmetic("sub", judges.binary(torch.sub, np.subtract), Sweep(1, 1)),
    arithmetic("mul", judges.binary(torch.mul, np.multiply), Sweep(1, 1, commutes=True)),
    arithmetic("div", judges.divide, Sweep(2, 2)),
    arithmetic("max", judges.binary(torch.maximum, np.maximum), Sweep(commutes=True)),
    arithmetic("min", judges.binary(torch.minimum, np.minimum), Sweep(commutes=True)),
    arithmetic("pow", judges.power, Sweep(32, 2)),
    relation("equal", np.equal),
    relation("notEqual", np.not_equal),
    relation("greater", np.greater),
    relation("greaterOrEqual", np.greater_equal),
    relation("lesser", np.less),
    relation("lesserOrEqual", np.less_equal),
    logical("logicalAnd", np.logical_and),
    logical("logicalOr", np.logical_or),
    logical("logicalXor", np.logical_xor),
    binary("prelu", SIGNED, "float32", judges.prelu, Sweep(1, 1), left="input", right="slope"),
    predicate("logicalNot", ("uint8",), lambda a: np.logical_not(a.astype(bool))),
    predicate("isNaN", FLOATS, lambda a: with_torch(torch.isnan, a), Sweep()),
    predicate("isInfinite", FLOATS, lambda a: with_torch(torch.isinf, a), Sweep()),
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
        judge=judges.clamp,
        numbers={"min_value": None, "max_value": None},
        sweep=Sweep(options=({}, {"min_value": -0.3, "max_value": 6.1}, {"min_value": 1e-7})),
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
        judge=lambda input: input,
        sweep=Sweep(1, 1),
    ),
    quantization(
        "quantizeLinear",
        f32,
        i8,
        {"input": FLOATS, "zero_point": QUANTIZED},
        judges.quantize_linear,
    ),
    quantization(
        "dequantizeLinear", i8, f32, {"input": QUANTIZED, "scale": FLOATS}, judges.dequantize_linear
    ),
]
