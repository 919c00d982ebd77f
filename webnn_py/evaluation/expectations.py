"""The expected outputs for one set of inputs, with each element sorted by how it is judged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from webnn_py.evaluation.makeup import EXACT, LEFT_OUT, Makeup
from webnn_py.graph.data_types import DATA_TYPES, NDArray

# With EXACT and LEFT_OUT, the marks of the elements that belong to no part with a scale.
FILL = -2
# The first parts: what no concat joined, and what is little more than a large constant.
PLAIN, OFFSET = 0, 1
# "Far beyond the rest" is this many times their root mean square, and this many times their peak.
_FAR_RMS, _FAR_PEAK = 30, 4
# A smaller constant may be a quantity that matters. It sets no scale for the rest, but has its own.
HUGE = 1000
_ROUNDING = 1e-6
_HALF = DATA_TYPES["float16"]


@dataclass(frozen=True)
class Expected:
    """One output."""

    values: NDArray
    # A part's number or one of the marks, for each element. It broadcasts to the values.
    marks: NDArray
    # Where a fill is far beyond the rest.
    far: float = HUGE
    # The zero point of quantized values.
    zero: float = 0
    kind: str = "numbers"
    # Which rows seem to be padding, if any do.
    padding: NDArray | None = None

    @property
    def proves_nothing(self) -> bool:
        """Whether some of it is NaN or left out, and nothing but fills is left."""
        is_unknown = (self.values != self.values) | (self.marks == LEFT_OUT)
        return bool(is_unknown.any() and (is_unknown | (self.marks == FILL)).all())

    @property
    def is_exact(self) -> bool:
        return bool(np.isin(self.marks, (EXACT, LEFT_OUT)).all() and (self.marks == EXACT).any())


class Expectation(NamedTuple):
    """`outputs` has those that are judged, and `names` all of the graph's, in order."""

    outputs: Mapping[str, Expected]
    names: Sequence[str]
    inputs: Mapping[str, NDArray]

    def paired(self, arrays: Sequence[NDArray]) -> dict[str, tuple[NDArray, Expected]]:
        named = dict(zip(self.names, arrays, strict=True))
        return {name: (named[name], expected) for name, expected in self.outputs.items()}

    def with_values(self, arrays: Sequence[NDArray]) -> "Expectation":
        pairs = self.paired(arrays).items()
        return self._replace(outputs={name: replace(e, values=x) for name, (x, e) in pairs})


def as_rows(x: NDArray) -> NDArray:
    return x.reshape(-1, max(x.shape[-1], 1) if x.ndim else 1)


def as_reals(x: NDArray) -> NDArray:
    return x.astype(np.complex128 if x.dtype.kind == "c" else np.float64)


def likely_padding(shape: tuple[int, ...], inputs: Mapping[str, NDArray]) -> NDArray | None:
    """The zeros of an input that has a 0 or a 1 for each row. A mask has fewer of them than the
    numbers of a sentence pair's parts."""
    fitting = (x for x in inputs.values() if x.shape == shape[:-1] and x.dtype.kind in "biuf")
    zeros = [x == 0 for x in fitting if x.any() and np.isin(x, (0, 1)).all()]
    found = min(zeros, key=np.count_nonzero, default=None)
    return found if found is not None and found.any() else None


def sorted_out(values: NDArray, makeup: Makeup, kept: NDArray | None) -> Expected:
    """`kept` says which places of the leading axes count, if not all do."""
    marks = np.zeros((), np.int32) if makeup.parts is None else _numbered(makeup.parts)
    is_float = values.dtype.kind in "fc" or DATA_TYPES[values.dtype.name].is_float
    # Narrow integers are quantized values or pixels, unless the graph says that they are classes.
    if not is_float and (values.dtype.itemsize >= 4 or values.dtype == bool):
        marks = np.where(marks == LEFT_OUT, marks, np.int32(EXACT))
    if kept is not None:
        kept = kept.reshape(kept.shape + (1,) * (values.ndim - kept.ndim))
        marks = np.where(kept, marks, np.int32(LEFT_OUT))
    if (constant := makeup.constant) is None or not values.size or values.dtype.kind == "c":
        return Expected(values, marks)
    if not is_float:
        return Expected(values, marks, zero=float(constant.flat[0]) if constant.size == 1 else 0)
    return Expected(values, *_with_fills(as_reals(values), as_reals(constant), marks))


def _numbered(parts: NDArray) -> NDArray:
    """In order, so that a part has the same number at any size."""
    ranks = np.searchsorted(np.unique(parts[parts > 0]), parts) + OFFSET + 1
    return np.where(parts > 0, ranks, parts).astype(np.int32)


def _with_fills(y: NDArray, constant: NDArray, marks: NDArray) -> tuple[NDArray, float]:
    gaps, sizes = np.where(y == constant, 0, np.abs(y - constant)), np.abs(y)
    is_mostly_constant = (gaps <= np.abs(constant) / 2) & (constant != 0) & (marks >= 0)
    if not is_mostly_constant.any():
        return marks, HUGE
    sorted_marks, far = np.broadcast_to(marks, y.shape).copy(), float(HUGE)
    parts = np.unique(sorted_marks[is_mostly_constant])
    # A fill among scores need not be far beyond the boxes that are joined to them.
    for part in (None, *parts[parts != PLAIN]):
        group = (sorted_marks >= 0 if part is None else sorted_marks == part) & ~np.isnan(y)
        group &= sorted_marks != OFFSET
        rest = sizes[group & ~is_mostly_constant & np.isfinite(y)]
        if (edge := _far_edge(sizes[group & is_mostly_constant], rest)) is not None:
            beyond = group & is_mostly_constant & (sizes > edge)
            # What a fill was added to is like the rest. Otherwise it is a quantity's offset.
            is_fill = (sizes >= HUGE) & (gaps <= edge + _ROUNDING * sizes)
            sorted_marks[beyond] = np.where(is_fill[beyond], FILL, OFFSET)
            far = max(far, edge)
    plain = (sorted_marks == PLAIN) & ~np.isnan(y)
    if marks.max() == PLAIN and ((gaps <= sizes / _FAR_RMS) & (sizes >= HUGE))[plain].all():
        # It may be padding throughout, which other sets tell; or one number, which float16
        # lacks or which stands beside NaNs.
        is_one = not gaps[plain].any() and (y[plain] == y[plain][:1]).all()
        is_apart = (sizes[plain] > _HALF.largest).all() or np.isnan(y).any()
        sorted_marks[plain] = FILL if is_one and is_apart else OFFSET
    return sorted_marks, far


def _far_edge(candidates: NDArray, rest: NDArray) -> float | None:
    """The least size that some candidates are past, and that is far beyond all the others."""
    ordered = np.sort(candidates)
    before = np.concatenate([[0], ordered[:-1]])[: ordered.size]
    counts = rest.size + np.arange(ordered.size)
    rms = np.sqrt((np.square(rest).sum() + np.cumsum(np.square(before))) / np.maximum(counts, 1))
    edges = np.maximum(_FAR_RMS * rms, _FAR_PEAK * np.maximum(before, rest.max(initial=0)))
    found = np.flatnonzero((ordered > edges) & (counts > 0))
    return float(edges[found[0]]) if found.size else None


def ordinary_size(x: NDArray) -> float:
    """The largest magnitude, without those that are huge and far beyond the rest."""
    sizes = np.abs(x[np.isfinite(x)])
    edge = _far_edge(sizes[sizes >= HUGE], sizes[sizes < HUGE])
    return float(sizes.max(initial=0, where=edge is None or sizes <= edge))
