"""The primitives on numpy."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import numpy as np

from webnn_py.graph.data_types import DATA_TYPES, NDArray, as_whole_bytes
from webnn_py.graph.descriptors import Descriptor
from webnn_py.kernels.primitives import Array, Backend, wrap

_MIN_ELEMENTS, _BLOCK = 1 << 12, 1 << 16
_NARROW = {name: info for name, info in DATA_TYPES.items() if info.bits < 8}
_REDUCERS: dict[str, np.ufunc] = {
    "sum": np.add,
    "prod": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
}


@cache
def _carrier(data_type: str) -> np.dtype[Any]:
    if data_type in _NARROW:
        return np.dtype(_NARROW[data_type].byte_type)
    if data_type == "bfloat16":  # numpy's own functions do not all take it.
        return np.dtype(np.float32)
    return np.dtype(np.float64) if data_type == "float64" else DATA_TYPES[data_type].dtype


def _round_to_half(x: NDArray) -> NDArray:
    """Without numpy's slow float16. The result is float32, as the next node will want it."""
    if x.dtype not in (np.float32, np.float64) or x.size < _MIN_ELEMENTS or not x.ndim:
        return x.astype(np.float16).astype(np.float32)
    y = np.empty_like(x, np.float32)
    with np.nditer(
        [x, y], ["external_loop", "buffered"], [["readonly"], ["writeonly"]], buffersize=_BLOCK
    ) as blocks:
        for block, rounded in blocks:
            _round_block(block, rounded)
    return y


def _round_block(x: NDArray, out: NDArray) -> None:
    """Adding and subtracting a large enough number leaves only float16's bits."""
    info, bits = np.finfo(x.dtype), x.view(f"u{x.itemsize}")
    powers, signs = np.array([np.inf, -0.0], x.dtype).view(bits.dtype)
    magic = (bits & powers).view(x.dtype)
    is_large = magic.max() >= 2.0**15
    magic.clip(2.0**-14, 2.0**15, out=magic)
    magic *= 1.5 * 2.0 ** (info.nmant - 10)
    y = np.add(x, magic, out=out if x.dtype == out.dtype else None)
    y -= magic
    if is_large:  # What float16 cannot hold overflows.
        y *= 2.0 ** (info.maxexp - 16)
        y *= 2.0 ** (16 - info.maxexp)
    y.view(bits.dtype)[...] |= np.bitwise_and(bits, signs, out=magic.view(bits.dtype))
    if y is not out:
        out[...] = y


class NumpyBackend(Backend):
    name = "numpy"

    def __init__(self) -> None:
        self.abs, self.ceil, self.floor, self.rint = np.abs, np.ceil, np.floor, np.rint
        self.cos, self.sin, self.tan, self.tanh = np.cos, np.sin, np.tan, np.tanh
        self.exp, self.expm1, self.log, self.log1p = np.exp, np.expm1, np.log, np.log1p
        self.sqrt, self.matmul, self.take = np.sqrt, np.matmul, np.take
        self.isinf, self.isnan, self.where = np.isinf, np.isnan, np.where
        self.maximum, self.minimum = np.maximum, np.minimum
        self.broadcast_to, self.concatenate, self.flip = np.broadcast_to, np.concatenate, np.flip
        self.take_along_axis, self.tile, self.transpose = np.take_along_axis, np.tile, np.transpose

    def erf(self, x: Array) -> Array:
        from scipy.special import erf  # Slow to import, and most graphs never need it.

        return erf(x)

    def erfc(self, x: Array) -> Array:
        from scipy.special import erfc

        return erfc(x)

    def power(self, a: Array, b: Array) -> Array:
        y = np.power(a, b)
        if y.dtype.kind == "f" and (half := b == 0.5).any():
            # numpy may take a square root here, which differs from pow at -0 and -infinity.
            return np.where(half & ((a == 0) | np.isinf(a)), np.abs(a), y)
        return y

    def running(self) -> AbstractContextManager[object]:
        return np.errstate(all="ignore")

    def upload(self, array: NDArray, data_type: str) -> Array:
        if data_type in _NARROW:
            return as_whole_bytes(array, data_type)
        return array.astype(_carrier(data_type), copy=False)

    def lend(self, x: Array, data_type: str) -> NDArray:
        return np.asarray(x).astype(DATA_TYPES[data_type].dtype, order="C", copy=False)

    def convert(self, x: Array, data_type: str, source: str | None = None) -> Array:
        if data_type == "float16":
            return _round_to_half(x)
        if data_type == "bfloat16":
            x = x if x.dtype.kind == "f" else x.astype(np.float64)
            x = x.astype(DATA_TYPES[data_type].dtype)
        x = x.astype(_carrier(data_type), copy=False)
        if info := _NARROW.get(data_type):
            return wrap(x, info.bits, info.kind == "int")
        return x

    def full(self, shape: Sequence[int], value: float, data_type: str) -> Array:
        return np.full(shape, value, _carrier(data_type))

    def zeros(self, descriptor: Descriptor) -> Array:
        return np.zeros(descriptor.shape, _carrier(descriptor.data_type))

    def full_like(self, x: Array, shape: Sequence[int], value: float) -> Array:
        is_zero = type(value) is int and value == 0
        return np.zeros(shape, x.dtype) if is_zero else np.full(shape, value, x.dtype)

    def arange(self, count: int) -> Array:
        return np.arange(count, dtype=np.int64)

    def put_rows(self, x: Array, rows: Array, updates: Array) -> Array:
        result = x.copy()
        # numpy assigns in memory order, which a reversed view would turn round.
        result[np.ascontiguousarray(rows)] = np.ascontiguousarray(updates)
        return result

    def windows(self, x: Array, axis: int, span: int, stride: int) -> Array:
        view = np.lib.stride_tricks.sliding_window_view(x, span, axis)
        return view[(slice(None),) * axis + (slice(None, None, stride),)]

    def reduce(self, kind: str, x: Array, axes: Sequence[int]) -> Array:
        return _REDUCERS[kind].reduce(x, tuple(axes), x.dtype, keepdims=True) if axes else x

    def cumsum(self, x: Array, axis: int) -> Array:
        return np.cumsum(x, axis, x.dtype)

    def truncated_quotient(self, a: Array, b: Array, data_type: str) -> Array:
        return (a - np.fmod(a, b)) // b


NUMPY = NumpyBackend()
