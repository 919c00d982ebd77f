"""ONNX's gathers and scatters."""

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.formats.onnx.node import OnnxNode, OnnxResult, handles
from webnn_py.transforms.composer import from_end
from webnn_py.transforms.movement import is_hot


def _axis(node: OnnxNode) -> int:
    return from_end(node.attribute("axis", 0), len(node.shape(0)))


def _own_places(node: OnnxNode, like: MLOperand, axes: range) -> list[MLOperand]:
    """For each of the axes, every element's own place along it, in the shape and type of `like`."""
    grids = np.indices(like.shape, like.data_type, sparse=True)
    return [node.builder.expand(node.builder.constant(grids[axis]), like.shape) for axis in axes]


@handles("Gather")
def gather(node: OnnxNode) -> OnnxResult:
    return node.builder.gather(*node.inputs(), axis=_axis(node))


@handles("GatherElements")
def gather_elements(node: OnnxNode) -> OnnxResult:
    (x, indices), axis = node.inputs(), _axis(node)
    # ONNX's indices may cover only a corner of the other axes.
    ranges = [range(x.shape[i] if i == axis else size) for i, size in enumerate(indices.shape)]
    return node.builder.gather_elements(node.builder.take_ranges(x, ranges), indices, axis=axis)


@handles("GatherND")
def gather_nd(node: OnnxNode) -> OnnxResult:
    b, (x, indices) = node.builder, node.inputs()
    if batch_axes := node.attribute("batch_dims", 0):
        column = b.take_ranges(indices, [*map(range, indices.shape[:-1]), range(1)])
        places = _own_places(node, column, range(batch_axes))
        indices = b.concat([*places, indices], len(indices.shape) - 1)
    return b.gather_nd(x, indices)


@handles("ScatterElements", "Scatter")
def scatter_elements(node: OnnxNode) -> OnnxResult:
    node.only("reduction", "none")
    b, (x, indices, updates), axis = node.builder, node.inputs(), _axis(node)
    if all(size == x.shape[i] for i, size in enumerate(indices.shape) if i != axis):
        return b.scatter_elements(x, indices, updates, axis=axis)
    column = b.with_axis(indices, len(indices.shape))
    coordinates = _own_places(node, column, range(len(x.shape)))
    coordinates[axis] = column
    return b.scatter_nd(x, b.concat(coordinates, len(x.shape)), updates)


@handles("ScatterND")
def scatter_nd(node: OnnxNode) -> OnnxResult:
    node.only("reduction", "none")
    return node.builder.scatter_nd(*node.inputs())


@handles("OneHot")
def one_hot(node: OnnxNode) -> OnnxResult:
    b, indices = node.builder, node.builder.converted(node.input(0), node.builder.carrier("int64"))
    depth, rank = int(node.constant(1).item()), len(indices.shape) + 1
    axis = from_end(node.attribute("axis", -1), rank)
    wrapped = b.add(indices, b.scalar(depth, indices))
    indices = b.where(b.lesser(indices, b.scalar(0, indices)), wrapped, indices)
    off, on = b.split(node.input(2), 2)
    return b.where(is_hot(b, indices, depth, axis), on, off)
