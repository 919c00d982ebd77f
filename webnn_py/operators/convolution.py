"""Convolution and its transpose."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from webnn_py.errors import ValidationError
from webnn_py.graph.descriptors import Descriptor
from webnn_py.operators.base import FLOATS, Slot
from webnn_py.operators.layouts import InputLayout, Windowed, reorder
from webnn_py.operators.rules import check_length, check_shape

FilterLayout: TypeAlias = Literal["oihw", "hwio", "ohwi", "ihwo"]
TransposedFilterLayout: TypeAlias = Literal["iohw", "hwoi", "ohwi"]


class Convolution(Windowed):
    multiplies = True
    _input = Slot("input", FLOATS, 4, 4)
    operands = (
        _input,
        _input.partner("filter"),
        _input.partner("bias", 1, optional=True),
    )
    sums = True
    groups: int
    input_layout: InputLayout
    filter_layout: str

    def check_window(self) -> None:
        super().check_window()
        if self.groups == 0:
            raise ValidationError("groups must be greater than 0")

    def ulp(self, data_type: str, inputs: Sequence[Descriptor]) -> int:
        channels = inputs[0].shape[self.input_layout.index("c")]
        height, width = reorder(inputs[1].shape, self.filter_layout, "hw")
        return 2 * height * width * channels // self.groups


class Conv2d(Convolution):
    filter_layout: FilterLayout

    def infer(self, input: Descriptor, filter: Descriptor, bias: Descriptor | None) -> Descriptor:
        self.check_window()
        batch, channels, *sizes = reorder(input.shape, self.input_layout, "nchw")
        outputs, per_group, *window = reorder(filter.shape, self.filter_layout, "oihw")
        if channels != per_group * self.groups:
            raise ValidationError(
                f"the channels of input ({channels}) must equal groups ({self.groups}) "
                f"times the input channels of filter ({per_group})"
            )
        if outputs % self.groups:
            raise ValidationError(
                f"groups ({self.groups}) must divide the output channels of filter ({outputs})"
            )
        check_shape("bias", bias, [outputs])
        counts = self.positions(sizes, window)
        self.check_fits(counts, sizes, window)
        return input.with_shape(reorder((batch, outputs, *counts), "nchw", self.input_layout))


class ConvTranspose2d(Convolution):
    filter_layout: TransposedFilterLayout
    output_padding: Sequence[int]
    output_sizes: Sequence[int] | None

    def infer(self, input: Descriptor, filter: Descriptor, bias: Descriptor | None) -> Descriptor:
        self.check_window()
        batch, channels, *sizes = reorder(input.shape, self.input_layout, "nchw")
        filter_channels, per_group, *window = reorder(filter.shape, self.filter_layout, "iohw")
        if channels != filter_channels:
            raise ValidationError(
                f"the channels of input ({channels}) must equal "
                f"the input channels of filter ({filter_channels})"
            )
        check_shape("bias", bias, [per_group * self.groups])
        least = [
            (sizes[axis] - 1) * stride + self.span(axis, window[axis]) - self.total_padding(axis)
            for axis, stride in enumerate(self.strides)
        ]
        shape = (batch, per_group * self.groups, *self._output_sizes(least))
        return input.with_shape(reorder(shape, "nchw", self.input_layout))

    def _output_sizes(self, least: list[int]) -> Sequence[int]:
        check_length("output_padding", self.output_padding, 2)
        if self.output_sizes is None:
            sizes: Sequence[int] = [least[axis] + self.output_padding[axis] for axis in (0, 1)]
            rule = f"output_padding {list(self.output_padding)} must be less than"
        else:
            check_length("output_sizes", self.output_sizes, 2)
            sizes = self.output_sizes
            rule = f"output_sizes {list(sizes)} must be at least {least}, and less than that plus"
        if not all(0 <= sizes[axis] - least[axis] < self.strides[axis] for axis in (0, 1)):
            raise ValidationError(f"{rule} strides {list(self.strides)}")
        return sizes

    def undefined(self, input: Descriptor) -> str | None:
        channels = input.shape[self.input_layout.index("c")]
        if channels % self.groups:
            return f"groups ({self.groups}) must divide the channels of input ({channels})"
        return None
