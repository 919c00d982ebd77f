"""Random graphs of odd geometry, large enough to switch the native and fused kernels on.

Each function takes a generator and gives a `Case`. Products are of small whole numbers, whose sums
are exact in any order, so that one misplaced term shows.
"""

from collections.abc import Callable
from typing import NamedTuple

import ml_dtypes
import numpy as np

from tests.helpers.written import written_gelu, written_layer_norm

MIN_ELEMENTS = 1 << 14


class Case(NamedTuple):
    description: object
    make: Callable
    x: np.ndarray
    tolerance: float = 0


def pick(random, *choices):
    return choices[random.integers(len(choices))]


def whole(random, *shape):
    return random.integers(-3, 4, shape, np.int8).astype(np.float32)


def enough(*others):
    """The size of one more axis that makes a tensor large."""
    return -(-MIN_ELEMENTS // int(np.prod(others)))


def geometry(random, channels, padding_share=1):
    """Input sizes, window and options. Half are square, as libraries' kernels need."""
    is_square = random.random() < 0.5
    if is_square:
        size = pick(random, 1, 1, 2, 3, 3, 3, 3, 4, 5, 7, int(random.integers(6, 17)))
        stride = pick(random, 1, 1, 2, int(random.integers(1, size + 2)))
        dilation = pick(random, 1, 1, 1, 2, 3, 6) if stride == 1 and 1 < size < 8 else 1
        window, strides, dilations = (np.array([n, n]) for n in (size, stride, dilation))
    else:
        window, strides = random.integers(1, 6, (2, 2))
        dilations = random.choice([1, 1, 2, 4], 2)
    spans = (window - 1) * dilations + 1
    reach = np.ceil(spans * padding_share).astype(int) + (0 if is_square else pick(random, 0, 3))
    before, after = random.integers(0, reach, (2, 2)) * pick(random, 0, 1, 1)
    after = pick(random, before, before, before, after)
    short = pick(random, 3, 3, 4, 5, 7, 14, 29) if is_square else pick(random, 1, 1, 1, 2, 3, 9)
    long = max(enough(channels, short), pick(random, 1, 3, 8)) + random.integers(3)
    counts = random.permutation([short, long])
    sizes = (counts - 1) * strides + spans - before - after + random.integers(0, strides)
    padding = np.stack([before, after], 1).ravel()
    options = {"strides": strides, "dilations": dilations, "padding": padding}
    return (
        np.maximum(sizes, 1).tolist(),
        window.tolist(),
        {k: v.tolist() for k, v in options.items()},
    )


def convolution(random):
    groups = pick(random, 1, 1, 1, 1, 2, 3, 17, 32)
    widths = (1, 1, 3, 8, 17, 64, 130, 515) if groups < 4 else (1, 1, 1, 1, 2, 4)
    inputs, outputs = (pick(random, *widths) for _ in range(2))
    batch = pick(random, 1, 1, 2, 3)
    sizes, window, options = geometry(random, batch * groups * outputs)
    if max(batch * np.prod(sizes), outputs * np.prod(window)) * groups * inputs > 2e6:
        return convolution(random)
    x, filter = whole(random, batch, groups * inputs, *sizes), (groups * outputs, inputs, *window)
    layout = pick(random, "oihw", "hwio", "ohwi", "ihwo")
    filter = whole(random, *(filter["oihw".index(axis)] for axis in layout))
    options |= {"groups": groups, "filter_layout": layout}
    if pick(random, True, False):
        x, options["input_layout"] = x.transpose(0, 2, 3, 1).copy(), "nhwc"
    bias = pick(random, None, whole(random, groups * outputs))

    def make(b, x):
        extra = {} if bias is None else {"bias": b.constant(bias)}
        return b.conv2d(x, b.constant(filter), **options, **extra)

    return Case((filter.shape, options), make, x)


def max_pool(random):
    channels = pick(random, 1, 3, 17, 64)
    sizes, window, options = geometry(random, channels, 0.5)
    x = random.standard_normal((1, channels, *sizes), np.float32)
    x.flat[random.integers(x.size, size=30)] = [np.nan, np.inf, -np.inf] * 10
    if pick(random, True, False):
        x, options["layout"] = x.transpose(0, 2, 3, 1).copy(), "nhwc"
    options["window_dimensions"] = window
    return Case(options, lambda b, x: b.max_pool2d(x, **options), x)


def rows(random):
    """A shape of any rank whose last axis may be very short or very long."""
    width, batch = pick(random, 1, 2, 7, 65, 384, 20_011), pick(random, (), (1,), (3,), (2, 1))
    return (*batch, enough(width, *batch), width)


def linear(random):
    depth = pick(random, 1, 2, 8, 9, 17, 130, 1367, 2049, 20_011)
    weights = whole(random, depth, enough(depth) + pick(random, 0, 1, 30))
    x = whole(random, *pick(random, (1,), (2,), (33,), (129,), (2, 1), (3, 1, 5)), depth)
    bias = pick(random, None, whole(random, weights.shape[1]))

    def make(b, x):
        y = b.matmul(x, b.constant(weights))
        return y if bias is None else b.add(y, b.constant(bias))

    return Case(weights.shape, make, x)


def quantized_product(random):
    block, blocks = pick(random, 1, 3, 32, 33), pick(random, 1, 2, 41)
    depth, dtype = block * blocks, pick(random, ml_dtypes.int4, ml_dtypes.uint4)
    columns = enough(depth) + pick(random, 0, 300)
    shape = (pick(random, columns, columns, 1), blocks)
    steps, zero = (random.integers(0, 16, s).astype(dtype) for s in [(columns, depth), shape])
    parts = steps, whole(random, *shape), zero

    def make(b, x):
        return b.gemm(x, b.dequantize_linear(*map(b.constant, parts)), b_transpose=True)

    return Case((steps.shape, shape), make, whole(random, pick(random, 1, 1, 2, 9), depth))


def chain(random):
    dtype, shape = pick(random, np.float32, np.float16), rows(random)
    names = random.choice(["add", "sub", "mul", "div"], 5).tolist()
    shapes = [[pick(random, 1, n) for n in shape[random.integers(3) :]] for _ in names]
    operands = [np.asarray(random.standard_normal(s), dtype) for s in shapes]
    sides = random.choice([1, -1], len(names))

    def make(b, x):
        for name, operand, side in zip(names, operands, sides, strict=True):
            x = getattr(b, name)(*(x, b.constant(operand))[::side])
        return b.clamp(x, min_value=-1)

    # Random bits hold huge, tiny and subnormal numbers, and NaN.
    x = np.frombuffer(random.bytes(np.prod(shape) * dtype().itemsize), dtype).reshape(shape)
    return Case((names, shapes), make, x)


ALONG_ROWS = {
    "erf": lambda b, x: b.erf(x),
    "gelu": lambda b, x: b.gelu(x),
    "written gelu": written_gelu,
    "softmax": lambda b, x: b.softmax(x, len(x.shape) - 1),
    "layer norm": lambda b, x: b.layer_normalization(x, axes=[len(x.shape) - 1]),
    "written layer norm": lambda b, x: written_layer_norm(b, x, len(x.shape) - 1),
}


def along_rows(random):
    name, is_turned = pick(random, *ALONG_ROWS), pick(random, True, False)
    x = random.standard_normal(rows(random)).astype(pick(random, *[np.float32] * 3, np.float16))

    def make(b, x):
        return ALONG_ROWS[name](b, b.transpose(x) if is_turned else x)

    tolerance = 30 * float(np.finfo(x.dtype).eps)
    return Case((name, is_turned), make, x.T.copy() if is_turned else x, tolerance)


def attention(random):
    queries, keys, depth, width = (pick(random, 1, 2, 17, 65) for _ in range(4))
    heads = min(enough(queries, width), 1000)
    k, v = whole(random, 1, heads, depth, keys), whole(random, 1, heads, keys, width)
    mask = pick(random, None, whole(random, keys), whole(random, queries, 1))

    def make(b, q):
        logits = b.div(b.matmul(q, b.constant(k)), b.constant(8, data_type="float32"))
        logits = logits if mask is None else b.add(logits, b.constant(mask))
        return b.matmul(b.softmax(logits, 3), b.constant(v))

    return Case((k.shape, v.shape), make, whole(random, 1, heads, queries, depth), 1e-5)


KINDS = {
    kind.__name__: kind
    for kind in (convolution, max_pool, linear, quantized_product, chain, along_rows, attention)
}
