"""torch's own kernels, which stand in for the shared ones under a stated condition."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.nn import functional

from webnn_py.backends.torch.primitives import TorchBackend
from webnn_py.graph.nodes import Node
from webnn_py.kernels.base import KernelTable, Width, on_halves, relayout, shared_partial
from webnn_py.kernels.primitives import Array
from webnn_py.operators.activations import Softmax
from webnn_py.operators.convolution import Conv2d
from webnn_py.operators.layouts import Windowed, reorder
from webnn_py.operators.pooling import MaxPool2d
from webnn_py.runtime import fused

KERNELS = KernelTable()


def _has_common_geometry(node: Node[Windowed], layout: str, window: Sequence[int]) -> bool:
    """What tests/backends shows torch to get right. On some other geometries oneDNN, which both
    entry points of convolution reach, gives wrong values or goes outside its buffers."""
    op, size = node.op, window[0]
    return (
        all(rows == columns for rows, columns in (window, op.strides, op.dilations))
        and size <= 16
        and op.strides[0] <= max(size, 2)
        and op.dilations[0] <= (min(reorder(node.input.shape, layout, "hw")) if size > 1 else 1)
        and (op.dilations[0] == 1 or op.strides[0] == 1)
        and max(op.padding) < op.span(0, size)
        and min(reorder(node.output.shape, layout, "hw")) >= 3
        and node.input.size > 0
    )


def is_common_convolution(node: Node[Conv2d]) -> bool:
    window = reorder(node.given_inputs[1].descriptor.shape, node.op.filter_layout, "hw")
    return _has_common_geometry(node, node.op.input_layout, window)


def is_padded_evenly(op: Windowed) -> bool:
    return op.padding[::2] == op.padding[1::2]


def channels_last(xp: TorchBackend, x: Array, layout: str, order: str = "nchw") -> Array:
    """A tensor counts as contiguous whatever the strides of its axes of size 1, but torch's grouped
    convolution goes by them. Viewing it flat resets them."""
    x = relayout(xp, x, layout, order)
    count, channels, rows, columns = x.shape
    if x.stride() == (rows * columns * channels, 1, columns * channels, channels):
        return x
    flat = x.permute(0, 2, 3, 1).contiguous().view(-1)
    return flat.view(count, rows, columns, channels).permute(0, 3, 1, 2)


def _lay_out_filter(xp: TorchBackend, node: Node[Conv2d]) -> dict[int, Callable[[Array], Array]]:
    return {1: shared_partial(channels_last, xp, layout=node.op.filter_layout, order="oihw")}


@KERNELS.define(Conv2d, Width.SINGLE, when=is_common_convolution, prepare=_lay_out_filter)
def convolve(xp: TorchBackend, node: Node[Conv2d], x: Array, filter: Array, bias: Array) -> Array:
    op = node.op
    x = channels_last(xp, x, op.input_layout)
    top, bottom, left, right = op.padding
    if not is_padded_evenly(op):
        x = functional.pad(x, (left, right, top, bottom))
        top = left = 0

    def run(x: Array, filter: Array, bias: Array) -> Array:
        # Only this entry point takes allow_tf32 as an argument, not from process-wide state.
        return torch._convolution(
            x, filter, bias, op.strides, (top, left), op.dilations,
            transposed=False, output_padding=(0, 0), groups=op.groups,
            benchmark=False, deterministic=True, cudnn_enabled=True, allow_tf32=False,
        )  # fmt: skip

    y = xp.at_full_precision(run, x, filter, None if bias is None else bias.contiguous())
    return relayout(xp, y, "nchw", op.input_layout)


def _pools_like_torch(node: Node[MaxPool2d]) -> bool:
    """torch takes even padding of at most half a window, so that no window is padding alone."""
    op, window = node.op, node.op.window(node.input)
    is_plain = op.output_sizes is None and op.output_shape_rounding == "floor"
    pads = is_padded_evenly(op) and max(op.padding) <= window[0] // 2
    is_dense = max(op.dilations) == 1 and _has_common_geometry(node, op.layout, window)
    return node.input.type.is_float and is_plain and pads and is_dense


@KERNELS.define(MaxPool2d, Width.SINGLE, when=_pools_like_torch)
def max_pool2d(xp: TorchBackend, node: Node[MaxPool2d], x: Array) -> Array:
    op = node.op
    x = channels_last(xp, x, op.layout)
    y = functional.max_pool2d(x, [*op.window(node.input)], [*op.strides], [*op.padding[::2]])
    return relayout(xp, y, "nchw", op.layout)


@KERNELS.define(Softmax, Width.DOUBLE, when=lambda node: not on_halves(node))
@KERNELS.define(Softmax, Width.SINGLE, when=on_halves)
def softmax(xp: TorchBackend, node: Node[Softmax], x: Array) -> Array:
    return x.softmax(node.op.axis)


@KERNELS.define(fused.Chain, Width.SINGLE)
def chain(xp: TorchBackend, node: Node[fused.Chain], y: Array, *operands: Array) -> Array:
    others, links = iter(operands), node.op.links
    # The engine does the last rounding.
    for kind, low, high in links[:-1] if links[-1].kind == "round" else links:
        if kind == "clamp":
            y.clamp_(low, high)
        elif kind == "gelu":
            y = gelu(xp, node, y)
        elif kind == "round":
            y.copy_(y.half())
        elif kind in ("rsub", "rdiv"):
            getattr(torch, kind[1:])(next(others), y, out=y)
        else:
            getattr(y, f"{kind}_")(next(others))
    return y


@KERNELS.define(fused.Dense, Width.SINGLE)
def dense(xp: TorchBackend, node: object, a: Array, weights: Array, bias: Array) -> Array:
    return xp.at_full_precision(functional.linear, a, weights.T, bias)


@KERNELS.define(fused.WrittenGelu, Width.SINGLE)
def gelu(xp: TorchBackend, node: object, x: Array) -> Array:
    y = functional.gelu(x)
    # oneDNN's overflows from 2^127 up. Only on the CPU is a value read without waiting.
    return torch.where(x > 10, x, y) if x.is_cpu and not x.max().item() < 1e38 else y


@KERNELS.define(fused.WrittenLayerNorm, Width.SINGLE)
def layer_norm(xp: TorchBackend, node: Node[Any], x: Array, scale: Array, bias: Array) -> Array:
    shape, epsilon = x.shape[-1:], node.op.epsilon
    if x.is_cpu:
        centred = x - x.mean(-1, keepdim=True)  # torch loses a small spread beside a large mean.
        y, _, factors = torch.native_layer_norm(centred, shape, scale, bias, epsilon)
        low, high = factors.aminmax()
        if low.item() > 1 / fused.SAFE_DEVIATION and high.item() < fused.SAFE_DEVIATION:
            return y
    x, scale, bias = (None if v is None else v.double() for v in (x, scale, bias))
    return functional.layer_norm(x - x.mean(-1, keepdim=True), shape, scale, bias, epsilon)


@KERNELS.define(fused.Attention, Width.SINGLE)
def attention(xp: TorchBackend, node: Node[fused.Attention], *arrays: Array) -> Array:
    def attend(query: Array, keys: Array, values: Array, mask: Array) -> Array:
        # torch's fused kernel gives 0 for a row that is masked out whole, where softmax gives NaN.
        logits = query @ keys
        scale = node.op.scale
        logits = (
            logits.mul_(scale) if mask is None else torch.add(mask, logits, alpha=scale, out=logits)
        )
        return logits.softmax(-1) @ values

    return xp.at_full_precision(attend, *arrays)
