"""Exact products of 8-bit integers, by the processor's dot product instructions.

An instruction takes only some types. So both matrices are shifted into those, with their zero
points, and what the zero points contribute is taken off each finished sum. A sum may wrap around
on the way, and none saturates, so one that fits in int32 comes out right.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from webnn_py.backends.llvm import packing
from webnn_py.backends.llvm.code import Item, Pointer
from webnn_py.backends.llvm.formulas import literal
from webnn_py.backends.llvm.kernels import RESULT, Expression, Frame, Store, store_work
from webnn_py.backends.llvm.schedule import Head, Pending, Schedule
from webnn_py.backends.llvm.settings import Dot, Vectors
from webnn_py.backends.llvm.views import View, new_view
from webnn_py.graph.descriptors import Descriptor
from webnn_py.graph.nodes import Node, Value
from webnn_py.kernels.base import shared_partial

# So many bytes of rows stay in a core's own cache, while every panel passes over them.
_BAND_BYTES = 1 << 18


def multiply_and_add(dot: Dot, total: Item, factors: Item, weights: Item) -> Item:
    """A lane of `factors` is the 32 bits of one group, and `weights` has a group of int8 for each
    lane. This is all that differs between processors."""
    code, lanes = total.code, total.lanes

    def as_lanes(x: Item, element: str, count: int) -> Item:
        return code.term(f"bitcast {x} to <{count} x {element}>", element, count)

    def called(*arguments: Item) -> Item:
        return code.intrinsic(dot.intrinsic, total, *arguments)

    if dot.data_type == "int16":
        return total + called(as_lanes(factors, "i16", 2 * lanes), weights.to("i16"))
    if dot.data_type == "int8":
        return called(total, as_lanes(factors, "i8", 4 * lanes), weights)
    # VNNI's operands are vectors of i32 up to LLVM 21. LLVM 22 has bytes, and converts this form.
    return called(total, factors, as_lanes(weights, "i32", lanes))


class Dots(NamedTuple):
    """`a` is [row, depth], and `b` is [panel, group, column, place in the group]. A tile of a few
    rows by one panel, which is two vectors wide, stays in registers for the whole sum."""

    a: View
    b: View
    store: Store
    vectors: Vectors

    @property
    def _tiling(self) -> tuple[int, int, int]:
        """The rows of a tile, the tiles, and the bands of tiles."""
        rows, panels = self.a.shape[0], self.b.shape[0]
        tiles = -(-rows // self.vectors.rows)
        size = rows * 4 * self.b.shape[1]
        return -(-rows // tiles), tiles, min(tiles, max(-(-size // _BAND_BYTES), 8 // panels))

    @property
    def tasks(self) -> int:
        return self._tiling[2] * self.b.shape[0]

    @property
    def work(self) -> int:
        return (self.a.shape[0] + 16) * math.prod(self.b.shape[:3]) + store_work(self.store)

    def write(self, frame: Frame, task: Item) -> None:
        (height, tiles, bands), panels = self._tiling, self.b.shape[0]
        panel, band = task % panels, task // panels
        rows, sums = self.a.shape[0], Pointer(frame.local(2 * height * frame.lanes).address, "i32")

        def tile(number: Item) -> None:
            first = number * height
            count = (rows - first).call("umin", height)
            for size in sorted({height, rows % height or height}):
                with frame.when(count.compare("==", size)):
                    for place, total in enumerate(self._sums(frame, first, size, panel)):
                        sums.at(place * frame.lanes).store(total)
            self._finish(frame, first, count, panel, sums)

        frame.loop(band * tiles // bands, (band + 1) * tiles // bands, tile)

    def _sums(self, frame: Frame, first: Item, height: int, panel: Item) -> list[Item]:
        dot, lanes = self.vectors.dot, frame.lanes
        assert dot
        groups, size = self.b.shape[1], lanes * dot.group
        a = Pointer(frame.row(self.a, first).address, "i32")
        b = frame.start(self.b).at(panel * self.b.strides[0])

        def add_group(group: Item, sums: list[Item]) -> list[Item]:
            weights = [b.at(group * (2 * size) + at).load(size) for at in (0, size)]
            factors = (a.at(group).at(row * groups).load(lanes, 0) for row in range(height))
            terms = ((x, weight) for x in factors for weight in weights)
            pairs = zip(sums, terms, strict=True)
            return [multiply_and_add(dot, total, *term) for total, term in pairs]

        return frame.fold(0, groups, [frame.number(0, "i32", lanes)] * (2 * height), add_group)

    def _finish(self, frame: Frame, first: Item, rows: Item, panel: Item, sums: Pointer) -> None:
        width = 2 * frame.lanes

        def one_row(count: int, row: Item) -> None:
            """As one long vector, so that the steps for its two halves overlap."""
            finish = frame.storing(self.store, first + row)
            finish(panel * width, count, sums.at(row * width).load(count))

        whole, rest = divmod(self.store.target.shape[-1], width)
        for count, sign in ((width * bool(whole), "<"), (rest, "==")):
            if count:
                with frame.when(panel.compare(sign, whole)):
                    frame.loop(0, rows, partial(one_row, count))


def _shift(value: Value, data_type: str) -> int:
    """What brings bytes into the range of that type."""
    shifts = {("uint8", "int8"): -128, ("int8", "uint8"): 128}
    return shifts.get((value.descriptor.data_type, data_type), 0)


def _shifted(x: Expression, shift: int) -> Expression:
    return ("add", x, literal(shift)) if shift else x


def integer_product(schedule: Schedule, node: Node[Any]) -> Pending:
    (a, a_zero, b, b_zero), vectors = node.given_inputs, schedule.facts.vectors
    dot = vectors.dot
    assert dot
    *outer, depth = a.descriptor.shape
    width, groups = 2 * vectors.lanes, -(-depth // dot.group)
    a_shift, b_shift = _shift(a, dot.data_type), _shift(b, "int8")
    # What fills up a row's last group does not matter, since the weights there are zero.
    rows = new_view([*outer, groups * dot.group], dot.data_type)
    x = schedule.applied(
        partial(_shifted, shift=a_shift),
        [schedule.operand(node, a)],
        (*outer, depth),
        "int32",
        node,
    )
    schedule.store(x, rows.taken(len(outer), range(depth)), node)
    rows = rows.split([math.prod(outer), rows.shape[-1]])

    def less(sums: Pending, zero: Value, shift: int, factor: View) -> Pending:
        def formula(total: Expression, zero: Expression, factor: Expression) -> Expression:
            return "sub", total, ("mul", ("byte to int32", _shifted(zero, shift)), factor)

        if zero.data is not None and (zero.data == -shift).all():
            return sums
        operands = sums, schedule.view(node, zero), factor
        return schedule.applied(formula, operands, sums.shape, "int32", node)

    def times(weights: Value, shift: int) -> Pending:
        """(a - a_zero) @ (weights + shift)"""
        columns = weights.descriptor.shape[1]
        shape = -(-columns // width), groups, width, dot.group
        pack = shared_partial(packing.grouped_panels, width, dot.group, shift)
        kernel = partial(
            Dots, rows, schedule.constant(weights, pack, shape, "int8"), vectors=vectors
        )
        head = Head(kernel, lambda view: view, range(len(outer) + 1))
        add_up = shared_partial(packing.column_sums, shift)
        totals = schedule.constant(weights, add_up, (columns,), "int32")
        return less(
            Pending(RESULT, (*outer, columns), "int32", node, head), a_zero, a_shift, totals
        )

    y = times(b, b_shift)
    if b_zero.data is None or (b_zero.data != -b_shift).any():
        ones = Value(Descriptor("int8", (depth, 1)), np.ones((depth, 1), np.int8))
        y = less(y, b_zero, b_shift, schedule.stored(times(ones, 0)))
    return y._replace(expression=("to float", y.expression), data_type="float32")
