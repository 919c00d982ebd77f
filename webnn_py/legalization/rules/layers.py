"""Reductions, products and normalizations, each written with others."""

from typing import Any

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.decompositions.movement import running_total
from webnn_py.decompositions.normalization import affine
from webnn_py.graph.nodes import Node
from webnn_py.legalization.rewriting import Rewriter, Rules
from webnn_py.operators import normalization, reductions
from webnn_py.operators.activations import Softmax
from webnn_py.operators.matrices import Gemm, Matmul

RULES = Rules("operator")


def _over(node: Node[Any]) -> dict[str, Any]:
    return {"axes": node.op.reduced_axes(node.input), "keep_dimensions": True}


@RULES.add(
    "written with reduceSum",
    *(reductions.ReduceL1, reductions.ReduceL2, reductions.ReduceLogSum, reductions.ReduceMean),
    reductions.ReduceSumSquare,
    rounds=True,
)
def _by_sum(b: Rewriter, node: Node[Any], x: MLOperand) -> MLOperand:
    op = node.op
    if isinstance(op, reductions.ReduceL2 | reductions.ReduceSumSquare):
        x = b.mul(x, x)
    elif isinstance(op, reductions.ReduceL1) and node.input.type.kind != "uint":
        x = b.abs(x)
    total = b.reduce_sum(x, **_over(node))
    if isinstance(op, reductions.ReduceMean):
        return b.div(total, b.scalar(op.count(node.input), x))
    if isinstance(op, reductions.ReduceL2):
        return b.sqrt(total)
    return b.log(total) if isinstance(op, reductions.ReduceLogSum) else total


@RULES.add("written with exp and log", reductions.ReduceLogSumExp, rounds=True)
def _log_sum_exp(b: Rewriter, node: Node[Any], x: MLOperand) -> MLOperand:
    largest = node.input.type.largest
    peak = b.clamp(b.reduce_max(x, **_over(node)), min_value=-largest, max_value=largest)
    return b.add(b.log(b.reduce_sum(b.exp(b.sub(x, peak)), **_over(node))), peak)


@RULES.add("written with exp", Softmax, rounds=True)
def _softmax(b: Rewriter, node: Node[Any], x: MLOperand) -> MLOperand:
    over: dict[str, Any] = {"axes": [node.op.axis], "keep_dimensions": True}
    weights = b.exp(b.sub(x, b.reduce_max(x, **over)))
    return b.div(weights, b.reduce_sum(weights, **over))


@RULES.add(
    "folded in halves",
    *(reductions.ReduceSum, reductions.ReduceProduct, reductions.ReduceMax, reductions.ReduceMin),
    rounds=True,
)
def _in_halves(b: Rewriter, node: Node[Any], x: MLOperand) -> MLOperand:
    ways = {"reduceSum": b.add, "reduceProduct": b.mul, "reduceMax": b.max, "reduceMin": b.min}
    for axis in node.op.reduced_axes(node.input):
        while half := x.shape[axis] // 2:
            y = ways[node.op.name](b.section(x, axis, 0, half), b.section(x, axis, half, half))
            x = b.concat([y, b.section(x, axis, 2 * half, 1)], axis) if x.shape[axis] % 2 else y
    return x


@RULES.add("written with its opposite", reductions.ArgExtreme)
def _opposite(b: Rewriter, node: Node[Any], x: MLOperand) -> MLOperand:
    info = node.input.type
    flipped = b.neg(x) if info.is_float else b.sub(b.scalar(info.min + info.max, x), x)
    find = b.arg_max if isinstance(node.op, reductions.ArgMin) else b.arg_min
    return find(flipped, node.op.axis, output_data_type=node.output.data_type)


@RULES.add("written with shifted sums", reductions.CumulativeSum, rounds=True)
def _shifted_sums(b: Rewriter, node: Node[Any], x: MLOperand) -> MLOperand:
    return running_total(b, b.add, 0, x, node.op)


@RULES.add("written with matmul", Gemm, rounds=True)
def _gemm(b: Rewriter, node: Node[Any], left: MLOperand, right: MLOperand, c: Any) -> MLOperand:
    op = node.op
    left = b.transpose(left) if op.a_transpose else left
    product = b.matmul(left, b.transpose(right) if op.b_transpose else right)
    return b.plus(b.times(product, op.alpha), c and b.times(c, op.beta))


@RULES.add("written with gemm", Matmul)
def _matmul(b: Rewriter, node: Node[Any], left: MLOperand, right: MLOperand) -> MLOperand:
    return b.gemm(left, right)


@RULES.add("written with arithmetic", normalization.Normalization, rounds=True)
def _normalization(b: Rewriter, node: Node[Any], x: MLOperand, *parameters: Any) -> MLOperand:
    op, axes = node.op, list(node.op.parameter_axes(node.input))
    shape = [size if axis in axes else 1 for axis, size in enumerate(x.shape)]
    order = np.argsort(axes).tolist()
    *moments, scale, bias = (p and b.reshaped(b.transposed(p, order), shape) for p in parameters)
    over: dict[str, Any] = {"axes": op.moment_axes(node.input), "keep_dimensions": True}
    centred = b.sub(x, moments[0] if moments else b.reduce_mean(x, **over))
    variance = moments[1] if moments else b.reduce_mean(b.mul(centred, centred), **over)
    deviation = b.sqrt(b.offset(variance, op.epsilon))
    return affine(b, b.div(centred, deviation), scale, bias)
