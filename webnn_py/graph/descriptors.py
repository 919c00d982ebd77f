"""The type and shape of a tensor, and the limits on them."""

import math
from dataclasses import dataclass
from typing import TypeAlias

from webnn_py.errors import ValidationError
from webnn_py.graph.data_types import DATA_TYPES, EXTENDED_ONLY, DataType

Shape: TypeAlias = tuple[int, ...]

MAX_RANK = 8
MAX_DIMENSION = 2**31 - 1
MAX_TENSOR_BYTES = 2**31 - 1


@dataclass(frozen=True, slots=True)
class Descriptor:
    """The specification's MLOperandDescriptor."""

    data_type: str
    shape: Shape

    @property
    def type(self) -> DataType:
        return DATA_TYPES[self.data_type]

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def byte_length(self) -> int:
        return (self.size * self.type.bits + 7) // 8

    def with_shape(self, shape: Shape) -> "Descriptor":
        return Descriptor(self.data_type, shape)

    def __str__(self) -> str:
        return f"{self.data_type} {list(self.shape)}"


def check_dimensions(descriptor: Descriptor, name: str, extended: bool = False) -> None:
    """Refuse a descriptor that no tensor on such a context may have."""
    if not extended and descriptor.type.extended:
        rule = f"that data type is {EXTENDED_ONLY}"
    elif not extended and 0 in descriptor.shape:
        rule = f"each dimension must be at least 1; a size of 0 is {EXTENDED_ONLY}"
    elif descriptor.rank > MAX_RANK:
        rule = f"its rank must be at most {MAX_RANK}, not {descriptor.rank}"
    elif not all(0 <= size <= MAX_DIMENSION for size in descriptor.shape):
        rule = f"each dimension must be from {0 if extended else 1} to {MAX_DIMENSION}"
    elif (count := math.prod(filter(None, descriptor.shape))) > MAX_DIMENSION:
        rule = f"it must have at most {MAX_DIMENSION} elements, not {count}"
    elif descriptor.byte_length > MAX_TENSOR_BYTES:
        rule = f"it must take at most {MAX_TENSOR_BYTES} bytes, not {descriptor.byte_length}"
    else:
        return
    raise ValidationError(f"{name} is {descriptor}, but {rule}")
