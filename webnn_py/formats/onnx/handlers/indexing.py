"""ONNX's gathers and scatters."""

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import from_end
from webnn_py.decompositions.movement import count_along, is_hot
from webnn_py.formats.onnx.node import OnnxNode, OnnxResult, handles


def _own_places(node: OnnxNode, like: MLOperand, axes: range) -> list[MLOperand]:
    """For each of the axes, every element's own place along it, in the shape and type of `like`."""
    grids = np.indices(like.shape, like.data_type, sparse=True)
    return [node.builder.expand(node.builder.constant(grids[axis]), like.shape) for axis in axes]


def _operands(node: OnnxNode) -> list[MLOperand]:
    node.builder.trust_indices(not node.builder.open_branches)  # One not taken may hold anything.
    if node.op_type.endswith("ND"):  # ONNX takes only int64 here, and some browsers only int32.
        rest = map(node.input, range(2, node.input_count))
        return [node.input(0), node.before_cast(1, "int32"), *rest]
    return node.inputs()


@handles("Gather")
def gather(node: OnnxNode) -> OnnxResult:
    return node.builder.gather(*_operands(node), axis=node.axis(0))


@handles("GatherElements")
def gather_elements(node: OnnxNode) -> OnnxResult:
    (x, indices), axis = _operands(node), node.axis(0)
    # ONNX's indices may cover only a corner of the other axes.
    ranges = [range(x.shape[i] if i == axis else size) for i, size in enumerate(indices.shape)]
    return node.builder.gather_elements(node.builder.take_ranges(x, ranges), indices, axis=axis)


@handles("GatherND")
def gather_nd(node: OnnxNode) -> OnnxResult:
    b, (x, indices) = node.builder, _operands(node)
    if batch_axes := node.attribute("batch_dims", 0):
        column = b.take_ranges(indices, [*map(range, indices.shape[:-1]), range(1)])
        places = _own_places(node, column, range(batch_axes))
        indices = b.concat([*places, indices], len(indices.shape) - 1)
    return b.gather_nd(x, indices)


@handles("ScatterElements", "Scatter")
def scatter_elements(node: OnnxNode) -> OnnxResult:
    node.only("reduction", "none")
    b, (x, indices, updates), axis = node.builder, _operands(node), node.axis(0)
    if all(size == x.shape[i] for i, size in enumerate(indices.shape) if i != axis):
        return b.scatter_elements(x, indices, updates, axis=axis)
    column = b.with_axis(indices, len(indices.shape))
    coordinates = _own_places(node, column, range(len(x.shape)))
    coordinates[axis] = column
    return b.scatter_nd(x, b.concat(coordinates, len(x.shape)), updates)


@handles("ScatterND")
def scatter_nd(node: OnnxNode) -> OnnxResult:
    node.only("reduction", "none")
    return node.builder.scatter_nd(*_operands(node))


@handles("OneHot")
def one_hot(node: OnnxNode) -> OnnxResult:
    b, indices = node.builder, node.builder.converted(node.input(0), node.builder.carrier("int64"))
    depth, rank = int(node.constant(1).item()), len(indices.shape) + 1
    axis = from_end(node.attribute("axis", -1), rank)
    indices = b.where(b.is_negative(indices), b.offset(indices, depth), indices)
    off, on = b.split(node.input(2), 2)
    return b.where(is_hot(b, indices, depth, axis), on, off)


def _along(node: OnnxNode, x: MLOperand, axis: int, rank: int) -> MLOperand:
    """A vector as int32, laid along an axis."""
    shape = [x.shape[0] if other == axis else 1 for other in range(rank)]
    return node.builder.reshaped(node.builder.converted(x, "int32"), shape)


@handles("ReverseSequence")
def reverse_sequence(node: OnnxNode) -> OnnxResult:
    b, x, axis = node.builder, node.input(0), node.only("time_axis", 0, 1)
    lengths = _along(node, node.input(1), node.only("batch_axis", 1, 0), len(x.shape))
    steps = count_along(b, lengths, x.shape[axis], len(x.shape) - axis - 1)
    mirrored = b.sub(b.sub(lengths, steps), b.scalar(1, steps))
    places = b.where(b.lesser(steps, lengths), mirrored, steps)
    return b.gather_elements(x, b.expand(places, x.shape), axis=axis)


@handles("TensorScatter")
def write_to_cache(node: OnnxNode) -> OnnxResult:
    b, cache, update = node.builder, node.input(0), node.input(1)
    rank, axis = len(cache.shape), node.axis(-2)
    starts = _along(node, node.input(2), 0, rank) if node.has(2) else b.constant(0, [], "int32")
    places = b.add(starts, count_along(b, starts, update.shape[axis], rank - axis - 1))
    if node.only("mode", "linear", "circular") == "circular":
        places = b.floor_mod(places, b.scalar(cache.shape[axis], places))
    return b.scatter_elements(cache, b.expand(places, update.shape), update, axis=axis)
