"""Gathers and scatters."""

from webnn_py.errors import ValidationError
from webnn_py.graph.descriptors import Descriptor, Shape
from webnn_py.operators.base import INDICES, STORABLE, Operator, Slot
from webnn_py.operators.rules import check_axis, check_shape, with_size

_INPUT = Slot("input", STORABLE, min_rank=1)
_INDICES = Slot("indices", INDICES, min_rank=1)
_ANY_RANK_OUTPUT = Slot("output", STORABLE, same_type_as="input")


class Indexed(Operator):
    """Its second operand is the indices."""

    moves = True


class Gather(Indexed):
    operands = (_INPUT, Slot("indices", INDICES))
    results = (_ANY_RANK_OUTPUT,)
    axis: int

    def infer(self, input: Descriptor, indices: Descriptor) -> Descriptor:
        check_axis(self.axis, input)
        before, after = input.shape[: self.axis], input.shape[self.axis + 1 :]
        return input.with_shape(before + indices.shape + after)


class GatherElements(Indexed):
    operands = (_INPUT, _INDICES)
    axis: int

    def infer(self, input: Descriptor, indices: Descriptor) -> Descriptor:
        _check_element_indices(input, indices, self.axis)
        return input.with_shape(indices.shape)


class GatherND(Indexed):
    operands = (_INPUT, _INDICES)
    results = (_ANY_RANK_OUTPUT,)

    def infer(self, input: Descriptor, indices: Descriptor) -> Descriptor:
        return input.with_shape(_slices_shape(input, indices))


class ScatterElements(Indexed):
    takes_empty = True
    operands = (_INPUT, _INDICES, _INPUT.partner("updates"))
    axis: int

    def infer(self, input: Descriptor, indices: Descriptor, updates: Descriptor) -> Descriptor:
        _check_element_indices(input, indices, self.axis)
        check_shape("updates", updates, indices.shape)
        return input


class ScatterND(Indexed):
    takes_empty = True
    operands = (_INPUT, _INDICES, Slot("updates", STORABLE, same_type_as="input"))

    def infer(self, input: Descriptor, indices: Descriptor, updates: Descriptor) -> Descriptor:
        check_shape("updates", updates, _slices_shape(input, indices))
        return input


def _check_element_indices(input: Descriptor, indices: Descriptor, axis: int) -> None:
    check_axis(axis, input)
    if indices.rank != input.rank:
        raise ValidationError(
            f"indices must have the input's rank {input.rank}, not {indices.rank}"
        )
    check_shape("indices", indices, with_size(input.shape, axis, indices.shape[axis]))


def _slices_shape(input: Descriptor, indices: Descriptor) -> Shape:
    coordinates = indices.shape[-1]
    if coordinates > input.rank:
        raise ValidationError(
            f"the last dimension of indices ({coordinates}) must not exceed "
            f"the input's rank {input.rank}"
        )
    return indices.shape[:-1] + input.shape[coordinates:]
