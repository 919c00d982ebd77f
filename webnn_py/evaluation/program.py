"""A small way to write an integer program for scipy."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any, TypeAlias

# A sum of unknowns, each times a number.
Terms: TypeAlias = Sequence[tuple[Hashable, float]]

# After this the best answer so far is taken.
_MAX_SECONDS = 60


class Program:
    """Whole-numbered unknowns with equations, and costs that start where a sum passes a limit."""

    def __init__(self) -> None:
        self._columns: dict[Hashable, int] = defaultdict(lambda: len(self._columns))
        self._rows: list[tuple[list[tuple[int, float]], float, float | None]] = []
        self.is_met_by_zeros = True

    def require(self, equation: Terms) -> None:
        self._rows.append(([(self._columns[name], k) for name, k in equation], 0, None))

    def charge(self, terms: Terms, limit: float, cost: float) -> None:
        """For each unit past the limit. An infinite cost forbids that."""
        self._rows.append(([(self._columns[name], k) for name, k in terms], limit, cost))
        self.is_met_by_zeros &= limit >= 0

    def solve(self, low: int, high: int) -> dict[Any, int]:
        """The unknowns that are not zero."""
        from scipy.optimize import Bounds, LinearConstraint, milp
        from scipy.sparse import coo_array

        count, costs = len(self._columns), [0.0] * len(self._columns)
        entries, lows, highs = [], [], []
        for row, (terms, limit, cost) in enumerate(self._rows):
            entries += [(k, row, column) for column, k in terms]
            if cost is not None and cost < math.inf:  # An unknown of its own takes up the excess.
                entries.append((-1, row, len(costs)))
                costs.append(cost)
            lows.append(limit if cost is None else -math.inf)
            highs.append(limit)
        numbers, rows, columns = zip(*entries, strict=True)
        matrix = coo_array((numbers, (rows, columns)), (len(lows), len(costs)), dtype=float)
        extra = len(costs) - count
        result = milp(
            costs,
            integrality=[1] * count + [0] * extra,
            bounds=Bounds([low] * count + [0] * extra, [high] * count + [math.inf] * extra),
            constraints=LinearConstraint(matrix, lows, highs),
            options={"time_limit": _MAX_SECONDS},
        )
        found = {} if result.x is None else self._columns
        return {name: e for name, column in found.items() if (e := round(result.x[column]))}
