"""ONNX: matrix products. WebNN multiplies floats only."""

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Unsupported
from webnn_py.decompositions.einsum import einsum
from webnn_py.decompositions.narrowing import type_holding
from webnn_py.decompositions.products import matrix_product
from webnn_py.formats.onnx.node import OnnxNode, handles
from webnn_py.operators.base import FLOATS


@handles("MatMul")
def matmul(node: OnnxNode) -> MLOperand:
    return matrix_product(node.builder, node.input(0), node.input(1))


@handles("Einsum")
def sum_of_products(node: OnnxNode) -> MLOperand:
    return einsum(node.builder, node.attribute("equation"), node.inputs())


@handles("Gemm")
def gemm(node: OnnxNode) -> MLOperand:
    builder, a, b = node.builder, node.input(0), node.input(1)
    alpha, beta = node.attribute("alpha", 1.0), node.attribute("beta", 1.0)
    a_transpose, b_transpose = bool(node.attribute("transA", 0)), bool(node.attribute("transB", 0))
    # With a beta of 0, not even a NaN in C reaches the result.
    node.ignore(2)
    c = node.optional(2) if beta else None
    data_type = type_holding(a, alpha, beta)
    a, b = builder.converted(a, data_type), builder.converted(b, data_type)
    c = None if c is None else builder.converted(c, data_type)
    if data_type in FLOATS and (len(a.shape) == 2 or node.opset < 29):
        y = builder.gemm(
            a, b, c=c, alpha=alpha, beta=beta, a_transpose=a_transpose, b_transpose=b_transpose
        )
        return builder.converted(y, node.onnx_type(0))
    if data_type not in FLOATS and not (alpha.is_integer() and beta.is_integer()):
        raise Unsupported("for integers, alpha and beta must be whole numbers")
    if a_transpose and len(a.shape) > 1:
        a = builder.adjoint(a)
    # A product beyond float16's range may come back into it once scaled.
    a, b = builder.widened(a), builder.widened(builder.transpose(b) if b_transpose else b)
    y = builder.times(matrix_product(builder, a, b), alpha)
    if c is not None:
        y = builder.add(y, builder.expand(builder.times(builder.widened(c), beta), y.shape))
    return builder.converted(y, node.input(0).data_type)
