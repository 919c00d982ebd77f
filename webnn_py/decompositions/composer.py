"""A builder with the small steps that decompositions share."""

import math
from collections.abc import Sequence

import numpy as np

from webnn_py.builder import GraphBuilder, MLOperand
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Value
from webnn_py.operators.base import Operator


class Unsupported(Exception):
    """A node has no exact equivalent in WebNN. The text says why."""


def from_end(axis: int, rank: int) -> int:
    """An axis that may count from the end, as one that does not."""
    if not -rank <= axis < rank:
        raise Unsupported(f"the axis {axis} is out of range for rank {rank}")
    return int(axis % rank)


def along_axis(count: int, axis: int, rank: int) -> list[int]:
    """The shape of `count` parameters: one for the whole tensor, or one a step of the axis."""
    shape = [1] * rank
    if count != 1:
        shape[from_end(axis, rank)] = count
    return shape


class Composer(GraphBuilder):
    """Gives `label` to every node made without one, so one source node can become several."""

    label = ""

    def _many(self, op: Operator, label: str, *operands: MLOperand | None) -> list[MLOperand]:
        return super()._many(op, label or self.label, *operands)

    def value(self, x: MLOperand) -> Value:
        return self._value("an operand", x)

    def data(self, x: MLOperand) -> NDArray | None:
        return self.value(x).data

    def reshaped(self, x: MLOperand, shape: Sequence[int]) -> MLOperand:
        """`reshape`, without a node if the shape stays."""
        return x if x.shape == tuple(shape) else self.reshape(x, shape)

    def converted(self, x: MLOperand, data_type: str) -> MLOperand:
        """`cast`, without a node if the type stays."""
        return x if x.data_type == data_type else self.cast(x, data_type)

    def scalar(self, value: float, like: MLOperand) -> MLOperand:
        return self.constant(value, data_type=like.data_type)

    def take_ranges(self, x: MLOperand, ranges: Sequence[range]) -> MLOperand:
        """The elements at a range of places along each axis. A range may run backwards."""
        forward = [r[:1] if len(r) == 1 else r if r.step > 0 else r[::-1] for r in ranges]
        if tuple(map(len, forward)) != x.shape:
            strides = [r.step if len(r) > 1 else 1 for r in forward]
            sizes = [
                (len(r) - 1) * stride + 1 if r else 0
                for r, stride in zip(forward, strides, strict=True)
            ]
            starts = [r.start for r in forward]
            x = self.slice(x, starts, sizes, strides=strides if set(strides) != {1} else None)
        backward = [axis for axis, r in enumerate(ranges) if r.step < 0 and len(r) > 1]
        return self.reverse(x, axes=backward) if backward else x

    def tanh_gelu(self, x: MLOperand) -> MLOperand:
        """gelu's tanh approximation, through the sigmoid so that the negative tail survives."""
        slope = 2 * math.sqrt(2 / math.pi)
        factor = self.linear(self.mul(x, x), alpha=0.044715 * slope, beta=slope)
        return self.mul(x, self.sigmoid(self.mul(x, factor)))

    def log_softmax(self, x: MLOperand, *axes: int) -> MLOperand:
        x = self.sub(x, self.reduce_max(x, axes=axes, keep_dimensions=True))
        return self.sub(x, self.reduce_log_sum_exp(x, axes=axes, keep_dimensions=True))

    def widened(self, x: MLOperand) -> MLOperand:
        """For squares and sums, which soon overflow float16."""
        return self.cast(x, "float32") if x.data_type == "float16" else x

    def plus(self, x: MLOperand, addend: MLOperand | None) -> MLOperand:
        return x if addend is None else self.add(x, addend)

    def offset(self, x: MLOperand, number: float) -> MLOperand:
        return self.add(x, self.scalar(number, x))

    def times(self, x: MLOperand, factor: float) -> MLOperand:
        return x if factor == 1 else self.mul(x, self.scalar(factor, x))

    def counting(self, length: int) -> MLOperand:
        return self.constant(np.arange(length, dtype=np.int32))

    def section(self, x: MLOperand, axis: int, start: int, size: int) -> MLOperand:
        """A slice along one axis, which ends where the axis does at the latest."""
        starts, sizes = [0] * len(x.shape), list(x.shape)
        starts[axis], sizes[axis] = start, min(size, x.shape[axis] - start)
        return x if tuple(sizes) == x.shape else self.slice(x, starts, sizes)

    def lengthened(self, x: MLOperand, axis: int, size: int) -> MLOperand:
        """Zeros appended along one axis, up to that size."""
        ending = [0] * len(x.shape)
        ending[axis] = size - x.shape[axis]
        return self.pad(x, [0] * len(x.shape), ending) if ending[axis] else x

    def transposed(self, x: MLOperand, order: list[int]) -> MLOperand:
        return x if order == sorted(order) else self.transpose(x, permutation=order)

    def is_zero(self, x: MLOperand) -> MLOperand:
        return self.equal(x, self.scalar(0, x))

    def is_negative(self, x: MLOperand) -> MLOperand:
        return self.lesser(x, self.scalar(0, x))

    def differ_in_sign(self, a: MLOperand, b: MLOperand) -> MLOperand:
        return self.is_negative(self.mul(self.sign(a), self.sign(b)))

    def floor_div(self, a: MLOperand, b: MLOperand) -> MLOperand:
        """Of signed integers."""
        quotient = self.div(a, b)
        is_high = self.differ_in_sign(self.sub(a, self.mul(quotient, b)), b)
        return self.sub(quotient, self.cast(is_high, a.data_type))

    def floor_mod(self, a: MLOperand, b: MLOperand) -> MLOperand:
        return self.sub(a, self.mul(self.floor_div(a, b), b))

    def with_axis(self, x: MLOperand, axis: int) -> MLOperand:
        """With a new axis of size 1."""
        return self.reshape(x, (*x.shape[:axis], 1, *x.shape[axis:]))

    def stack(self, items: Sequence[MLOperand], axis: int) -> MLOperand:
        return self.concat([self.with_axis(item, axis) for item in items], axis)

    def adjoint(self, x: MLOperand) -> MLOperand:
        """With its last two axes swapped."""
        *batch, rows, columns = range(len(x.shape))
        return self.transpose(x, permutation=[*batch, columns, rows])

    def regrouped(
        self, x: MLOperand, parts: Sequence[int], order: Sequence[int], shape: Sequence[int]
    ) -> MLOperand:
        """Split the axes into parts, reorder those, and merge them into a shape."""
        return self.reshape(self.transpose(self.reshape(x, parts), permutation=order), shape)
