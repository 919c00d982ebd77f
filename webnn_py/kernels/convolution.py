"""Kernels of convolution and its transpose, as matrix products with channels last."""

from collections.abc import Callable, Sequence
from itertools import product

from webnn_py.graph.nodes import Node
from webnn_py.kernels.base import Width, define, relayout, shared_partial, spread, taps
from webnn_py.kernels.primitives import Array, Backend
from webnn_py.operators import convolution as ops
from webnn_py.operators.layouts import reorder

# Patches are copied out this many elements at a time, so that a large filter needs little memory.
_PATCH_ELEMENTS = 1 << 22


def padded(xp: Backend, op: ops.Convolution, x: Array) -> Array:
    """An NHWC input with its border of zeros."""
    if not any(op.padding):
        return x
    top, bottom, left, right = op.padding
    batch, rows, columns, channels = x.shape
    y = xp.full_like(x, (batch, top + rows + bottom, left + columns + right, channels), 0)
    y[:, top : top + rows, left : left + columns] = x
    return y


def is_mostly_padding(op: ops.Convolution, sizes: Sequence[int]) -> bool:
    return any(op.total_padding(axis) > 16 + 2 * sizes[axis] for axis in (0, 1))


def _gathered_windows(xp: Backend, op: ops.Convolution, x: Array, window: Sequence[int]) -> Array:
    """Copies only what the windows see, which strides and dilations may make far less."""
    is_inside, places = True, []
    for axis, count in enumerate(op.positions(x.shape[1:3], window)):
        starts = xp.arange(count).reshape(-1, 1) * op.strides[axis] - op.padding[2 * axis]
        taken = starts + xp.arange(window[axis]) * op.dilations[axis]
        taken, size = spread(taken, [axis, 2 + axis], 4), x.shape[1 + axis]
        is_inside = is_inside & (taken >= 0) & (taken < size)
        places.append(taken)
    batch, rows, columns, channels = x.shape
    pixels = [x.reshape(batch, rows * columns, channels), xp.full_like(x, (batch, 1, channels), 0)]
    indices = xp.where(is_inside, places[0] * columns + places[1], rows * columns)
    return relayout(xp, xp.take(xp.concatenate(pixels, 1), indices, 1), "nrchwi", "nrcihw")


def padded_windows(xp: Backend, op: ops.Convolution, x: Array, height: int, width: int) -> Array:
    """An NHWC input by batch, row, column, channel, and place in the window."""
    reach = max(*op.strides, *op.dilations)
    if reach > max(height, width, 2) and is_mostly_padding(op, x.shape[1:3]):
        return _gathered_windows(xp, op, x, (height, width))
    x = padded(xp, op, x)
    x = xp.windows(x, 1, op.span(0, height), op.strides[0])
    x = xp.windows(x, 2, op.span(1, width), op.strides[1])
    return x[..., :: op.dilations[0], :: op.dilations[1]]


def lay_out_filter(xp: Backend, node: Node[ops.Conv2d]) -> dict[int, Callable[[Array], Array]]:
    """To "hwio", such that it is a matrix of output channels without another copy."""
    return {1: shared_partial(_as_hwio, xp, node.op.filter_layout)}


def _as_hwio(xp: Backend, layout: str, filter: Array) -> Array:
    filter = relayout(xp, filter, layout, "hwio")
    is_pointwise = filter.shape[0] == filter.shape[1] == 1
    return filter if is_pointwise else filter.reshape(-1).reshape(filter.shape)


def _is_pointwise(node: Node[ops.Conv2d]) -> bool:
    window = reorder(node.given_inputs[1].descriptor.shape, node.op.filter_layout, "hw")
    return window == (1, 1) and node.op.groups == 1 and not any(node.op.padding)


@define(ops.Conv2d, Width.SINGLE, when=_is_pointwise, prepare=lay_out_filter)
def pointwise_conv2d(
    xp: Backend, node: Node[ops.Conv2d], x: Array, filter: Array, bias: Array
) -> Array:
    op = node.op
    x = relayout(xp, x, op.input_layout, "nhwc")[:, :: op.strides[0], :: op.strides[1]]
    y = xp.matmul(x.reshape(-1, x.shape[3]), filter[0, 0]).reshape(*x.shape[:3], -1)
    return relayout(xp, y if bias is None else y + bias, "nhwc", op.input_layout)


@define(ops.Conv2d, Width.SINGLE, prepare=lay_out_filter)
def conv2d(xp: Backend, node: Node[ops.Conv2d], x: Array, filter: Array, bias: Array) -> Array:
    op, groups = node.op, node.op.groups
    height, width, inputs, outputs = filter.shape
    depth = height * width * inputs
    weights = xp.transpose(filter.reshape(depth, groups, outputs // groups), (1, 0, 2))

    windows = padded_windows(xp, op, relayout(xp, x, op.input_layout, "nhwc"), height, width)
    batch, rows, columns = windows.shape[:3]
    windows = windows.reshape(batch, rows, columns, groups, inputs, height, width)
    windows = relayout(xp, windows, "nrcgihw", "gnrchwi")
    step = max(1, _PATCH_ELEMENTS // (batch * columns * depth * groups))
    bands = []
    for row in range(0, rows, step):
        band = xp.matmul(windows[:, :, row : row + step].reshape(groups, -1, depth), weights)
        bands.append(xp.transpose(band, (1, 0, 2)).reshape(batch, -1, columns, outputs))
    y = bands[0] if len(bands) == 1 else xp.concatenate(bands, 1)
    return relayout(xp, y if bias is None else y + bias, "nhwc", op.input_layout)


@define(ops.ConvTranspose2d, Width.SINGLE)
def conv_transpose2d(
    xp: Backend, node: Node[ops.ConvTranspose2d], x: Array, filter: Array, bias: Array
) -> Array:
    op, groups = node.op, node.op.groups
    filter = relayout(xp, filter, op.filter_layout, "hwio")
    height, width, channels, per_group = filter.shape
    x = relayout(xp, x, op.input_layout, "nhwc")
    batch, rows, columns, _ = x.shape
    pixels = xp.transpose(x.reshape(-1, groups, channels // groups), (1, 0, 2))
    y = xp.full_like(x, reorder(node.output.shape, op.input_layout, "nhwc"), 0)
    for i, j in product(range(height), range(width)):
        down = taps(y.shape[1], rows, i * op.dilations[0] - op.padding[0], op.strides[0])
        across = taps(y.shape[2], columns, j * op.dilations[1] - op.padding[2], op.strides[1])
        if down and across:
            share = xp.matmul(pixels, filter[i, j].reshape(groups, -1, per_group))
            share = xp.transpose(share, (1, 0, 2)).reshape(batch, rows, columns, -1)
            y[:, down[1], across[1]] += share[:, down[0], across[0]]
    return relayout(xp, y if bias is None else y + bias, "nhwc", op.input_layout)
