"""Kernels that move or mask elements. They return views where they can."""

from itertools import accumulate, pairwise

from webnn_py.graph.nodes import Node
from webnn_py.kernels.base import Width, along, define
from webnn_py.kernels.primitives import Array, Backend
from webnn_py.operators import movement as ops


@define(ops.Identity, Width.STORED)
def identity(xp: Backend, node: Node[ops.Identity], x: Array) -> Array:
    return x


@define(ops.Concat, Width.STORED)
def concat(xp: Backend, node: Node[ops.Concat], *inputs: Array) -> Array:
    return xp.concatenate(inputs, node.op.axis)


@define(ops.Expand, Width.STORED)
def expand(xp: Backend, node: Node[ops.Expand], x: Array) -> Array:
    return xp.broadcast_to(x, node.output.shape)


@define(ops.Pad, Width.STORED, when=lambda node: node.op.mode == "constant")
def pad_with_value(xp: Backend, node: Node[ops.Pad], x: Array) -> Array:
    y = xp.full(node.output.shape, node.op.value, node.output.data_type)
    starts = node.op.beginning_padding
    y[tuple(slice(start, start + size) for start, size in zip(starts, x.shape, strict=True))] = x
    return y


@define(ops.Pad, Width.STORED)
def pad_from_input(xp: Backend, node: Node[ops.Pad], x: Array) -> Array:
    for axis, (size, count) in enumerate(zip(x.shape, node.output.shape, strict=True)):
        if count != size:
            places, last = xp.arange(count) - node.op.beginning_padding[axis], size - 1
            if node.op.mode == "edge":
                x = xp.take(x, xp.clip(places, 0, last), axis)
            else:
                x = xp.take(x, last - xp.abs(last - xp.abs(places)), axis)
    return x


@define(ops.Reshape, Width.STORED)
def reshape(xp: Backend, node: Node[ops.Reshape], x: Array) -> Array:
    return x.reshape(node.op.new_shape)


@define(ops.Reverse, Width.STORED)
def reverse(xp: Backend, node: Node[ops.Reverse], x: Array) -> Array:
    return xp.flip(x, tuple(range(x.ndim) if node.op.axes is None else node.op.axes))


@define(ops.Slice, Width.STORED)
def slice_(xp: Backend, node: Node[ops.Slice], x: Array) -> Array:
    return x[tuple(slice(taken.start, taken.stop, taken.step) for taken in node.op.ranges())]


@define(ops.Split, Width.STORED)
def split(xp: Backend, node: Node[ops.Split], x: Array) -> list[Array]:
    axis = node.op.axis
    edges = accumulate((output.descriptor.shape[axis] for output in node.outputs), initial=0)
    return [x[along(axis, start, stop)] for start, stop in pairwise(edges)]


@define(ops.Tile, Width.STORED)
def tile(xp: Backend, node: Node[ops.Tile], x: Array) -> Array:
    return xp.tile(x, node.op.repetitions)


@define(ops.Transpose, Width.STORED)
def transpose(xp: Backend, node: Node[ops.Transpose], x: Array) -> Array:
    return xp.transpose(x, node.op.order(node.input))


@define(ops.Triangular, Width.STORED)
def triangular(xp: Backend, node: Node[ops.Triangular], x: Array) -> Array:
    diagonal = xp.arange(x.shape[-2]).reshape(x.shape[-2], 1) + node.op.diagonal
    columns = xp.arange(x.shape[-1])
    kept = columns >= diagonal if node.op.upper else columns <= diagonal
    return xp.where(kept, x, xp.full_like(x, (), 0))
