"""Numbers that differ with the sizes, as nodes that take them from tensors at run time. Those
nodes fold away once the sizes are fixed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import combinations_with_replacement, permutations
from math import prod
from typing import NamedTuple, TypeAlias

import numpy as np
import onnx_ir as ir

from webnn_py.formats.onnx.editing.drafting import GraphDraft
from webnn_py.formats.onnx.editing.telling import VERSIONS
from webnn_py.graph.data_types import NDArray

# One number in each version.
Series: TypeAlias = tuple[int, ...]
_MAX_FACTORS = 3


class Axis(NamedTuple):
    sizes: Series
    tensor: Callable[[], ir.Value]
    place: int


class _Formula(NamedTuple):
    """The axes joined by the operator, times `factor`, plus `addend`."""

    axes: Sequence[Axis]
    operator: str = "Mul"
    factor: Fraction = Fraction(1)
    addend: Fraction = Fraction(0)


def are_same(arrays: Sequence[NDArray]) -> bool:
    first = arrays[0]
    return all(
        x is first or (x.shape == first.shape and x.tobytes() == first.tobytes()) for x in arrays
    )


def _long(*numbers: int) -> NDArray:
    return np.array(numbers, np.int64)


class Measurer:
    """Of several axes that would do, it takes the first."""

    def __init__(self, draft: GraphDraft, axes: Sequence[Axis]) -> None:
        self._draft = draft
        firsts = {axis.sizes: axis for axis in reversed(axes)}
        self._axes = [a for a in axes if firsts[a.sizes] is a and len(set(a.sizes)) > 1]

    def tensor(self, arrays: Sequence[NDArray], is_new_shape: bool = False) -> ir.Value | None:
        """One that is each of the arrays at its size. None if nothing explains them."""
        draft, first = self._draft, arrays[0]
        if are_same(arrays):
            return draft.constant(first)
        if any(x.ndim != first.ndim or not x.size for x in arrays):
            return None
        if any(x.shape != first.shape for x in arrays):
            return self._growing(arrays)
        if first.ndim > 1 or any((x % 1).any() for x in arrays):
            return None
        numbers = self._numbers([map(int, x.flat) for x in arrays], is_new_shape)
        if numbers and not first.ndim:
            numbers = draft.apply("Reshape", numbers, _long())
        return numbers and draft.cast(numbers, first.dtype.name)

    def _growing(self, arrays: Sequence[NDArray]) -> ir.Value | None:
        """One number throughout, or a count along one axis."""
        draft, first = self._draft, arrays[0]
        if all((x == first.flat[0]).all() for x in arrays):
            shape = self._numbers([x.shape for x in arrays])
            return shape and draft.apply("Expand", draft.constant(np.array(first.flat[0])), shape)
        if any(x.size != max(x.shape) or (x % 1).any() for x in arrays) or first.size < 2:
            return None
        counts = [x.reshape(-1).astype(np.int64) for x in arrays]
        step = counts[0][1] - counts[0][0]
        if any((np.diff(x) != step).any() for x in counts):
            return None
        start = self.tensor([np.array(x[0]) for x in counts])
        limit = self.tensor([np.array(x[-1] + step) for x in counts])
        if not start or not limit:
            return None
        count = draft.apply("Range", start, limit, np.array(step))
        along = _long(*(-1 if size > 1 else 1 for size in first.shape))
        return draft.cast(draft.apply("Reshape", count, along), first.dtype.name)

    def _numbers(
        self, lists: Sequence[Iterable[int]], is_new_shape: bool = False
    ) -> ir.Value | None:
        """A new shape may leave one size to be inferred."""
        draft, entries = self._draft, list(zip(*lists, strict=True))
        varying = (place for place, series in enumerate(entries) if len(set(series)) > 1)
        formulas = {place: next(self._formulas(entries[place]), None) for place in varying}
        if is_new_shape:
            inferred = min(formulas, key=lambda place: formulas[place] is not None)
            entries[inferred] = (-1,)
            del formulas[inferred]
        if not formulas:
            return draft.constant(_long(*(series[0] for series in entries)))
        if None in formulas.values():
            return None
        first, *others = (
            self._computed(formula) if (formula := formulas.get(i)) else draft.constant(_long(x[0]))
            for i, x in enumerate(entries)
        )
        return draft.apply("Concat", first, *others, axis=0) if others else first

    def _formulas(self, series: Series) -> Iterator[_Formula]:
        """Those that give the series. Each has fewer unknowns than there are versions to test it,
        and those with the fewest come first."""
        axes = self._axes
        yield from (_Formula([axis]) for axis in axes if axis.sizes == series)
        for count in range(1, _MAX_FACTORS + 1):
            for terms in combinations_with_replacement(axes, count):
                products = map(prod, zip(*(axis.sizes for axis in terms), strict=True))
                ratios = {p and Fraction(n, p) for n, p in zip(series, products, strict=True)}
                if len(ratios) == 1 and (ratio := ratios.pop()):
                    yield _Formula(terms, factor=Fraction(ratio))
        for a, b in permutations(axes, 2):
            for operator, sign in (("Add", 1), ("Sub", -1)):
                rests = {n - p - sign * q for n, p, q in zip(series, a.sizes, b.sizes, strict=True)}
                if len(rests) == 1 and len(series) >= VERSIONS:
                    yield _Formula([a, b], operator, addend=Fraction(rests.pop()))
        for axis in (axis for axis in axes if len(set(axis.sizes)) >= VERSIONS):
            (p, m), *_, (q, n) = points = sorted(zip(axis.sizes, series, strict=True))
            slope = Fraction(n - m, q - p)
            if all(y == m + slope * (x - p) for x, y in points):
                yield _Formula([axis], factor=slope, addend=m - slope * p)

    def _computed(self, formula: _Formula) -> ir.Value:
        draft, divisor = self._draft, formula.factor.denominator
        x, *others = (
            draft.apply("Gather", draft.apply("Shape", tensor(), gives="int64"), _long(place))
            for _, tensor, place in formula.axes
        )
        for other in others:
            x = draft.apply(formula.operator, x, other)
        for operator, number, neutral in (
            ("Mul", formula.factor.numerator, 1),
            ("Add", int(formula.addend * divisor), 0),
            ("Div", divisor, 1),
        ):
            x = x if number == neutral else draft.apply(operator, x, _long(number))
        return x
