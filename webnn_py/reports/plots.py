"""Where the marks go in the plots of a comparison."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Record = Mapping[str, Any]

_MAX_TICKS = 6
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
        steps = (digit * 10**power for power in range(10) for digit in (1, 2, 5))
        step = next(step for step in steps if self.node_count <= 2 * _MAX_TICKS * step)
        return range(0, self.node_count, step)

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
