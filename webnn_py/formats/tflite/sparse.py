"""TFLite's sparse tensors, in which each axis in turn is dense or a compressed list."""

import math
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from webnn_py.errors import DataError
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.descriptors import MAX_RANK, MAX_TENSOR_BYTES, Shape


def _numbers(kind: int, table: Any) -> NDArray:
    return np.asarray(schema.SparseIndexVectorCreator(kind, table).values, np.int64)


def densified(values: NDArray, shape: Shape, table: Any) -> NDArray:
    """The levels are the tensor's axes, counted in blocks, and then the axes within a block."""
    if math.prod(shape) * values.itemsize > MAX_TENSOR_BYTES:
        raise DataError(f"a sparse tensor of shape {list(shape[:8])} is too large")
    count, blocked = table.DimMetadataLength(), table.BlockMapLength()
    if count > 2 * MAX_RANK or not count == table.TraversalOrderLength() == len(shape) + blocked:
        raise DataError(f"{count} levels of sparsity do not fit the shape {list(shape[:8])}")
    order, levels = table.TraversalOrderAsNumpy().tolist(), [*map(table.DimMetadata, range(count))]
    sizes, steps = list(shape), [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    for place in range(blocked):
        axis, block = table.BlockMap(place), levels[order.index(len(shape) + place)].DenseSize()
        sizes.append(block)
        steps.append(steps[axis])
        sizes[axis], steps[axis] = sizes[axis] // block, steps[axis] * block
    if sorted(order) != list(range(count)) or math.prod(sizes) != math.prod(shape):
        raise DataError(f"the blocks of a sparse tensor do not fit the shape {list(shape[:8])}")
    offsets: NDArray = np.zeros(1, np.int64)
    for axis, level in zip(order, levels, strict=True):
        if level.Format() == schema.DimensionType.DENSE:
            offsets = np.add.outer(offsets, np.arange(sizes[axis]) * steps[axis]).ravel()
            continue
        ends = _numbers(level.ArraySegmentsType(), level.ArraySegments())
        places = _numbers(level.ArrayIndicesType(), level.ArrayIndices())
        counts = np.diff(ends)
        if (
            (len(counts), counts.sum()) != (len(offsets), len(places))
            or not ((counts >= 0) & (counts <= sizes[axis])).all()
            or not ((places >= 0) & (places < sizes[axis])).all()
        ):
            raise DataError("the indices of a sparse tensor do not fit its shape")
        offsets = offsets.repeat(counts) + places * steps[axis]
    dense = np.zeros(shape, values.dtype)
    dense.reshape(-1)[offsets] = values[: len(offsets)]
    return dense
