"""A small way to write an integer program for scipy."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any, TypeAlias

# A sum of unknowns, each times a number.
Terms: TypeAlias = Sequence[tuple[Hashable, float]]
# Its terms by their columns, its limit, and the cost of passing that. An equation has no cost.
_Row: TypeAlias = tuple[list[tuple[int, float]], float, float | None]

# After this the best answer so far is taken.
_MAX_SECONDS = 60
# The solver's time and memory grow faster than the unknowns, so past this many it gets a window of
# them at a time. The end of each window is chosen again with the next.
_MAX_WHOLE, _WINDOW, _OVERLAP = 10_000, 1_500, 200


class Program:
    """Whole-numbered unknowns with equations, and costs that start where a sum passes a limit."""

    def __init__(self) -> None:
        self._columns: dict[Hashable, int] = defaultdict(lambda: len(self._columns))
        self._rows: list[_Row] = []
        self.is_met_by_zeros = True

    def require(self, equation: Terms) -> None:
        self._rows.append(([(self._columns[name], k) for name, k in equation], 0, None))

    def charge(self, terms: Terms, limit: float, cost: float) -> None:
        """For each unit past the limit. An infinite cost forbids that."""
        self._rows.append(([(self._columns[name], k) for name, k in terms], limit, cost))
        self.is_met_by_zeros &= limit >= 0

    def solve(self, low: int, high: int) -> dict[Any, int]:
        """The unknowns that are not zero."""
        return self._named(_solved(self._rows, len(self._columns), low, high))

    def solve_in_order(self, low: int, high: int) -> dict[Any, int]:
        """As `solve`, but a large program may get an answer that costs more than the best. Zeros
        must be allowed, and most terms should be near each other in the order of first use."""
        if (count := len(self._columns)) <= _MAX_WHOLE:
            return self.solve(low, high)
        found, places = [0] * count, defaultdict(list)
        for place, (terms, _, _) in enumerate(self._rows):
            for column, _ in terms:
                places[column].append(place)
        for start in range(0, count - _OVERLAP, _WINDOW - _OVERLAP):
            window = range(start, min(start + _WINDOW, count))
            near = sorted({place for column in window for place in places[column]})
            rows = [row for place in near if (row := _within(self._rows[place], window, found))]
            if answer := _solved(rows, len(window), low, high):
                found[window.start : window.stop] = answer
        return self._named(found)

    def _named(self, answer: Sequence[int]) -> dict[Any, int]:
        return {name: x for name, x in zip(self._columns, answer, strict=False) if x}


def _within(row: _Row, window: range, found: Sequence[int]) -> _Row | None:
    """With the unknowns outside the window as they are. A cost waits for the last of its own."""
    terms, limit, cost = row
    if cost is not None and cost < math.inf and any(column >= window.stop for column, _ in terms):
        return None
    rest = sum(k * found[column] for column, k in terms if column not in window)
    return [(c - window.start, k) for c, k in terms if c in window], limit - rest, cost


def _solved(rows: Sequence[_Row], count: int, low: int, high: int) -> list[int]:
    """Empty if the solver has no answer."""
    from scipy.optimize import Bounds, LinearConstraint, milp
    from scipy.sparse import coo_array

    costs, entries, lows, highs = [0.0] * count, [], [], []
    for row, (terms, limit, cost) in enumerate(rows):
        entries += [(k, row, column) for column, k in terms]
        if cost is not None and cost < math.inf:  # An unknown of its own takes up the excess.
            entries.append((-1, row, len(costs)))
            costs.append(cost)
        lows.append(limit if cost is None else -math.inf)
        highs.append(limit)
    numbers, places, columns = zip(*entries, strict=True)
    matrix = coo_array((numbers, (places, columns)), (len(lows), len(costs)), dtype=float)
    extra = len(costs) - count
    result = milp(
        costs,
        integrality=[1] * count + [0] * extra,
        bounds=Bounds([low] * count + [0] * extra, [high] * count + [math.inf] * extra),
        constraints=LinearConstraint(matrix, lows, highs),
        options={"time_limit": _MAX_SECONDS},
    )
    return [] if result.x is None else list(map(round, result.x[:count]))
