"""Smaller shapes for a sketch, found without knowing how an operator ties its sizes together."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, combinations, islice
from typing import Any, NamedTuple

import numpy as np

from webnn_py.errors import ValidationError
from webnn_py.generation.sketches import Sketch, Solution, graph_of
from webnn_py.operators.limits import Limits

_SIZE_OPTIONS = (
    *("newShape", "sizes", "outputSizes", "windowDimensions", "splits"),
    *("groups", "hiddenSize", "steps"),
)
_OPTIONS_BY_AXIS = (
    *("newShape", "starts", "sizes", "strides", "repetitions", "beginningPadding", "endingPadding"),
)
_MAX_SUBSETS = 150


class _Site(NamedTuple):
    """Where a size stands: an axis of a tensor, or else an option of the step at `place`."""

    name: str
    position: int
    place: int | None = None


def smaller_shapes(solution: Solution) -> Iterator[Sketch]:
    """Sizes that are equal, or that share a factor, may have to shrink together."""
    sketch = solution.sketch
    sizes = _sizes(sketch)
    distinct = sorted(set(sizes.values()), reverse=True)
    for size in distinct:
        equal = [site for site in sizes if sizes[site] == size]
        for smaller in sorted({1, (size + 1) // 2, size - 1}):
            yield from _shrunk_together(sketch, dict.fromkeys(equal, smaller))
    for factor in sorted({2, 3, *distinct}):
        divided = {site: size // factor for site, size in sizes.items() if size % factor == 0}
        yield from _shrunk_together(sketch, divided)


def _sizes(sketch: Sketch) -> dict[_Site, int]:
    sizes = {
        _Site(name, axis): size
        for name, x in sketch.tensors.items()
        for axis, size in enumerate(x.shape)
    }
    for place, step in enumerate(sketch.steps):
        for key in filter(step.values.__contains__, _SIZE_OPTIONS):
            numbers = enumerate(np.ravel(step.values[key]).tolist())
            sizes.update({_Site(key, index, place): size for index, size in numbers})
    return {site: size for site, size in sizes.items() if size > 1}


def _shrunk_together(sketch: Sketch, sizes: Mapping[_Site, int]) -> Iterator[Sketch]:
    """All these changes at once, and then each least set of them that leaves the graph valid."""
    subsets = chain.from_iterable(combinations(sizes, count) for count in range(1, len(sizes)))
    valid: list[set[_Site]] = []
    for sites in [tuple(sizes), *islice(subsets, _MAX_SUBSETS)]:
        if not sites or any(known.issubset(sites) for known in valid):
            continue
        chosen = {site: sizes[site] for site in sites}
        front = _resized(sketch, chosen, lambda size: slice(size))
        if _is_valid(front):
            valid.append(set(sites))
            yield front
            yield _resized(sketch, chosen, lambda size: slice(-size, None))


def _is_valid(sketch: Sketch) -> bool:
    try:
        graph_of(sketch, Limits())
    except ValidationError:
        return False
    return True


def _resized(sketch: Sketch, sizes: Mapping[_Site, int], kept: Callable[[int], slice]) -> Sketch:
    tensors, steps = dict(sketch.tensors), list(sketch.steps)
    for (name, index, place), size in sizes.items():
        if place is None:
            tensors[name] = tensors[name][(*[slice(None)] * index, kept(size))]
        else:
            steps[place] = steps[place].with_number(name, index, size)
    return replace(sketch, tensors=tensors, steps=tuple(steps))


def lower_ranks(solution: Solution) -> Iterator[Sketch]:
    """Without an axis of size 1, in one tensor or in all that have the highest rank. A scalar
    gains one instead."""
    sketch = solution.sketch
    scalars = {name: x.reshape(1) for name, x in sketch.tensors.items() if not x.ndim}
    yield sketch.with_tensors(scalars)
    yield from (sketch.with_tensors({name: x}) for name, x in scalars.items())
    rank = max(x.ndim for x in sketch.tensors.values())
    for axis in range(rank):
        highest = {name: x for name, x in sketch.tensors.items() if x.ndim == rank}
        if all(x.shape[axis] == 1 for x in highest.values()):
            squeezed = sketch.with_tensors({name: x.squeeze(axis) for name, x in highest.items()})
            steps = (replace(s, values=_without_axis(s.values, axis)) for s in sketch.steps)
            yield replace(squeezed, steps=tuple(steps))
    for name, x in sketch.tensors.items():
        if 1 in x.shape:
            yield sketch.with_tensors({name: x.squeeze(x.shape.index(1))})


def _without_axis(values: Mapping[str, Any], axis: int) -> dict[str, Any]:
    def renumbered(axes: Sequence[int]) -> list[int]:
        return [other - (other > axis) for other in axes if other != axis]

    changed = dict(values)
    for key, value in values.items():
        if key == "axis":
            changed[key] = value - (value > axis)
        elif key in ("axes", "permutation"):
            changed[key] = renumbered(value)
        elif key in _OPTIONS_BY_AXIS:
            changed[key] = [*value[:axis], *value[axis + 1 :]]
    return changed
