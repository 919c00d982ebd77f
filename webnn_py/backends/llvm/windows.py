"""Depthwise convolution and pooling, with a vector of channels at a time."""

import math
from functools import partial
from typing import NamedTuple

from webnn_py.backends.llvm.code import Index, Item, Pointer
from webnn_py.backends.llvm.functions import maximum
from webnn_py.backends.llvm.kernels import Frame, Store, offset_of, store_work
from webnn_py.backends.llvm.views import View

_MAX_UNROLLED = 9
# A convolution sums this many pixels of a row at once, each in a register.
_MAX_PIXELS = 4


class Windows(NamedTuple):
    """`x` is [batch, row, column, window's row, window's column, channel], and a task is one row
    of the result. A convolution's `filter` is [window's row, window's column, channel]."""

    kind: str
    x: View
    filter: View | None
    store: Store

    @property
    def tasks(self) -> int:
        return math.prod(self.x.shape[:2])

    @property
    def work(self) -> int:
        return 2 * math.prod(self.x.shape) + store_work(self.store)

    def write(self, frame: Frame, task: Item) -> None:
        x, (columns, channels) = self.x, self.x.shape[2::3]
        line = frame.start(x).at(offset_of(task, x.shape[:2], x.strides[:2]))
        runs = -(-columns // _MAX_PIXELS) if self.filter else columns
        count = -(-columns // runs)

        def some_pixels(run: Item) -> None:
            # The last run moves left to fit, and so repeats some pixels.
            first = (run * count).call("umin", columns - count)
            finishes = [frame.storing(self.store, task * columns + first + n) for n in range(count)]

            def some_channels(channel: Index, lanes: int) -> None:
                corner = line.at(first * x.strides[2]).at(channel * x.strides[5])
                results = self._results(frame, corner, count, channel, lanes)
                for finish, result in zip(finishes, results, strict=True):
                    finish(channel, lanes, result)

            frame.across(channels, frame.lanes, some_channels)

        frame.loop(0, runs, some_pixels)

    def _results(
        self, frame: Frame, corner: Pointer, count: int, channel: Index, lanes: int
    ) -> list[Item]:
        """Of `count` neighbours, which share the filter and much of their windows."""
        x, (height, width, channels) = self.x, self.x.shape[3:]
        is_average, taps = self.kind == "average", height * width
        unrolled = next(size for size in (taps, width, 1) if size <= _MAX_UNROLLED)
        offset = partial(offset_of, shape=x.shape[3:5], strides=x.strides[3:5])
        # In the order of the input, so that each part of it is loaded once and soon done with.
        terms = sorted(
            (offset(tap) + pixel * x.strides[2], tap, pixel)
            for tap in range(unrolled)
            for pixel in range(count)
        )

        def some_taps(turn: Item, totals: list[Item]) -> list[Item]:
            start, totals = corner.at(offset(turn * unrolled)), list(totals)
            for place, tap, pixel in terms:
                value, total = start.at(place).load(lanes, x.strides[5]), totals[pixel]
                if self.filter:
                    weights = frame.start(self.filter).at(turn * (unrolled * channels) + channel)
                    totals[pixel] = value.fma(weights.at(tap * channels).load(lanes), total)
                else:
                    totals[pixel] = (
                        total + value.to("double") if is_average else maximum(total, value)
                    )
            return totals

        empty = -math.inf if self.kind == "max" else 0
        totals = [frame.number(empty, "double" if is_average else "float", lanes)] * count
        totals = frame.fold(0, taps // unrolled, totals, some_taps)
        return [(total / taps).to("float") for total in totals] if is_average else totals


class Border(NamedTuple):
    """Fills the padding of dense [batch, row, column, channel]. `padding` is in WebNN's order."""

    x: View
    padding: tuple[int, ...]
    number: str

    @property
    def tasks(self) -> int:
        return math.prod(self.x.shape[:2])

    @property
    def work(self) -> int:
        return 64 * self.tasks * self.x.shape[3]

    def write(self, frame: Frame, task: Item) -> None:
        (_, rows, columns, channels), (top, bottom, left, right) = self.x.shape, self.padding
        line, row = frame.start(self.x).at(task * (columns * channels)), task % rows

        def fill(first: int, count: int) -> None:
            start, number = line.at(first * channels), float.fromhex(self.number)
            frame.across(
                count * channels,
                frame.lanes,
                lambda at, lanes: start.at(at).store(frame.number(number, "float", lanes)),
            )

        fill(0, left)
        fill(columns - right, right)
        with frame.when((row < top).apply("or", row > rows - bottom - 1)):
            fill(left, columns - left - right)
