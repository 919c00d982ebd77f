"""Depthwise convolution and pooling, with a vector of channels at a time."""

import math
from typing import NamedTuple

from webnn_py.backends.llvm.code import Index, Item
from webnn_py.backends.llvm.functions import maximum
from webnn_py.backends.llvm.kernels import Frame, Store, offset_of, store_work
from webnn_py.backends.llvm.views import View

_MAX_UNROLLED = 25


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
        x, (columns, height, width, channels) = self.x, self.x.shape[2:]
        line, step = frame.start(x).at(offset_of(task, x.shape[:2], x.strides[:2])), x.strides[5]
        is_average, taps = self.kind == "average", height * width

        def pixel(column: Item) -> None:
            corner = line.at(column * x.strides[2])
            finish = frame.storing(self.store, task * columns + column)

            def some_channels(channel: Index, lanes: int) -> None:
                def with_tap(tap: Index, totals: list[Item]) -> list[Item]:
                    offset = offset_of(tap, x.shape[3:5], x.strides[3:5])
                    value = corner.at(channel * step).at(offset).load(lanes, step)
                    if self.filter:
                        weight = frame.start(self.filter).at(channel).at(tap * channels).load(lanes)
                        return [value.fma(weight, totals[0])]
                    return [
                        totals[0] + value.to("double") if is_average else maximum(totals[0], value)
                    ]

                start = -math.inf if self.kind == "max" else 0
                totals = [frame.number(start, "double" if is_average else "float", lanes)]
                if taps > _MAX_UNROLLED:
                    totals = frame.fold(0, taps, totals, with_tap)
                for tap in range(taps if taps <= _MAX_UNROLLED else 0):
                    totals = with_tap(tap, totals)
                finish(channel, lanes, (totals[0] / taps).to("float") if is_average else totals[0])

            frame.across(channels, frame.lanes, some_channels)

        frame.loop(0, columns, pixel)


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
