"""ONNX: matrix products."""

from webnn_py.builder import MLOperand
from webnn_py.formats.building import LabellingBuilder, Unsupported
from webnn_py.formats.onnx.handlers.precision import type_holding, widened
from webnn_py.formats.onnx.node import Handlers, OnnxNode
from webnn_py.operators.base import FLOATS

HANDLERS = Handlers()


def matrix_product(builder: LabellingBuilder, a: MLOperand, b: MLOperand) -> MLOperand:
    """numpy's matmul: a vector counts as a matrix, and the result loses the axis added to it."""
    left = builder.reshape(a, (1, *a.shape)) if len(a.shape) == 1 else a
    right = builder.reshape(b, (*b.shape, 1)) if len(b.shape) == 1 else b
    is_float = a.data_type in FLOATS
    y = builder.matmul(left, right) if is_float else _integer_product(builder, left, right)
    rows = a.shape[-2:-1]
    columns = b.shape[-1:] if len(b.shape) > 1 else ()
    return builder.reshaped(y, y.shape[:-2] + rows + columns)


def _integer_product(builder: LabellingBuilder, a: MLOperand, b: MLOperand) -> MLOperand:
    """WebNN's matmul takes only floats, which would round large integers."""
    if a.shape[-1] != b.shape[-2]:
        raise Unsupported(f"the columns of {list(a.shape)} must equal the rows of {list(b.shape)}")
    terms = builder.mul(
        builder.reshape(a, (*a.shape, 1)), builder.reshape(b, (*b.shape[:-2], 1, *b.shape[-2:]))
    )
    return builder.reduce_sum(terms, axes=[len(terms.shape) - 2])


@HANDLERS.add("MatMul")
def matmul(node: OnnxNode) -> MLOperand:
    return matrix_product(node.builder, node.input(0), node.input(1))


@HANDLERS.add("Gemm")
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
    if a_transpose and (rank := len(a.shape)) > 1:
        a = builder.transpose(a, permutation=[*range(rank - 2), rank - 1, rank - 2])
    # A product beyond float16's range may come back into it once scaled.
    a, b = widened(builder, a), widened(builder, builder.transpose(b) if b_transpose else b)
    y = _times(builder, matrix_product(builder, a, b), alpha)
    if c is not None:
        y = builder.add(y, builder.expand(_times(builder, widened(builder, c), beta), y.shape))
    return builder.converted(y, node.input(0).data_type)


def _times(builder: LabellingBuilder, x: MLOperand, factor: float) -> MLOperand:
    return x if factor == 1 else builder.mul(x, builder.scalar(factor, x))
