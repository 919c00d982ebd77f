"""Kernels that go over each row more than once: softmax, layer normalization and reductions."""

import math
from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

from webnn_py.backends.llvm.code import Index, Item, Pointer
from webnn_py.backends.llvm.functions import at_least, exp_of_difference, maximum, minimum
from webnn_py.backends.llvm.kernels import Frame, Store
from webnn_py.backends.llvm.views import View

Reader = Callable[[Index, int], Item]
_EXTREMES = {"reduceMax": (maximum, -math.inf), "reduceMin": (minimum, math.inf)}


def _reduced(
    frame: Frame, count: int, read: Reader, combine: Callable[[Item, Item], Item], start: float
) -> Item:
    """Several vectors at a time if the row is long, so that they need not wait for each other."""
    lanes, done, parts = frame.lanes, 0, []
    for width in (4 * lanes, lanes) if count >= 16 * lanes else (lanes,):
        if rounds := (count - done) // width:
            element = "double" if combine is Item.__add__ else "float"
            (total,) = frame.fold(
                0,
                rounds,
                [frame.number(start, element, width)],
                lambda at, old, w=width, done=done: [combine(old[0], read(at * w + done, w))],  # type: ignore[misc]
            )
            while total.lanes > 1:
                half = total.lanes // 2
                total = combine(total.part(0, half), total.part(half, half))
            parts.append(total.lane(0))
            done += rounds * width
    if rest := count - done:
        last = read(done, rest)
        parts += map(last.lane, range(rest))
    return reduce(combine, parts)


def _sum(frame: Frame, count: int, read: Reader) -> Item:
    return _reduced(frame, count, lambda at, n: read(at, n).to("double"), Item.__add__, -0.0)


class Rows(NamedTuple):
    """`kind` is an operator's name. A reduction's store has one column."""

    kind: str
    x: View
    store: Store
    epsilon: float = 0
    # A normalization's scale and bias, which may cancel and so are applied in float64.
    scale: View | None = None
    bias: View | None = None

    @property
    def tasks(self) -> int:
        return math.prod(self.x.shape[:-1])

    @property
    def work(self) -> int:
        return (8 if self.kind.startswith("reduce") else 48) * math.prod(self.x.shape)

    def write(self, frame: Frame, task: Item) -> None:
        def reader(view: View, row: Index) -> Reader:
            start, stride = frame.row(view, row), view.strides[-1]
            return lambda at, lanes: start.at(at * stride).load(lanes, stride)

        read, count = reader(self.x, task), self.x.shape[-1]
        finish = frame.storing(self.store, task)
        if self.kind == "softmax":
            _softmax(frame, count, read, finish, frame.row(self.store.target, task))
        elif self.kind == "layerNormalization":
            parameters = (view and reader(view, 0) for view in (self.scale, self.bias))
            _normalize(frame, count, read, finish, self.epsilon, *parameters)
        elif self.kind in _EXTREMES:
            finish(0, 1, _reduced(frame, count, read, *_EXTREMES[self.kind]).spread(1))
        else:
            total = _sum(frame, count, read) / (count if self.kind == "reduceMean" else 1)
            finish(0, 1, total.to("float").spread(1))


def _softmax(
    frame: Frame, count: int, read: Reader, finish: Callable[..., None], target: Pointer
) -> None:
    """The target, which is dense floats, holds the weights until their sum is known."""
    largest = _reduced(frame, count, read, at_least, -math.inf)  # A NaN shows in the sum.

    def weigh(at: Index, lanes: int) -> None:
        target.at(at).store(exp_of_difference(read(at, lanes), largest.spread(lanes)))

    def weights(at: Index, lanes: int) -> Item:
        return target.at(at).load(lanes)

    frame.across(count, frame.lanes, weigh)
    factor = (1 / _sum(frame, count, weights)).to("float")
    frame.across(count, frame.lanes, lambda at, n: finish(at, n, weights(at, n) * factor.spread(n)))


def _normalize(
    frame: Frame,
    count: int,
    read: Reader,
    finish: Callable[..., None],
    epsilon: float,
    scale: Reader | None,
    bias: Reader | None,
) -> None:
    total = _sum(frame, count, read)

    def centred(at: Index, lanes: int) -> Item:
        """Times the count, which is exact where subtracting a rounded mean is not."""
        return read(at, lanes).to("double").fma(count, (-total).spread(lanes))

    def square(at: Index, lanes: int) -> Item:
        return (x := centred(at, lanes)) * x

    factor = 1 / ((_sum(frame, count, square) / count**3 + epsilon).call("sqrt") * count)

    def normalized(at: Index, lanes: int) -> None:
        y = centred(at, lanes) * factor.spread(lanes)
        y = y * scale(at, lanes).to("double") if scale else y
        finish(at, lanes, (y + bias(at, lanes).to("double") if bias else y).to("float"))

    frame.across(count, frame.lanes, normalized)
