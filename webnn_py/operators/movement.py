"""Operators that move or mask elements without computing on them."""

import math
from collections.abc import Sequence
from typing import Literal, TypeAlias

from webnn_py.errors import ValidationError
from webnn_py.graph.descriptors import Descriptor
from webnn_py.operators.arguments import Long, Number
from webnn_py.operators.base import MAX_TENSOR_COUNT, STORABLE, Operator, Slot
from webnn_py.operators.rules import (
    check_axes,
    check_axis,
    check_length,
    check_positive,
    check_stretches_to,
    with_size,
)

PaddingMode: TypeAlias = Literal["constant", "edge", "reflection"]


def check_tensor_count(name: str, count: int) -> None:
    if not 1 <= count <= MAX_TENSOR_COUNT:
        raise ValidationError(
            f"the number of {name} must be from 1 to {MAX_TENSOR_COUNT}, not {count}"
        )


class Movement(Operator):
    moves = True
    operands = (Slot("input", STORABLE),)


class Identity(Movement):
    is_element_wise = True


class Concat(Movement):
    takes_empty = True
    operands = (Slot("inputs", STORABLE, min_rank=1, variadic=True),)
    axis: int

    def infer(self, *inputs: Descriptor) -> Descriptor:
        first = inputs[0]
        check_axis(self.axis, first)
        for index, other in enumerate(inputs):
            if other.rank != first.rank or first != other.with_shape(
                with_size(other.shape, self.axis, first.shape[self.axis])
            ):
                raise ValidationError(
                    f"inputs[{index}] ({other}) must match inputs[0] ({first}) "
                    f"in data type and in every dimension but axis {self.axis}"
                )
        total = sum(input.shape[self.axis] for input in inputs)
        return first.with_shape(with_size(first.shape, self.axis, total))


class Expand(Movement):
    new_shape: Sequence[int]

    def infer(self, input: Descriptor) -> Descriptor:
        check_stretches_to("input", input.shape, self.new_shape)
        return input.with_shape(tuple(self.new_shape))


class Pad(Movement):
    takes_empty = True
    beginning_padding: Sequence[int]
    ending_padding: Sequence[int]
    mode: PaddingMode
    value: Number

    def infer(self, input: Descriptor) -> Descriptor:
        check_length("beginning_padding", self.beginning_padding, input.rank)
        check_length("ending_padding", self.ending_padding, input.rank)
        axes = list(zip(self.beginning_padding, input.shape, self.ending_padding, strict=True))
        if self.mode == "edge" and any(size == 0 < a + b for a, size, b in axes):
            raise ValidationError(f"input is {input}, so it has no edge to repeat")
        if self.mode == "reflection" and any(max(a, b) >= (size or 1) for a, size, b in axes):
            raise ValidationError(
                f"to reflect, beginning_padding {list(self.beginning_padding)} and ending_padding "
                f"{list(self.ending_padding)} must be less than the shape {list(input.shape)}"
            )
        return input.with_shape(tuple(map(sum, axes)))


class Reshape(Movement):
    new_shape: Sequence[int]

    def infer(self, input: Descriptor) -> Descriptor:
        if math.prod(self.new_shape) != input.size:
            raise ValidationError(
                f"new_shape {list(self.new_shape)} must hold the {input.size} elements "
                f"of input {list(input.shape)}"
            )
        return input.with_shape(tuple(self.new_shape))


class Reverse(Movement):
    axes: Sequence[int] | None

    def infer(self, input: Descriptor) -> Descriptor:
        check_axes("axes", self.axes or (), input)
        return input


class Slice(Movement):
    starts: Sequence[int]
    sizes: Sequence[int]
    strides: Sequence[int] | None

    def ranges(self) -> list[range]:
        strides = self.strides or [1] * len(self.starts)
        axes = zip(self.starts, self.sizes, strides, strict=True)
        return [range(start, start + size, stride) for start, size, stride in axes]

    def infer(self, input: Descriptor) -> Descriptor:
        check_length("starts", self.starts, input.rank)
        check_length("sizes", self.sizes, input.rank)
        if self.strides is not None:
            check_positive("strides", self.strides, input.rank)
        ranges = self.ranges()
        if any(taken.stop > size for taken, size in zip(ranges, input.shape, strict=True)):
            raise ValidationError(
                f"starts {list(self.starts)} plus sizes {list(self.sizes)} must not exceed "
                f"the shape {list(input.shape)} of input"
            )
        return input.with_shape(tuple(map(len, ranges)))


class Split(Movement):
    operands = (Slot("input", STORABLE, min_rank=1),)
    results = (Slot("outputs", STORABLE, min_rank=1, variadic=True),)
    splits: int | Sequence[int]
    axis: int

    def infer(self, input: Descriptor) -> list[Descriptor]:
        check_axis(self.axis, input)
        total = input.shape[self.axis]
        if isinstance(self.splits, int):
            check_tensor_count("splits", self.splits)
            sizes = [total // self.splits] * self.splits
            rule = f"splits ({self.splits}) must divide"
        else:
            check_tensor_count("splits", len(self.splits))
            sizes = list(self.splits)
            rule = f"splits {sizes} must add up to"
        if sum(sizes) != total:
            raise ValidationError(f"{rule} the size {total} of input along axis {self.axis}")
        return [input.with_shape(with_size(input.shape, self.axis, size)) for size in sizes]


class Tile(Movement):
    repetitions: Sequence[int]

    def infer(self, input: Descriptor) -> Descriptor:
        check_length("repetitions", self.repetitions, input.rank)
        axes = zip(input.shape, self.repetitions, strict=True)
        return input.with_shape(tuple(size * times for size, times in axes))


class Transpose(Movement):
    permutation: Sequence[int] | None

    def order(self, input: Descriptor) -> tuple[int, ...]:
        return tuple(reversed(range(input.rank)) if self.permutation is None else self.permutation)

    def infer(self, input: Descriptor) -> Descriptor:
        order = self.order(input)
        check_length("permutation", order, input.rank)
        check_axes("permutation", order, input)
        return input.with_shape(tuple(input.shape[axis] for axis in order))


class Triangular(Movement):
    operands = (Slot("input", STORABLE, min_rank=2),)
    upper: bool
    diagonal: Long
