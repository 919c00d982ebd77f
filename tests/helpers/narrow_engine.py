"""An engine that computes in bfloat16: in `everything`, only the factors of `products`, or those
and the values `between` nodes. `gain=` multiplies the results of matmul, which makes it wrong.
`bias=narrow` rounds the bias of gemm, and `half=yes` takes float16 too. With `product=GAIN`, a
gemm's product is multiplied by that and rounded before its bias is added, if it has few rows."""

import numpy as np
from ml_dtypes import bfloat16


def rounded(x):
    return x.astype(bfloat16).astype(np.float32)


def gemm(a, b, c=0, alpha=1, beta=1, aTranspose=False, bTranspose=False):
    return (
        alpha * (rounded(a.T if aTranspose else a) @ rounded(b.T if bTranspose else b)) + beta * c
    )


def conv2d(input, filter, bias=0, **options):
    windows = np.lib.stride_tricks.sliding_window_view(rounded(input), filter.shape[2:], (2, 3))
    return np.einsum("ncyxij,ocij->noyx", windows, rounded(filter)) + np.reshape(bias, (-1, 1, 1))


OPERATORS = {
    "matmul": lambda a, b: rounded(a) @ rounded(b),
    "gemm": gemm,
    "conv2d": conv2d,
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
}


def limits(half="", **options):
    row = {"dataTypes": ["float32", *["float16"] * bool(half)]}
    ends = dict.fromkeys(("input", "constant", "output"), row)
    return {name: {"*": row} for name in OPERATORS} | ends


def build(graph, constants, narrow, gain=1, bias="wide", product=0, half=""):
    held = rounded if narrow == "everything" else np.asarray
    last = {y["id"] for y in graph["outputs"]}

    def run(inputs):
        values = constants | {x["id"]: inputs[x["name"]] for x in graph["inputs"]}
        for node in graph["nodes"]:
            operands = {key: held(values[name]) for key, name in node["operands"].items()}
            if bias == "narrow" and "c" in operands:
                operands["c"] = rounded(operands["c"])
            y = OPERATORS[node["operator"]](**operands, **node.get("options", {}))
            if product and "c" in operands and len(y) <= 8:
                y = rounded((y - operands["c"]) * float(product)) + operands["c"]
            y = held(np.float32(y * float(gain) if node["operator"] == "matmul" else y))
            (name,) = node["outputs"]
            values[name] = rounded(y) if narrow == "between" and name not in last else y
        return {y["name"]: values[y["id"]].astype(y["dataType"]) for y in graph["outputs"]}

    return run
