"""Operators that move elements, each written with others."""

from itertools import accumulate
from typing import Any

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.decompositions.movement import gathered
from webnn_py.graph.nodes import Node
from webnn_py.legalization.rewriting import Rewriter, Rules
from webnn_py.operators import movement as ops
from webnn_py.operators.rules import with_size

RULES = Rules("operator")


@RULES.add("written with reshape", ops.Identity)
def _identity(b: Rewriter, node: Node[Any], x: MLOperand) -> MLOperand:
    return b.reshape(x, x.shape)


@RULES.add("written with slice", ops.Split)
def _split(b: Rewriter, node: Node[Any], x: MLOperand) -> list[MLOperand]:
    sizes = [value.descriptor.shape[node.op.axis] for value in node.outputs]
    parts = zip(accumulate(sizes), sizes, strict=True)
    return [b.section(x, node.op.axis, end - size, size) for end, size in parts]


@RULES.add("written with concat", ops.Pad)
def _pad(b: Rewriter, node: Node[Any], x: MLOperand) -> MLOperand | None:
    op = node.op
    if op.mode == "reflection":
        return None
    for axis, (start, end) in enumerate(zip(op.beginning_padding, op.ending_padding, strict=True)):
        parts = [x]
        for count, edge, place in ((end, x.shape[axis] - 1, 1), (start, 0, 0)):
            if count:
                fill = b.section(x, axis, edge, 1) if op.mode == "edge" else b.scalar(op.value, x)
                parts.insert(place, b.expand(fill, with_size(x.shape, axis, count)))
        x = b.concat(parts, axis) if start or end else x
    return x


@RULES.add("written with gather", ops.Expand, ops.Pad, ops.Reverse, ops.Slice, ops.Tile)
def _by_gathers(b: Rewriter, node: Node[Any], x: MLOperand) -> MLOperand | None:
    op = node.op
    x = b.reshaped(x, (1,) * (node.output.rank - len(x.shape)) + x.shape)
    for axis, size in enumerate(node.output.shape):
        places: Any = np.arange(size) % x.shape[axis]
        if isinstance(op, ops.Reverse) and (op.axes is None or axis in op.axes):
            places = places[::-1]
        elif isinstance(op, ops.Slice):
            places = op.ranges()[axis]
        elif isinstance(op, ops.Pad):
            if op.mode == "constant":
                return None
            widths = op.beginning_padding[axis], op.ending_padding[axis]
            places = np.pad(
                range(x.shape[axis]), widths, "edge" if op.mode == "edge" else "reflect"
            )
        x = gathered(b, x, axis, places)
    return x


@RULES.add("written with where", ops.Triangular)
def _triangular(b: Rewriter, node: Node[Any], x: MLOperand) -> MLOperand:
    rows, columns = np.indices(x.shape[-2:], sparse=True)
    distance = columns - rows - node.op.diagonal
    kept = distance >= 0 if node.op.upper else distance <= 0
    return b.where(b.constant(kept.astype(np.uint8)), x, b.scalar(0, x))
