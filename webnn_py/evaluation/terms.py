"""The magnitude of the terms that each result adds up, to which its rounding is relative."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from webnn_py.backends.numpy.primitives import NUMPY
from webnn_py.devices.cpu import REFERENCE
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Node
from webnn_py.kernels.normalization import aligned
from webnn_py.operators.activations import Linear
from webnn_py.operators.matrices import Gemm
from webnn_py.operators.normalization import BatchNormalization, LayerNormalization, Normalization
from webnn_py.operators.pooling import AveragePool2d, Resample2d

# These are more than one sum, or have no accumulator, but their terms can cancel too.
HOLDING_SUMS = (AveragePool2d, Linear, Normalization, Resample2d)


def terms_of(node: Node[Any], inputs: Sequence[NDArray | None]) -> NDArray:
    op = node.op
    if isinstance(op, Normalization):
        terms = _of_normalization(node, [x if x is None else x.astype(np.float64) for x in inputs])
    else:
        if isinstance(op, Gemm | Linear):
            node = replace(node, op=replace(op, alpha=abs(op.alpha), beta=abs(op.beta)))
        magnitudes = [None if x is None else np.abs(x) for x in inputs]
        terms = REFERENCE.engine.compute(node, magnitudes)[0].astype(np.float64)
    return np.asarray(np.minimum(terms, node.output.type.largest))


def _of_normalization(node: Node[Any], inputs: list[Any]) -> Any:
    """|scale| (|x| + |mean|) / deviation + |bias|, where a mean that it computes is a sum too."""
    op, x = node.op, inputs[0]
    parameters: list[Any] = [p if p is None else aligned(NUMPY, node, p) for p in inputs[1:]]
    *given, scale, bias = parameters
    if isinstance(op, BatchNormalization):
        mean, variance = np.abs(given[0]), given[1]
    else:
        is_layer = isinstance(op, LayerNormalization)
        axes = tuple(op.parameter_axes(node.input) if is_layer else map(op.layout.index, "hw"))
        mean, variance = np.abs(x).mean(axes, keepdims=True), x.var(axes, keepdims=True)
    terms = (np.abs(x) + mean) / np.sqrt(variance + op.epsilon)
    return terms * (1 if scale is None else np.abs(scale)) + (0 if bias is None else np.abs(bias))
