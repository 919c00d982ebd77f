"""The tensors of an ONNX model: those known while importing, and those that become operands."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Unsupported
from webnn_py.decompositions.narrowing import as_fed
from webnn_py.formats.building import ModelBuilder
from webnn_py.formats.target import Target
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import InFile, Value
from webnn_py.operators.base import Operator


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
    # What handlers have made of an initializer's array, for all graphs of the model.
    derived: dict[object, NDArray] = field(default_factory=dict)
    in_file: InFile | None = None
    # Whether a known tensor may be another at other sizes, or with other inputs baked in.
    varies: bool = False

    @staticmethod
    def of(array: NDArray, in_file: InFile | None = None) -> "OnnxTensor":
        array = np.asarray(array)
        return OnnxTensor(array.dtype.name, array.shape, array, in_file=in_file)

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


def element_type(name: str) -> int:
    return int(onnx.helper.np_dtype_to_tensor_dtype(np.dtype(name)))


class OnnxBuilder(ModelBuilder):
    def __init__(self, target: Target, path: Path | None) -> None:
        super().__init__(target)
        self.path = path
        # The uint8 values that are known to hold only 0 and 1.
        self.truths: set[Value] = set()
        # The inputs of one truth value or integer that can be baked in, to spare an If a branch.
        self.switches: set[str] = set()
        # How many branches that may not be taken the node in hand lies in.
        self.open_branches = 0
        self.unrolled_nodes = 0

    def _many(self, op: Operator, label: str, *operands: MLOperand | None) -> list[MLOperand]:
        results = super()._many(op, label, *operands)
        if op.moves and results[0].data_type == "uint8" and getattr(op, "value", 0) <= 1:
            moved = (self.value(x) for x in operands if x and x.data_type == "uint8")
            if all(map(self._is_truth, moved)):
                self.truths.update(map(self.value, results))
        return results

    def _is_truth(self, value: Value) -> bool:
        return value in self.truths if value.data is None else value.data.max(initial=0) <= 1

    def operand(self, tensor: OnnxTensor) -> MLOperand:
        if tensor.operand is None:
            data_type, array = self.carrier(tensor.type_name), tensor.array
            assert array is not None
            if tensor.type_name != data_type:
                array = as_fed("a constant", array, data_type)
            tensor.operand = self.stand_for(self.constant(array), tensor.in_file)
        if tensor.type_name == "bool":
            self.truths.add(self.value(tensor.operand))
        return tensor.operand

    def name(self, tensor: OnnxTensor, in_file: InFile) -> None:
        """Like `stand_for`, also for a tensor that has no operand yet."""
        if tensor.operand:
            self.stand_for(tensor.operand, in_file)
        elif not tensor.in_file or len(in_file.path) < len(tensor.in_file.path):
            tensor.in_file = in_file
