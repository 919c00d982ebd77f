"""Searches for the part of a sequence that something holds for, given that it does for all."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import TypeVar

Item = TypeVar("Item")


def narrowed(items: Sequence[Item], holds: Callable[[Sequence[Item]], object]) -> Sequence[Item]:
    """One item, the first if several will do; or a run that it holds for neither half of."""
    while len(items) > 1:
        middle = len(items) // 2
        if (half := next(filter(holds, (items[:middle], items[middle:])), None)) is None:
            break
        items = half
    return items


def shortest_run(
    items: Sequence[Item], holds: Callable[[Sequence[Item]], object]
) -> Sequence[Item]:
    """Neighbours that it holds for, and not without the first or the last of them."""
    items = narrowed(items, holds)
    middle = len(items) // 2
    ends, starts = range(middle + 1, len(items)), range(1, middle)
    end = ends.start + bisect_left(ends, True, key=lambda k: bool(holds(items[:k])))
    return items[bisect_left(starts, True, key=lambda j: not holds(items[j:end])) : end]
