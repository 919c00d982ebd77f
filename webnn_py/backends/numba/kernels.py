"""Kernels on the compiled loops of the extra `fast`, for large tensors."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from webnn_py.backends.numba import fast
from webnn_py.backends.numpy import kernels as numpy_kernels
from webnn_py.graph.nodes import Node
from webnn_py.kernels.base import KernelTable, Width, relayout
from webnn_py.kernels.convolution import is_mostly_padding, lay_out_filter, padded
from webnn_py.kernels.primitives import Array, Backend
from webnn_py.operators.activations import Gelu, Softmax
from webnn_py.operators.convolution import Conv2d
from webnn_py.operators.elementwise import Erf
from webnn_py.operators.layouts import reorder
from webnn_py.operators.normalization import LayerNormalization
from webnn_py.runtime import fused
from webnn_py.runtime.fused_kernels import BAND_ELEMENTS

KERNELS = KernelTable()

_CODES = ("add", "sub", "mul", "div", "rsub", "rdiv", "clamp", "gelu", "round")
_NO_OPERANDS = [np.empty(0, np.float32)] * fused.MAX_CHAIN_OPERANDS
_CHAIN_BLOCK = 1024


def _large(
    condition: Callable[[Node[Any]], bool] = lambda node: True,
) -> Callable[[Node[Any]], bool]:
    return lambda node: condition(node) and bool(fast.loops(node.output.size))


def _loops() -> Any:
    return fast.loops(fast.MIN_ELEMENTS)


def _dense(x: Array) -> Array:
    """C-ordered, and marked read-only so that numba compiles one version of each loop."""
    view = np.ascontiguousarray(x).view()
    view.flags.writeable = False
    return view


def _mapped(
    loop: Callable[..., None], x: Array, shape: tuple[int, ...], *parameters: object
) -> Array:
    y = np.empty(x.shape, np.float32)
    loop(_dense(x).reshape(shape), *parameters, y.reshape(shape))
    return y


@KERNELS.define(Erf, Width.SINGLE, when=_large())
@KERNELS.define(Gelu, Width.SINGLE, when=_large())
@KERNELS.define(fused.WrittenGelu, Width.SINGLE, when=_large())
def gaussian(xp: Backend, node: Node[Any], x: Array) -> Array:
    order = numpy_kernels.in_memory_order(x)
    y = _mapped(
        _loops().erf if isinstance(node.op, Erf) else _loops().gelu, x.transpose(order), (-1,)
    )
    return y.transpose(np.argsort(order))


@KERNELS.define(
    Softmax, Width.SINGLE, when=_large(lambda node: node.op.axis == node.input.rank - 1)
)
def softmax(xp: Backend, node: object, x: Array) -> Array:
    return _mapped(_loops().softmax, x, (-1, x.shape[-1]))


@KERNELS.define(fused.Attention, Width.SINGLE, when=_large())
def attention(
    xp: Backend, node: Node[fused.Attention], query: Array, keys: Array, values: Array, mask: Array
) -> Array:
    return softmax(xp, node, numpy_kernels.attention_logits(node, query, keys, mask)) @ values


def _over_last_axis(node: Node[Any]) -> bool:
    return tuple(node.op.parameter_axes(node.input)) == (node.input.rank - 1,)


@KERNELS.define(LayerNormalization, Width.SINGLE, when=_large(_over_last_axis))
@KERNELS.define(fused.WrittenLayerNorm, Width.SINGLE, when=_large())
def layer_norm(xp: Backend, node: Node[Any], x: Array, scale: Array, bias: Array) -> Array:
    count = x.shape[-1]
    scale = _dense(np.ones(count, np.float32) if scale is None else scale)
    bias = _dense(np.full(count, -0.0, np.float32) if bias is None else bias)
    return _mapped(_loops().normalize, x, (-1, count), scale, bias, node.op.epsilon)


@lru_cache(256)
def _program(links: tuple[fused.Link, ...]) -> Array:
    rows = [
        (_CODES.index(kind), -math.inf if low is None else low, math.inf if high is None else high)
        for kind, low, high in links
    ]
    return np.array(rows, np.float32)


def _period(operand: Array, shape: tuple[int, ...]) -> Array:
    """The shortest flat array that, repeated, is the operand broadcast to the shape."""
    first = next((axis for axis, size in enumerate(operand.shape) if size > 1), len(shape))
    if operand.shape[first:] != shape[first:]:
        operand = np.broadcast_to(operand, (1,) * first + shape[first:])
    return operand.ravel()


@KERNELS.define(fused.Chain, Width.SINGLE, when=_large(), rounds=True)
def chain(xp: Backend, node: Node[fused.Chain], y: Array, *operands: Array) -> Array:
    order = numpy_kernels.in_memory_order(y)
    ordered = y.transpose(order)
    if not ordered.flags.c_contiguous:
        return numpy_kernels.chain(xp, node, y, *operands)
    periods = [
        _period(x.reshape((1,) * (y.ndim - x.ndim) + x.shape).transpose(order), ordered.shape)
        for x in operands
    ]
    longest = max((len(period) for period in periods if len(period) < y.size), default=1)
    block, unused = -(-_CHAIN_BLOCK // longest) * longest, _NO_OPERANDS[len(periods) :]
    _loops().chain(ordered.reshape(-1), block, _program(node.op.links), *periods, *unused)
    return y


def _is_dense_depthwise(node: Node[Conv2d]) -> bool:
    sizes = reorder(node.input.shape, node.op.input_layout, "hw")
    return numpy_kernels.is_depthwise(node) and not is_mostly_padding(node.op, sizes)


@KERNELS.define(Conv2d, Width.SINGLE, when=_large(_is_dense_depthwise), prepare=lay_out_filter)
def depthwise_conv2d(
    xp: Backend, node: Node[Conv2d], x: Array, filter: Array, bias: Array
) -> Array:
    op = node.op
    x, filter = relayout(xp, x, op.input_layout, "nhwc"), _dense(filter[:, :, 0])
    y = np.empty(reorder(node.output.shape, op.input_layout, "nhwc"), np.float32)
    if filter.shape[:2] == (3, 3) and max(op.dilations) == 1 and max(op.strides) <= 2:
        _loops().depthwise_3x3(_dense(x), filter, op.padding[::2], op.strides, y)
    else:
        _loops().depthwise(_dense(padded(xp, op, x)), filter, op.strides, op.dilations, y)
    return relayout(xp, y if bias is None else y + bias, "nhwc", op.input_layout)


def _has_blocks_in_rows(node: Node[Any]) -> bool:
    steps, scale = (value.descriptor for value in node.given_inputs[1:3])
    return scale.shape[0] == steps.shape[0] and bool(fast.loops(steps.size))


def _lay_out_rows(xp: Backend, node: Node[Any]) -> dict[int, Callable[[Array], Array]]:
    return dict.fromkeys((1, 2, 3), _dense)


@KERNELS.define(
    fused.QuantizedProduct, Width.SINGLE, when=_has_blocks_in_rows, prepare=_lay_out_rows
)
def quantized_product(
    xp: Backend, node: Node[Any], a: Array, steps: Array, scale: Array, zero_point: Array
) -> Array:
    (rows, depth), blocks, data_type = steps.shape, scale.shape[1], node.output.data_type
    a, steps = _dense(a).reshape(-1, depth), steps.reshape(rows, blocks, -1)
    y = np.empty((len(a), rows), np.float32)
    if len(a) == 1 and data_type == "float32":
        _loops().dot_quantized(a.reshape(blocks, -1), steps, scale, zero_point, y[0])
        return y.reshape(node.output.shape)
    band = max(BAND_ELEMENTS // depth, 256)
    for start in range(0, rows, band):
        own = slice(start, start + band)
        parameters = scale[own].ravel(), zero_point[own].ravel()
        weights = _mapped(_loops().dequantize, steps[own], (-1, depth // blocks), *parameters)
        np.matmul(a, xp.convert(weights, data_type).reshape(-1, depth).T, out=y[:, own])
    return y.reshape(node.output.shape)
