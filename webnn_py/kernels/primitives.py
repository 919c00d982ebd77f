"""What a kernel may ask of an array library."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, TypeAlias

import numpy as np

from webnn_py.graph.data_types import DATA_TYPES, NDArray
from webnn_py.graph.descriptors import Descriptor

# A numpy array or a torch tensor. Kernels use their common operators, methods and slices,
# and never write to one that they did not make.
Array: TypeAlias = Any
Function: TypeAlias = Callable[..., Array]


class Storage:
    """How a device holds tensors. This one keeps numpy arrays of the types' own dtypes."""

    # What the device raises when memory runs out or it fails.
    failures: tuple[type[Exception], ...] = (MemoryError,)

    def upload(self, array: NDArray, data_type: str) -> Array:
        """Bring an array to the device. The result may share its memory."""
        return array

    def download(self, x: Array, data_type: str) -> NDArray:
        """A fresh C-ordered numpy array of the type's own dtype."""
        return np.asarray(x).astype(DATA_TYPES[data_type].dtype, order="C")

    def lend(self, x: Array, data_type: str) -> NDArray:
        """As `download`, for one who only reads: it may share the array's memory."""
        return self.download(x, data_type)

    def zeros(self, descriptor: Descriptor) -> Array:
        return np.zeros(descriptor.shape, descriptor.type.dtype)


class Backend(Storage, ABC):
    """Primitives of one array library.

    A data type that the library lacks is carried in a wider one, so primitives that depend on
    the difference take the type's name. Besides WebNN's names they take "float64".
    """

    name: str

    # These behave as numpy's functions of the same names.
    abs: Function
    broadcast_to: Function
    ceil: Function
    concatenate: Function
    cos: Function
    erf: Function
    erfc: Function
    exp: Function
    expm1: Function
    flip: Function
    floor: Function
    isinf: Function
    isnan: Function
    log: Function
    log1p: Function
    matmul: Function
    maximum: Function
    minimum: Function
    power: Function
    rint: Function
    sin: Function
    sqrt: Function
    take: Function
    take_along_axis: Function
    tan: Function
    tanh: Function
    tile: Function
    transpose: Function
    where: Function

    @abstractmethod
    def running(self) -> AbstractContextManager[object]:
        """Hold off, on this thread only, the caller's settings that would change a result."""

    @abstractmethod
    def convert(self, x: Array, data_type: str, source: str | None = None) -> Array:
        """Floats round once, to nearest, and integers wrap. A float must fit an integer target."""

    @abstractmethod
    def full(self, shape: Sequence[int], value: float, data_type: str) -> Array: ...

    @abstractmethod
    def full_like(self, x: Array, shape: Sequence[int], value: float) -> Array:
        """A new array of the dtype of `x`."""

    @abstractmethod
    def arange(self, count: int) -> Array:
        """0 to count - 1, as int64."""

    @abstractmethod
    def put_rows(self, x: Array, rows: Array, updates: Array) -> Array:
        """A copy of `x` with `x[rows[i]] = updates[i]`; the last of repeated rows wins."""

    @abstractmethod
    def windows(self, x: Array, axis: int, span: int, stride: int) -> Array:
        """A view with one window at each place along the axis; a new last axis runs within it."""

    @abstractmethod
    def reduce(self, kind: str, x: Array, axes: Sequence[int]) -> Array:
        """The "sum", "prod", "max" or "min" over axes that stay with size 1. No axes is `x`."""

    @abstractmethod
    def cumsum(self, x: Array, axis: int) -> Array: ...

    @abstractmethod
    def truncated_quotient(self, a: Array, b: Array, data_type: str) -> Array:
        """Integer division toward zero. `b` holds no 0, and for signed types no -1."""

    def clip(self, x: Array, low: float | None, high: float | None) -> Array:
        """NaN stays NaN. At least one bound is given."""
        return x.clip(low, high)

    def synchronize(self) -> None:
        """Wait for the device to finish what it has been given."""

    def sortable(self, x: Array, data_type: str) -> Array:
        """An array that compares as the values of `x` do. Applying this twice gives `x` again."""
        return x

    def zeros(self, descriptor: Descriptor) -> Array:
        return self.full(descriptor.shape, 0, descriptor.data_type)

    def sum(self, x: Array, axes: Sequence[int]) -> Array:
        return self.reduce("sum", x, axes)


def wrap(x: Array, bits: int, signed: bool) -> Array:
    """Keep the low bits of integers that are carried in a wider type."""
    low = x & ((1 << bits) - 1)
    return (low ^ (1 << (bits - 1))) - (1 << (bits - 1)) if signed else low
