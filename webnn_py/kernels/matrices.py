"""Kernels of the matrix products."""

import math

from webnn_py.graph.nodes import Node
from webnn_py.kernels.base import Width, define
from webnn_py.kernels.primitives import Array, Backend
from webnn_py.operators import matrices as ops


@define(ops.Matmul, Width.SINGLE)
def matmul(xp: Backend, node: Node[ops.Matmul], a: Array, b: Array) -> Array:
    if b.ndim == 2 and a.ndim > 2:  # One large product is faster than a batch of small ones.
        return xp.matmul(a.reshape(math.prod(a.shape[:-1]), len(b)), b).reshape(node.output.shape)
    return xp.matmul(a, b)


@define(ops.Gemm, Width.SINGLE)
def gemm(xp: Backend, node: Node[ops.Gemm], a: Array, b: Array, c: Array) -> Array:
    op = node.op
    y = xp.matmul(a.T if op.a_transpose else a, b.T if op.b_transpose else b)
    if op.alpha != 1:
        y = y * op.alpha
    if c is None:
        return y
    return y + (c if op.beta == 1 else c * op.beta)
