"""How an emulated NPU rounds, overflows and accumulates."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from webnn_py.backends.numpy.primitives import NUMPY, NumpyBackend
from webnn_py.graph.data_types import DATA_TYPES
from webnn_py.graph.nodes import Node, Value
from webnn_py.kernels.base import Kernel, Width
from webnn_py.kernels.primitives import Array, Backend
from webnn_py.runtime.engine import Conversion, Engine


@dataclass(frozen=True)
class Arithmetic:
    float32_as_float16: bool = False
    accumulator: str = "float32"
    overflow: str = "infinity"
    flush_subnormals: bool = False

    def precision(self, data_type: str) -> str:
        return "float16" if self.float32_as_float16 and data_type == "float32" else data_type


@cache
def _storing(arithmetic: Arithmetic, precision: str, carrier: str) -> Conversion:
    """Round floats as the hardware stores them, and hand them on in the carrier type."""
    info = DATA_TYPES[precision]
    dtype = np.float64 if carrier == "float64" else DATA_TYPES[carrier].dtype

    def store(x: Array) -> Array:
        if arithmetic.overflow == "saturate":
            x = np.clip(x, -info.largest, info.largest)
        is_quick = x.dtype != np.float16 and precision == "float16"
        x = NUMPY.convert(x, precision) if is_quick else x.astype(info.dtype, copy=False)
        if arithmetic.flush_subnormals:
            x = x * (np.abs(x) >= info.smallest_normal)
        return x.astype(dtype, copy=False)

    return store


class _HalfAccumulator(NumpyBackend):
    """Sums that add one term at a time, in order, to a float16 total."""

    def __init__(self) -> None:
        super().__init__()
        self.matmul = self._matmul

    def _matmul(self, a: Array, b: Array) -> Array:
        shape = (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
        total = np.zeros(shape, np.float16)
        for k in range(a.shape[-1]):
            total = (total + a[..., :, k, None] * b[..., None, k, :]).astype(np.float16)
        return total.astype(a.dtype)

    def cumsum(self, x: Array, axis: int) -> Array:
        return np.add.accumulate(x.astype(np.float16), axis).astype(x.dtype)

    def sum(self, x: Array, axes: Sequence[int]) -> Array:
        shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
        terms = np.moveaxis(x, sorted(axes), range(len(axes))).reshape(-1, math.prod(shape))
        return self.cumsum(terms, 0)[-1].reshape(shape)


_HALF_ACCUMULATOR = _HalfAccumulator()


@dataclass(frozen=True)
class NpuEngine(Engine):
    """Each float that enters or leaves a node passes through the hardware's storage."""

    arithmetic: Arithmetic

    def precision(self, data_type: str) -> str:
        return self.arithmetic.precision(data_type)

    def accumulator(self, node: Node[Any]) -> str | None:
        precisions = {self.arithmetic.accumulator, self.precision(node.output.data_type)}
        return "float16" if node.op.sums and precisions == {"float16"} else None

    def primitives(self, node: Node[Any]) -> Backend:
        return _HALF_ACCUMULATOR if self.accumulator(node) else self.backend

    def widening(self, width: Width, value: Value) -> Conversion | None:
        data_type = value.descriptor.data_type
        if not value.descriptor.type.is_float:
            return None
        return _storing(self.arithmetic, self.precision(data_type), width.value or data_type)

    def rounding(self, kernel: Kernel, value: Value) -> Conversion | None:
        return self.widening(Width.STORED, value) or super().rounding(kernel, value)
