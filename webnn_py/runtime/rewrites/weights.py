"""Rewrites that work on constant weights."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from webnn_py.graph.data_types import NDArray
from webnn_py.graph.descriptors import Descriptor
from webnn_py.graph.nodes import Node, Value
from webnn_py.operators.conversion import DequantizeLinear
from webnn_py.operators.convolution import Conv2d
from webnn_py.operators.elementwise import Add, Mul
from webnn_py.operators.matrices import Gemm, Matmul
from webnn_py.operators.movement import Transpose
from webnn_py.operators.normalization import BatchNormalization
from webnn_py.runtime.fused import Dense, QuantizedProduct
from webnn_py.runtime.rewrites.base import Replacement, Sweep, either_way, rewritten
from webnn_py.runtime.rewrites.recognizing import is_float32
from webnn_py.runtime.sharing import derived, recipe_of, shared

# A mean further from zero than this would cancel against the folded product.
_MAX_DEVIATIONS = 16


def _constant(array: NDArray) -> Value:
    return Value(Descriptor(array.dtype.name, array.shape), array)


def _fits_float32(x: NDArray) -> bool:
    size, limits = np.abs(x), np.finfo(np.float32)
    return bool(((size == 0) | ((size >= limits.smallest_normal) & (size <= limits.max))).all())


def fold_batch_normalization(sweep: Sweep, node: Node[Any]) -> Replacement:
    """Scale the weights of the convolution or gemm before it, and shift its bias."""
    if not isinstance(node.op, BatchNormalization) or node.output.data_type != "float32":
        return None
    product = sweep.sole_producer(node.inputs[0], Conv2d, Gemm)
    if not product or any(v.data is None for n in (node, product) for v in n.given_inputs[1:]):
        return None
    op = product.op
    is_gemm = isinstance(op, Gemm)
    if node.op.axis != (1 if is_gemm else op.input_layout.index("c")) or (
        is_gemm and op.alpha != 1
    ):
        return None
    operands = (*product.inputs[2:], *node.inputs[1:])
    bias, mean, variance, scale, shift = (
        np.float64(absent) if v is None or v.data is None else v.data.astype(np.float64)
        for v, absent in zip(operands, (0, 0, 1, 1, 0), strict=True)
    )
    weights = product.given_inputs[1].data
    assert weights is not None
    channel = int(not op.b_transpose) if is_gemm else op.filter_layout.index("o")
    with np.errstate(all="ignore"):
        deviation = np.sqrt(variance + node.op.epsilon)
        factor = scale / deviation
        # Larger weights could overflow a sum whose terms cancel, so growth comes after the sum.
        growth = np.maximum(np.abs(factor), 1).astype(np.float32)
        other_axes = [axis for axis in range(weights.ndim) if axis != channel]
        folded = weights * np.expand_dims(factor / growth, other_axes)
        offset = ((bias * (op.beta if is_gemm else 1) - mean) * factor + shift) / growth
        cancels = np.abs(mean) > _MAX_DEVIATIONS * deviation
    if cancels.any() or not all(map(_fits_float32, (folded, offset, growth))):
        return None
    op = replace(op, beta=1.0) if is_gemm else op
    sources = [recipe_of(x) for x in (weights, factor / growth)]
    folded = shared(derived(("scaled", channel), sources), partial(folded.astype, np.float32))
    parts = _constant(folded), _constant(offset.astype(np.float32))
    product = rewritten(node, op, product.inputs[0], *parts)
    if (growth == 1).all():
        return product
    product = replace(product, outputs=(Value(node.output),))
    growth = growth.reshape(-1, *[1] * (node.output.rank - 1 - node.op.axis))
    return [product, rewritten(node, Mul(), *product.outputs, _constant(growth))]


def fold_bias(sweep: Sweep, node: Node[Any]) -> Replacement:
    """A vector that is added to a product with a matrix joins that product."""
    if not is_float32(node, Add):
        return None
    for value, bias in either_way(node):
        product = sweep.sole_producer(value, Matmul)
        is_vector = bias.descriptor.shape == value.descriptor.shape[-1:]
        if product and is_vector and product.given_inputs[1].descriptor.rank == 2:
            return rewritten(node, Dense(), *product.inputs, bias)
    return None


def multiply_by_quantized_weights(sweep: Sweep, node: Node[Any]) -> Replacement:
    """Keep a matrix of 4-bit or 2-bit weights out of constant folding's floats."""
    op = node.op
    is_plain_gemm = isinstance(op, Gemm) and op.alpha == op.beta == 1 and not op.a_transpose
    if not (is_plain_gemm or isinstance(op, Matmul)) or sweep.is_constant(node.given_inputs[0]):
        return None
    a, b, *addend = node.given_inputs
    by_rows = is_plain_gemm and op.b_transpose
    if turn := sweep.producer(b, Transpose):
        b, by_rows = turn.given_inputs[0], not by_rows
    source = sweep.producer(b, DequantizeLinear)
    if not source or source.input.type.bits >= 8 or source.input.rank != 2 or not source.input.size:
        return None
    if any(value.data is None for value in source.given_inputs) or not node.output.size:
        return None
    if addend and node.output.data_type != "float32":  # A separate addition would round twice.
        return None
    parts = [v if by_rows or v.data is None else _constant(v.data.T) for v in source.given_inputs]
    parts = sweep.seen.setdefault((source, by_rows), parts)  # All its readers share one copy.
    product = rewritten(node, QuantizedProduct(), a, *parts)
    if not addend:
        return product
    product = replace(product, outputs=(Value(node.output),))
    return [product, rewritten(node, Add(), *product.outputs, *addend)]
