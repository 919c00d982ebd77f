"""The same operator at another rank, by joining axes that it treats alike."""

import math
from collections.abc import Hashable, Sequence
from itertools import groupby
from typing import Any

from webnn_py.builder import MLOperand
from webnn_py.graph.descriptors import Shape
from webnn_py.graph.nodes import Node
from webnn_py.legalization.rewriting import Rewriter, Rules
from webnn_py.operators import OPERATORS, activations, indexing, movement, reductions
from webnn_py.operators.conversion import DequantizeLinear, QuantizeLinear
from webnn_py.operators.matrices import Matmul
from webnn_py.operators.normalization import BatchNormalization, LayerNormalization

RULES = Rules("rank")
_JOINED = "its axes were joined"
_ELEMENT_WISE = [kind for kind in OPERATORS.values() if kind.is_element_wise]


def around(shape: Shape, axis: int) -> Shape:
    """All the axes before one as one, that one, and all those after it as one."""
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])


def _runs(shape: Shape, kinds: Sequence[Hashable]) -> list[list[int]]:
    """Neighbouring axes of one kind, without those of size 1."""
    axes = (axis for axis, size in enumerate(shape) if size != 1)
    return [list(run) for _, run in groupby(axes, kinds.__getitem__)]


def _joined(shape: Shape, runs: list[list[int]]) -> list[int]:
    return [math.prod(shape[axis] for axis in run) for run in runs] or [1]


def _padded(shape: Shape, rank: int) -> Shape:
    return (1,) * (rank - len(shape)) + shape


def expanded(b: Rewriter, x: MLOperand, shape: Shape) -> MLOperand:
    return b.reshaped(x, shape) if math.prod(x.shape) == math.prod(shape) else b.expand(x, shape)


@RULES.add(_JOINED, *_ELEMENT_WISE, QuantizeLinear, DequantizeLinear)
def _alike_joined(b: Rewriter, node: Node[Any], *operands: MLOperand) -> list[MLOperand]:
    whole = node.output.shape
    shapes = [_padded(x.shape, len(whole)) for x in operands]
    # An axis of blocks is of a kind of its own.
    kinds = [
        tuple("one" if s[axis] == 1 else "all" if s[axis] == size else axis for s in shapes)
        for axis, size in enumerate(whole)
    ]
    runs = _runs(whole, kinds)
    pairs = zip(operands, shapes, strict=True)
    return b.apply(node.op, *(b.reshaped(x, _joined(shape, runs)) for x, shape in pairs))


@RULES.add("its operands were broadcast and flattened", *_ELEMENT_WISE)
def _flattened(b: Rewriter, node: Node[Any], *operands: MLOperand) -> list[MLOperand] | None:
    if len({x.shape for x in operands}) == 1:
        return None
    whole = (expanded(b, x, node.output.shape) for x in operands)
    return b.apply(node.op, *(b.reshaped(x, [node.output.size]) for x in whole))


@RULES.add(
    _JOINED,
    *(activations.Softmax, reductions.ArgExtreme, reductions.CumulativeSum, movement.Concat),
    *(movement.Split, indexing.GatherElements, indexing.ScatterElements),
)
def _around_axis(b: Rewriter, node: Node[Any], *operands: MLOperand) -> list[MLOperand]:
    axis = node.op.axis
    rank = 2 if around(node.input.shape, axis)[2] == 1 else 3
    return b.apply(
        node.op, *(b.reshaped(x, around(x.shape, axis)[:rank]) for x in operands), axis=1
    )


@RULES.add(_JOINED, BatchNormalization)
def _around_channels(b: Rewriter, node: Node[Any], x: MLOperand, *rest: Any) -> list[MLOperand]:
    return b.apply(node.op, b.reshaped(x, around(x.shape, node.op.axis)), *rest, axis=1)


@RULES.add(_JOINED, indexing.Gather)
def _gather(b: Rewriter, node: Node[Any], x: MLOperand, indices: MLOperand) -> MLOperand:
    flat = b.reshaped(indices, [math.prod(indices.shape)])
    return b.gather(b.reshaped(x, around(x.shape, node.op.axis)), flat, axis=1)


@RULES.add(_JOINED, reductions.Reduction)
def _reduction(b: Rewriter, node: Node[Any], x: MLOperand) -> list[MLOperand]:
    axes, count = node.op.reduced_axes(node.input), node.op.count(node.input)
    kept = [axis for axis in range(len(x.shape)) if axis not in axes]
    runs = _runs(x.shape, [axis in axes for axis in range(len(x.shape))])
    if reduced := [place for place, run in enumerate(runs) if run[0] in axes]:
        if len(runs) <= 3:
            return b.apply(node.op, b.reshaped(x, _joined(x.shape, runs)), axes=reduced)
        x = b.transposed(x, [*kept, *axes])
    return b.apply(node.op, b.reshaped(x, [node.output.size, count]), axes=[1])


@RULES.add(_JOINED, LayerNormalization)
def _rows(b: Rewriter, node: Node[Any], x: MLOperand, *rest: Any) -> list[MLOperand] | None:
    axes = list(node.op.parameter_axes(node.input))
    start = len(x.shape) - len(axes)
    if axes != list(range(start, len(x.shape))):
        return None
    shape = math.prod(x.shape[:start]), math.prod(x.shape[start:])
    parameters = (p and b.reshaped(p, shape[1:]) for p in rest)
    return b.apply(node.op, b.reshaped(x, shape), *parameters, axes=[1])


@RULES.add(_JOINED, Matmul)
def _batches(b: Rewriter, node: Node[Any], left: MLOperand, right: MLOperand) -> MLOperand:
    if math.prod(right.shape[:-2]) == 1:
        rows = b.reshaped(left, [math.prod(left.shape[:-1]), left.shape[-1]])
        return b.matmul(rows, b.reshaped(right, right.shape[-2:]))
    batch = node.output.shape[:-2]
    whole = (expanded(b, x, batch + x.shape[-2:]) for x in (left, right))
    return b.matmul(*(b.reshaped(x, [math.prod(batch), *x.shape[-2:]]) for x in whole))


@RULES.add(_JOINED, movement.Triangular)
def _matrices(b: Rewriter, node: Node[Any], x: MLOperand) -> list[MLOperand]:
    return b.apply(node.op, b.reshaped(x, [math.prod(x.shape[:-2]), *x.shape[-2:]]))


def _transposed_runs(node: Node[Any]) -> tuple[list[int], list[int]]:
    """The shape and the order with the axes that stay neighbours joined."""
    shape = node.input.shape
    order = [axis for axis in node.op.order(node.input) if shape[axis] != 1]
    kinds = {axis: order.index(axis) - place for place, axis in enumerate(sorted(order))}
    runs = _runs(shape, [kinds.get(axis) for axis in range(len(shape))])
    places = sorted(range(len(runs)), key=lambda run: order.index(runs[run][0]))
    return _joined(shape, runs), places or [0]


@RULES.add(_JOINED, movement.Transpose)
def _transpose(b: Rewriter, node: Node[Any], x: MLOperand) -> MLOperand:
    shape, order = _transposed_runs(node)
    return b.transposed(b.reshaped(x, shape), order)


@RULES.add("done one axis at a time", movement.Transpose)
def _transpose_by_axes(b: Rewriter, node: Node[Any], x: MLOperand) -> MLOperand:
    shape, order = _transposed_runs(node)
    now = sorted(order)
    for axis in order:
        view = around(tuple(shape[other] for other in now), now.index(axis))
        x = b.transpose(b.reshaped(x, view), permutation=[0, 2, 1]) if view[2] > 1 else x
        now.append(now.pop(now.index(axis)))
    return x


def _on_one_axis(b: Rewriter, op: Any, x: MLOperand, axis: int, size: int) -> MLOperand:
    """What the operator does to an axis, done to the middle one of three."""
    before, length, after = x.shape
    match op:
        case movement.Reverse():
            return b.reverse(x, axes=[1])
        case movement.Expand():
            return b.expand(x, [before, size, after])
        case movement.Tile():
            return b.tile(x, [1, size // length, 1])
        case movement.Slice():
            return b.take_ranges(x, [range(before), op.ranges()[axis], range(after)])
    start, end = op.beginning_padding[axis], op.ending_padding[axis]
    return b.apply(op, x, beginning_padding=[0, start, 0], ending_padding=[0, end, 0])[0]


@RULES.add(
    "done one axis at a time",
    *(movement.Expand, movement.Pad, movement.Reverse, movement.Slice, movement.Tile),
)
def _by_axes(b: Rewriter, node: Node[Any], x: MLOperand) -> MLOperand:
    op, shape = node.op, list(_padded(x.shape, node.output.rank))
    for axis, size in enumerate(node.output.shape):
        is_reversed = isinstance(op, movement.Reverse) and (op.axes is None or axis in op.axes)
        if is_reversed or size != shape[axis]:
            x = _on_one_axis(b, op, b.reshaped(x, around(tuple(shape), axis)), axis, size)
            shape[axis] = size
    return x
