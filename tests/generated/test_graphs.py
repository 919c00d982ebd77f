"""Random graphs give the same on every device, with rewrites as without.

Their operators round correctly, and their sums take small whole numbers, so the results are equal
bit for bit. Only the patterns at the end, which rewrites recognize, get a tolerance.
"""

import math
from random import Random

import numpy as np
import pytest
from hypothesis import note

from tests.generated import generated
from tests.generated.calls import kernels_for_large_tensors
from tests.runtime.test_rewrites import written_gelu, written_layer_norm
from webnn_py import MLContext, MLGraphBuilder, ml
from webnn_py.backends.numpy.primitives import NUMPY
from webnn_py.builder.signatures import signature_of
from webnn_py.devices.local import LocalDevice
from webnn_py.generation.drafts import Draft
from webnn_py.generation.recipes import follow_recipe
from webnn_py.graph.data_types import DATA_TYPES
from webnn_py.graph.descriptors import Descriptor
from webnn_py.kernels import SHARED_KERNELS
from webnn_py.runtime.engine import Engine

PLAIN = LocalDevice("cpu", "no rewrites", Engine("cpu", NUMPY, SHARED_KERNELS))
SUMS = ["conv2d", "conv2d", "convTranspose2d", "matmul", "matmul", "reduceSum", "cumulativeSum"]
MOVES = [
    *("concat", "expand", "gather", "gatherND", "maxPool2d", "pad", "reduceMax", "reverse"),
    *("scatterElements", "slice", "split", "tile", "triangular", "where"),
]


class RandomGraph:
    def __init__(self, seed, context, data_type):
        self.random, self.builder = Random(seed), MLGraphBuilder(context)
        self.data_type, self.inputs, self.pool = data_type, {}, []
        self.pool.append(
            self.builder.neg(self.source([self.random.randint(1, 4) for _ in range(3)]))
        )
        steps = [self.drafted, self.arithmetic, self.arithmetic, self.unary, self.four_bits]
        for _ in range(self.random.randint(2, 10)):
            self.pool.append(self.random.choice(steps)(self.earlier()))
        kept = [x for x in self.pool[:-1] if self.random.random() < 0.2] + self.pool[-1:]
        outputs = {f"y{i}": x for i, x in enumerate(kept)}
        if data_type == "float32":
            outputs["pattern"] = self.pattern(self.whole(self.earlier()))
        self.graph = self.builder.build(outputs)

    def earlier(self):
        return self.pool[-1] if self.random.random() < 0.7 else self.random.choice(self.pool)

    def source(self, shape, data_type=None, choices=(-3, -2, -1, 1, 2, 3), is_constant=None):
        x = np.reshape(self.random.choices(choices, k=math.prod(shape)), shape)
        x = x.astype(DATA_TYPES[data_type or self.data_type].dtype)
        if is_constant or self.random.random() < 0.5:
            return self.builder.constant(x)
        name = f"x{len(self.inputs)}"
        self.inputs[name] = x
        return self.builder.input(name, shape, x.dtype.name)

    def whole(self, x):
        return self.builder.round_even(self.builder.clamp(x, min_value=-8, max_value=8))

    def shaped(self, x, shape):
        b, size, wanted = self.builder, math.prod(x.shape), math.prod(shape)
        flat = b.reshape(x, [size])
        if size != wanted:
            flat = b.slice(b.tile(flat, [-(-wanted // size)]), [0], [wanted])
        return b.reshape(flat, shape)

    def drafted(self, x):
        operator = self.random.choice(self.random.choice([SUMS, MOVES]))
        values = follow_recipe(Draft(self.random, operator, self.data_type, 5)).values
        for key, value in values.items():
            if key == "inputs":
                values[key] = [self.shaped(self.earlier(), part.shape) for part in value]
            elif key in ("input", "a", "trueValue"):
                values[key] = self.shaped(self.whole(x) if operator in SUMS else x, value.shape)
            elif isinstance(value, Descriptor):
                choices = (-1, 0, 1, 2) if value.type.kind != "uint" else (0, 1)
                order = self.random.sample(range(value.rank), value.rank)
                stored = self.source(
                    [value.shape[axis] for axis in order], value.data_type, choices
                )
                values[key] = self.builder.transpose(stored, permutation=np.argsort(order))
        return self.random.choice(signature_of(operator).call(self.builder, values))

    def arithmetic(self, x):
        b, name = self.builder, self.random.choice(["add", "add", "sub", "mul", "div"])
        start = self.random.randint(0, len(x.shape))
        other = self.source([self.random.choice([size, size, 1]) for size in x.shape[start:]])
        if name != "div" and self.random.random() < 0.4:
            other = self.random.choice([y for y in self.pool if y.shape == x.shape])
        if self.random.random() < 0.6:
            return getattr(b, name)(x, other)
        return getattr(b, name)(other, b.clamp(x, min_value=0.5) if name == "div" else x)

    def unary(self, x):
        b, rank = self.builder, len(x.shape)
        return self.random.choice(
            [
                lambda: b.relu(x),
                lambda: b.clamp(x, min_value=-2, max_value=5),
                lambda: b.identity(x),
                lambda: b.cast(b.cast(x, self.random.choice(["float16", "int8"])), x.data_type),
                lambda: b.transpose(x, permutation=self.random.sample(range(rank), rank)),
                lambda: b.transpose(x),
                lambda: b.reshape(x, self.random.sample(x.shape, rank)),
            ]
        )()

    def four_bits(self, x):
        b, x = self.builder, self.shaped(self.whole(x), [self.random.choice([1, 3]), 4])
        blocks = [self.random.choice([1, 2, 4]) for _ in range(2)]
        steps, zero = (self.source(shape, "int4", is_constant=True) for shape in ([4, 4], blocks))
        weights = b.dequantize_linear(steps, self.source(blocks, is_constant=True), zero)
        if self.random.random() < 0.5:
            return b.matmul(x, b.transpose(weights) if self.random.random() < 0.5 else weights)
        return b.gemm(x, weights, c=self.source([4]), b_transpose=self.random.random() < 0.5)

    def pattern(self, x):
        b, kind = self.builder, self.random.choice(["gelu", "layer", "batch", "attention"])
        if kind == "gelu":
            return b.add(written_gelu(b, b.add(x, x)), x)
        x = self.shaped(x, [self.random.randint(1, 3) for _ in range(4)])
        if kind == "layer":
            y = written_layer_norm(b, x, self.random.choice([2, 3, 3]))
            return b.add(b.mul(y, self.source(x.shape[3:])), self.source(x.shape[2:]))
        if kind == "batch":
            y = b.conv2d(x, self.source([3, x.shape[1], 1, 1]), bias=self.source([3]))
            return b.batch_normalization(y, self.source([3]), self.source([3], choices=(1, 2)))
        logits = b.div(b.matmul(x, b.transpose(x, permutation=[0, 1, 3, 2])), self.source([]))
        return b.matmul(b.softmax(b.add(logits, self.source(logits.shape[3:])), 3), x)


def results(seed, context, data_type):
    made = RandomGraph(seed, context, data_type)
    inputs = {name: made.inputs[name] for name in made.graph.inputs}
    context.compute(made.graph, inputs)  # It must leave the inputs and constants as they were.
    return context.compute(made.graph, inputs)


@pytest.mark.parametrize("data_type", ["float32", "float16"])
@generated(150)
def test_devices_agree_with_plain_execution(data_type, random):
    seed = random.random()
    expected = results(seed, MLContext(PLAIN), data_type)
    with kernels_for_large_tensors(random):
        for device in ("cpu", "gpu", "npu", "reference"):
            note(device)
            for name, y in results(seed, ml.create_context(device_type=device), data_type).items():
                tolerance = 1e-4 if name == "pattern" else 0
                np.testing.assert_allclose(y, expected[name], rtol=tolerance, atol=tolerance)
