"""Kernels for numpy alone, which work in place or use what only numpy has."""

from typing import Any

import numpy as np

from webnn_py.graph.nodes import Node
from webnn_py.kernels.base import KernelTable, Width, relayout
from webnn_py.kernels.convolution import lay_out_filter, padded_windows
from webnn_py.kernels.primitives import Array, Backend
from webnn_py.operators.activations import Gelu
from webnn_py.operators.convolution import Conv2d
from webnn_py.runtime import fused

KERNELS = KernelTable()

# For a from 0 to LIMIT, the normal distribution's mass beyond a is t * P(t - 1/2) * exp(-a^2 / 2)
# with t = 4 / (4 + a). P is a least-squares fit to scipy's erfcx, good to 5e-8 relative; TAIL has
# its highest power first.
LIMIT = 15.0
TAIL = (
    0.0192697357, 0.00976033081, -0.050462119, -0.055884594, 0.0602009684,
    0.241596223, 0.373047186, 0.387137283, 0.303948293, 0.188821283,
)  # fmt: skip
_BLOCK = 1 << 15
_UFUNCS = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide}


@KERNELS.define(Gelu, Width.SINGLE, when=lambda node: node.input.size > 1024)
@KERNELS.define(fused.WrittenGelu, Width.SINGLE)
def gelu(xp: Backend, node: object, x: Array) -> Array:
    """Block by block, so that its thirty passes stay in cache. Far faster than scipy's erfc."""
    flat = x.reshape(-1)
    y = np.maximum(flat, 0)
    for start in range(0, len(flat), _BLOCK):
        a = np.minimum(np.abs(flat[start : start + _BLOCK]), LIMIT)
        t = 4 / (4 + a)
        u = t - 0.5
        tail = u * TAIL[0]
        for coefficient in TAIL[1:-1]:
            tail += coefficient
            tail *= u
        tail += TAIL[-1]
        tail *= t
        tail *= a
        exponent = np.square(a, dtype=np.float64)
        exponent *= -0.5
        tail *= np.exp(exponent, out=exponent).astype(np.float32)
        y[start : start + _BLOCK] -= tail
    return y.reshape(x.shape)


@KERNELS.define(fused.Chain, Width.SINGLE, rounds=True)
def chain(xp: Backend, node: Node[fused.Chain], y: Array, *operands: Array) -> Array:
    others = iter(operands)
    for kind, low, high in node.op.links:
        if kind in _UFUNCS:
            _UFUNCS[kind](y, next(others), out=y)
        elif kind == "clamp":
            y.clip(low, high, out=y)
        elif kind == "gelu":
            y = gelu(xp, node, y)
        elif kind == "round":
            y = xp.convert(y, "float16")
        else:
            _UFUNCS[kind[1:]](next(others), y, out=y)
    return y


@KERNELS.define(fused.WrittenLayerNorm, Width.SINGLE)
def layer_norm(
    xp: Backend, node: Node[fused.WrittenLayerNorm], x: Array, scale: Array, bias: Array
) -> Array:
    y = x - x.mean(-1, np.float64, keepdims=True).astype(np.float32)
    deviation = np.sqrt(np.vecdot(y, y) / x.shape[-1] + node.op.epsilon)
    if not 1 / fused.SAFE_DEVIATION < deviation.min() <= deviation.max() < fused.SAFE_DEVIATION:
        deviation = np.sqrt(np.square(y, dtype=np.float64).mean(-1) + node.op.epsilon)
    y /= deviation[..., None]
    if scale is not None:
        y *= scale
    if bias is not None:
        y += bias
    return y


def attention_logits(node: Node[fused.Attention], query: Array, keys: Array, mask: Array) -> Array:
    logits = query @ keys
    if node.op.scale != 1:  # Scaling the query instead could underflow, or break a tie.
        logits *= node.op.scale
    if mask is not None:
        logits += mask
    return logits


@KERNELS.define(fused.Attention, Width.SINGLE)
def attention(
    xp: Backend, node: Node[fused.Attention], query: Array, keys: Array, values: Array, mask: Array
) -> Array:
    # The logits carry a float32 product's error already, so float64 would gain nothing here.
    weights = attention_logits(node, query, keys, mask)
    weights -= weights.max(-1, keepdims=True)
    np.exp(weights, out=weights)
    weights /= weights.sum(-1, keepdims=True)
    return weights @ values


def is_depthwise(node: Node[Any]) -> bool:
    channels = (d.shape[node.op.input_layout.index("c")] for d in (node.input, node.output))
    return all(count == node.op.groups > 1 for count in channels)


@KERNELS.define(Conv2d, Width.SINGLE, when=is_depthwise, prepare=lay_out_filter)
def depthwise_conv2d(
    xp: Backend, node: Node[Conv2d], x: Array, filter: Array, bias: Array
) -> Array:
    op = node.op
    windows = padded_windows(xp, op, relayout(xp, x, op.input_layout, "nhwc"), *filter.shape[:2])
    y = np.einsum("nrcihw,hwi->nrci", windows, filter[:, :, 0])
    return relayout(xp, y if bias is None else y + bias, "nhwc", op.input_layout)
