"""The ways to measure one output's error on one set of inputs."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from webnn_py.evaluation.expectations import Expected, as_reals, as_rows
from webnn_py.evaluation.makeup import LEFT_OUT
from webnn_py.evaluation.measures import output_error
from webnn_py.evaluation.rms import Scale
from webnn_py.graph.data_types import NDArray

DEFAULT_MAX_ERROR = 0.01
# By default a model also fails if more than this share of its answers change, and this many.
_MAX_CHANGED, _MIN_CHANGES = 0.05, 5
# A probability that was rounded to zero is taken to be this, half of float16's least number.
_LEAST_SHARE = 2**-25
# Rows of numbers from 0 to 1 that add up to 1 within this are what a softmax gave.
_SUM_SLACK = 0.02


class Tally(NamedTuple):
    error: float
    # How many rows it is the mean of. Without that, the worst set counts.
    rows: int | None = None
    # Of rows of scores that are watched beside the error: how many have another winner, and all.
    changed: int = 0
    answers: int = 0
    # The same two counts for the rows that seem to be padding, which would dilute the others.
    padding: tuple[int, int] = (0, 0)


def total(tallies: Iterable[Tally]) -> float:
    """Over several sets."""
    errors, rows, changed, answers, padding = zip(*tallies, strict=True)
    if None not in rows:
        return math.fsum(e * n for e, n in zip(errors, rows, strict=True) if n) / (sum(rows) or 1)
    counts = np.array([sum(changed), sum(answers)])
    pairs = counts, counts - np.sum(padding, 0)
    share = max((float(some / whole) for some, whole in pairs if some >= _MIN_CHANGES), default=0)
    return (
        share if share > _MAX_CHANGED and max(errors) <= DEFAULT_MAX_ERROR else float(max(errors))
    )


def _elements(actual: NDArray, expected: Expected) -> tuple[NDArray, NDArray]:
    kept = np.broadcast_to(expected.marks != LEFT_OUT, actual.shape)
    return actual[kept], expected.values[kept]


def _rows(actual: NDArray, expected: Expected, blank: float) -> tuple[NDArray, NDArray]:
    """Those with something to judge. What is left out of one is `blank` on both sides."""
    a, y = as_reals(actual), as_reals(expected.values)
    a, y = (np.abs(x) if x.dtype.kind == "c" else x for x in (a, y))
    is_out = (expected.marks == LEFT_OUT) | np.isnan(y)
    kept = ~as_rows(is_out).all(1)
    return as_rows(np.where(is_out, blank, a))[kept], as_rows(np.where(is_out, blank, y))[kept]


def _mean(errors: NDArray) -> Tally:
    errors = np.where(np.isnan(errors), math.inf, np.maximum(errors, 0))
    return Tally(float(errors.mean()) if errors.size else 0.0, errors.size)


def _changed(actual: NDArray, expected: Expected) -> Tally:
    """Of classes that the graph has picked itself."""
    return _mean(np.not_equal(*_elements(actual, expected)).astype(float))


def rms(actual: NDArray, expected: Expected, scale: Scale) -> Tally:
    return Tally(scale.error(actual, expected))


def guarded_rms(actual: NDArray, expected: Expected, scale: Scale) -> Tally:
    """An offset that all the logits of a row share sets their scale, but picks no class. Scores
    that rounding has made equal are a near tie."""
    tally = rms(actual, expected, scale)
    if expected.kind != "scores":
        return tally
    tally = Tally(tally.error, None, *_new_winners(actual, expected))
    if (padding := expected.padding) is None:
        return tally
    marks = np.broadcast_to(expected.marks, actual.shape)[padding]
    padded = Expected(expected.values[padding], marks)
    return tally._replace(padding=_new_winners(actual[padding], padded))


def _new_winners(actual: NDArray, expected: Expected) -> tuple[int, int]:
    a, y = _rows(actual, expected, -math.inf)
    best = a.max(1, initial=-math.inf, where=y == y.max(1, keepdims=True))
    return int(np.count_nonzero(best < a.max(1))), len(a)


def worst(actual: NDArray, expected: Expected, scale: Scale) -> Tally:
    a, y = _elements(actual, expected)
    return Tally(output_error([a.astype(y.dtype, copy=False)], [y]))


def absolute(actual: NDArray, expected: Expected, scale: Scale) -> Tally:
    a, y = _elements(actual, expected)
    if a.dtype.kind in "iu" and y.dtype.kind in "iu":  # float64 would merge large neighbours.
        return Tally(float(np.abs(a[a != y].astype(object) - y[a != y]).max(initial=0)))
    a, y = as_reals(a), as_reals(y)
    gaps = np.abs(a - y)[(a != y) & ~np.isnan(y)]
    return Tally(float(np.where(np.isnan(gaps), math.inf, gaps).max(initial=0)))


def cosine(actual: NDArray, expected: Expected, scale: Scale) -> Tally:
    if expected.is_exact:
        return _changed(actual, expected)
    a, y = (x - expected.zero for x in _rows(actual, expected, expected.zero))
    a, y = (np.where(np.isinf(y) & (a == y), 0, x) for x in (a, y))
    lengths = np.linalg.norm(a, axis=1) * np.linalg.norm(y, axis=1)
    errors = 1 - (a * y).sum(1) / np.where(lengths, lengths, 1)
    return _mean(np.where((a == y).all(1), 0, errors))


def are_shares(y: NDArray) -> bool:
    rows = as_rows(as_reals(y.real))
    sums = rows.sum(1)
    return bool(not (rows < 0).any() and (np.abs(sums[~np.isnan(sums)] - 1) <= _SUM_SLACK).all())


def kl(actual: NDArray, expected: Expected, scale: Scale) -> Tally:
    from scipy.special import log_softmax

    if expected.is_exact:
        return _changed(actual, expected)
    if are_shares(_rows(actual, expected, 0)[1]):
        a, y = map(np.log, _rows(actual, expected, 0))
    else:
        a, y = _rows(actual, expected, -math.inf)
    if not y.size:
        return _mean(np.zeros(0))
    q, p = log_softmax(a, 1), log_softmax(y, 1)
    q = np.where(q == -math.inf, np.minimum(p, math.log(_LEAST_SHARE)), q)
    terms = np.where(np.exp(p) == 0, 0, np.exp(p) * (p - q))
    is_broken = np.isnan(q).any(1)
    return _mean(np.where((a == y).all(1), 0, np.where(is_broken, math.inf, terms.sum(1))))


def top1(actual: NDArray, expected: Expected, scale: Scale) -> Tally:
    if expected.is_exact:
        return _changed(actual, expected)
    a, y = _rows(actual, expected, -math.inf)
    chosen = np.take_along_axis(y, a.argmax(1, keepdims=True), 1)[:, 0]
    return _mean(((chosen != y.max(1)) | np.isnan(a).any(1)).astype(float))


METRICS: dict[str, Callable[[NDArray, Expected, Scale], Tally]] = {
    metric.__name__: metric for metric in (rms, worst, absolute, cosine, kl, top1)
}
# These compare the elements of a row with each other, so a row of one tells them nothing.
ALONG_ROWS = "cosine", "kl", "top1"
