"""Aligned arrays, and the one workspace in which a run keeps all its other buffers."""

import math
from bisect import insort
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from webnn_py.backends.llvm.views import Buffer
from webnn_py.graph.data_types import NDArray

_LINE = 64


def address_of(x: NDArray) -> int:
    return int(x.ctypes.data)


def empty(shape: Sequence[int], data_type: str) -> NDArray:
    """It starts at a cache line."""
    size = math.prod(shape) * np.dtype(data_type).itemsize
    raw = np.empty(size + _LINE, np.uint8)
    return np.ndarray(shape, data_type, raw, -address_of(raw) % _LINE)


def as_dense(x: Any, data_type: str) -> NDArray:
    return np.asarray(x, data_type, order="C")


def planned(lives: Mapping[Buffer, tuple[int, int]]) -> tuple[dict[Buffer, int], int]:
    """From the first and last step of each buffer to its offset, and the size of the whole. Each
    takes the first gap that holds it, which keeps the workspace small and so in cache."""
    born: dict[int, list[Buffer]] = defaultdict(list)
    for buffer, (first, _) in lives.items():
        born[first].append(buffer)
    offsets, total, taken = {}, 0, list[tuple[int, int, int]]()
    for step in sorted(born):
        taken = [entry for entry in taken if entry[2] >= step]
        for buffer in born[step]:
            start, size = 0, -(-buffer.size // _LINE) * _LINE
            for other, end, _ in taken:
                if other - start >= size:
                    break
                start = end
            insort(taken, (start, start + size, lives[buffer][1]))
            offsets[buffer], total = start, max(total, start + size)
    return offsets, total


class Workspaces:
    """Those of one graph. Each run borrows one, so any number can be under way at once."""

    def __init__(self) -> None:
        self._size, self._idle = 0, list[NDArray]()

    def reserve(self, lives: Mapping[Buffer, tuple[int, int]]) -> NDArray:
        offsets, size = planned(lives)
        self._size = max(self._size, size)
        return np.array([offsets[buffer] for buffer in lives], np.int64)

    def borrow(self, offsets: NDArray) -> tuple[Any, NDArray]:
        """The workspace, and the address of each buffer."""
        try:
            space = self._idle.pop()
        except IndexError:
            space = empty([self._size], "uint8")
        return space, offsets + address_of(space)

    def give_back(self, space: Any) -> None:
        self._idle.append(space)
