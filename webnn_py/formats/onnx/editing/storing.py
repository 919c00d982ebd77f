"""An edited model's files. Each tensor is stored as the user's file stored it."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, TypeAlias

import numpy as np
import onnx
from google.protobuf.message import EncodeError, Message

from webnn_py.errors import DataError
from webnn_py.files import atomic_write, check_companion, reserve
from webnn_py.formats.onnx.reading import MAX_PROTOBUF_BYTES, messages_in, read_tensor
from webnn_py.formats.onnx.tensors import element_type
from webnn_py.formats.onnx.writer import MIN_EXTERNAL_BYTES, append_external, data_path
from webnn_py.graph.data_types import NDArray

# The bytes of a message, in parts.
_Encoding: TypeAlias = list[bytes | memoryview]
# protobuf's wire type for messages and bytes.
_HAS_LENGTH = 2


@dataclass
class EditedModel:
    # The main graph's initializers lack the data that is in `arrays`.
    model: onnx.ModelProto
    arrays: Mapping[str, NDArray]
    # The user's file, beside which any other external data lies.
    source: Path | None
    # What the user must know of the edits.
    notes: list[str] = field(default_factory=list)

    @property
    def has_external_data(self) -> bool:
        return any(_external_tensors(self.model))

    def files(self, path: Path) -> list[Path]:
        """Those that `write` makes. Raises if one of them may not be replaced."""
        if not self.has_external_data:
            reserve(path)
            return [path]
        data = data_path(path)
        check_companion(data, path, lambda size: [data.name])
        return [path, data]

    def write(self, path: Path) -> None:
        """Neither the model nor its data replaces an older file until both are whole."""
        _, *companions = self.files(path)
        model = copy.deepcopy(self.model)
        with atomic_write(path) as file, ExitStack() as stack:
            for data in companions:
                self._write_external(model, stack.enter_context(atomic_write(data)), data.name)
            file.writelines(self._encoded(model, path))
            file.flush()

    def _encoded(self, model: onnx.ModelProto, path: Path) -> _Encoding:
        """It uses the model up. Serializing that whole would copy the weights four times."""
        with suppress(EncodeError):
            tensors = list(map(self._encoded_tensor, model.graph.initializer))
            parts = _with_field(model, "graph", [_with_field(model.graph, "initializer", tensors)])
            if sum(map(len, parts)) < MAX_PROTOBUF_BYTES:
                return parts
        raise DataError(f"{path}: over 2 GiB; save the original with external data")

    def _encoded_tensor(self, proto: onnx.TensorProto) -> _Encoding:
        if proto.name in self.arrays and not _is_external(proto):
            x = self.arrays[proto.name]
            if proto.HasField("raw_data"):
                return _with_field(proto, "raw_data", [[_raw(x)]])
            name = onnx.helper.tensor_dtype_to_field(proto.data_type)
            listed = onnx.helper.make_tensor("", proto.data_type, x.shape, x.reshape(-1))
            getattr(proto, name).extend(getattr(listed, name))
        return [proto.SerializeToString()]

    def _write_external(self, model: onnx.ModelProto, file: BinaryIO, location: str) -> None:
        held = {id(proto): proto for proto in model.graph.initializer if proto.name in self.arrays}
        for proto in _external_tensors(model):
            x = self.arrays[proto.name] if id(proto) in held else read_tensor(proto, self.source)
            del proto.external_data[:]
            append_external(proto, _raw(x), file, location)


def empty_tensor(
    name: str, x: NDArray, like: onnx.TensorProto | None, may_be_external: bool
) -> onnx.TensorProto:
    """An initializer for the array, stored `like` one that the file had for it."""
    if like is not None:
        proto = copy.deepcopy(like)
    else:
        proto = onnx.TensorProto(dims=x.shape, data_type=element_type(x.dtype.name))
        if may_be_external and x.nbytes >= MIN_EXTERNAL_BYTES:
            proto.data_location = onnx.TensorProto.EXTERNAL
        else:
            proto.raw_data = b""
    proto.name = name
    return proto


def _with_field(message: Message, name: str, items: Sequence[_Encoding]) -> _Encoding:
    """As protobuf would encode the message, were these in that field. It uses the message up."""
    number = message.DESCRIPTOR.fields_by_name[name].number
    earlier = {one.name: x for one, x in message.ListFields() if one.number < number}
    parts: _Encoding = [type(message)(**earlier).SerializeToString()]
    for item in items:
        parts += _varint(number << 3 | _HAS_LENGTH) + _varint(sum(map(len, item))), *item
    for done in (*earlier, name):
        message.ClearField(done)
    return [*parts, message.SerializeToString()]


def _varint(number: int) -> bytes:
    *low, high = (number >> shift & 0x7F for shift in range(0, number.bit_length() or 1, 7))
    return bytes([*(part | 0x80 for part in low), high])


def _is_external(proto: onnx.TensorProto) -> bool:
    return bool(proto.data_location == onnx.TensorProto.EXTERNAL)


def _external_tensors(model: onnx.ModelProto) -> Iterator[onnx.TensorProto]:
    return (m for m in messages_in(model) if isinstance(m, onnx.TensorProto) and _is_external(m))


def _raw(x: NDArray) -> memoryview:
    if x.dtype.isbuiltin != 1:  # A type of ml_dtypes, which may have to be packed.
        return memoryview(onnx.numpy_helper.from_array(x).raw_data)
    return np.ascontiguousarray(x, x.dtype.newbyteorder("<")).reshape(-1).view(np.uint8).data
