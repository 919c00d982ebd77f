"""A table's numbers, as arrays."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from webnn_py.errors import OperationError, out_of_memory
from webnn_py.graph.budget import MAX_GRAPH_BYTES
from webnn_py.graph.data_types import DataType, NDArray
from webnn_py.graph.descriptors import Descriptor

# JavaScript prints a BigInt with an n.
_INTEGER = re.compile(r"-?[0-9]{1,400}n?")
_SPECIAL = {"NaN": np.nan, "Infinity": np.inf, "-Infinity": -np.inf, "-0": -0.0}


class ElementError(ValueError):
    """An element that its tensor cannot hold."""

    def __init__(self, index: int, cause: str) -> None:
        super().__init__(cause)
        self.index = index


def revive_number(value: Any) -> Any:
    """The number that a string stands for where JSON has none. Other values pass through."""
    if not isinstance(value, str):
        return value
    return _SPECIAL.get(value, int(value.rstrip("n")) if _INTEGER.fullmatch(value) else value)


def input_values(data: list[Any], data_type: DataType) -> tuple[NDArray, bool]:
    """An input in its own type, and whether integers wrapped, as they do in a typed array."""
    if not data_type.is_integer:
        return converted(expected_values(data, data_type), data_type), False
    integers = _integers(data)
    span = 1 << data_type.bits
    wrapped = [(n - data_type.min) % span + data_type.min for n in integers]
    return np.array(wrapped, _widest(data_type)).astype(data_type.dtype), wrapped != integers


def expected_values(data: list[Any], data_type: DataType) -> NDArray:
    """Expected values in 64 bits: WPT neither wraps them nor, for ATOL, rounds them."""
    if data_type.is_float:
        return _floats(data)
    if data_type.kind == "complex":
        return _complex_numbers(data)
    if data_type.kind == "bool":
        return _booleans(data)
    integers = _integers(data)
    limits = np.iinfo(_widest(data_type))
    lowest, highest = limits.min, limits.max
    for index, number in enumerate(integers):
        if not lowest <= number <= highest:
            raise ElementError(index, f"{number} is outside the range of {data_type.name}")
    return np.array(integers, limits.dtype)


@contextmanager
def room_for(descriptors: Iterable[Descriptor]) -> Iterator[None]:
    """Around the making of a case's arrays, which a few bytes of a file can ask for."""
    if (total := sum(descriptor.byte_length for descriptor in descriptors)) > MAX_GRAPH_BYTES:
        limit = f"the limit is {MAX_GRAPH_BYTES >> 30} GiB"
        raise OperationError(f"the case's tensors take {total >> 30:,} GiB, but {limit}")
    try:
        yield
    except MemoryError as error:
        raise OperationError(out_of_memory(error)) from None


def converted(values: NDArray, data_type: DataType) -> NDArray:
    """64-bit values in a data type, rounded once."""
    with np.errstate(over="ignore", invalid="ignore"):
        return values.astype(data_type.dtype, copy=False)


def _booleans(data: list[Any]) -> NDArray:
    for index, value in enumerate(data):
        if value not in (0, 1):
            raise ElementError(index, f"must be true, false, 0 or 1, not {value!r}")
    return np.array(data, np.bool_)


def _complex_numbers(data: list[Any]) -> NDArray:
    for index, pair in enumerate(data):
        if not isinstance(pair, list) or len(pair) != 2:
            raise ElementError(index, f"must be a pair [real, imaginary], not {pair!r}")
    try:
        return _floats([part for pair in data for part in pair]).view(np.complex128)
    except ElementError as error:
        raise ElementError(error.index // 2, str(error)) from None


def _widest(data_type: DataType) -> type[np.integer[Any]]:
    return np.uint64 if data_type.name == "uint64" else np.int64


def _numbers(data: list[Any]) -> list[Any]:
    if set(map(type, data)) <= {int, float}:
        return data
    numbers = [revive_number(value) for value in data]
    for index, number in enumerate(numbers):
        if type(number) not in (int, float):
            found = "null or a hole" if number is None else repr(number)
            rule = 'a number, "NaN", "Infinity", "-Infinity" or an integer in quotes'
            raise ElementError(index, f"must be {rule}, not {found}")
    return numbers


def _floats(data: list[Any]) -> NDArray:
    numbers = _numbers(data)
    try:
        return np.array(numbers, np.float64)
    except OverflowError:  # an integer beyond float64, which JavaScript reads as infinite
        return np.array([float(str(number)) for number in numbers])


def _integers(data: list[Any]) -> list[int]:
    numbers = _numbers(data)
    for index, number in enumerate(numbers):
        if isinstance(number, float) and not number.is_integer():
            raise ElementError(index, f"{number} is not an integer")
    return list(map(int, numbers))
