"""Data with ties, tails and special values. Much of it is unfair, and is then drawn again."""

import math
from functools import partial
from typing import Any

import numpy as np

from webnn_py.generation.drafts import Draft
from webnn_py.generation.rich.tame import fair_indices, give_tame_data
from webnn_py.graph.data_types import DATA_TYPES, DataType, NDArray, cast_number
from webnn_py.graph.descriptors import Descriptor
from webnn_py.operators.recurrent import Recurrent

# `give_tame_data` draws one element at a time.
_MAX_TAME_ELEMENTS = 1024
_TAILS = (1e-30, 1e-8, 1e-3, 0.49999997, 0.5, 1.5, 2.5, 3, 6, 10, 20, 50, 80, 100, 255, 1e4, 1e30)
_EDGES_OF_TYPES = tuple(2**bits + step for bits in (7, 8, 11, 24, 31, 32, 53) for step in (-1, 1))


def special_number(d: Draft, info: DataType) -> Any:
    """One that the type holds."""
    if info.is_float:
        ends = (0, 1, info.smallest_normal, info.largest, math.inf, math.inf, math.nan)
        pool = d.random.choice([ends, _TAILS, _TAILS, _EDGES_OF_TYPES])
    else:
        pool = d.random.choice([(0, 1, info.max, info.max - 1, -info.min), _EDGES_OF_TYPES])
    return cast_number(d.random.choice([1, -1]) * d.random.choice(pool), info.name)


def give_rich_data(d: Draft) -> None:
    """Put an array in place of each descriptor."""
    keys = d.given
    size = max(x.size for key in keys for x in (d[key] if key == "inputs" else [d[key]]))
    if issubclass(d.declared, Recurrent) or (size <= _MAX_TAME_ELEMENTS and d.chance(0.4)):
        give_tame_data(d)
    else:
        signs = d.random.choice(["positive", "positive", "mixed", "mixed", "by slice"])
        for key in keys:
            d.change(key, partial(_coarse, d, key, signs))
    twist = d.random.choice([None, None, _sprinkled, _sprinkled, _scaled, _shifted, _uniform])
    for key in keys if twist else ():
        if twist and key != "indices" and d.chance(0.7 if key == keys[0] else 0.4):
            with np.errstate(all="ignore"):
                d.change(key, lambda x: np.asarray(twist(d, x)).astype(x.dtype))


def _coarse(d: Draft, key: str, signs: str, descriptor: Descriptor) -> NDArray:
    """Small multiples of a power of two: sums are exact, and there are ties."""
    info, shape = descriptor.type, descriptor.shape
    if key == "indices":
        return fair_indices(d, descriptor)
    random = np.random.default_rng(d.random.getrandbits(64))
    most = d.random.choice([2, 4, 7, 7, 15, 100])
    x = random.integers(1, most, shape, endpoint=True)
    if key not in ("scale", "variance") and info.kind != "uint" and signs != "positive":
        axis = d.random.randrange(len(shape) or 1)
        lengths = [n if signs == "mixed" or a == axis else 1 for a, n in enumerate(shape)]
        x = x * random.choice([-1, 1], lengths)
    if key not in ("scale", "variance") and (info.kind == "uint" or d.chance(0.3)):
        x = x * (random.random(shape) < 0.7)
    if info.is_float:
        return np.asarray(x / d.random.choice([1, 2, 2, 4, 8]), info.dtype)
    return np.asarray(np.clip(x, info.min, min(info.max, most))).astype(info.dtype)


def _sprinkled(d: Draft, x: NDArray) -> NDArray:
    x, info = x.copy(), DATA_TYPES[x.dtype.name]
    for _ in range(d.random.randint(1, 3)):
        x.flat[d.random.choice([x.size - 1, d.random.randrange(x.size)])] = special_number(d, info)
    return x


def _scaled(d: Draft, x: NDArray) -> Any:
    reach = d.random.choice([3, 6, 24]) if x.dtype.kind == "f" else 0
    return x * 2.0 ** d.random.randint(-reach, reach) if reach else x


def _shifted(d: Draft, x: NDArray) -> Any:
    offset = d.random.choice([1, -1]) * d.random.choice([16, 100, 1024])
    return x + offset if x.dtype.kind == "f" else x


def _uniform(d: Draft, x: NDArray) -> NDArray:
    """Engines simplify a call whose operand is one well-known number."""
    return np.full_like(x, cast_number(d.random.choice([0, 1, 1, -1, 2, 0.5, 3]), x.dtype.name))


def retyped(x: Any, data_type: str) -> NDArray:
    """About the same values in another type, with the same result on every platform."""
    info, x = DATA_TYPES[data_type], np.asarray(x, np.float64)
    if not info.is_float:
        x = np.clip(np.nan_to_num(x), max(info.min, -(2**62)), min(info.max, 2**62)).astype(
            np.int64
        )
    with np.errstate(over="ignore"):
        return np.asarray(x).astype(info.dtype)
