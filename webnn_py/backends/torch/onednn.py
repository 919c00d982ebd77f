"""torch's oneDNN kernels for x86, with weights packed at build. The ordinary entry points pack
them again at each call."""

from collections.abc import Callable
from typing import Any

import torch

from webnn_py.backends.torch.kernels import (
    channels_last,
    convolve,
    dense,
    is_common_convolution,
    is_padded_evenly,
)
from webnn_py.backends.torch.primitives import TorchBackend
from webnn_py.graph.nodes import Node
from webnn_py.kernels.base import KernelTable, Width, relayout, shared_partial
from webnn_py.kernels.primitives import Array
from webnn_py.operators.convolution import Conv2d
from webnn_py.operators.layouts import reorder
from webnn_py.operators.matrices import Matmul
from webnn_py.runtime.fused import Dense

KERNELS = KernelTable()

# Fewer weights than this do not repay packing.
MIN_ELEMENTS = 1 << 14

# oneDNN's own relu and clamp would turn NaN into a number.
_NO_ACTIVATION: tuple[Any, ...] = ("none", [], "")


def _packs_filter(node: Node[Conv2d]) -> bool:
    is_large = max(node.output.size, node.given_inputs[1].descriptor.size) >= MIN_ELEMENTS
    return is_large and is_padded_evenly(node.op) and is_common_convolution(node)


def _geometry(op: Conv2d) -> tuple[Any, ...]:
    return op.padding[::2], op.strides, op.dilations, op.groups


def _packed_filter(xp: TorchBackend, op: Conv2d, shape: tuple[int, ...], filter: Array) -> Array:
    return torch.ops.mkldnn._reorder_convolution_weight(
        channels_last(xp, filter, op.filter_layout, "oihw"), *_geometry(op), shape
    )


def _pack_filter(xp: TorchBackend, node: Node[Conv2d]) -> dict[int, Callable[[Array], Array]]:
    shape = reorder(node.input.shape, node.op.input_layout, "nchw")
    return {1: shared_partial(_packed_filter, xp, node.op, shape)}


@KERNELS.define(Conv2d, Width.SINGLE, when=_packs_filter, prepare=_pack_filter)
def conv2d(xp: TorchBackend, node: Node[Conv2d], x: Array, filter: Array, bias: Array) -> Array:
    op = node.op
    if xp.lowers_precision():
        return convolve(xp, node, x, filter.to_dense(), bias)
    x, bias = channels_last(xp, x, op.input_layout), None if bias is None else bias.contiguous()
    y = torch.ops.mkldnn._convolution_pointwise.default(
        x, filter, bias, *_geometry(op), *_NO_ACTIVATION
    )
    return relayout(xp, y, "nchw", op.input_layout)


def _has_weight_matrix(node: Node[Matmul]) -> bool:
    weights = node.given_inputs[1]
    is_large = weights.descriptor.size >= MIN_ELEMENTS and node.input.size > 0
    is_matrix = weights.descriptor.rank == 2 and min(weights.descriptor.shape) >= 8
    return is_large and is_matrix and weights.data is not None


def _pack_matrix(weights: Array) -> Array:
    return torch.ops.mkldnn._reorder_linear_weight(weights.T.contiguous(), 128)


def _pack_weights(xp: TorchBackend, node: object) -> dict[int, Callable[[Array], Array]]:
    return {1: _pack_matrix}


@KERNELS.define(Dense, Width.SINGLE, when=_has_weight_matrix, prepare=_pack_weights)
@KERNELS.define(Matmul, Width.SINGLE, when=_has_weight_matrix, prepare=_pack_weights)
def linear(xp: TorchBackend, node: object, a: Array, weights: Array, bias: Array = None) -> Array:
    if xp.lowers_precision():
        return dense(xp, node, a, weights.to_dense().T, bias)
    bias = None if bias is None else bias.contiguous()
    return torch.ops.mkldnn._linear_pointwise.default(
        a.contiguous(), weights, bias, *_NO_ACTIVATION
    )
