"""The default metric: differences against the size of the expected values, part by part."""

import math
from collections import defaultdict

import numpy as np

from webnn_py.evaluation.expectations import FILL, OFFSET, Expected, as_reals, as_rows
from webnn_py.evaluation.makeup import EXACT
from webnn_py.graph.data_types import NDArray

# A row whose error is past this share of the scale, and of its own size, is ruined.
_RUINED = 0.5


class Scale:
    """The root mean square of each part of one output, over all the sets that were added."""

    def __init__(self) -> None:
        self._squares: dict[int, float] = defaultdict(float)
        self._counts: dict[int, int] = defaultdict(int)
        self._far: float | None = None

    def add(self, expected: Expected) -> "Scale":
        sizes = np.abs(as_reals(expected.values) - expected.zero)
        marks = np.broadcast_to(expected.marks, sizes.shape)
        counted = (marks >= 0) & np.isfinite(sizes)
        sums = np.bincount(marks[counted], np.square(sizes[counted]))
        for part, (total, count) in enumerate(zip(sums, np.bincount(marks[counted]), strict=True)):
            self._squares[part] += total
            self._counts[part] += count
        if (expected.marks == FILL).any():
            self._far = max(self._far or 0, expected.far)
        return self

    def _marks(self, expected: Expected) -> NDArray:
        """A set that is filled whole shows no rest for its fills to be beyond, but others do."""
        marks = expected.marks
        if self._far is not None and (marks == OFFSET).any():
            marks = np.where((marks == OFFSET) & (np.abs(expected.values) > self._far), FILL, marks)
        return np.broadcast_to(marks, expected.values.shape)

    def _of_parts(self, count: int) -> NDArray:
        return np.sqrt([self._squares[part] / (self._counts[part] or 1) for part in range(count)])

    def gaps(self, actual: NDArray, expected: Expected) -> NDArray:
        """Each element's difference over its part's scale. It is 0 for one that is not judged,
        1 for a wrong class or a lost fill, and infinite for a wrong infinity or a new NaN."""
        a, y, marks = as_reals(actual), as_reals(expected.values), self._marks(expected)
        gaps = np.where((a == y) | np.isnan(y) | (marks < 0), 0, a - y)
        gaps = np.where(np.isfinite(gaps), gaps, math.inf)
        parts = np.maximum(marks, 0)
        scales = self._of_parts(int(parts.max(initial=0)) + 1)
        for part in np.flatnonzero(scales == 0):  # Beside zeros, any number is quite wrong.
            own = np.abs(gaps[(marks == part) & np.isfinite(gaps)])
            scales[part] = np.sqrt(np.mean(np.square(own))) if own.any() else 1
        gaps = np.asarray(gaps / scales[parts])
        if (is_exact := marks == EXACT).any():
            differs = actual != expected.values if actual.dtype.kind in "iu" else a != y
            gaps[is_exact & differs & ~np.isnan(y)] = 1
        if (is_fill := marks == FILL).any():
            is_far = a * np.sign(y) >= np.minimum(np.abs(y), expected.far) / 2
            is_lost = is_fill & ~is_far & (a != y) & ~np.isnan(y)
            gaps[is_lost] = np.where(np.isfinite(a[is_lost]), 1, math.inf)
        return gaps

    def pull(self, actual: NDArray, expected: Expected) -> NDArray:
        """How the square of the error grows with each element."""
        marks = self._marks(expected)
        scales = self._of_parts(int(marks.max(initial=0)) + 1)[parts := np.maximum(marks, 0)]
        counts = np.bincount(parts.ravel())[parts]
        gaps = np.nan_to_num(self.gaps(actual, expected).real, posinf=0) * (marks >= 0)
        return np.asarray(gaps / np.where(scales, scales, 1) / counts)

    def error(self, actual: NDArray, expected: Expected) -> float:
        squares = np.square(np.abs(self.gaps(actual, expected)))
        if not squares.any() or not np.isfinite(squares).all():
            return float(squares.max(initial=0))
        marks, sizes = self._marks(expected), np.abs(as_reals(expected.values) - expected.zero)
        wrong = float(squares.max(initial=0, where=marks < 0))
        counted = as_rows((marks >= 0) & np.isfinite(sizes))
        rows, parts = np.nonzero(counted)[0], as_rows(marks)[counted]
        squares, sizes = as_rows(squares)[counted], as_rows(sizes)[counted]
        scales = self._of_parts(int(parts.max(initial=0)) + 1)
        whole = np.sqrt(_means(parts, squares).max(initial=0))
        # A row may cross several parts, and each piece of it counts on its own.
        pieces = (
            rows
            if len(scales) == 1
            else np.unique(rows * len(scales) + parts, return_inverse=True)[1]
        )
        own = _means(pieces, np.square(sizes / np.where(scales, scales, 1)[parts]))
        worst_row = np.sqrt((_means(pieces, squares) / np.maximum(own, 1)).max(initial=0))
        return float(max(wrong, whole, worst_row if worst_row > _RUINED else 0))


def _means(groups: NDArray, x: NDArray) -> NDArray:
    return np.asarray(np.bincount(groups, x) / np.maximum(np.bincount(groups), 1))
