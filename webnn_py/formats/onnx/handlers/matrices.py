"""ONNX: matrix products and Fourier transforms. WebNN multiplies floats only."""

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Unsupported, from_end
from webnn_py.decompositions.einsum import einsum
from webnn_py.decompositions.movement import count_along
from webnn_py.decompositions.narrowing import type_holding
from webnn_py.decompositions.products import MAX_FOURIER_LENGTH, fourier, matrix_product
from webnn_py.formats.onnx.node import OnnxNode, handles
from webnn_py.operators.base import FLOATS


@handles("MatMul")
def matmul(node: OnnxNode) -> MLOperand:
    return matrix_product(node.builder, node.input(0), node.input(1))


@handles("Einsum")
def sum_of_products(node: OnnxNode) -> MLOperand:
    return einsum(node.builder, node.attribute("equation"), node.inputs())


def scaled_product(node: OnnxNode, a: MLOperand, b: MLOperand, c: MLOperand | None) -> MLOperand:
    a_transpose, b_transpose = bool(node.attribute("transA", 0)), bool(node.attribute("transB", 0))
    factors = node.stated("alpha", "beta")
    return node.builder.gemm(a, b, c=c, a_transpose=a_transpose, b_transpose=b_transpose, **factors)


@handles("Gemm")
def gemm(node: OnnxNode) -> MLOperand:
    builder, a, b = node.builder, node.input(0), node.input(1)
    alpha, beta = node.attribute("alpha", 1.0), node.attribute("beta", 1.0)
    # With a beta of 0, not even a NaN in C reaches the result.
    node.ignore(2)
    c = node.optional(2) if beta else None
    data_type = type_holding(a, alpha, beta)
    a, b = builder.converted(a, data_type), builder.converted(b, data_type)
    c = None if c is None else builder.converted(c, data_type)
    if data_type in FLOATS and (len(a.shape) == 2 or node.opset < 29):
        return builder.converted(scaled_product(node, a, b, c), node.onnx_type(0))
    if data_type not in FLOATS and not (alpha.is_integer() and beta.is_integer()):
        raise Unsupported("for integers, alpha and beta must be whole numbers")
    a = builder.adjoint(a) if node.attribute("transA", 0) and len(a.shape) > 1 else a
    b = builder.transpose(b) if node.attribute("transB", 0) else b
    # A product beyond float16's range may come back into it once scaled.
    a, b = builder.widened(a), builder.widened(b)
    y = builder.times(matrix_product(builder, a, b), alpha)
    if c is not None:
        y = builder.add(y, builder.expand(builder.times(builder.widened(c), beta), y.shape))
    return builder.converted(y, node.input(0).data_type)


@handles("DFT")
def transform(node: OnnxNode) -> MLOperand:
    b, x, last = node.builder, node.input(0), len(node.shape(0)) - 1
    stated = node.constant(2).item() if node.has(2) else -2
    axis = from_end(node.attribute("axis", 1) if node.opset < 20 else stated, last + 1)
    node.only("inverse", 0)
    is_half = node.attribute("onesided", 0)
    length = node.constant(1).item() if node.has(1) else x.shape[axis]
    order = [*(other for other in range(last) if other != axis), axis, last]
    y = fourier(b, b.transposed(x, order), length, length // 2 + 1 if is_half else length)
    return b.transposed(y, np.argsort(order).tolist())


@handles("STFT")
def short_time_transform(node: OnnxNode) -> MLOperand:
    b, x, step = node.builder, node.input(0), node.constant(1).item()
    x = b.with_axis(x, 2) if len(x.shape) == 2 else x
    length = node.constant(3).item() if node.has(3) else node.shape(2 if node.has(2) else 0)[-1]
    length = length if node.has(2) or node.has(3) else x.shape[1]
    if step < 1 or not 0 < length <= min(x.shape[1], MAX_FOURIER_LENGTH):
        raise Unsupported(
            f"frames of {length} every {step} must fit the signal, and {MAX_FOURIER_LENGTH}"
        )
    within = b.counting(length)
    starts = b.times(count_along(b, within, (x.shape[1] - length) // step + 1, 1), step)
    frames = b.gather(x, b.add(starts, within), axis=1)
    frames = b.mul(frames, b.reshape(node.input(2), [length, 1])) if node.has(2) else frames
    return fourier(b, frames, length, length // 2 + 1 if node.attribute("onesided", 1) else length)
