"""Random graphs of the patterns that passes look for, with all that a pass must keep."""

from dataclasses import replace
from functools import cache

import ml_dtypes
import numpy as np

from tests.helpers.written import number, written_gelu, written_layer_norm
from webnn_py.builder import GraphBuilder
from webnn_py.graph.nodes import Graph, InFile, Origin
from webnn_py.operators.limits import Limits

# All axes are alike, so a wrong order of them gives wrong numbers and no wrong shape.
SHAPE = 3, 3, 3, 3


def weights(b, random, *shape):
    return b.constant(np.float32(random.uniform(0.2, 0.6, shape) * random.choice([-1, 1], shape)))


def transposes(b, x, random, keep):
    for _ in range(random.integers(2, 4)):
        x = b.transpose(x, permutation=random.permutation(4).tolist())
    return x


def copies(b, x, random, keep):
    x = b.slice(b.identity(b.reshape(b.reshape(x, [9, 9]), SHAPE)), [0] * 4, SHAPE)
    return b.max(b.sin(x), b.neg(b.sin(b.expand(x, SHAPE))))


def casts(b, x, random, keep):
    """The first pair loses nothing, and the second rounds."""
    factor = b.cast(b.cast(keep, "int64"), "float32")
    return b.mul(x, b.add(factor, b.cast(b.cast(weights(b, random, 3), "int32"), "float32")))


def layer_norm(b, x, random, keep):
    y = b.mul(written_layer_norm(b, x, axis=3), weights(b, random, 3))
    return b.add(y, weights(b, random, 3))


def rms_norm(b, x, random, keep):
    mean = b.reduce_mean(b.mul(x, x), axes=[3], keep_dimensions=True)
    return b.div(x, b.sqrt(b.add(mean, number(b, 0.25, x))))


def attention(b, x, random, keep):
    scores = b.mul(b.matmul(x, b.transpose(x, permutation=[0, 1, 3, 2])), number(b, 0.25, x))
    hidden = b.sub(number(b, 1, x), b.cast(keep, "float32"))
    return b.matmul(b.softmax(b.add(scores, b.mul(hidden, number(b, -1e30, x))), 3), x)


def convolution(b, x, random, keep):
    y = b.conv2d(x, weights(b, random, 3, 3, 1, 1), bias=weights(b, random, 3))
    variance = b.constant(np.float32(random.uniform(0.3, 2, 3)))
    return b.batch_normalization(y, weights(b, random, 3), variance, epsilon=0.25)


def quantized_layer(b, x, random, keep):
    codes, zero = (
        b.constant(random.integers(-4, 4, shape).astype(ml_dtypes.int4))
        for shape in ((3, 3), (3, 1))
    )
    matrix = b.dequantize_linear(codes, b.constant(np.full((3, 1), 0.125, "float32")), zero)
    return b.matmul(x, b.transpose(matrix))


def padded(b, x, random, keep):
    y = b.pad(b.linear(x, alpha=1.5, beta=0.5), [0, 0, 0, 1], [0] * 4, value=0.5)
    return b.clamp(b.slice(y, [0] * 4, SHAPE), min_value=-0.25, max_value=1)


def logarithm(b, x, random, keep):
    """Of a random chain of steps that keep their operand positive."""
    starts = b.sigmoid, lambda x: b.softmax(x, 1), lambda x: b.exp(b.sin(x))
    steps = (
        lambda y: transposes(b, y, random, keep),
        lambda y: b.div(y, b.reduce_sum(y, axes=[0, 2], keep_dimensions=True)),
        lambda y: b.div(y, b.reduce_sum(y, axes=[3])),  # It is no softmax.
        lambda y: b.add(b.mul(y, y), number(b, 0.75, x)),
        lambda y: b.clamp(y, min_value=0.5, max_value=0.75),
        lambda y: b.where(b.cast(keep, "uint8"), b.sqrt(y), number(b, 2, x)),
        lambda y: b.slice(b.pad(y, [0, 0, 0, 1], [0] * 4, value=0.5), [0] * 4, SHAPE),
        lambda y: b.mul(b.reduce_max(y, axes=[3]), y),
        lambda y: b.sub(number(b, 2, x), b.tanh(y)),
    )
    y = starts[random.integers(len(starts))](b.tanh(x))
    for place in random.integers(len(steps), size=3):
        y = steps[place](y)
    floor = b.log(b.add(b.abs(x), number(b, 0.5, x)))
    return b.add(b.add(b.log(y), b.reduce_log_sum(y, axes=[1])), b.mul(floor, y))


def integer_product(b, x, random, keep):
    codes = b.cast(b.expand(keep, SHAPE), "float32")
    matrix = np.float32(random.integers(-3, 4, (3, 3)))
    whole, rounded = (b.cast(b.matmul(codes, b.constant(m)), "int32") for m in (matrix, matrix / 2))
    total = b.transpose(b.add(b.sub(whole, keep), rounded))
    return b.add(x, b.mul(b.cast(total, "float32"), number(b, 0.125, x)))


MOTIFS = (
    *(transposes, copies, casts, layer_norm, rms_norm, attention, convolution, quantized_layer),
    *(padded, logarithm, integer_product),
    lambda b, x, random, keep: written_gelu(b, x),
    lambda b, x, random, keep: b.add(b.matmul(x, weights(b, random, 3, 3)), weights(b, random, 3)),
    lambda b, x, random, keep: b.layer_normalization(x, axes=[2, 3], epsilon=0.25),
    lambda b, x, random, keep: b.relu(b.sub(weights(b, random, 3), b.tanh(x))),
)


@cache
def motif_graph(seed):
    """A graph with the state "h", and its inputs."""
    random, b = np.random.default_rng(seed), GraphBuilder(Limits(), extended=True)
    inputs = {name: np.float32(random.normal(size=SHAPE)) for name in ("x", "h")}
    inputs["keep"] = np.int32(random.integers(0, 2, (3, 1, 1, 3)))
    x, h, keep = (b.input(name, a.shape, a.dtype.name) for name, a in inputs.items())
    y = first = b.add(x, h)
    for place in (seed % len(MOTIFS), *random.integers(len(MOTIFS), size=3)):
        y = MOTIFS[place](b, y, random, keep)
    graph = b.finish({"y": b.add(y, b.cast(keep, "float32")), "h": b.mul(first, y)})
    return replace(named(graph), state={"h": inputs["h"]}, absent={"unused": None}), inputs


def named(graph):
    """As if from a file, with a name of its own for each node and value."""
    values = {}

    def value(old):
        return old and values.setdefault(old, replace(old, origin=InFile((), f"v{len(values)}")))

    nodes = tuple(
        replace(
            node,
            inputs=tuple(map(value, node.inputs)),
            outputs=tuple(map(value, node.outputs)),
            label=f"n{place}",
            origin=Origin(place, InFile((place,), f"n{place}")),
        )
        for place, node in enumerate(graph.nodes)
    )
    edges = ({k: value(v) for k, v in side.items()} for side in (graph.inputs, graph.outputs))
    return Graph(*edges, nodes)
