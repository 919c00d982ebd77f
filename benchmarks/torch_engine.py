"""An engine that computes float32 in bfloat16, on torch: `engine:benchmarks/torch_engine.py`.

With `narrow=everything`, the default, every float32 tensor is held in bfloat16, and torch's kernels
for that type do the work. With `narrow=products`, only matrix products and convolutions read
bfloat16; their sums, biases and results are float32, like all the rest.
"""

import torch
from torch.nn import functional

TYPES = {name: getattr(torch, name) for name in ("float32", "int64", "int32", "uint8")}
PRODUCTS = ("matmul", "gemm", "conv2d")


def gemm(a, b, c=None, alpha=1, beta=1, aTranspose=False, bTranspose=False):
    a, b = a.T if aTranspose else a, b.T if bTranspose else b
    return torch.addmm(a.new_zeros(()) if c is None else c, a, b, alpha=alpha, beta=beta)


def padded(x, options, value=0):
    """Operators on images take only the default layouts."""
    for key, usual in (("inputLayout", "nchw"), ("layout", "nchw"), ("filterLayout", "oihw")):
        if options.get(key, usual) != usual:
            raise NotImplementedError(f"{key} must be {usual}")
    if options.get("outputShapeRounding", "floor") != "floor" or options.get("outputSizes"):
        raise NotImplementedError("sizes are only rounded down")
    top, bottom, left, right = options.get("padding", [0] * 4)
    return functional.pad(x, (left, right, top, bottom), value=value)


def conv2d(x, weights, bias=None, strides=1, dilations=1, groups=1, **options):
    return functional.conv2d(padded(x, options), weights, bias, strides, 0, dilations, groups)


def max_pool(x, windowDimensions=None, strides=1, dilations=1, **options):
    window = windowDimensions or x.shape[2:]
    return functional.max_pool2d(padded(x, options, -torch.inf), window, strides, 0, dilations)


def average_pool(x, windowDimensions=None, strides=1, dilations=(1, 1), **options):
    if any(options.get("padding", ())) or max(dilations) > 1:
        raise NotImplementedError("an average takes no padding and no dilations")
    return functional.avg_pool2d(padded(x, options), windowDimensions or x.shape[2:], strides)


def layer_norm(x, scale=None, bias=None, axes=None, epsilon=1e-5):
    axes = list(range(1, x.ndim)) if axes is None else axes
    last = list(range(x.ndim - len(axes), x.ndim))
    x = x.movedim(axes, last)[..., None]
    scale, bias = (None if p is None else p[..., None] for p in (scale, bias))
    y = functional.layer_norm(x, x.shape[-len(axes) - 1 :], scale, bias, epsilon)
    return y[..., 0].movedim(last, axes)


def reduction(function):
    def reduce(x, axes=None, keepDimensions=False):
        return x if axes == [] else function(x, axes, keepDimensions, dtype=x.dtype)

    return reduce


def within(indices, size):
    return indices.long().clamp(-size, size - 1)


def gather_nd(x, indices):
    return x[tuple(map(within, indices.unbind(-1), x.shape))]


def split(x, splits, axis=0):
    return x.split(x.shape[axis] // splits if isinstance(splits, int) else splits, axis)


OPERATORS = {
    **{
        name: getattr(torch, name)
        for name in [
            "add",
            "sub",
            "mul",
            "pow",
            "sqrt",
            "erf",
            "exp",
            "tanh",
            "sigmoid",
            "relu",
            "reciprocal",
            "matmul",
        ]
    },
    "div": lambda a, b: torch.div(a, b, rounding_mode=None if a.is_floating_point() else "trunc"),
    "gelu": functional.gelu,
    "gemm": gemm,
    "conv2d": conv2d,
    "maxPool2d": max_pool,
    "averagePool2d": average_pool,
    "layerNormalization": layer_norm,
    "softmax": lambda x, axis: x.softmax(axis),
    "reduceMean": reduction(torch.mean),
    "reduceSum": reduction(torch.sum),
    "isNaN": lambda a: a.isnan().byte(),
    "notEqual": lambda a, b: (a != b).byte(),
    "logicalAnd": lambda a, b: a.logical_and(b).byte(),
    "where": lambda condition, a, b: torch.where(condition.bool(), a, b),
    "cast": lambda x, dataType: x.to(TYPES[dataType]),
    "identity": lambda x: x,
    "reshape": lambda x, newShape: x.reshape(newShape),
    "expand": lambda x, newShape: x.expand(newShape),
    "transpose": lambda x, permutation=None: x.permute(permutation or [*range(x.ndim)][::-1]),
    "concat": lambda inputs, axis: torch.cat(inputs, axis),
    "split": split,
    "gather": lambda x, at, axis=0: x[(slice(None),) * axis + (within(at, x.shape[axis]),)],
    "gatherND": gather_nd,
}


def limits(narrow="everything"):
    row = {"dataTypes": list(TYPES)}
    ends = dict.fromkeys(("input", "constant", "output"), row)
    return {name: {"*": row} for name in OPERATORS} | ends


def describe(narrow="everything"):
    if narrow not in ("everything", "products"):
        raise ValueError(f"narrow must be everything or products, not {narrow!r}")
    return f"torch {torch.__version__} on the CPU, with {narrow} in bfloat16"


def build(graph, constants, narrow="everything"):
    def held(x):
        return x.bfloat16() if narrow == "everything" and x.dtype == torch.float32 else x

    def compute(node, values):
        operands, options = [], dict(node.get("options", {}))
        for key, ids in node["operands"].items():
            operand = [values[one] for one in ids] if isinstance(ids, list) else values[ids]
            if key in ("bias", "c", "scale"):
                options[key] = operand
            else:
                operands.append(operand)
        if narrow == "products" and node["operator"] in PRODUCTS:
            operands = [x.bfloat16().float() for x in operands]
        results = OPERATORS[node["operator"]](*operands, **options)
        return map(held, results if isinstance(results, tuple) else [results])

    fixed = {key: held(torch.from_numpy(x)) for key, x in constants.items()}

    def run(inputs):
        given = {x["id"]: held(torch.from_numpy(inputs[x["name"]])) for x in graph["inputs"]}
        values = fixed | given
        for node in graph["nodes"]:
            values.update(zip(node["outputs"], compute(node, values), strict=True))
        return {
            y["name"]: values[y["id"]].to(TYPES[y["dataType"]]).numpy() for y in graph["outputs"]
        }

    return run
