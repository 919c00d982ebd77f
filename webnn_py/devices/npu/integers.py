"""Dequantize, multiply, quantize: the pattern that an NPU runs in integers."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from webnn_py.graph.nodes import Graph, Node, Value
from webnn_py.kernels import SHARED_KERNELS
from webnn_py.kernels.base import KernelTable, Width, spread
from webnn_py.kernels.conversion import quantize_linear
from webnn_py.kernels.primitives import Array, Backend, wrap
from webnn_py.operators.base import Operator
from webnn_py.operators.conversion import DequantizeLinear, QuantizeLinear
from webnn_py.operators.convolution import Conv2d
from webnn_py.operators.matrices import Gemm, Matmul

KERNELS = KernelTable()


class IntegerProduct(Operator):
    """Replaces the quantize node. Its inputs are the three of each dequantize node, the
    product's bias, and the quantize node's scale and zero point."""

    product: Node[Any]
    quantize: Node[QuantizeLinear]


def _output_axes(product: Node[Any]) -> tuple[int, int]:
    """The axis of the weights, and that of the result, along which output channels run."""
    op = product.op
    if isinstance(op, Conv2d):
        return op.filter_layout.index("o"), op.input_layout.index("c")
    if isinstance(op, Gemm):
        return (0 if op.b_transpose else 1), 1
    return product.given_inputs[1].descriptor.rank - 1, product.output.rank - 1


def _is_narrow(node: Node[Any] | None, channel_axis: int | None) -> bool:
    """Whether the node dequantizes bytes with a scale that can be applied after the sum."""
    if node is None or not isinstance(node.op, DequantizeLinear) or node.input.type.bits > 8:
        return False
    scale = node.given_inputs[1].descriptor
    return all(size == 1 for axis, size in enumerate(scale.shape) if axis != channel_axis)


def integer_patterns(graph: Graph) -> Iterator[tuple[Node[IntegerProduct], list[Node[Any]]]]:
    """Each integer product, with the nodes of the graph whose work it takes over."""
    producers: dict[Value | None, Node[Any]] = {v: n for n in graph.nodes for v in n.outputs}
    uses = Counter([*(v for node in graph.nodes for v in node.inputs), *graph.outputs.values()])
    for quantize in graph.nodes:
        if not isinstance(quantize.op, QuantizeLinear) or uses[quantize.inputs[0]] != 1:
            continue
        product = producers.get(quantize.inputs[0])
        if product is None or not isinstance(product.op, Conv2d | Gemm | Matmul):
            continue
        if not all(value.descriptor.size for value in product.given_inputs):
            continue
        bias = (*product.inputs, None)[2]
        x, weights, bias_source = (producers.get(v) for v in (*product.inputs[:2], bias))
        if x and weights and _is_narrow(x, None) and _is_narrow(weights, _output_axes(product)[0]):
            inputs = (*x.inputs, *weights.inputs, bias, *quantize.inputs[1:])
            joined = replace(quantize, op=IntegerProduct(product, quantize), inputs=inputs)
            sources = [
                node
                for node in (x, weights, bias_source)
                if node and isinstance(node.op, DequantizeLinear) and uses[node.outputs[0]] == 1
            ]
            yield joined, [*sources, product, quantize]


@KERNELS.define(IntegerProduct, Width.DOUBLE)
def integer_product(xp: Backend, node: Node[IntegerProduct], *arrays: Array) -> Array:
    x, x_scale, x_zero, weights, weight_scale, weight_zero, bias, scale, zero_point = arrays
    product = node.op.product
    (weight_axis, output_axis), rank = _output_axes(product), product.output.rank
    # A block of several channels may share one scale and zero point.
    block = weights.shape[weight_axis] // weight_scale.size
    weight_scale, weight_zero = (a.repeat(block, weight_axis) for a in (weight_scale, weight_zero))
    unit = x_scale.reshape(()) * spread(weight_scale.reshape(-1), [output_axis], rank)
    if isinstance(product.op, Gemm):
        unit, bias = unit * product.op.alpha, None if bias is None else bias * product.op.beta
        product = replace(product, op=replace(product.op, alpha=1.0))
    elif bias is not None:
        bias = spread(bias, [output_axis], rank)

    # float64 holds these sums exactly, and has BLAS.
    factors = [x.astype(np.float64) - x_zero, weights.astype(np.float64) - weight_zero, None]
    kernel = SHARED_KERNELS.find(product)
    assert kernel is not None
    if kernel.prepare:
        factors[1] = kernel.prepare(xp, product)[1](factors[1])
    total = kernel.run(xp, product, *factors[: len(product.inputs)])
    remainder = 0.0
    if bias is not None:
        # A bias that is no whole number of the accumulator's units keeps its fraction.
        units = np.rint(bias / unit)
        units = np.where(np.abs(units) <= 2**31, units, 0)
        total, remainder = total + units, bias - units * unit
    accumulator = wrap(total.astype(np.int64), 32, signed=True)
    return quantize_linear(xp, node.op.quantize, accumulator * unit + remainder, scale, zero_point)
