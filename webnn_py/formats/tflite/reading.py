"""A subgraph of a TFLite flatbuffer, as plain records with checked indices and sizes."""

import math
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from webnn_py.errors import DataError, printable
from webnn_py.files import open_binary
from webnn_py.formats import MAX_MODEL_BYTES
from webnn_py.formats.building import MALFORMED
from webnn_py.formats.tflite.sparse import densified
from webnn_py.graph.data_types import DATA_TYPES, NDArray, from_bytes
from webnn_py.graph.descriptors import Descriptor, Shape

# Tables may share a vector or a string, so without these a small file could unfold to a huge one.
_MAX_LIST = 2**14
_MAX_NAME = 2**14
_MAX_CUSTOM_BYTES = 64
Record = TypeVar("Record")


def _names(enumeration: type) -> dict[int, str]:
    return {code: name for name, code in vars(enumeration).items() if not name.startswith("_")}


_OPERATORS, _TYPES = _names(schema.BuiltinOperator), _names(schema.TensorType)


@dataclass(frozen=True)
class Quantization:
    """One scale and zero point, or one for each place along `axis`."""

    scale: NDArray
    zero_point: NDArray
    axis: int

    def has_units_of(self, other: "Quantization") -> bool:
        is_scaled_alike = np.array_equal(self.scale, other.scale)
        return is_scaled_alike and np.array_equal(self.zero_point, other.zero_point)


UNSCALED = Quantization(np.ones(1, np.float32), np.zeros(1, np.int32), 0)


@dataclass(frozen=True)
class TensorRecord:
    name: str
    type_name: str
    shape: Shape
    free_axes: tuple[int, ...]
    quantization: Quantization | None
    raw: NDArray | None
    # Why it has no equivalent in WebNN.
    refusal: str
    is_variable: bool = False
    # The schema's table, if `raw` holds only some of the elements.
    sparsity: Any = None

    @cached_property
    def array(self) -> NDArray | None:
        if self.raw is None:
            return np.zeros(self.shape, self.type_name) if 0 in self.shape else None
        if self.sparsity:
            count = self.raw.size * 8 // DATA_TYPES[self.type_name].bits
            return densified(
                from_bytes(self.raw, self.type_name, (count,)), self.shape, self.sparsity
            )
        return np.require(from_bytes(self.raw, self.type_name, self.shape), requirements="A")


@dataclass(frozen=True)
class OperatorRecord:
    name: str
    # -1 stands for an absent input.
    inputs: list[int]
    outputs: list[int]
    options: Any
    custom_options: bytes


@contextmanager
def reading(place: str) -> Iterator[None]:
    """Name the place in whatever a corrupt file makes go wrong."""
    try:
        yield
    except DataError as error:
        raise DataError(f"{printable(place)}: {error}") from None
    except (*MALFORMED, struct.error) as error:
        raise DataError(printable(f"{place}: corrupt or cut short ({error})")) from None


def read_content(path: Path) -> bytes:
    with open_binary(path, MAX_MODEL_BYTES) as file:
        if file.read(8)[4:] != b"TFL3":
            raise DataError(f"{path}: not a TFLite model: bytes 4 to 7 are not 'TFL3'")
        file.seek(0)
        return file.read(path.stat().st_size)


def _index(index: int, count: int, kind: str) -> int:
    if not 0 <= index < count:
        raise DataError(f"refers to {kind} {index}, but there are {count}")
    return index


def _vector(vector: Any) -> NDArray:
    """The schema's classes give 0 for an absent vector."""
    return vector if isinstance(vector, np.ndarray) else np.zeros(0, np.int32)


def _text(raw: bytes | None) -> str:
    return (raw or b"")[:_MAX_NAME].decode(errors="replace")


class Subgraph:
    def __init__(self, content: bytes, index: int = 0) -> None:
        self._content = content
        self._names: set[str] = set()
        # Each number of a list takes four bytes of a file that shares none.
        self._numbers_left = len(content) + _MAX_LIST
        with reading("the table of subgraphs"):
            self._model = schema.Model.GetRootAs(content)
            self._graph = self._model.Subgraphs(
                _index(index, self._model.SubgraphsLength(), "subgraph")
            )
            self._counts = self._graph.TensorsLength(), self._graph.OperatorsLength()
        self.tensors = self._each("tensor", self._counts[0], self._tensor)
        self.operators = self._each("operator", self._counts[1], self._operator)
        with reading("the list of inputs"):
            self.inputs = self._tensor_indices(self._graph.InputsAsNumpy())
        with reading("the list of outputs"):
            self.outputs = self._tensor_indices(self._graph.OutputsAsNumpy())
            if not self.outputs and not index:
                raise DataError("is empty")

    def _each(self, kind: str, count: int, read: Callable[[int], Record]) -> list[Record]:
        if 4 * count > len(self._content):
            raise DataError(f"the table of {kind}s: {count} entries cannot fit in the file")
        records = []
        for index in range(count):
            with reading(f"{kind} {index}"):
                records.append(read(index))
        return records

    def _integers(self, vector: Any) -> list[int]:
        numbers = _vector(vector)
        self._numbers_left -= numbers.size
        if numbers.size > _MAX_LIST or self._numbers_left < 0:
            raise DataError(f"a list of {numbers.size} numbers is too long for its place")
        return list(numbers.tolist())

    def _tensor_indices(self, vector: Any, optional: bool = False) -> list[int]:
        return [
            index if optional and index == -1 else _index(index, self._counts[0], "tensor")
            for index in self._integers(vector)
        ]

    def _tensor(self, index: int) -> TensorRecord:
        table = self._graph.Tensors(index)
        name = _text(table.Name())
        while not name or name in self._names:
            name = f"{name}#{index}"
        self._names.add(name)
        with reading(repr(name)):
            shape = tuple(self._integers(table.ShapeAsNumpy()))
            if min(shape, default=0) < 0:
                raise DataError(f"the shape {list(shape[:8])} has a negative size")
            signature = self._integers(table.ShapeSignatureAsNumpy())[: len(shape)]
            free_axes = tuple(axis for axis, size in enumerate(signature) if size == -1)
            type_name = _TYPES.get(table.Type(), f"number {table.Type()}").lower()
            raw, refusal = self._buffer(table.Buffer()), _refusal(table, type_name)
            if raw is not None and not refusal and not table.Sparsity():
                descriptor = Descriptor(type_name, shape)
                if raw.size < descriptor.byte_length or (
                    raw.size > descriptor.byte_length and descriptor.type.bits >= 8
                ):
                    raise DataError(f"{raw.size} bytes do not fit {descriptor}")
            is_integer = not refusal and DATA_TYPES[type_name].is_integer
            quantization = _quantization(table.Quantization(), shape) if is_integer else None
            if table.Sparsity() and raw is None:  # All its elements are zero.
                raw = np.zeros(0, np.uint8)
            fields = name, type_name, shape, free_axes, quantization, raw, refusal
            return TensorRecord(*fields, bool(table.IsVariable()), table.Sparsity())

    def _buffer(self, index: int) -> NDArray | None:
        if index == 0:
            return None
        table = self._model.Buffers(_index(index, self._model.BuffersLength(), "buffer"))
        raw, start, size = _vector(table.DataAsNumpy()), table.Offset(), table.Size()
        if start > 1:
            if start + size > len(self._content):
                raise DataError(f"buffer {index} ends at byte {start + size}, past the file's end")
            raw = np.frombuffer(self._content, np.uint8, size, start)
        return raw if raw.size else None

    def _operator(self, index: int) -> OperatorRecord:
        table, count = self._graph.Operators(index), self._model.OperatorCodesLength()
        code = self._model.OperatorCodes(_index(table.OpcodeIndex(), count, "operator code"))
        number = max(code.BuiltinCode(), code.DeprecatedBuiltinCode())
        name = _OPERATORS.get(number, f"operator number {number}")
        if name == "CUSTOM":
            name = f"CUSTOM {_text(code.CustomCode())}"
        return OperatorRecord(
            name,
            self._tensor_indices(table.InputsAsNumpy(), optional=True),
            self._tensor_indices(table.OutputsAsNumpy()),
            schema.BuiltinOptionsCreator(table.BuiltinOptionsType(), table.BuiltinOptions()),
            _vector(table.CustomOptionsAsNumpy())[:_MAX_CUSTOM_BYTES].tobytes(),
        )


def _refusal(table: Any, type_name: str) -> str:
    if type_name not in DATA_TYPES:
        return f"WebNN has no type {type_name}"
    if hasattr(table, "ExternalBuffer") and table.ExternalBuffer():
        return "webnn_py has not written buffers in other files"
    if table.Quantization() and table.Quantization().DetailsType():
        return "webnn_py has written quantization by tensor and by channel only"
    return ""


def _quantization(table: Any, shape: Shape) -> Quantization | None:
    if table is None or not (scale := _vector(table.ScaleAsNumpy())).any():
        return None
    zero_point = _vector(table.ZeroPointAsNumpy())
    # Older converters give a bias the axis of its weights.
    axis = table.QuantizedDimension() if len(shape) > 1 else 0
    if not np.all((scale >= 0) & (scale < math.inf)):
        raise DataError("a scale is negative or not finite")
    if scale.size > 1 and (axis < 0 or shape[axis : axis + 1] != scale.shape):
        raise DataError(f"{scale.size} scales do not fit axis {axis} of {list(shape)}")
    if zero_point.size not in (0, 1, scale.size):
        raise DataError(f"{zero_point.size} zero points do not fit {scale.size} scales")
    return Quantization(
        scale, np.broadcast_to(zero_point if zero_point.size else 0, scale.shape), axis
    )
