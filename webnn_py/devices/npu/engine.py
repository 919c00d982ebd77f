"""The engine that rounds, overflows and accumulates as a profile says."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from webnn_py.backends.numpy.primitives import NUMPY, NumpyBackend
from webnn_py.devices.npu.arithmetic import Rounding
from webnn_py.graph.data_types import DATA_TYPES
from webnn_py.graph.nodes import Node, Value
from webnn_py.kernels import SHARED_KERNELS
from webnn_py.kernels.base import Kernel, Width
from webnn_py.kernels.primitives import Array, Backend
from webnn_py.runtime.engine import Conversion, Engine, conversion

# The types of value that a profile can tell apart, in the order of an engine's `roundings`.
FLOAT_TYPES = ("float32", "float16", "bfloat16")
_AS_GENERATED = (Rounding("float32", "float32"), Rounding("float16", "float16"))


@cache
def _storing(rule: Rounding, precision: str, carrier: str) -> Conversion:
    """Round floats as the hardware stores them, and hand them on in the carrier type."""
    info = DATA_TYPES[precision]
    dtype = np.float64 if carrier == "float64" else DATA_TYPES[carrier].dtype
    truncates = rule.rounding == "towardZero" and info.bits == 16

    def store(x: Array) -> Array:
        if rule.overflow == "saturate":
            x = np.clip(x.astype(np.result_type(x, np.float32)), -info.largest, info.largest)
        if truncates:
            nearest = np.asarray(x.astype(info.dtype))
            is_beyond = np.abs(nearest.astype(x.dtype)) > np.abs(x)
            x = np.asarray(nearest.view(np.uint16) - is_beyond).view(info.dtype)
        elif x.dtype != np.float16 and precision == "float16":
            x = NUMPY.convert(x, precision)
        x = x.astype(info.dtype, copy=False) if precision != "float16" else x
        x = x.astype(dtype, copy=False)
        return x * (np.abs(x) >= info.smallest_normal) if rule.flush_subnormals else x

    return store


class _NarrowAccumulator(NumpyBackend):
    """Sums that add one term at a time, in order, to a 16-bit total."""

    def __init__(self, data_type: str) -> None:
        super().__init__()
        self.matmul, self._type = self._matmul, DATA_TYPES[data_type]

    def _matmul(self, a: Array, b: Array) -> Array:
        shape = (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
        total = np.zeros(shape, a.dtype)
        for k in range(a.shape[-1]):
            total += a[..., :, k, None] * b[..., None, k, :]
            total = total.astype(self._type.dtype).astype(a.dtype)
        return total

    def cumsum(self, x: Array, axis: int) -> Array:
        return np.add.accumulate(x.astype(self._type.dtype), axis).astype(x.dtype)

    def sum(self, x: Array, axes: Sequence[int]) -> Array:
        shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
        terms = np.moveaxis(x, sorted(axes), range(len(axes))).reshape(-1, math.prod(shape))
        return self.cumsum(terms, 0)[-1].reshape(shape)


_ACCUMULATORS = {name: _NarrowAccumulator(name) for name in ("float16", "bfloat16")}


@dataclass(frozen=True)
class NpuEngine(Engine):
    """Each float that enters or leaves a node passes through the hardware's storage."""

    roundings: tuple[Rounding, ...]
    # The values that pass between fused nodes, as float32.
    fused: frozenset[Value] = frozenset()

    def _rule(self, data_type: str) -> Rounding:
        return self.roundings[FLOAT_TYPES.index(data_type)]

    def precision(self, data_type: str) -> str:
        return self._rule(data_type).narrowest if data_type in FLOAT_TYPES else data_type

    def result_type(self, data_type: str) -> str:
        return self._rule(data_type).results if data_type in FLOAT_TYPES else data_type

    def accumulator(self, node: Node[Any]) -> str | None:
        if not node.op.sums or not node.output.type.is_float:
            return None
        accumulator = self._rule(node.output.data_type).accumulator
        return accumulator if accumulator in _ACCUMULATORS else None

    def primitives(self, node: Node[Any]) -> Backend:
        return _ACCUMULATORS.get(self.accumulator(node) or "", self.backend)

    def widening(self, width: Width, value: Value) -> Conversion | None:
        if not value.descriptor.type.is_float or value in self.fused:
            return super().widening(width, value)
        rule = self._rule(data_type := value.descriptor.data_type)
        return _storing(rule, rule.operands, width.value or _carrier(data_type, rule.operands))

    def storing(self, value: Value) -> Conversion | None:
        if not value.descriptor.type.is_float or value in self.fused:
            return None
        rule = self._rule(data_type := value.descriptor.data_type)
        return _storing(rule, rule.results, data_type)

    def rounding(self, kernel: Kernel, value: Value) -> Conversion | None:
        if value in self.fused:
            return conversion(self.backend, "float32")
        return self.storing(value) or super().rounding(kernel, value)


def _carrier(data_type: str, precision: str) -> str:
    return data_type if precision == data_type else "float32"


def engine_with(roundings: tuple[Rounding, ...], fused: frozenset[Value] = frozenset()) -> Engine:
    generates = not fused and roundings[0] in _AS_GENERATED and roundings[1] == _AS_GENERATED[1]
    return NpuEngine("npu", NUMPY, SHARED_KERNELS, roundings, fused, generates=generates)
