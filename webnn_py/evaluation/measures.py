"""How far one array is from another."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from webnn_py.graph.data_types import DATA_TYPES, DataType, NDArray
from webnn_py.graph.distance import largest_distance, ulp_distance

# Two faultless ways of rounding have errors within this factor of each other.
_CHANCE = 10
BLOCK = 1 << 16
# Covers the rounding of a bound that is computed in float32.
_SLACK = 1.001


class Difference(NamedTuple):
    """The first three cover the elements that are finite on both sides; the rest are counts of
    values that are so here and not in the baseline."""

    ulp: int = 0
    absolute: float = 0.0
    # The largest absolute error over the baseline's largest magnitude.
    relative: float = 0.0
    infinities: int = 0
    nans: int = 0
    saturated: int = 0
    flushed: int = 0


def largest_finite(x: NDArray) -> float:
    if x.dtype.kind == "f" and math.isfinite(size := max(x.max(initial=0), -x.min(initial=0))):
        return float(size)
    return float(np.abs(x).max(initial=0, where=np.isfinite(x)))


def in_blocks(*arrays: NDArray) -> Iterator[list[NDArray]]:
    """Arrays of one shape, in pieces whose temporaries stay in the processor's cache."""
    flat = [x.reshape(-1) for x in arrays]
    return ([x[at : at + BLOCK] for x in flat] for at in range(0, flat[0].size, BLOCK))


def measure(actual: NDArray, expected: NDArray, precision: str) -> Difference:
    """`precision` is the type in which `actual` was computed; ULP are counted in it."""
    if actual is expected:
        return Difference()
    if precision == "complex64":
        return combine(measure(f(actual), f(expected), "float32") for f in (np.real, np.imag))
    info, whole, size = DATA_TYPES[precision], Difference(), 0.0
    for a, b in in_blocks(actual, expected):
        size = max(size, _largest(b))
        if (a != b).any():
            found = _of_ordinary_block(a, b, info, whole.ulp) or _of_block(a, b, info)
            whole = combine([whole, found])
    return whole._replace(relative=whole.absolute and whole.absolute / (size or _largest(actual)))


def _largest(x: NDArray) -> float:
    return largest_finite(x if x.dtype.kind == "f" else x.astype(float))


def _of_ordinary_block(a: NDArray, b: NDArray, info: DataType, known: int) -> Difference | None:
    """The quick way, in the arrays' own type. None unless all is finite and short of the limit.
    It looks for no distance of `known` ULP or less."""
    if not (info.is_float and a.dtype.kind == b.dtype.kind == "f"):
        return None
    a, b = (x.astype(np.float32) if x.itemsize < 4 else x for x in (a, b))
    gaps, sizes = a - b, np.abs(a)
    place = np.abs(gaps, out=gaps).argmax()
    if not math.isfinite(gaps[place]) or float(sizes.max()) >= info.largest:
        return None
    gap, flushed = abs(float(a[place]) - float(b[place])), 0
    if not sizes.min():
        is_tiny = np.abs(b) < info.smallest_normal
        flushed = int(np.count_nonzero(is_tiny & (a == 0) & (b != 0)))
    if known:
        # A step is at least half an epsilon of the smaller number, so few gaps can span more.
        gaps *= _SLACK * (1 + 2 / (info.epsilon * known))
        if (count := np.count_nonzero(is_open := sizes < gaps)) * 8 < a.size:
            a, b = a[at := np.flatnonzero(is_open)], b[at]
        if not count:
            return Difference(0, gap, flushed=flushed)
    return Difference(largest_distance(a, b, info), gap, flushed=flushed)


def _of_block(actual: NDArray, expected: NDArray, info: DataType) -> Difference:
    distance = ulp_distance(actual, expected, info.name)
    a, b = actual.astype(np.float64), expected.astype(np.float64)
    if not info.is_float:
        at_limit = (a == info.max) | ((a == info.min) & (info.min < 0))
        saturated = int(np.count_nonzero(at_limit & (distance > 1)))
        return Difference(int(distance.max()), float(distance.max()), saturated=saturated)
    gaps, lost, at_limit = np.abs(a - b), b[a == 0], b[np.abs(a) == info.largest]
    found = Difference(
        ulp=int(distance.max()),
        absolute=float(gaps.max()),
        saturated=int(np.count_nonzero(np.isinf(at_limit.astype(info.dtype)))),
        flushed=int(np.count_nonzero((lost != 0) & (np.abs(lost) < info.smallest_normal))),
    )
    if math.isfinite(found.absolute):
        return found
    finite = np.isfinite(gaps)
    return found._replace(
        ulp=int(distance.max(initial=0, where=finite)),
        absolute=float(gaps.max(initial=0, where=finite)),
        infinities=int(np.count_nonzero(np.isinf(a) & (a != b))),
        nans=int(np.count_nonzero(np.isnan(a) & ~np.isnan(b))),
    )


def output_error(actual: Iterable[NDArray], expected: Iterable[NDArray]) -> float:
    """The worst relative error. It is infinite if the infinities or the NaNs are not the same."""
    worst = 0.0
    for x, y in zip(actual, expected, strict=True):
        if x.dtype.kind == "c":
            worst = max(worst, output_error([x.real, x.imag], [y.real, y.imag]))
        elif not (x.dtype.kind == "f" or DATA_TYPES[x.dtype.name].is_float):
            worst = max(worst, measure(x, y, x.dtype.name).relative)
        else:
            gap = max((_largest_gap(a, b) for a, b in in_blocks(x, y)), default=0)
            worst = max(worst, gap and gap / (_largest(y) or _largest(x) or 1))
    return worst


def _largest_gap(x: NDArray, y: NDArray) -> float:
    a, b = x.astype(np.float64), y.astype(np.float64)
    if math.isfinite(gap := float((gaps := np.abs(a - b)).max())):
        return gap
    finite = np.isfinite(a) & np.isfinite(b)
    is_alike = np.array_equal(a[~finite], b[~finite], equal_nan=True)
    return float(gaps.max(initial=0, where=finite)) if is_alike else math.inf


def combine(differences: Iterable[Difference]) -> Difference:
    """One record for the several outputs of a node."""
    columns = list(zip(*differences, strict=True))
    return Difference(*map(max, columns[:3]), *map(sum, columns[3:]))


def is_far_worse(actual: NDArray, usual: NDArray, expected: NDArray, ordinary: float) -> bool:
    """Whether `actual` is much further off than `usual`, and by more than the share `ordinary`.
    The smaller elements are also judged on their own, or a mask's values would hide them."""
    a, b, y = (np.asarray(x.real, np.float64) for x in (actual, usual, expected))
    is_same = (a == b) | (np.isnan(a) & np.isnan(b))
    gaps = np.where(is_same, 0, np.nan_to_num(np.abs(a - y), nan=np.inf, posinf=np.inf))
    usual_gaps, sizes = (np.nan_to_num(np.abs(x), posinf=0) for x in (b - y, y))
    for size in np.quantile(sizes[sizes > 0], [0.05, 0.5, 1]) if sizes.any() else [0]:
        worst, usual_worst = (x.max(initial=0, where=sizes <= size) for x in (gaps, usual_gaps))
        if worst > max(_CHANCE * usual_worst, ordinary * size):
            return True
    return False
