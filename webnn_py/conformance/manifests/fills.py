"""Filling a manifest's tensors by formula. An array is made only when its case runs."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from webnn_py.conformance.values import converted
from webnn_py.graph.data_types import DataType, NDArray
from webnn_py.graph.descriptors import Descriptor

# From flat indices to the elements there.
Formula: TypeAlias = Callable[[NDArray], NDArray]

_CHUNK = 1 << 18


def filled(descriptor: Descriptor, formula: Formula, nans: slice) -> NDArray:
    """Works in pieces, which bounds the memory for 64-bit temporaries."""
    array = np.empty(descriptor.size, descriptor.type.dtype)
    for start in range(0, array.size, _CHUNK):
        index = np.arange(start, min(start + _CHUNK, array.size))
        with np.errstate(over="ignore", invalid="ignore"):
            array[start : start + _CHUNK] = _in_type(formula(index), descriptor.type)
    if array[nans].size:
        array[nans] = np.nan
    return array.reshape(descriptor.shape)


def _in_type(values: NDArray, data_type: DataType) -> NDArray:
    if data_type.is_integer and values.dtype == np.float64:
        # The bound is the last float64 that truncates into the type.
        values = np.trunc(values.clip(data_type.min, np.nextafter(data_type.max + 1.0, 0)))
    return converted(values, data_type)
