"""How TFLite's types and quantized values are carried in a WebNN graph."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Unsupported
from webnn_py.errors import DataError
from webnn_py.formats.building import ModelBuilder
from webnn_py.formats.target import Target
from webnn_py.formats.tflite.reading import Quantization, TensorRecord
from webnn_py.graph.data_types import DATA_TYPES, NDArray
from webnn_py.graph.nodes import InFile

# A tensor's stored values: an array if they are known while loading.
Stored = MLOperand | NDArray

_CARRIERS = {"int16": "int32", "uint16": "int32", "int2": "int8", "uint2": "uint8"}


@dataclass(frozen=True)
class TfliteTensor:
    record: TensorRecord
    stored: Stored
    # The model's inputs that the values depend on.
    sources: frozenset[str] = frozenset()


class TfliteBuilder(ModelBuilder):
    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self.has_fixed_point = self.extended and target.int64
        self._constants: dict[tuple[str, str], MLOperand] = {}
        self.convention: Literal["tflite", "webnn"] = "tflite" if self.extended else "webnn"

    def carrier(self, type_name: str) -> str:
        carrier = super().carrier(type_name)
        return carrier if self.extended else _CARRIERS.get(carrier, carrier)

    def operand(self, tensor: TfliteTensor) -> MLOperand:
        stored, record = tensor.stored, tensor.record
        if isinstance(stored, MLOperand):
            return stored
        if (key := (record.name, record.type_name)) not in self._constants:
            carried = stored.astype(DATA_TYPES[self.carrier(record.type_name)].dtype, copy=False)
            if record.type_name == "int64" and not np.array_equal(carried, stored):
                raise Unsupported(
                    "an int64 constant does not fit int32, and the target lacks int64"
                )
            self._constants[key] = self.stand_for(self.constant(carried), InFile((), record.name))
        return self._constants[key]

    def dequantized(self, x: MLOperand, quantization: Quantization) -> MLOperand:
        return self.dequantize_linear(x, *self._parameters(quantization, x, x.data_type))

    def quantized(self, x: MLOperand, quantization: Quantization, type_name: str) -> MLOperand:
        carrier, info = self.carrier(type_name), DATA_TYPES[type_name]
        parameters = self._parameters(quantization, x, carrier)
        x = self.converted(x, "float32")
        y = self.quantize_linear(x, *parameters, convention=self.convention)
        return y if carrier == type_name else self.clamp(y, min_value=info.min, max_value=info.max)

    def _parameters(
        self, quantization: Quantization, x: MLOperand, data_type: str
    ) -> tuple[MLOperand, MLOperand]:
        scale, info = quantization.scale, DATA_TYPES[data_type]
        zero_point = quantization.zero_point
        if zero_point.min() < info.min or zero_point.max() > info.max:
            raise DataError(f"a zero point does not fit {data_type}")
        shape = [scale.size if axis == quantization.axis else 1 for axis in range(len(x.shape))]
        return (
            self.constant(scale.astype(np.float32).reshape(shape)),
            self.constant(zero_point.astype(info.dtype).reshape(shape)),
        )

    def bounded(self, x: MLOperand, low: float, high: float) -> MLOperand:
        """An activation that only sets bounds."""
        if high < math.inf:
            return self.clamp(x, min_value=low, max_value=high)
        return self.relu(x) if low == 0 else x

    def cast_to(self, x: MLOperand, type_name: str) -> MLOperand:
        """TFLite's CAST: floats saturate and integers wrap, also within a wider carrier."""
        source, target = DATA_TYPES[x.data_type], DATA_TYPES[type_name]
        carrier = self.carrier(type_name)
        if type_name == "bool":
            if self.extended:
                return self.cast(self.cast(x, "bool"), carrier)
            return self.not_equal(x, self.scalar(0, x))
        y = self.cast(x, carrier, convention=self.convention)
        if DATA_TYPES[carrier].bits <= target.bits:
            return y
        if source.is_float:
            return self.clamp(y, min_value=target.min, max_value=target.max)
        period, low = self.scalar(2**target.bits, y), self.scalar(target.min, y)
        return self.add(self.floor_mod(self.sub(y, low), period), low)
