"""Constants that are prepared once, for all the plans that are made from the same arrays."""

import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from webnn_py.graph.data_types import NDArray
from webnn_py.kernels.primitives import Array

# A smaller constant is cheaper to prepare again, and is known by its content.
MIN_SHARED_BYTES = 1 << 14


class Origin(NamedTuple):
    """How an array comes about. The key holds addresses, so it is good while `sources` live."""

    key: Hashable
    sources: tuple[NDArray, ...] = ()


_PREPARED: dict[Hashable, tuple[weakref.ref[Any], tuple[NDArray, ...]]] = {}


def origin_of(x: NDArray) -> Origin:
    """Nothing writes to a constant, so the same memory means the same values."""
    if x.nbytes < MIN_SHARED_BYTES or not any(x.strides):
        content = x.tobytes() if any(x.strides) else x.flat[:1].tobytes()
        return Origin((x.dtype, x.shape, content))
    return Origin((x.dtype, x.shape, x.strides, x.ctypes.data), (x,))


def derived(step: Hashable, origins: Sequence[Origin]) -> Origin:
    sources = tuple(x for origin in origins for x in origin.sources)
    return Origin((step, *(origin.key for origin in origins)), sources)


def recall(origin: Origin) -> Array | None:
    entry = _PREPARED.get(origin.key)
    return entry[0]() if entry else None


def remember(origin: Origin, x: Array) -> None:
    """For as long as some plan holds it."""
    if not any(x is source or x is source.base for source in origin.sources):
        key, forget = origin.key, _PREPARED.pop
        _PREPARED[key] = weakref.ref(x, lambda _: forget(key, None)), origin.sources


def shared(origin: Origin, make: Callable[[], Array]) -> Array:
    if (x := recall(origin)) is None:
        remember(origin, x := make())
    return x
