"""numpy's primitives with some floats, by default 16-bit ones, held in float64, unrounded."""

from collections.abc import Sequence

import numpy as np

from webnn_py.backends.numpy.primitives import NumpyBackend
from webnn_py.graph.data_types import NDArray
from webnn_py.kernels.primitives import Array

_HALVES = ("float16", "bfloat16")


class WideBackend(NumpyBackend):
    def __init__(self, narrow: Sequence[str] = _HALVES) -> None:
        super().__init__()
        self._narrow = narrow

    def _widened(self, data_type: str) -> str:
        return "float64" if data_type in self._narrow else data_type

    def upload(self, array: NDArray, data_type: str) -> Array:
        return super().upload(array, self._widened(data_type))

    def lend(self, x: Array, data_type: str) -> NDArray:
        is_wide = data_type in self._narrow
        return np.asarray(x, np.float64, "C") if is_wide else super().lend(x, data_type)

    # Its results reach no user, so they need no memory of their own.
    download = lend

    def convert(self, x: Array, data_type: str, source: str | None = None) -> Array:
        return super().convert(x, self._widened(data_type), source)

    def full(self, shape: Sequence[int], value: float, data_type: str) -> Array:
        return super().full(shape, value, self._widened(data_type))
