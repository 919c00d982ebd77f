"""Batch, instance and layer normalization."""

from collections.abc import Sequence

from webnn_py.graph.descriptors import Descriptor
from webnn_py.operators.base import FLOATS, Operator, Slot
from webnn_py.operators.layouts import InputLayout, permutation
from webnn_py.operators.rules import check_axes, check_axis, check_shape


class Normalization(Operator):
    epsilon: float

    def parameter_axes(self, input: Descriptor) -> Sequence[int]:
        """The axes of the input that scale, bias and the like run along."""
        raise NotImplementedError

    def moment_axes(self, input: Descriptor) -> Sequence[int]:
        """The axes that the mean and the variance are taken over, unless those are operands."""
        return self.parameter_axes(input)

    def infer(self, input: Descriptor, *parameters: Descriptor | None) -> Descriptor:
        shape = [input.shape[axis] for axis in self.parameter_axes(input)]
        for slot, parameter in zip(self.operands[1:], parameters, strict=True):
            check_shape(slot.name, parameter, shape)
        return input


class BatchNormalization(Normalization):
    _input = Slot("input", FLOATS, min_rank=1)
    operands = (
        _input,
        _input.partner("mean", 1),
        _input.partner("variance", 1),
        _input.partner("scale", 1, optional=True),
        _input.partner("bias", 1, optional=True),
    )
    ulps = (6, 6)
    axis: int

    def parameter_axes(self, input: Descriptor) -> Sequence[int]:
        check_axis(self.axis, input)
        return (self.axis,)


class InstanceNormalization(Normalization):
    _input = Slot("input", FLOATS, 4, 4)
    operands = (
        _input,
        _input.partner("scale", 1, optional=True),
        _input.partner("bias", 1, optional=True),
    )
    ulps = (840, 8400)
    layout: InputLayout

    def parameter_axes(self, input: Descriptor) -> Sequence[int]:
        return (self.layout.index("c"),)

    def moment_axes(self, input: Descriptor) -> Sequence[int]:
        return permutation(self.layout, "hw")


class LayerNormalization(Normalization):
    _input = Slot("input", FLOATS)
    operands = (
        _input,
        _input.partner("scale", optional=True),
        _input.partner("bias", optional=True),
    )
    ulps = (14, 14)
    axes: Sequence[int] | None

    def parameter_axes(self, input: Descriptor) -> Sequence[int]:
        axes = tuple(range(1, input.rank)) if self.axes is None else self.axes
        check_axes("axes", axes, input)
        return axes
