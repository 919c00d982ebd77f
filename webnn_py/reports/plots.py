"""Where the marks go in the plots of a comparison."""

import math
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

Record = Mapping[str, Any]

_MAX_TICKS = 6
_SHADES = 20
# A mask of 3e38, or one tiny value, would flatten all the others. They lie on the plot's edge.
_ERROR_POWERS, _RANGE_POWERS = (-9, 2), (-8, 9)


def _is_not_finite(error: Record) -> bool:
    return bool(error["infinities"] or error["nans"])


def magnitude(node: Record) -> float:
    return float(max(map(abs, node["range"] or [0])))


@dataclass(frozen=True)
class Axes:
    """Nodes across and powers of ten upwards, in the units of a plot's viewBox."""

    node_count: int
    lowest_power: int
    highest_power: int

    left = 66
    right = 590
    top = 40
    bottom = 180
    # What a logarithmic scale cannot hold has a lane of its own.
    top_lane = 26
    zero_lane = 194
    fallback_lane = 208

    @classmethod
    def for_errors(cls, report: Record) -> "Axes":
        """One scale for all devices, so that their plots can be compared."""
        runs = [device["nodes"] for device in report["devices"].values()]
        kinds = ("accumulated", "isolated")
        errors = [node[kind]["relative"] for nodes in runs for node in nodes for kind in kinds]
        return cls._holding([*errors, report["max_error"]], max(map(len, runs)), *_ERROR_POWERS)

    @classmethod
    def for_ranges(cls, nodes: Sequence[Record]) -> "Axes":
        limits = [limit for node in nodes for limit in node["limits"] or ()]
        sizes = [magnitude(node) for node in nodes if node["limits"]]
        lowest, highest = _RANGE_POWERS
        shown = (x for x in (*limits, *sizes) if 10**lowest < x < 10**highest)
        return cls._holding(shown, len(nodes), lowest, highest)

    @classmethod
    def _holding(cls, values: Iterable[float], count: int, least: int, most: int) -> "Axes":
        powers = [math.log10(value) for value in values if value] or [0]
        lowest = min(max(math.floor(min(powers)), least), most - 1)
        return cls(count, lowest, max(min(math.ceil(max(powers)), most), lowest + 1))

    @property
    def powers(self) -> range:
        step = math.ceil((self.highest_power - self.lowest_power + 1) / _MAX_TICKS)
        return range(self.highest_power, self.lowest_power - 1, -step)

    @property
    def positions(self) -> range:
        return _spread(self.node_count)

    def holds(self, value: float) -> bool:
        return bool(10**self.lowest_power <= value <= 10**self.highest_power)

    def x(self, position: int) -> float:
        return round(self.left + (position + 0.5) / self.node_count * (self.right - self.left), 1)

    def y(self, value: float) -> float:
        if not value:
            return self.zero_lane
        height = (math.log10(value) - self.lowest_power) / (self.highest_power - self.lowest_power)
        return round(self.bottom - min(max(height, 0), 1) * (self.bottom - self.top), 1)

    def errors(self, nodes: Sequence[Record], kind: str) -> list[str]:
        levels = (
            self.top_lane if _is_not_finite(node[kind]) else self.y(node[kind]["relative"])
            for node in nodes
        )
        return [f"{self.x(place)},{level}" for place, level in enumerate(levels)]

    def ranges(self, nodes: Sequence[Record], low: float, high: float) -> list[str]:
        """Of the floats whose largest magnitude is between these shares of their type's largest."""
        return [
            f"{self.x(place)},{self.top_lane if size > 10**self.highest_power else self.y(size)}"
            for place, node in enumerate(nodes)
            if node["limits"] and low < (size := magnitude(node)) / node["limits"][1] <= high
        ]


class Picture:
    """Where in an output the error lies: its rows downwards, and its last axis across. The darkest
    shade is always for an error as large as the output itself, so a healthy one is pale."""

    left, top, width, height = 90, 8, 436, 170

    def __init__(self, place: Record, report: Record) -> None:
        self._cells, self._index = place["picture"], place["index"] or [0]
        shape: list[int] = place["shape"] or [1]
        self._leading, self._length = shape[:-1], shape[-1]
        self.columns, self.rows = len(self._cells[0]), len(self._cells)
        # One scale for all devices, so that their pictures can be compared.
        places = filter(None, (device["worst_place"] for device in report["devices"].values()))
        peak = max(max(row) for other in places for row in other["picture"])
        self._lowest_power = min(math.floor(math.log10(peak)) - 1, -2)

    @property
    def shades(self) -> dict[float | None, str]:
        """A path for each opacity, in which a cell is 1 by 1. None is for what is not finite."""
        paths: dict[float | None, str] = defaultdict(str)
        for y, row in enumerate(self._cells):
            x = 0
            for shade, alike in groupby(map(self._shade, row)):
                length = len(list(alike))
                paths[shade] += f"M{x},{y}h{length}v1h-{length}z"
                x += length
        return {shade: path for shade, path in paths.items() if shade != 0}

    def _shade(self, gap: float) -> float | None:
        if gap >= sys.float_info.max:
            return None
        share = 1 - math.log10(gap) / self._lowest_power if gap else 0
        return round(min(max(share, 0), 1) * _SHADES) / _SHADES

    @property
    def scale(self) -> list[tuple[float, float]]:
        """The steps of the key, downwards: the top of each, and its opacity."""
        steps = range(_SHADES)
        return [(self.top + self.height * step / _SHADES, 1 - step / _SHADES) for step in steps]

    @property
    def scale_ticks(self) -> list[tuple[float, str]]:
        lowest = self._lowest_power
        powers = range(0, lowest - 1, -math.ceil((1 - lowest) / _MAX_TICKS))
        return [(self.top + self.height * p / lowest, f"1e{p}" if p else "≥ 1") for p in powers]

    @property
    def column_ticks(self) -> list[tuple[float, int]]:
        return [(self._x(column), column) for column in _spread(self._length)]

    @property
    def row_ticks(self) -> list[tuple[float, str]]:
        """Each has the indices of the leading axes."""
        rows = _spread(math.prod(self._leading)) if self._leading else []
        return [(self._y(r), str(list(map(int, np.unravel_index(r, self._leading))))) for r in rows]

    @property
    def worst(self) -> tuple[float, float]:
        *leading, column = self._index
        row = int(np.ravel_multi_index(leading, self._leading)) if leading else 0
        return self._x(column), self._y(row)

    def _x(self, column: int) -> float:
        return round(self.left + self.width * (column + 0.5) / self._length, 1)

    def _y(self, row: int) -> float:
        return round(self.top + self.height * (row + 0.5) / math.prod(self._leading), 1)


def _spread(count: int) -> range:
    """A few round numbers below the count."""
    steps = (digit * 10**power for power in range(10) for digit in (1, 2, 5))
    return range(0, count, next(step for step in steps if count <= 2 * _MAX_TICKS * step))
