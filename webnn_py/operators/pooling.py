"""Pooling and resampling."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, Self, TypeAlias

from webnn_py.errors import ValidationError
from webnn_py.graph.data_types import cast_number
from webnn_py.graph.descriptors import Descriptor
from webnn_py.graph.nodes import Node
from webnn_py.operators.arguments import to_double
from webnn_py.operators.base import FLOATS, NUMBERS, Operator, Slot
from webnn_py.operators.layouts import InputLayout, Slide, Windowed, reorder
from webnn_py.operators.rules import check_axes, check_length, check_positive

Rounding: TypeAlias = Literal["floor", "ceil"]
InterpolationMode: TypeAlias = Literal["nearest-neighbor", "linear"]


class Pool2d(Windowed):
    operands = (Slot("input", FLOATS, 4, 4),)
    window_dimensions: Sequence[int] | None
    layout: InputLayout
    output_shape_rounding: Rounding
    output_sizes: Sequence[int] | None

    def window(self, input: Descriptor) -> Sequence[int]:
        if self.window_dimensions is None:
            return reorder(input.shape, self.layout, "hw")
        return self.window_dimensions

    def infer(self, input: Descriptor) -> Descriptor:
        self.check_window()
        batch, channels, *sizes = reorder(input.shape, self.layout, "nchw")
        window = self.window(input)
        check_positive("window_dimensions", window, 2)
        floor, ceil = self.positions(sizes, window), self.positions(sizes, window, ceil=True)
        counts = ceil if self.output_shape_rounding == "ceil" else floor
        if self.output_sizes is not None:
            counts = tuple(self.output_sizes)
            if counts not in (floor, ceil):
                raise ValidationError(
                    f"output_sizes must be {list(floor)} (rounded down) or "
                    f"{list(ceil)} (rounded up), not {list(counts)}"
                )
        self.check_fits(counts, sizes, window)
        return input.with_shape(reorder((batch, channels, *counts), "nchw", self.layout))


def slides_of(node: Node[Pool2d]) -> list[Slide]:
    """A pool's windows, with rounding up as more padding."""
    op, slides = node.op, []
    sizes, counts = (reorder(d.shape, op.layout, "hw") for d in (node.input, node.output))
    for axis, (size, kernel) in enumerate(zip(sizes, op.window(node.input), strict=True)):
        before, stride = op.padding[2 * axis], op.strides[axis]
        after = max(0, (counts[axis] - 1) * stride + op.span(axis, kernel) - before - size)
        slides.append(Slide(size, kernel, stride, op.dilations[axis], before, after))
    return slides


class SummingPool2d(Pool2d):
    degree = 1

    def ulp(self, data_type: str, inputs: Sequence[Descriptor]) -> int:
        return math.prod(self.window(inputs[0])) + 2


class AveragePool2d(SummingPool2d): ...


class L2Pool2d(SummingPool2d): ...


class MaxPool2d(Pool2d):
    selects = True
    operands = (Slot("input", NUMBERS, 4, 4),)


class Resample2d(Operator):
    degree = 1
    operands = (Slot("input", (*FLOATS, "int8", "uint8"), 4, 4),)
    ulps = (84, 10)
    mode: InterpolationMode
    scales: Sequence[float]
    sizes: Sequence[int] | None
    axes: Sequence[int]

    def resolve(self, input: Descriptor) -> Self:
        # The IDL makes scales float32, which decides where a size is rounded down to.
        scales = (cast_number(scale, "float32") for scale in self.scales)
        return replace(self, scales=tuple(to_double("each of scales", scale) for scale in scales))

    def infer(self, input: Descriptor) -> Descriptor:
        check_positive("scales", self.scales, 2)
        check_length("axes", self.axes, 2)
        check_axes("axes", self.axes, input)
        if self.sizes is not None:
            check_positive("sizes", self.sizes, 2)
        shape = list(input.shape)
        for index, axis in enumerate(self.axes):
            scaled = math.floor(shape[axis] * self.scales[index])
            shape[axis] = scaled if self.sizes is None else self.sizes[index]
        return input.with_shape(tuple(shape))

    def ulp(self, data_type: str, inputs: Sequence[Descriptor]) -> int:
        return max(super().ulp(data_type, inputs), 1) if self.mode == "linear" else 0
