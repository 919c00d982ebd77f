"""The table of data types, and the conversion of numbers and bytes to them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np

NDArray: TypeAlias = np.ndarray[Any, np.dtype[Any]]


@dataclass(frozen=True)
class DataType:
    """How one of WebNN's type names is stored."""

    name: str
    kind: Literal["float", "int", "uint", "bool", "complex"]
    bits: int
    # Not part of WebNN, so only an extended context has it.
    extended: bool = False

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        if hasattr(np, self.name):
            return np.dtype(self.name)
        import ml_dtypes  # Several times slower to import than numpy, and most graphs do without.

        scalar: type[np.generic] = getattr(ml_dtypes, self.name)
        return np.dtype(scalar)

    @property
    def is_float(self) -> bool:
        return self.kind == "float"

    @property
    def is_integer(self) -> bool:
        return self.kind in ("int", "uint")

    @property
    def byte_type(self) -> str:
        """int8 or uint8, whichever holds the values of a 4-bit or 2-bit type."""
        return f"{self.kind}8"

    @property
    def largest(self) -> float:
        """The largest finite value of a float type."""
        return float(self._float_info.max)

    @property
    def smallest_normal(self) -> float:
        return float(self._float_info.smallest_normal)

    @property
    def epsilon(self) -> float:
        return float(self._float_info.eps)

    @cached_property
    def _float_info(self) -> "np.finfo[Any]":
        if hasattr(np, self.name):
            return np.finfo(self.dtype)
        import ml_dtypes

        finfo: Callable[..., np.finfo[Any]] = ml_dtypes.finfo
        return finfo(self.dtype)

    @property
    def min(self) -> int:
        """The smallest value of an integer type."""
        return -(1 << (self.bits - 1)) if self.kind == "int" else 0

    @property
    def max(self) -> int:
        """The largest value of an integer type."""
        return 1 if self.kind == "bool" else self.min + (1 << self.bits) - 1


DATA_TYPES = {
    data_type.name: data_type
    for data_type in (
        DataType("float32", "float", 32),
        DataType("float16", "float", 16),
        DataType("int32", "int", 32),
        DataType("uint32", "uint", 32),
        DataType("int64", "int", 64),
        DataType("uint64", "uint", 64),
        DataType("int8", "int", 8),
        DataType("uint8", "uint", 8),
        DataType("int4", "int", 4),
        DataType("uint4", "uint", 4),
        DataType("bfloat16", "float", 16, extended=True),
        DataType("int16", "int", 16, extended=True),
        DataType("uint16", "uint", 16, extended=True),
        DataType("int2", "int", 2, extended=True),
        DataType("uint2", "uint", 2, extended=True),
        DataType("bool", "bool", 8, extended=True),
        DataType("complex64", "complex", 64, extended=True),
    )
}

WEBNN_TYPES = tuple(name for name, info in DATA_TYPES.items() if not info.extended)
EXTENDED_ONLY = "not part of WebNN, and needs ml.create_context(extended=True), or --extended"


def cast_number(number: float, data_type: str) -> float:
    """Convert an MLNumber: floats round to nearest; integers truncate and saturate, NaN to 0."""
    target = DATA_TYPES[data_type]
    if target.kind == "complex":
        return cast_number(number, "float32")
    if target.kind == "bool":
        return int(number != 0)
    if target.is_float:
        with np.errstate(over="ignore"):
            return float(np.float64(_to_double(number)).astype(target.dtype))
    if number != number:
        return 0
    return int(min(max(number, target.min), target.max))


def _to_double(number: float) -> float:
    """Round a long integer to odd, so that rounding it again is as good as rounding it once."""
    if not isinstance(number, int) or number.bit_length() <= 53:
        return number
    sign = -1 if number < 0 else 1
    if number.bit_length() > 1023:
        return sign * math.inf
    excess = number.bit_length() - 53
    kept, dropped = divmod(abs(number), 1 << excess)
    return math.ldexp(sign * (kept | bool(dropped)), excess)


def to_bytes(array: NDArray, data_type: str) -> NDArray:
    """The raw bytes of an array; types under 8 bits are packed, first element in the low bits."""
    bits = DATA_TYPES[data_type].bits
    raw = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    if bits >= 8:
        return raw
    per_byte = 8 // bits
    packed = np.zeros(-(-raw.size // per_byte), np.uint8)
    for position in range(per_byte):
        field = raw[position::per_byte] & ((1 << bits) - 1)
        packed[: field.size] |= field << (position * bits)
    return packed


def from_bytes(raw: NDArray, data_type: str, shape: tuple[int, ...]) -> NDArray:
    """The inverse of `to_bytes`. The result may share memory with `raw`, a flat uint8 array."""
    info = DATA_TYPES[data_type]
    if info.bits < 8:
        fields = [(raw >> shift) & ((1 << info.bits) - 1) for shift in range(0, 8, info.bits)]
        raw = np.stack(fields, axis=-1).reshape(-1)[: math.prod(shape)]
    if info.kind == "bool":
        raw = raw != 0
    return raw.view(info.dtype).reshape(shape)


def as_whole_bytes(array: NDArray, data_type: str) -> NDArray:
    """A 4-bit or 2-bit array as int8 or uint8: a view, if its bytes already read as its values."""
    info = DATA_TYPES[data_type]
    view = array.view(info.byte_type)
    is_same = info.min <= view.min(initial=0) and view.max(initial=0) <= info.max
    return view if is_same else array.astype(view.dtype)
