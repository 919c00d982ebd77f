"""The magnitude of the terms that each result adds up, to which its rounding is relative.

How much rounding that allows is for each user to say.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from webnn_py.backends.numpy.primitives import NUMPY
from webnn_py.evaluation.unrounded import doubles, unrounded
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Node
from webnn_py.kernels.normalization import aligned
from webnn_py.operators.activations import Affine, Linear
from webnn_py.operators.matrices import Gemm
from webnn_py.operators.normalization import BatchNormalization, LayerNormalization, Normalization
from webnn_py.operators.pooling import AveragePool2d, Resample2d

# These are more than one sum, or have no accumulator, but their terms can cancel too.
HOLDING_SUMS = (AveragePool2d, Linear, Normalization, Resample2d)


def terms_of(node: Node[Any], inputs: Sequence[NDArray | None]) -> NDArray:
    """In float64, so it may be more than the result's type holds."""
    op = node.op
    if isinstance(op, Normalization):
        return normalization_terms(node, doubles(inputs))
    magnitudes: list[Any] = [None if x is None else np.abs(x) for x in inputs]
    if isinstance(op, Affine):
        return np.asarray(abs(op.alpha) * magnitudes[0].astype(np.float64) + abs(op.beta))
    if isinstance(op, Gemm):
        node = replace(node, op=replace(op, alpha=abs(op.alpha), beta=abs(op.beta)))
    return np.asarray(unrounded(node, magnitudes)[0], np.float64)


def normalization_terms(node: Node[Any], xs: Sequence[Any], weight: Any = 1) -> NDArray:
    """weight |scale| (|x| + |mean|) / deviation + |bias|. A mean that it computes is a sum too."""
    x, (*given, scale, bias) = np.abs(xs[0]), _parameters(node, xs)
    mean = np.abs(given[0]) if given else x.mean(averaged_axes(node), keepdims=True)
    terms = (x + mean) * weight / np.sqrt(variance_of(node, xs) + node.op.epsilon)
    terms = terms * (1 if scale is None else np.abs(scale))
    return np.asarray(terms + (0 if bias is None else np.abs(bias)))


def variance_of(node: Node[Any], xs: Sequence[Any]) -> Any:
    """The one that a normalization is given or computes, shaped to broadcast against its input."""
    if isinstance(node.op, BatchNormalization):
        return _parameters(node, xs)[1]
    return xs[0].var(averaged_axes(node), keepdims=True)


def averaged_axes(node: Node[Any]) -> tuple[int, ...]:
    """Of a layer or instance normalization."""
    op = node.op
    is_layer = isinstance(op, LayerNormalization)
    return tuple(op.parameter_axes(node.input) if is_layer else map(op.layout.index, "hw"))


def _parameters(node: Node[Any], xs: Sequence[Any]) -> list[Any]:
    return [None if p is None else aligned(NUMPY, node, p) for p in xs[1:]]
