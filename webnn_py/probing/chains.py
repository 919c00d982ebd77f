"""Graphs of several nodes: some show what neighbours change, and others check a profile."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from webnn_py.builder import GraphBuilder, MLOperand
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Graph
from webnn_py.operators.limits import Limits


class DrawingBuilder(GraphBuilder):
    """A builder that draws the data of its inputs and weights."""

    def __init__(self, data_type: str) -> None:
        super().__init__(Limits(), False)
        self._data_type, self._random = data_type, np.random.default_rng(2)
        self.arrays: dict[str, NDArray] = {}

    def fed(self, x: NDArray) -> MLOperand:
        self.arrays[name := f"x{len(self.arrays)}"] = x.astype(self._data_type)
        return self.input(name, x.shape, self._data_type)

    def positive(self, *shape: int) -> MLOperand:
        return self.fed(2 ** self._random.uniform(-1, 1, shape))

    def normal(self, *shape: int) -> MLOperand:
        return self.fed(self._random.standard_normal(shape))

    def fixed(self, x: NDArray) -> MLOperand:
        return self.constant(x.astype(self._data_type))

    def weights(self, terms: int, *shape: int) -> MLOperand:
        return self.fixed(self._random.standard_normal(shape) / np.sqrt(terms))

    def dense(self, x: MLOperand, size: int) -> MLOperand:
        product = self.matmul(x, self.weights(x.shape[-1], x.shape[-1], size))
        return self.add(product, self.weights(4, size))


Recipe: TypeAlias = Callable[[DrawingBuilder], MLOperand]


def drawn(recipe: Recipe, data_type: str) -> tuple[Graph, dict[str, NDArray]]:
    b = DrawingBuilder(data_type)
    return b.finish({"y": recipe(b)}), b.arrays


def _element_wise(b: DrawingBuilder) -> MLOperand:
    x, y, z, w = (b.positive(32, 64) for _ in range(4))
    return b.div(b.add(b.mul(x, y), z), w)


def _around_a_reduction(b: DrawingBuilder) -> MLOperand:
    total = b.reduce_sum(b.mul(b.positive(32, 64, 2), b.positive(32, 64, 2)), axes=[2])
    return b.div(total, b.positive(32, 64))


def _between_products(b: DrawingBuilder) -> MLOperand:
    """A large number is added and taken away, which shows how the sum was held."""
    offset, copy = np.full((64, 64), 24), np.eye(64)
    x = b.add(b.matmul(b.positive(64, 64), b.fixed(copy)), b.fed(offset))
    largest = b.reduce_max(b.reshape(x, [64, 32, 2]), axes=[2])
    return b.matmul(b.sub(largest, b.fed(offset[:, :32])), b.fixed(copy[:32, :32]))


def _activations(b: DrawingBuilder) -> MLOperand:
    return b.softmax(b.sigmoid(b.tanh(b.positive(32, 64))), 1)


def _with_a_bias(b: DrawingBuilder) -> MLOperand:
    bias = b.fixed(np.geomspace(1, 4, 64))
    return b.gemm(b.positive(32, 64), b.fixed(np.eye(64)), c=bias)


NEIGHBOURS: dict[str, Recipe] = {
    "a run of element-wise nodes": _element_wise,
    "element-wise nodes around a reduction": _around_a_reduction,
    "a run of activations": _activations,
    "a product with a bias": _with_a_bias,
    "nodes between two matrix products": _between_products,
}


def _perceptron(b: DrawingBuilder) -> MLOperand:
    x = b.normal(24, 96)
    return b.layer_normalization(b.add(x, b.dense(b.gelu(b.dense(x, 192)), 96)))


def _attention(b: DrawingBuilder) -> MLOperand:
    x = b.normal(40, 48)
    scores = b.matmul(b.dense(x, 48), b.transpose(b.dense(x, 48)))
    return b.matmul(b.softmax(b.mul(scores, b.fixed(np.array(48**-0.5))), 1), b.dense(x, 48))


def _residual_block(b: DrawingBuilder) -> MLOperand:
    x = y = b.normal(1, 16, 14, 14)
    for _ in range(2):
        y = b.relu(b.conv2d(y, b.weights(72, 16, 16, 3, 3), padding=[1] * 4))
    return b.max_pool2d(b.add(x, y), window_dimensions=[2, 2], strides=[2, 2])


def _written_norm(b: DrawingBuilder) -> MLOperand:
    x = b.normal(24, 96)
    size = b.sqrt(b.reduce_mean(b.mul(x, x), axes=[1], keep_dimensions=True))
    return b.mul(b.sigmoid(y := b.div(x, size)), y)


CHECKS: dict[str, Recipe] = {
    "a perceptron with a norm": _perceptron,
    "attention": _attention,
    "a residual block": _residual_block,
    "a written-out norm": _written_norm,
}
