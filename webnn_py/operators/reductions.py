"""Reductions, argMin and argMax, and the cumulative sum."""

import math
from collections.abc import Sequence
from typing import ClassVar

from webnn_py.graph.descriptors import Descriptor, Shape
from webnn_py.operators.arguments import DataTypeName
from webnn_py.operators.base import FLOATS, NUMBERS, SUMMABLE, Operator, Slot
from webnn_py.operators.rules import check_axes, check_axis


class Reduction(Operator):
    takes_empty = True
    operands = (Slot("input", FLOATS),)
    # The tolerance over n elements is ulp_per_element * n + ulp_extra.
    ulp_per_element: ClassVar[int] = 1
    ulp_extra: ClassVar[int] = 0
    axes: Sequence[int] | None
    keep_dimensions: bool

    def reduced_axes(self, input: Descriptor) -> tuple[int, ...]:
        return tuple(range(input.rank) if self.axes is None else self.axes)

    def count(self, input: Descriptor) -> int:
        """How many elements go into each result."""
        return math.prod(input.shape[axis] for axis in self.reduced_axes(input))

    def infer(self, input: Descriptor) -> Descriptor:
        axes = self.reduced_axes(input)
        check_axes("axes", axes, input)
        return input.with_shape(_reduced_shape(input.shape, axes, self.keep_dimensions))

    def ulp(self, data_type: str, inputs: Sequence[Descriptor]) -> int:
        return self.ulp_per_element * self.count(inputs[0]) + self.ulp_extra


class ReduceL1(Reduction):
    degree = 1
    sums = True
    operands = (Slot("input", SUMMABLE),)


class ReduceL2(Reduction):
    degree = 1
    sums = True
    ulp_per_element = 2
    ulp_extra = 2


class ReduceLogSum(Reduction):
    is_logarithm = True
    ulp_extra = 18


class ReduceLogSumExp(Reduction):
    ulp_per_element = 2
    ulp_extra = 18


class ReduceMax(Reduction):
    selects = True
    operands = (Slot("input", NUMBERS),)
    ulp_per_element = 0


class ReduceMean(Reduction):
    degree = 1
    sums = True
    ulp_extra = 2


class ReduceMin(Reduction):
    selects = True
    operands = (Slot("input", NUMBERS),)
    ulp_per_element = 0


class ReduceProduct(Reduction):
    is_modular = True
    operands = (Slot("input", SUMMABLE),)


class ReduceSum(Reduction):
    is_modular = True
    degree = 1
    sums = True
    operands = (Slot("input", SUMMABLE),)


class ReduceSumSquare(Reduction):
    is_modular = True
    degree = 2
    sums = True
    operands = (Slot("input", SUMMABLE),)
    ulp_per_element = 2


class ArgExtreme(Operator):
    has_steps = True
    degree = 0
    operands = (Slot("input", NUMBERS, min_rank=1),)
    results = (Slot("output", ("int32", "int64")),)
    axis: int
    keep_dimensions: bool
    output_data_type: DataTypeName

    def infer(self, input: Descriptor) -> Descriptor:
        check_axis(self.axis, input)
        shape = _reduced_shape(input.shape, [self.axis], self.keep_dimensions)
        return Descriptor(self.output_data_type, shape)


class ArgMin(ArgExtreme): ...


class ArgMax(ArgExtreme): ...


class CumulativeSum(Operator):
    is_modular = True
    degree = 1
    sums = True
    operands = (Slot("input", SUMMABLE, min_rank=1),)
    axis: int
    exclusive: bool
    reversed: bool

    def infer(self, input: Descriptor) -> Descriptor:
        check_axis(self.axis, input)
        return input

    def ulp(self, data_type: str, inputs: Sequence[Descriptor]) -> int:
        return inputs[0].shape[self.axis] - 1 if data_type in FLOATS else 0


def _reduced_shape(shape: Shape, axes: Sequence[int], keep_dimensions: bool) -> Shape:
    if keep_dimensions:
        return tuple(1 if axis in axes else size for axis, size in enumerate(shape))
    return tuple(size for axis, size in enumerate(shape) if axis not in axes)
