"""A list of kernels over planned buffers, as a function from arrays to arrays."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from webnn_py.backends.llvm import memory, settings
from webnn_py.backends.llvm.compiling import Function
from webnn_py.backends.llvm.kernels import Routine, source_of
from webnn_py.backends.llvm.memory import address_of
from webnn_py.backends.llvm.threads import HELPERS, driver
from webnn_py.backends.llvm.views import Buffer, View, with_views
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Node

# What a thread claims of a step has at least this much work, and its share so many pieces.
_MIN_PIECE, _MAX_PIECES = 1 << 17, 8
# Python gets to see Ctrl-C after about this much.
_WORK_A_CALL = 1 << 32


class Stage(NamedTuple):
    kernel: Routine
    # The last of the nodes whose work it does.
    node: Node[Any]


@lru_cache(2048)
def _function(kind: str, kernel: Any, vectors: settings.Vectors) -> Function:
    return Function(source_of(kernel, vectors), is_kept=settings.least_work() > 0)


def _apart(kernel: Routine) -> tuple[Any, list[View]]:
    """The kernel without the places of its views, which is the same in every layer; and those."""
    views: list[View] = []

    def numbered(view: View) -> View:
        views.append(view)
        return View(len(views) - 1, view.data_type, view.shape, view.strides)

    return with_views(kernel, numbered), views


class NativeProgram:
    """A run takes an array for each of `inputs`, and then the constants, which are the same at
    every run. Any thread may call it."""

    def __init__(
        self,
        steps: Sequence[Stage],
        inputs: Sequence[View],
        constants: Sequence[Buffer],
        outputs: Sequence[View],
        spaces: memory.Workspaces,
        vectors: settings.Vectors,
        threads: int,
    ) -> None:
        self.nodes, self._spaces = [step.node for step in steps], spaces
        self._inputs = [(view.order, view.data_type) for view in inputs]
        self._outputs = [
            (view.transposed(view.order).shape, view.data_type, np.argsort(view.order).tolist())
            for view in outputs
        ]
        parts, lives = [_apart(step.kernel) for step in steps], dict[Buffer, tuple[int, int]]()
        for place, (_, views) in enumerate(parts):
            for buffer in (view.buffer for view in views if not view.buffer.is_array):
                lives[buffer] = lives.get(buffer, (place,))[0], place
        self._offsets, self._constants = spaces.reserve(lives), np.zeros(0, np.int64)
        buffers = [*lives, *constants, *(view.buffer for view in (*inputs, *outputs))]
        numbers = {buffer: number for number, buffer in enumerate(buffers)}
        self._functions = [_function(type(kernel).__name__, kernel, vectors) for kernel, _ in parts]
        self._records = [
            np.array([(numbers[view.buffer], view.offset) for view in views], np.int64)
            for _, views in parts
        ]
        rows, work, self._calls = [], 0, [0]
        for place, (kernel, _) in enumerate(parts):
            tasks, own = kernel.tasks, kernel.work
            most = max(1, min(tasks, own // _MIN_PIECE) if settings.least_work() else tasks)
            shares = min(threads, most)
            pieces = min(most // shares, _MAX_PIECES)
            address = self._functions[place].address
            rows.append((address, address_of(self._records[place]), tasks, shares, pieces))
            if (work := work + own) > _WORK_A_CALL or place == len(parts) - 1:
                self._calls.append(place + 1)
                work = 0
        self._steps, self._threads = np.array(rows, np.int64), max(row[3] for row in rows)
        self._drive = driver()

    def __call__(self, *arrays: NDArray, seconds: list[float] | None = None) -> list[NDArray]:
        """With `seconds`, it adds the time of each step."""
        count = len(self._inputs)
        if len(self._constants) != len(arrays) - count:
            self._constants = np.array([address_of(x) for x in arrays[count:]], np.int64)
        pairs = zip(arrays, self._inputs, strict=False)
        inputs = [memory.as_dense(x.transpose(order), data_type) for x, (order, data_type) in pairs]
        outputs = [memory.empty(shape, data_type) for shape, data_type, _ in self._outputs]
        space, planned = self._spaces.borrow(self._offsets)
        own = np.array([address_of(x) for x in (*inputs, *outputs)], np.int64)
        buffers = np.concatenate([planned, self._constants, own])
        progress = np.zeros((len(self._steps) + 1, self._threads + 1, 8), np.int64)
        arguments = *map(address_of, (self._steps, buffers, progress)), progress.shape[1]
        # After Ctrl-C a helper may still be at work, so it holds all that the kernels touch.
        held = [arrays, inputs, outputs, space, buffers]

        def assist(thread: int, _held: object = (held, progress)) -> None:
            self._drive(*arguments, 0, len(self._steps), thread)

        try:
            HELPERS.call(assist, self._threads - 1)
            ends = self._calls if seconds is None else range(len(self._steps) + 1)
            for first, last in pairwise(ends):
                start = perf_counter()
                self._drive(*arguments, first, last, 0)
                if seconds is not None:
                    seconds.append(perf_counter() - start)
        finally:
            progress[0, 0] = 1
        held.clear()  # All is claimed, so a late helper touches nothing but `progress`.
        self._spaces.give_back(space)
        return [y.transpose(back) for y, (*_, back) in zip(outputs, self._outputs, strict=True)]
