"""Kernels of the gathers and scatters. Indices are clamped, so none reaches outside."""

import math

from webnn_py.graph.nodes import Node
from webnn_py.kernels.base import Width, define, spread
from webnn_py.kernels.primitives import Array, Backend
from webnn_py.operators import indexing as ops


def _places(xp: Backend, indices: Array, size: int) -> Array:
    clamped = xp.clip(xp.convert(indices, "int64"), -size, size - 1)
    return xp.where(clamped < 0, clamped + size, clamped)


def _as_rows(xp: Backend, x: Array, indices: Array) -> tuple[Array, Array]:
    """`x` with one row for each slice that coordinates can name, and the rows that they name."""
    coordinates = indices.shape[-1]
    rows = xp.full(indices.shape[:-1], 0, "int64")
    for axis, size in enumerate(x.shape[:coordinates]):
        rows = rows * size + _places(xp, indices[..., axis], size)
    shape = math.prod(x.shape[:coordinates]), math.prod(x.shape[coordinates:])
    return x.reshape(shape), rows.reshape(-1)


@define(ops.Gather, Width.STORED)
def gather(xp: Backend, node: Node[ops.Gather], x: Array, indices: Array) -> Array:
    axis = node.op.axis
    return xp.take(x, _places(xp, indices, x.shape[axis]), axis)


@define(ops.GatherElements, Width.STORED)
def gather_elements(xp: Backend, node: Node[ops.GatherElements], x: Array, indices: Array) -> Array:
    axis = node.op.axis
    return xp.take_along_axis(x, _places(xp, indices, x.shape[axis]), axis)


@define(ops.GatherND, Width.STORED)
def gather_nd(xp: Backend, node: Node[ops.GatherND], x: Array, indices: Array) -> Array:
    table, rows = _as_rows(xp, x, indices)
    return xp.take(table, rows, 0).reshape(node.output.shape)


@define(ops.ScatterElements, Width.STORED)
def scatter_elements(
    xp: Backend, node: Node[ops.ScatterElements], x: Array, indices: Array, updates: Array
) -> Array:
    flat = xp.full((), 0, "int64")
    for axis, size in enumerate(x.shape):
        if axis == node.op.axis:
            flat = flat * size + _places(xp, indices, size)
        else:
            flat = flat * size + spread(xp.arange(size), [axis], x.ndim)
    return xp.put_rows(x.reshape(-1), flat.reshape(-1), updates.reshape(-1)).reshape(x.shape)


@define(ops.ScatterND, Width.STORED)
def scatter_nd(
    xp: Backend, node: Node[ops.ScatterND], x: Array, indices: Array, updates: Array
) -> Array:
    table, rows = _as_rows(xp, x, indices)
    return xp.put_rows(table, rows, updates.reshape(len(rows), table.shape[1])).reshape(x.shape)
