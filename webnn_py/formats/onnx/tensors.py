"""The tensors of an ONNX model: those known while importing, and those that become operands."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from webnn_py.builder import MLOperand
from webnn_py.formats.building import LabellingBuilder, Unsupported, as_fed
from webnn_py.formats.onnx.reading import read_tensor
from webnn_py.graph.data_types import DATA_TYPES, NDArray


@dataclass(eq=False)
class OnnxTensor:
    """`type_name` is numpy's name for the ONNX type. A known tensor gets its operand on demand."""

    type_name: str
    shape: tuple[int, ...]
    array: NDArray | None = None
    operand: MLOperand | None = None
    # The model's inputs that the values depend on.
    sources: frozenset[str] = frozenset()
    # The node that gave it, for the few operators that a later handler looks back at.
    origin: Any = None

    @staticmethod
    def of(array: NDArray) -> "OnnxTensor":
        array = np.asarray(array)
        return OnnxTensor(array.dtype.name, array.shape, array)

    def type_proto(self) -> onnx.TypeProto:
        dtype = np.dtype(self.type_name) if self.array is None else self.array.dtype
        element = onnx.helper.np_dtype_to_tensor_dtype(dtype)
        return onnx.helper.make_tensor_type_proto(element, self.shape)


def type_name(element_type: int) -> str:
    """numpy's name for one of ONNX's element types."""
    try:
        return str(onnx.helper.tensor_dtype_to_np_dtype(element_type).name)
    except KeyError:
        raise Unsupported(f"{element_type} is not one of ONNX's data types") from None


class OnnxTensors:
    """Turns ONNX's tensors and types into WebNN's."""

    def __init__(self, builder: LabellingBuilder, path: Path | None, has_int64: bool) -> None:
        self.builder = builder
        self._path = path
        self._substitutes = {"bool": "uint8"} | ({} if has_int64 else {"int64": "int32"})

    def read(self, proto: onnx.TensorProto) -> NDArray:
        return read_tensor(proto, self._path)

    def webnn_type(self, name: str) -> str:
        data_type = self._substitutes.get(name, name)
        if data_type not in DATA_TYPES:
            raise Unsupported(f"WebNN has no data type {'string' if name == 'object' else name}")
        return data_type

    def operand(self, tensor: OnnxTensor) -> MLOperand:
        if tensor.operand is None:
            data_type, array = self.webnn_type(tensor.type_name), tensor.array
            assert array is not None
            if tensor.type_name != data_type:
                array = as_fed("a constant", array, data_type)
            tensor.operand = self.builder.constant(array)
        return tensor.operand
