"""numpy's primitives with 16-bit floats held in float64, so that nothing rounds to them."""

from collections.abc import Sequence

import numpy as np

from webnn_py.backends.numpy.primitives import NumpyBackend
from webnn_py.graph.data_types import NDArray
from webnn_py.kernels.primitives import Array

_HALVES = ("float16", "bfloat16")


def _widened(data_type: str) -> str:
    return "float64" if data_type in _HALVES else data_type


class WideBackend(NumpyBackend):
    def upload(self, array: NDArray, data_type: str) -> Array:
        return super().upload(array, _widened(data_type))

    def download(self, x: Array, data_type: str) -> NDArray:
        return np.array(x, np.float64) if data_type in _HALVES else super().download(x, data_type)

    def convert(self, x: Array, data_type: str, source: str | None = None) -> Array:
        return super().convert(x, _widened(data_type), source)

    def full(self, shape: Sequence[int], value: float, data_type: str) -> Array:
        return super().full(shape, value, _widened(data_type))
