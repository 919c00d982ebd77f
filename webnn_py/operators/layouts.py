"""Layouts such as "nchw", which name each axis with a letter, and windows that slide over them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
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


@dataclass(frozen=True)
class Slide:
    """A window moving along one axis. The defaults leave an axis of size 1 as it is."""

    size: int = 1
    kernel: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    @property
    def span(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    def padded(self, total: int, odd_last: bool) -> "Slide":
        """Share the padding between both ends."""
        total = max(total, 0)
        before = total // 2 if odd_last else total - total // 2
        return replace(self, before=before, after=total - before)

    def same(self, odd_last: bool = True) -> "Slide":
        """With the padding that gives one output for each stride of the input."""
        return self.padded(self.span - 1 - (self.size - 1) % self.stride, odd_last)


def has_empty_window(slide: Slide) -> bool:
    if max(slide.before, slide.after) >= slide.span + slide.stride:
        return True
    starts = range(-slide.before, slide.size + slide.after - slide.span + 1, slide.stride)
    if not starts:
        return False
    if starts[0] + slide.span <= 0 or starts[-1] >= slide.size:
        return True
    # A dilated window can also step over a small input.
    return slide.dilation > slide.size and any(
        start < 0 and start % slide.dilation >= slide.size for start in starts
    )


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
