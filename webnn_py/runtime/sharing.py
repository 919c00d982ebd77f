"""Constants that are prepared once, for all the plans that are made from the same arrays."""

import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from webnn_py.graph.data_types import NDArray
from webnn_py.kernels.primitives import Array

# A smaller constant is cheaper to prepare again, and is known by its content.
MIN_SHARED_BYTES = 1 << 14


class Recipe(NamedTuple):
    """How an array comes about. The key holds addresses, so it is good while `sources` live."""

    key: Hashable
    sources: tuple[NDArray, ...] = ()


_PREPARED: dict[Hashable, tuple[weakref.ref[Any], tuple[NDArray, ...]]] = {}


def recipe_of(x: NDArray) -> Recipe:
    """Nothing writes to a constant, so the same memory means the same values."""
    if x.nbytes < MIN_SHARED_BYTES or not any(x.strides):
        content = x.tobytes() if any(x.strides) else x.flat[:1].tobytes()
        return Recipe((x.dtype, x.shape, content))
    return Recipe((x.dtype, x.shape, x.strides, x.ctypes.data), (x,))


def derived(step: Hashable, recipes: Sequence[Recipe]) -> Recipe:
    sources = tuple(x for recipe in recipes for x in recipe.sources)
    return Recipe((step, *(recipe.key for recipe in recipes)), sources)


def recall(recipe: Recipe) -> Array | None:
    entry = _PREPARED.get(recipe.key)
    return entry[0]() if entry else None


def remember(recipe: Recipe, x: Array) -> None:
    """For as long as some plan holds it."""
    if not any(x is source or x is source.base for source in recipe.sources):
        key, forget = recipe.key, _PREPARED.pop
        _PREPARED[key] = weakref.ref(x, lambda _: forget(key, None)), recipe.sources


def shared(recipe: Recipe, make: Callable[[], Array]) -> Array:
    if (x := recall(recipe)) is None:
        remember(recipe, x := make())
    return x
