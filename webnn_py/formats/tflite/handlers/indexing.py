"""TFLite: gathers and selections."""

import math

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.decompositions.movement import count_along, is_hot
from webnn_py.formats.tflite.node import TfliteNode, handles


@handles("GATHER")
def gather(node: TfliteNode) -> MLOperand:
    builder, x, indices = node.builder, node.stored(0), node.indices(1)
    axis, batch = node.axis(node.option("axis"), len(x.shape)), node.option("batchDims")
    if batch < 0:
        batch += len(indices.shape)
    if not batch:
        return builder.gather(x, indices, axis=axis)
    groups, picks = math.prod(x.shape[:batch]), math.prod(indices.shape[batch:])
    outer, inner = math.prod(x.shape[batch:axis]), math.prod(x.shape[axis + 1 :])
    spread = builder.reshape(indices, [groups, 1, picks, 1])
    y = builder.gather_elements(
        builder.reshape(x, [groups, outer, x.shape[axis], inner]),
        builder.expand(spread, [groups, outer, picks, inner]),
        axis=2,
    )
    return builder.reshape(y, [*x.shape[:axis], *indices.shape[batch:], *x.shape[axis + 1 :]])


@handles("GATHER_ND")
def gather_nd(node: TfliteNode) -> MLOperand:
    return node.builder.gather_nd(node.stored(0), node.indices(1))


@handles("EMBEDDING_LOOKUP")
def embedding_lookup(node: TfliteNode) -> MLOperand:
    builder, indices = node.builder, node.indices(0)
    if node.outputs[0].type_name == node.tensor(1).record.type_name:
        return builder.gather(node.stored(1), indices)
    node.make_weights_signed(1)
    return node.real(1, lambda table: builder.gather(table, indices))


@handles("SELECT", "SELECT_V2")
def select(node: TfliteNode) -> MLOperand:
    condition, a, b = map(node.stored, range(3))
    if node.name == "SELECT" and len(condition.shape) == 1 and a.shape:  # It chooses whole rows.
        condition = node.builder.reshaped(condition, condition.shape + (1,) * (len(a.shape) - 1))
    return node.builder.where(condition, a, b)


@handles("ONE_HOT")
def one_hot(node: TfliteNode) -> MLOperand:
    axis = node.axis(node.option("axis"), len(node.shape(0)) + 1)
    flags = is_hot(node.builder, node.indices(0), node.integers(1)[0], axis)
    return node.builder.where(flags, node.stored(2), node.stored(3))


@handles("DYNAMIC_UPDATE_SLICE")
def update_slice(node: TfliteNode) -> MLOperand:
    builder, x, update, starts = node.builder, node.stored(0), node.stored(1), node.indices(2)
    rank, columns = len(x.shape), []
    for axis, room in enumerate(np.subtract(x.shape, update.shape).tolist()):
        start = builder.clamp(builder.slice(starts, [axis], [1]), min_value=0, max_value=room)
        steps = count_along(builder, starts, update.shape[axis], rank - axis)
        columns.append(builder.expand(builder.add(start, steps), [*update.shape, 1]))
    return builder.scatter_nd(x, builder.concat(columns, rank), update)
