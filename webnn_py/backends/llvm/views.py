"""Tensors as strided views of buffers, so that moving elements about needs no code."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from webnn_py.graph.descriptors import Shape


@dataclass(eq=False)
class Buffer:
    """One of the workspace, unless it is an array that a run is given or gives back."""

    size: int
    is_array: bool = False


class View(NamedTuple):
    """Offsets and strides count elements. In a kernel, `buffer` is the number of an argument."""

    buffer: Any
    data_type: str
    shape: Shape
    strides: tuple[int, ...]
    offset: int = 0

    @property
    def order(self) -> list[int]:
        """The axes from the slowest to the fastest."""
        return sorted(range(len(self.shape)), key=lambda axis: -(self.strides[axis] or math.inf))

    def transposed(self, order: Sequence[int]) -> "View":
        shape, strides = (tuple(x[axis] for axis in order) for x in (self.shape, self.strides))
        return self._replace(shape=shape, strides=strides)

    def broadcast(self, shape: Sequence[int]) -> "View":
        own = (0 if n == 1 else stride for n, stride in zip(self.shape, self.strides, strict=True))
        return self._replace(
            shape=tuple(shape), strides=(*[0] * (len(shape) - len(self.shape)), *own)
        )

    def taken(self, axis: int, places: range) -> "View":
        shape, strides = list(self.shape), list(self.strides)
        shape[axis], strides[axis] = len(places), strides[axis] * places.step
        offset = self.offset + places.start * self.strides[axis]
        return View(self.buffer, self.data_type, tuple(shape), tuple(strides), offset)

    def reshaped(self, shape: Sequence[int]) -> "View | None":
        """None if that takes a copy."""
        runs, strides = merged(self.shape, self.strides), []
        for size in reversed(shape):
            if size == 1:
                strides.append(0)
                continue
            count, stride = runs.pop()
            if count % size:
                return None
            strides.append(stride)
            runs += [(count // size, stride * size)] * (count > size)
        return self._replace(shape=tuple(shape), strides=tuple(strides[::-1]))

    def split(self, shape: Sequence[int]) -> "View":
        """A reshape that is known to need no copy."""
        view = self.reshaped(shape)
        assert view
        return view


def merged(shape: Sequence[int], strides: Sequence[int]) -> list[tuple[int, int]]:
    """The size and stride of each run of axes that one counter can step through."""
    runs: list[tuple[int, int]] = []
    for size, stride in zip(shape, strides, strict=True):
        if runs and runs[-1][1] == size * stride and size > 1:
            runs[-1] = runs[-1][0] * size, stride
        elif size > 1:
            runs.append((size, stride))
    return runs


def new_view(shape: Sequence[int], data_type: str, order: Sequence[int] | None = None) -> View:
    strides, step = [0] * len(shape), 1
    for axis in reversed(order or range(len(shape))):
        strides[axis], step = step, step * shape[axis]
    return View(
        Buffer(step * np.dtype(data_type).itemsize), data_type, tuple(shape), tuple(strides)
    )


def with_views(tree: Any, change: Callable[[View], View]) -> Any:
    """A kernel or an expression, which is tuples within tuples, with each view changed."""
    if isinstance(tree, View):
        return change(tree)
    if not isinstance(tree, tuple):
        return tree
    return tuple.__new__(type(tree), [with_views(item, change) for item in tree])


def views_in(tree: Any) -> list[View]:
    if isinstance(tree, View):
        return [tree]
    return [view for item in tree for view in views_in(item)] if isinstance(tree, tuple) else []
