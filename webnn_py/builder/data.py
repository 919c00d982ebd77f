"""Descriptors and data as callers give them."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from webnn_py.errors import ValidationError
from webnn_py.graph.data_types import (
    DATA_TYPES,
    WEBNN_TYPES,
    NDArray,
    cast_number,
    from_bytes,
    to_bytes,
)
from webnn_py.graph.descriptors import Descriptor, check_dimensions
from webnn_py.operators.arguments import refuse, to_data_type, to_sequence

Data: TypeAlias = NDArray | np.generic | bytes | bytearray | memoryview


def describe(
    name: str, shape: Sequence[int] | None, data_type: str | None, extended: bool
) -> Descriptor:
    descriptor = Descriptor(to_data_type("data_type", data_type), to_sequence("shape", shape))
    check_dimensions(descriptor, name, extended)
    return descriptor


def _view(name: str, data: Any) -> NDArray:
    if isinstance(data, np.ndarray | np.generic):
        return np.asarray(data)
    try:
        return np.asarray(memoryview(data))
    except (TypeError, ValueError):
        raise refuse(name, "a numpy array or a buffer of bytes", data) from None


def _is_raw(name: str, array: NDArray, descriptor: Descriptor, may_be_raw: bool = True) -> bool:
    """Whether the array holds the tensor's bytes and not its elements. It must hold either."""
    if array.dtype == descriptor.type.dtype:
        if array.shape not in (descriptor.shape, (descriptor.size,)):
            raise ValidationError(
                f"{name} must have shape {list(descriptor.shape)}, not {list(array.shape)}"
            )
        return False
    if not may_be_raw or array.dtype != np.uint8 or array.ndim != 1:
        raise ValidationError(
            f"{name} must have data type {descriptor.data_type}, not {array.dtype}; "
            "arrays are never converted silently"
        )
    if array.size != descriptor.byte_length:
        raise ValidationError(
            f"{name} must be a {descriptor.data_type} array or the {descriptor.byte_length} bytes "
            f"of {descriptor}, not {array.size} bytes (uint8)"
        )
    return True


def as_array(name: str, data: Data, descriptor: Descriptor, *, may_be_raw: bool = True) -> NDArray:
    """Check data against a descriptor. The result may share its memory."""
    array = _view(name, data)
    if _is_raw(name, array, descriptor, may_be_raw):
        return from_bytes(np.ascontiguousarray(array), descriptor.data_type, descriptor.shape)
    return array.reshape(descriptor.shape)


def write_into(name: str, target: Data, array: NDArray, descriptor: Descriptor) -> None:
    view = _view(name, target)
    is_raw = _is_raw(name, view, descriptor)
    if not view.flags.writeable or isinstance(target, np.generic):
        raise ValidationError(f"{name} must be writable")
    view[...] = to_bytes(array, descriptor.data_type) if is_raw else array.reshape(view.shape)


def copy_constant(
    data: Data | float, shape: Sequence[int] | None, data_type: str | None, extended: bool
) -> tuple[Descriptor, NDArray]:
    """A private copy of an array, of raw bytes, or of a number that fills the shape."""
    if isinstance(data, np.generic) and data.dtype.kind in "iuf" and data_type is not None:
        data = data.item()
    elif isinstance(data, np.ndarray | np.generic):
        if data_type is None and data.dtype.name not in DATA_TYPES:
            raise ValidationError(
                f"the array's data type must be one of {', '.join(WEBNN_TYPES)}, not {data.dtype}"
            )
        data_type = data.dtype.name if data_type is None else data_type
        shape = data.shape if shape is None else shape
    if isinstance(data, int | float):
        descriptor = describe("the constant", () if shape is None else shape, data_type, extended)
        number = cast_number(data, descriptor.data_type)
        one = np.full((), number, descriptor.type.dtype)
        # A view, so that nothing is allocated before `build` has judged the graph's size.
        return descriptor, np.broadcast_to(one, descriptor.shape) if descriptor.shape else one
    array = _view("data", data)
    descriptor = describe("the constant", shape, data_type, extended)
    array = as_array("data", array, descriptor)
    if descriptor.type.bits < 8:
        # ml_dtypes ignores a byte's upper bits. With the sign in them, cpu needs no second copy.
        return descriptor, array.astype(descriptor.type.byte_type, order="C").view(array.dtype)
    return descriptor, array if _is_frozen(array) else array.copy()


def _is_frozen(array: NDArray) -> bool:
    """Whether the array is all of a `bytes` object, which nobody can change."""
    owner: object = array
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    flags = array.flags
    is_plain = flags.c_contiguous and flags.aligned and not flags.writeable
    return isinstance(owner, bytes) and len(owner) == array.nbytes and is_plain
