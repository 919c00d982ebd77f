"""Graphs of several operators: rounding between them, shared operands and folded constants."""

from .choices import ROUNDED
from .graphs import call, graph_case
from .scalars import FLOATS, LARGEST
from .tensors import awkward, constant, eighths, rows, sample, tensor


def cases():
    yield from _rounding_between_operators()
    yield from _shared_operands()
    for data_type in FLOATS:
        yield from _network_blocks(data_type)


def _rounding_between_operators():
    x = tensor("float32", [1 + 2**-11, 1 + 3 * 2**-11, 2**-25, 3 * 2**-25, 65519, 65520, 0.1])
    steps = [
        call("cast", "h", input="x", type="float16"),
        call("cast", "y", input="h", type="float32"),
    ]
    for note, operand in {"an input": x, "a constant": constant(x)}.items():
        yield graph_case(
            f"a cast of {note} through float16 narrows", {"x": operand}, steps, strict=True
        )
    steps = [call("mul", "square", a="x", b="x"), call("div", "y", a="square", b="x")]
    x = tensor("float16", [300, 255, 1e-4, 3])
    yield graph_case(
        "float16 overflows and underflows between operators", {"x": x}, steps, own=ROUNDED
    )
    steps = [call("add", "sum", a="x", b="big"), call("sub", "y", a="sum", b="big")]
    for data_type, big in {"float32": 2**24, "float16": 2**11}.items():
        inputs = {
            "x": tensor(data_type, [0.5, 1, 3]),
            "big": constant(tensor(data_type, [big], [])),
        }
        yield graph_case(f"{data_type} rounds between operators", inputs, steps, own=ROUNDED)
    steps = [call("add", "sum", a="x", b="x"), call("div", "y", a="sum", b="three")]
    for data_type in ("int8", "uint8", "uint32", "uint64"):
        inputs = {"x": awkward(data_type, [10]), "three": constant(tensor(data_type, [3], []))}
        yield graph_case(f"{data_type} wraps between operators", inputs, steps)


def _shared_operands():
    steps = [
        call("transpose", "turned", input="x"),
        call("relu", "y", input="turned"),
        call("neg", "negated", input="x"),
        call("reshape", "flat", input="x", newShape=[6]),
        call("exp", "unused", input="x"),
    ]
    inputs, outputs = {"x": eighths("float32", [2, 3])}, ("y", "turned", "negated", "flat")
    yield graph_case("views of one input stay apart", inputs, steps, outputs, strict=True)
    inputs = {"x": eighths("float32", [2, 3])}
    inputs |= {f"w{n}": constant(eighths("float32", [3, 2], seed=n)) for n in range(3)}
    steps = [call("matmul", f"y{n}", a="x", b=f"w{n}") for n in range(3)]
    yield graph_case("three matmuls on one input", inputs, steps, ("y0", "y1", "y2"), strict=True)
    inputs = {"table": constant(awkward("int8", [4, 2])), "at": tensor("int32", [3, 0, 1])}
    steps = [
        call("gather", "picked", input="table", indices="at"),
        call("cast", "y", input="picked", type="float32"),
    ]
    yield graph_case("an int8 table keeps its sign", inputs, steps, strict=True)
    inputs = {"a": awkward("float16", [10]), "b": awkward("float16", [10], start=9)}
    steps = [
        call("greater", "test", a="a", b="b"),
        call("where", "y", condition="test", trueValue="a", falseValue="b"),
    ]
    yield graph_case("a comparison feeds where", inputs, steps)


def _network_blocks(data_type):
    huge = LARGEST[data_type]
    inputs = {
        "query": eighths(data_type, [2, 2], -1, 1),
        "key": eighths(data_type, [2, 3], -1, 1),
        "mask": constant(rows(data_type, [0, -huge, -huge], [0, 0, -1e4])),
        "memory": sample(data_type, [3, 2], 1, 2),
    }
    steps = [
        call("matmul", "scores", a="query", b="key"),
        call("add", "masked", a="scores", b="mask"),
        call("softmax", "weights", input="masked", axis=1),
        call("matmul", "y", a="weights", b="memory"),
    ]
    yield graph_case(f"{data_type} masked attention", inputs, steps)
    inputs = {
        "x": eighths(data_type, [2, 4]),
        "packed": constant(sample("int4", [4, 3], -8, 8)),
        "scale": constant(eighths(data_type, [2, 3], 0.25, 1)),
        "zero": constant(sample("int4", [2, 3], -2, 3)),
    }
    steps = [
        call("dequantizeLinear", "weight", input="packed", scale="scale", zeroPoint="zero"),
        call("matmul", "y", a="x", b="weight"),
    ]
    yield graph_case(f"{data_type} matmul with blockwise int4 weights", inputs, steps)
    inputs = {
        "x": eighths(data_type, [1, 1, 4, 4]),
        "kernel": constant(eighths(data_type, [2, 1, 3, 3], -1, 1)),
    }
    steps = [
        call("conv2d", "features", {"padding": [1, 1, 1, 1]}, input="x", filter="kernel"),
        call("relu", "active", input="features"),
        call("maxPool2d", "y", {"windowDimensions": [2, 2], "strides": [2, 2]}, input="active"),
    ]
    yield graph_case(f"{data_type} conv2d, relu and maxPool2d", inputs, steps)
