"""Layouts such as "nchw", which name each axis with a letter, and windows that slide over them."""

from collections.abc import Sequence
from functools import cache
from typing import Literal, TypeAlias

from webnn_py.errors import ValidationError
from webnn_py.graph.descriptors import Shape
from webnn_py.operators.base import Operator
from webnn_py.operators.rules import check_length, check_positive

InputLayout: TypeAlias = Literal["nchw", "nhwc"]


@cache
def permutation(source: str, target: str) -> tuple[int, ...]:
    return tuple(source.index(letter) for letter in target)


def reorder(shape: Shape, source: str, target: str) -> Shape:
    return tuple(shape[axis] for axis in permutation(source, target))


class Windowed(Operator):
    """An operator that slides a window over height (axis 0 here) and width (axis 1)."""

    padding: Sequence[int]
    strides: Sequence[int]
    dilations: Sequence[int]

    def check_window(self) -> None:
        check_length("padding", self.padding, 4)
        check_positive("strides", self.strides, 2)
        check_positive("dilations", self.dilations, 2)

    def span(self, axis: int, window: int) -> int:
        """How many elements a dilated window reaches across."""
        return (window - 1) * self.dilations[axis] + 1

    def total_padding(self, axis: int) -> int:
        return self.padding[2 * axis] + self.padding[2 * axis + 1]

    def positions(self, sizes: Sequence[int], window: Sequence[int], ceil: bool = False) -> Shape:
        """How many places the window takes along each axis."""
        counts = []
        for axis, stride in enumerate(self.strides):
            room = sizes[axis] + self.total_padding(axis) - self.span(axis, window[axis])
            counts.append((-(-room // stride) if ceil else room // stride) + 1)
        return tuple(counts)

    def check_fits(self, counts: Shape, sizes: Sequence[int], window: Sequence[int]) -> None:
        if min(counts) < 1:
            raise ValidationError(
                f"the window {list(window)} with dilations {list(self.dilations)} must fit the "
                f"input's height and width {list(sizes)} with padding {list(self.padding)}"
            )
