"""Comparing an output with a table's expected values, by WPT's rules or a manifest's."""

import math
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from webnn_py.conformance.cases import CaseTensor
from webnn_py.conformance.values import converted
from webnn_py.graph.data_types import DataType, NDArray
from webnn_py.graph.distance import NAN_DISTANCE, ulp_distance
from webnn_py.operators.tolerance import Tolerance

# Large outputs are compared in pieces, which bounds the memory for 64-bit temporaries.
_CHUNK = 1 << 18


@dataclass(frozen=True)
class Verdict:
    """The distance of the worst element, and what is wrong, if anything."""

    distance: float | None
    problem: str = ""


def check_output(
    name: str,
    actual: NDArray,
    expected: CaseTensor,
    tolerance: Tolerance,
    relative: float | None = None,
) -> Verdict:
    """Check the type, the shape and every element.

    With `relative` the rule is a manifest's: that share of the expected value is taken off each
    absolute distance, and NaN matches NaN.
    """
    descriptor = expected.descriptor
    if actual.dtype != descriptor.type.dtype or actual.shape != descriptor.shape:
        found = f"{actual.dtype} {list(actual.shape)}"
        return Verdict(None, f"output {name!r} is {found}, expected {descriptor}")
    values = expected.values
    if tolerance.metric == "ULP" and _is_inexact(descriptor.type):
        values = converted(values, descriptor.type)
    got = actual.reshape(-1)
    wanted = np.broadcast_to(values, got.shape)
    nan_matches = tolerance.metric == "ULP" or relative is not None
    worst: float = 0
    worst_index = failures = 0
    for start in range(0, got.size, _CHUNK):
        piece = slice(start, start + _CHUNK)
        if nan_matches and _identical(got[piece], wanted[piece]):
            continue
        distances = _distances(got[piece], wanted[piece], descriptor.type, tolerance)
        if relative is not None and _is_inexact(descriptor.type):
            distances = _beyond_share(distances, got[piece], wanted[piece], relative)
        failures += int(np.count_nonzero(distances > _limit(tolerance, distances)))
        index = int(distances.argmax())
        if distances[index].item() > worst:
            worst, worst_index = distances[index].item(), start + index
    if _is_inexact(descriptor.type) and tolerance.metric == "ULP" and worst == NAN_DISTANCE:
        worst = math.inf
    if not failures:
        return Verdict(worst)
    position = [int(i) for i in np.unravel_index(worst_index, actual.shape)]
    problem = (
        f"output {name!r} at index {worst_index} {position}: "
        f"actual {got[worst_index].item()}, "
        f"expected {np.broadcast_to(expected.values, got.shape)[worst_index].item()}, "
        f"distance {worst} {tolerance.metric}, tolerance {tolerance.value} {tolerance.metric}; "
        f"{failures} of {got.size} elements out of tolerance"
    )
    if relative:
        problem += f" (the distance is what exceeds the relative tolerance of {relative})"
    if not nan_matches and np.isnan(wanted[worst_index]):
        problem += " (ATOL never accepts NaN; use ULP)"
    return Verdict(worst, problem)


def _is_inexact(data_type: DataType) -> bool:
    return data_type.kind in ("float", "complex")


def _identical(got: NDArray, wanted: NDArray) -> bool:
    if got.dtype != wanted.dtype:
        return False
    bits = f"u{got.itemsize}"
    return bool((got.view(bits) == wanted.view(bits)).all())


def _distances(got: NDArray, wanted: NDArray, data_type: DataType, tolerance: Tolerance) -> NDArray:
    if tolerance.metric == "ULP" or not _is_inexact(data_type):
        return ulp_distance(got, wanted, data_type.name)
    with np.errstate(invalid="ignore"):
        got = got.astype(np.complex128 if data_type.kind == "complex" else np.float64)
        gaps = np.where(got == wanted, 0, np.abs(got - wanted))
    return np.where(np.isnan(gaps), np.inf, gaps)


def _beyond_share(distances: NDArray, got: NDArray, wanted: NDArray, share: float) -> NDArray:
    magnitudes = np.abs(wanted).astype(np.float64)
    allowed = share * np.where(np.isfinite(magnitudes), magnitudes, 0)
    return np.where(np.isnan(got) & np.isnan(wanted), 0, np.maximum(distances - allowed, 0))


def _limit(tolerance: Tolerance, distances: NDArray) -> Any:
    """The tolerance in the distances' own type, so that the comparison is exact."""
    largest = sys.float_info.max if distances.dtype.kind == "f" else NAN_DISTANCE - 1
    return distances.dtype.type(min(tolerance.value, largest))
