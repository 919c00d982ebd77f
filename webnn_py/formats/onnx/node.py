"""One ONNX node, as its handler sees it."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import onnx

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Unsupported, from_end
from webnn_py.formats.building import Handlers
from webnn_py.formats.onnx.reading import read_tensor
from webnn_py.formats.onnx.tensors import OnnxBuilder, OnnxTensor
from webnn_py.graph.data_types import NDArray, from_bytes

# An array is a result known while importing. None is an output that nothing reads.
OnnxResult: TypeAlias = MLOperand | NDArray | None
# By operator name, with its domain in front unless that is ONNX's own.
HANDLERS: "Handlers[OnnxNode, OnnxResult | Sequence[OnnxResult]]" = Handlers()
handles = HANDLERS.add
_REQUIRED: Any = object()


class NeedsConstant(Unsupported):
    """WebNN takes at build time what this node takes as the given tensor."""

    def __init__(self, what: str, tensor: OnnxTensor) -> None:
        super().__init__(f"{what} must be known at build time, but depends on the data")
        self.tensor = tensor


class OnnxNode:
    """Notes what the handler reads: a node with an input or attribute left unread is refused."""

    def __init__(
        self,
        op_type: str,
        opset: int,
        inputs: Sequence[OnnxTensor | None],
        attributes: Mapping[str, onnx.AttributeProto],
        wanted: Sequence[bool],
        builder: OnnxBuilder,
    ) -> None:
        self.op_type, self.opset = op_type, opset
        self.builder = builder
        self.input_count, self.output_count = len(inputs), len(wanted)
        self._inputs, self._attributes, self._wanted = inputs, attributes, wanted
        self._unread: set[str | int] = {*attributes, *(i for i, x in enumerate(inputs) if x)}

    def has(self, index: int) -> bool:
        return index < len(self._inputs) and self._inputs[index] is not None

    def wants(self, output: int) -> bool:
        """Whether anything reads that output."""
        return output < len(self._wanted) and self._wanted[output]

    def _tensor(self, index: int) -> OnnxTensor:
        tensor = self._inputs[index] if index < len(self._inputs) else None
        if tensor is None:
            raise Unsupported(f"its input {index} is missing")
        self._unread.discard(index)
        return tensor

    def shape(self, index: int) -> tuple[int, ...]:
        return self._tensor(index).shape

    def onnx_type(self, index: int) -> str:
        """The input's type by numpy's name, in which bool is not yet uint8."""
        return self._tensor(index).type_name

    def input(self, index: int) -> MLOperand:
        return self.builder.operand(self._tensor(index))

    def optional(self, index: int) -> MLOperand | None:
        return self.input(index) if self.has(index) else None

    def inputs(self) -> list[MLOperand]:
        return [self.input(index) for index in range(self.input_count)]

    def origin(self, index: int, op_type: str) -> "OnnxNode | None":
        """The node that gave the input, if it is of that type."""
        origin: OnnxNode | None = self._tensor(index).origin
        return origin if origin and origin.op_type == op_type else None

    def before_cast(self, index: int, type_name: str) -> MLOperand:
        """The input, or what a Cast made it from if that has this type."""
        cast = self.origin(index, "Cast")
        return cast.input(0) if cast and cast.onnx_type(0) == type_name else self.input(index)

    def known(self, index: int) -> NDArray | None:
        """The input's values, if they do not depend on the data. Empty tensors are always known."""
        return self._tensor(index).array

    def constant(self, index: int) -> NDArray:
        """The values of an input that WebNN needs at build time."""
        array = self.known(index)
        if array is None:
            raise NeedsConstant(f"its input {index}", self._tensor(index))
        return array

    def unpacked(self, index: int, bits: int) -> NDArray:
        """Bytes as the values that they hold along the last axis, the first in the low bits."""
        packed, made = self.constant(index), self._tensor(index).derived
        if packed.dtype != np.uint8:
            raise Unsupported(f"packed values must be uint8, not {packed.dtype}")
        if bits not in made:
            shape = (*packed.shape[:-1], packed.shape[-1] * 8 // bits)
            made[bits] = from_bytes(packed, f"uint{bits}", shape)
        return made[bits]

    def integers(self, index: int, attribute: str = "") -> list[int] | None:
        """A list that is an input in later opsets and an attribute in earlier ones."""
        if self.has(index):
            return [int(item) for item in self.constant(index).reshape(-1)]
        values = self.attribute(attribute, None)
        return None if values is None else list(values)

    def operand(self, array: NDArray) -> MLOperand:
        """A constant, with bool and int64 treated as in the rest of the model."""
        return self.builder.operand(OnnxTensor.of(array))

    def attribute(self, name: str, default: Any = _REQUIRED) -> Any:
        """Strings come decoded, and tensors as arrays."""
        self._unread.discard(name)
        if name not in self._attributes:
            if default is _REQUIRED:
                raise Unsupported(f"its attribute {name} is missing")
            return default
        return self._python_value(onnx.helper.get_attribute_value(self._attributes[name]))

    def axis(self, default: int) -> int:
        """The attribute `axis`, as one of input 0 that counts from the start."""
        return from_end(self.attribute("axis", default), len(self.shape(0)))

    def stated(self, *names: str) -> dict[str, Any]:
        """Those of the attributes that the node has."""
        return {name: self.attribute(name) for name in names if name in self._attributes}

    def _python_value(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._python_value(item) for item in value]
        if isinstance(value, onnx.TensorProto):
            return read_tensor(value, self.builder.path)
        return value.decode() if isinstance(value, bytes) else value

    def only(self, name: str, *allowed: Any) -> Any:
        """An attribute that must have one of these values, the first of which is its default."""
        value = self.attribute(name, allowed[0])
        if value not in allowed:
            raise Unsupported(f"webnn_py has not written the attribute {name}={value!r}")
        return value

    def ignore(self, *parts: str | int) -> None:
        """Attributes, by name, and inputs, by index, that cannot change the result."""
        self._unread.difference_update(parts)

    def check_all_read(self) -> None:
        if self._unread:
            parts = (f"{'input' if isinstance(p, int) else 'attribute'} {p}" for p in self._unread)
            raise Unsupported(f"webnn_py has not written its {', '.join(sorted(parts))}")
