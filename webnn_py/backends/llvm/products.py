"""Matrix products and convolutions. A tile of a few rows by one panel of columns, which is two
vectors wide, stays in registers for the whole sum."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from webnn_py.backends.llvm.code import Index, Item, Pointer
from webnn_py.backends.llvm.functions import FUNCTIONS
from webnn_py.backends.llvm.kernels import Frame, Store, is_light, offset_of, store_work
from webnn_py.backends.llvm.settings import Vectors
from webnn_py.backends.llvm.views import View, merged, views_in

# From a place in the sum, and the number of its block, to the panel's two vectors there.
Fetch = Callable[[Index, Index], list[Item]]

# The bands are a multiple of this, so that the usual numbers of threads get equal shares.
_BANDS = 16
# After a sum this short, the store is worth writing out for every row.
_SHORT = 256
# So many floats stay in a core's own cache.
_CACHED = 1 << 16
_FLOATS_A_LINE = 16


class Panels(NamedTuple):
    """Constant weights as [group, panel, depth, column]. Quantized ones have parameters with a
    row for each block of the depth. In 4 bits, a byte holds a column of each vector."""

    values: View
    scale: View | None = None
    zero_point: View | None = None
    is_half: bool = False

    @property
    def is_plain(self) -> bool:
        return self.values.data_type == "float32"

    def fetching(self, frame: Frame, group: Index, panel: Index) -> Fetch:
        lanes, values = frame.lanes, self.values
        starts = {view: _panel_start(frame, view, group, panel) for view in self[:3] if view}

        def pair(view: View, row: Index) -> list[Item]:
            place = starts[view].at(row * view.shape[3])
            if view.shape[3] == 2 * lanes:
                return [frame.read(view, place.at(at), lanes) for at in (0, lanes)]
            both = place.load(lanes).to("i32", "zext")
            return [both.apply(*how).to("float") for how in (("and", 15), ("lshr", 4))]

        def fetch(depth: Index, block: Index) -> list[Item]:
            if not self.scale or not self.zero_point:
                return pair(values, depth)
            parts = pair(values, depth), pair(self.zero_point, block), pair(self.scale, block)
            real = [(q - zero) * scale for q, zero, scale in zip(*parts, strict=True)]
            return list(map(FUNCTIONS["to half"], real)) if self.is_half else real

        return fetch


def _panel_start(frame: Frame, view: View, group: Index, panel: Index) -> Pointer:
    return frame.start(view).at(group * view.strides[0] + panel * view.strides[1])


class Product(NamedTuple):
    """`a` has `axes[0]` axes of groups, `axes[1]` of rows, and then those of the sum. If `b` is
    not packed, it is [groups..., depth, column]. Each thread lays a panel out as floats in its
    row of `scratch`, if there is one."""

    a: View
    axes: tuple[int, int]
    b: Panels | View
    scratch: View | None
    store: Store
    vectors: Vectors

    @property
    def _sizes(self) -> tuple[int, int, int, int]:
        """The groups, the rows of a group, the depth and the columns."""
        shape, first, second = self.a.shape, self.axes[0], sum(self.axes)
        groups, rows, depth = map(math.prod, (shape[:first], shape[first:second], shape[second:]))
        return groups, rows, depth, self.store.target.shape[-1]

    @property
    def _tiling(self) -> tuple[int, int, int, int]:
        """The rows of a tile, the tiles, their bands and the panels. A task is one band's tiles
        of one panel."""
        groups, rows, depth, columns = self._sizes
        most = self.vectors.rows
        sizes = range(min(rows, most), min(rows, most * 5 // 6) - 1, -1)
        height = min(sizes, key=lambda size: -(-rows // size) * (size + 0.5))
        tiles, panels = -(-rows // height), -(-columns // (2 * self.vectors.lanes))
        # What is larger is read once, and split between the threads.
        if columns * depth >= max(rows * self.a.shape[-1], _CACHED) or self.scratch:
            bands = 1 if groups * panels >= 8 else 2
        else:
            tiles_a_band = min(max(2, _CACHED // (2 * height * depth)), 8)
            bands = -(-tiles // (tiles_a_band * _BANDS)) * _BANDS
        return height, tiles, min(bands, tiles), panels

    @property
    def _pitch(self) -> int:
        """The step from each row of `a` to the next, if they are dense and evenly spaced."""
        a, outer = self.a, sum(self.axes)
        rows, row = (merged(a.shape[p], a.strides[p]) for p in (slice(outer), slice(outer, None)))
        return rows[0][1] if len(rows) == 1 and row == [(self._sizes[2], 1)] else 0

    @property
    def tasks(self) -> int:
        return self._sizes[0] * math.prod(self._tiling[2:])

    @property
    def work(self) -> int:
        groups, rows, depth, columns = self._sizes
        return groups * (rows + 16) * depth * columns + store_work(self.store)

    def _fetching(self, frame: Frame, group: Item, panel: Item) -> Fetch:
        b, lanes, columns = self.b, frame.lanes, self._sizes[3]
        if isinstance(b, Panels):
            return b.fetching(frame, group, panel)
        start, (down, across) = frame.start(b), b.strides[-2:]
        start = start.at(offset_of(group, b.shape[:-2], b.strides[:-2]))
        if columns % (2 * lanes) == 0:
            start = start.at(panel * (2 * lanes * across))
            places = [start.at(at * across) for at in (0, lanes)]
            return lambda depth, _: [p.at(depth * down).load(lanes, across) for p in places]
        # Past the last column, that one is read again.
        places = [
            start.at((panel * (2 * lanes) + lane).call("umin", columns - 1) * across)
            for lane in range(2 * lanes)
        ]
        row = frame.local(2 * lanes)

        def fetch(depth: Index, _: Index) -> list[Item]:
            for lane, place in enumerate(places):
                row.at(lane).store(place.at(depth * down).load())
            return [row.at(at).load(lanes) for at in (0, lanes)]

        return fetch

    def write(self, frame: Frame, task: Item) -> None:
        (_, rows, depth, _), (height, tiles, bands, panels) = self._sizes, self._tiling
        panel, band, group = task % panels, task // panels % bands, task // (panels * bands)
        fetch = self._fetching(frame, group, panel)
        scale = self.b.scale if isinstance(self.b, Panels) else None
        blocks = scale.shape[2] if scale else 1
        if self.scratch:
            start = frame.row(self.scratch, frame.thread)
            fetch, blocks = _laid_out(frame, start, fetch, depth, blocks), 1
        low, high = band * tiles // bands, (band + 1) * tiles // bands

        def tile(number: Item) -> None:
            # The last tile moves up to fit, and so repeats some rows.
            first = group * rows + (number * height).call("umin", rows - height)

            def fetch_ahead(place: Index) -> None:
                """The next panel, or else the next band, comes from memory bit by bit. The steps
                are whole, since a division would take registers from the rows' addresses."""
                a, b, pitch = self.a, self.b, self._pitch
                if isinstance(b, Panels) and bands == 1 and tiles > 1:
                    ahead = _panel_start(frame, b.values, group, panel + 1)
                    step = -(-b.values.shape[3] // tiles)
                    ahead.at(number * (depth * step)).at(place * step).prefetch()
                elif bands > 2 and pitch:
                    ahead = frame.start(a).at((group * rows + high * height) * pitch)
                    done = (panel * (high - low) + number - low) * (depth * height) // panels
                    ahead.at(done).at(place * -(-height // panels)).prefetch()

            self._fetch_for_store(frame, first, panel)
            sums = partial(self._sums, frame, first, fetch, blocks, fetch_ahead)
            self._finish(frame, first, panel, sums)

        frame.loop(low, high, tile)

    def _fetch_for_store(self, frame: Frame, first: Item, panel: Item) -> None:
        """A tile's rows lie too far apart for the processor to see that they will be needed."""
        width = 2 * frame.lanes
        for view in views_in(self.store):
            size = math.prod(n for n, stride in merged(view.shape, view.strides) if stride)
            if size > _CACHED and view.strides[-1] == 1:
                for row in range(self._tiling[0]):
                    for at in range(0, width, _FLOATS_A_LINE):
                        frame.row(view, first + row).at(panel * width + at).prefetch()

    def _sums(
        self, frame: Frame, first: Item, fetch: Fetch, blocks: int, fetch_ahead: Callable[..., None]
    ) -> list[Item]:
        a, outer, height = self.a, sum(self.axes), self._tiling[0]
        starts = [
            frame.start(a).at(offset_of(first + row, a.shape[:outer], a.strides[:outer]))
            for row in range(height)
        ]
        *levels, (size, stride) = merged(a.shape[outer:], a.strides[outer:]) or [(1, 0)]
        if blocks > 1:
            levels, size = [(blocks, size // blocks * stride)], size // blocks
        unrolled = next(count for count in (4, 3, 2, 1) if size % count == 0)
        levels.append((size // unrolled, stride * unrolled))

        def within(level: int, place: Any, offset: Any, block: Index, sums: list[Item]) -> Any:
            if level < len(levels):
                count, step = levels[level]

                def each(at: Item, sums: list[Item]) -> Any:
                    own = at if blocks > 1 and not level else block
                    return within(level + 1, at + place * count, at * step + offset, own, sums)

                return frame.fold(0, count, sums, each)
            for extra in range(unrolled):
                if extra % 2 == 0:
                    fetch_ahead(place * unrolled + extra)
                weights = fetch(place * unrolled + extra, block)
                factors = (p.at(offset).at(extra * stride).load(frame.lanes, 0) for p in starts)
                terms = ((x, weight) for x in factors for weight in weights)
                sums = [x.fma(w, total) for (x, w), total in zip(terms, sums, strict=True)]
            return sums

        return list(within(0, 0, 0, 0, [frame.number(0, "float", frame.lanes)] * (2 * height)))

    def _finish(
        self, frame: Frame, first: Item, panel: Item, add_up: Callable[[], list[Item]]
    ) -> None:
        """Mostly in a loop over the rows, so that the expression's code stays short."""
        lanes, width, height = frame.lanes, 2 * frame.lanes, self._tiling[0]
        (whole, rest), tile = divmod(self._sizes[3], width), frame.local(height * width)
        # A last panel of one vector gets its own loop, from which LLVM drops the unused sums.
        shared = None if 0 < rest <= lanes else add_up()

        def some_columns(count: int) -> None:
            sums = shared or add_up()
            if count == width and self._sizes[2] <= _SHORT and is_light(self.store.expression):
                for row in range(height):
                    finish = frame.storing(self.store, first + row)
                    for half in (0, 1):
                        finish(panel * width + half * lanes, lanes, sums[2 * row + half])
                return
            for place, total in enumerate(sums):
                if place % 2 * lanes < count:
                    tile.at(place * lanes).store(total)

            def one_row(row: Item) -> None:
                finish, start = frame.storing(self.store, first + row), tile.at(row * width)
                for at in range(0, count, lanes):
                    n = min(lanes, count - at)
                    finish(panel * width + at, n, start.at(at).load(n))

            frame.loop(0, height, one_row)

        for count, sign in ((width * bool(whole), "<"), (rest, "==")):
            if count:
                with frame.when(panel.compare(sign, whole)):
                    some_columns(count)


def _laid_out(frame: Frame, start: Pointer, fetch: Fetch, depth: int, blocks: int) -> Fetch:
    lanes, size = frame.lanes, depth // blocks

    def copy(place: Item, block: Item) -> None:
        for at, vector in zip((0, lanes), fetch(place, block), strict=True):
            start.at(place * (2 * lanes) + at).store(vector)

    frame.loop(
        0, blocks, lambda block: frame.loop(0, size, lambda k: copy(block * size + k, block))
    )
    return lambda place, _: [start.at(place * (2 * lanes) + at).load(lanes) for at in (0, lanes)]
