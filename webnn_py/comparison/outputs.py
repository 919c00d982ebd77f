"""What a report says of the outputs beside the verdict: other metrics, and where the error is."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from webnn_py.evaluation.expectations import Expectation, as_rows
from webnn_py.evaluation.makeup import LEFT_OUT
from webnn_py.evaluation.metrics import METRICS, Tally, total
from webnn_py.evaluation.rms import Scale
from webnn_py.evaluation.words import for_json
from webnn_py.graph.data_types import NDArray

# The picture of an output has at most this many rows and columns.
_CELLS = 48, 96


class _Mask(NamedTuple):
    """An input that may mark an output's padding. The likeliest sorts first: a mask has only 0 and
    1, and fewer zeros than the numbers of a sentence pair's parts."""

    has_other_values: bool
    share_of_zeros: float
    name: str


class OutputSummary:
    """Gathers one device's outputs, a set at a time."""

    def __init__(self, scales: Mapping[str, Scale]) -> None:
        self._scales = scales
        self._tallies: dict[str, dict[str, list[Tally]]] = defaultdict(lambda: defaultdict(list))
        self._kinds: dict[str, str] = {}
        self._elements, self._masked = Counter[str](), Counter[str]()
        self._masks: dict[str, list[_Mask]] = defaultdict(list)

    def add(self, actual: Sequence[NDArray], expectation: Expectation) -> None:
        for name, (x, expected) in expectation.paired(actual).items():
            if name not in self._kinds:
                self._kinds[name] = expected.kind
            for metric in _SUITED[self._kinds[name]]:
                tally = METRICS[metric](x, expected, self._scales[name])
                self._tallies[name][metric].append(tally)
            self._elements[name] += x.size
            self._masked[name] += int(np.broadcast_to(expected.marks == LEFT_OUT, x.shape).sum())
            self._masks[name] += _possible_masks(x.shape, expectation.inputs)

    def record(self, name: str) -> dict[str, Any]:
        """Over all sets. `rows` is the number that top1 is a share of."""
        tallies, masks = self._tallies[name], self._masks[name]
        return {
            "kind": self._kinds[name],
            "metrics": {metric: for_json(total(found)) for metric, found in tallies.items()},
            "rows": sum(t.rows or 0 for t in tallies["top1"]) if "top1" in tallies else None,
            "masked": self._masked[name] / (self._elements[name] or 1),
            "possible_mask": min(masks).name if masks else None,
        }

    def worst_place(
        self, actual: Sequence[NDArray], expectation: Expectation
    ) -> dict[str, Any] | None:
        """The element that is furthest off for its scale, and a picture of the whole output."""
        pairs = expectation.paired(actual)
        name = max(pairs, key=lambda name: self._scales[name].error(*pairs[name]))
        x, expected = pairs[name]
        gaps = np.abs(self._scales[name].gaps(x, expected))
        if not gaps.any():
            return None
        place = np.unravel_index(gaps.argmax(), gaps.shape)
        return {
            "output": name,
            "shape": list(x.shape),
            "index": list(map(int, place)),
            "actual": _for_json(x[place]),
            "expected": _for_json(expected.values[place]),
            "picture": _picture(as_rows(gaps)),
        }


_ANY = "rms", "worst", "absolute"
_SUITED = {
    "numbers": _ANY,
    "vectors": (*_ANY, "cosine"),
    "scores": (*_ANY, "top1", "kl"),
    "classes": ("top1",),
}


def _possible_masks(shape: tuple[int, ...], inputs: Mapping[str, NDArray]) -> Iterator[_Mask]:
    for name, x in inputs.items():
        if x.shape == shape[: x.ndim] and (is_zero := x == 0).any() and not is_zero.all():
            has_other_values = not (is_zero | (x == 1)).all()
            if x.dtype.kind in "iu" or not has_other_values:
                yield _Mask(has_other_values, float(is_zero.mean()), name)


def _for_json(element: Any) -> int | float | str:
    number = np.asarray(element).real
    if number.dtype.kind in "iub":
        return int(number)
    return float(number) if math.isfinite(float(number)) else str(float(number))


def _picture(gaps: NDArray) -> list[list[float | None]]:
    """Rows of the output downwards, and its last axis across. A cell has the worst of its own."""
    for axis, most in enumerate(_CELLS):
        starts = np.unique(np.arange(most) * gaps.shape[axis] // most)
        gaps = np.maximum.reduceat(gaps, starts, axis)
    return [[for_json(float(f"{gap:.2g}")) for gap in row] for row in gaps]
