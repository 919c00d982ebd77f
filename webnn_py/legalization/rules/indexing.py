"""Gathers and scatters, each written with another on the flattened input."""

import math
from functools import reduce
from typing import Any

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.graph.nodes import Node
from webnn_py.legalization.rewriting import Rewriter, Rules
from webnn_py.legalization.rules.ranks import around, expanded
from webnn_py.operators import indexing as ops

RULES = Rules("operator")


def _places(b: Rewriter, indices: MLOperand, size: int) -> MLOperand:
    """From 0 to size - 1, as a flat int32."""
    flat = b.reshaped(indices, [math.prod(indices.shape)])
    inside = b.converted(b.clamp(flat, min_value=-size, max_value=size - 1), "int32")
    return b.where(b.is_negative(inside), b.offset(inside, size), inside)


def _as_rows(b: Rewriter, node: Node[Any], x: MLOperand, indices: MLOperand) -> list[MLOperand]:
    """The input as rows, and the row that each index names."""
    if isinstance(node.op, ops.GatherND | ops.ScatterND):
        sizes = x.shape[: indices.shape[-1]]
        table = b.reshaped(indices, [math.prod(indices.shape[:-1]), len(sizes)])
        steps = (
            b.times(_places(b, b.section(table, 1, axis, 1), size), math.prod(sizes[axis + 1 :]))
            for axis, size in enumerate(sizes)
        )
        shape = math.prod(sizes), math.prod(x.shape[len(sizes) :])
        return [b.reshaped(x, shape), reduce(b.add, steps)]
    _, size, after = around(x.shape, node.op.axis)
    outer, _, inner = np.indices(around(indices.shape, node.op.axis), np.int32)
    starts = b.constant((outer * size * after + inner).ravel())
    rows = b.add(b.times(_places(b, indices, size), after), starts)
    return [b.reshaped(x, [node.input.size, 1]), rows]


@RULES.add("written with gather", ops.GatherElements, ops.GatherND)
def _by_gather(b: Rewriter, node: Node[Any], x: MLOperand, indices: MLOperand) -> MLOperand:
    return b.gather(*_as_rows(b, node, x, indices))


@RULES.add("written with gatherElements", ops.Gather)
def _gather(b: Rewriter, node: Node[Any], x: MLOperand, indices: MLOperand) -> MLOperand:
    x, count = b.reshaped(x, around(x.shape, node.op.axis)), math.prod(indices.shape)
    places = expanded(b, b.reshaped(indices, [1, count, 1]), (x.shape[0], count, x.shape[2]))
    return b.gather_elements(x, places, axis=1)


@RULES.add("written as a scatter of rows", ops.ScatterElements, ops.ScatterND)
def _by_scatter_nd(b: Rewriter, node: Node[Any], x: Any, indices: Any, updates: Any) -> MLOperand:
    table, rows = _as_rows(b, node, x, indices)
    updates = b.reshaped(updates, [*rows.shape, table.shape[1]])
    return b.scatter_nd(table, b.with_axis(rows, 1), updates)


@RULES.add("written with scatterElements", ops.ScatterND)
def _by_elements(b: Rewriter, node: Node[Any], x: Any, indices: Any, updates: Any) -> MLOperand:
    table, rows = _as_rows(b, node, x, indices)
    updates = b.reshaped(updates, [*rows.shape, table.shape[1]])
    return b.scatter_elements(table, expanded(b, b.with_axis(rows, 1), updates.shape), updates)
