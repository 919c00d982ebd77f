"""ONNX files and the tensors in and beside them."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import DecodeError, Message

from webnn_py.errors import DataError
from webnn_py.files import note_reading, open_binary
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.descriptors import MAX_TENSOR_BYTES

MAX_PROTOBUF_BYTES = 2 * 2**30
_HOLD_TEXT = (FieldDescriptor.TYPE_STRING, FieldDescriptor.TYPE_MESSAGE)


def read_model(source: Path | bytes | onnx.ModelProto, name: str) -> onnx.ModelProto:
    """A private copy of the model, without its external data."""
    model = onnx.ModelProto()
    try:
        if isinstance(source, Path):
            with open_binary(source, MAX_PROTOBUF_BYTES) as file:
                model.ParseFromString(file.read())
        elif isinstance(source, bytes):
            model.ParseFromString(source)
        else:
            model.CopyFrom(source)
    except DecodeError:
        raise DataError(
            f"{name}: not a model, or an ONNX file that is truncated or corrupt"
        ) from None
    if not model.graph.output or not model.opset_import:
        raise DataError(f"{name}: holds no whole ONNX model; it may be empty or truncated")
    tensors = []
    for message in messages_in(model):
        _decode_names(message)
        tensors += [message] if isinstance(message, onnx.TensorProto) else []
    if isinstance(source, Path):  # Even the data of a branch that is not taken is the model's.
        entries = (entry for tensor in tensors for entry in tensor.external_data)
        for location in {entry.value for entry in entries if entry.key == "location"}:
            with suppress(ValueError):  # Reading it reports the cause.
                note_reading(_beside(source, location), "the model's weights")
    return model


def without_weights(
    model: onnx.ModelProto, path: Path | None
) -> tuple[onnx.ModelProto, dict[str, NDArray]]:
    """Takes the data out of the initializers, which still show how it was stored. A damaged one
    stays whole, and is an error only if it is read."""
    arrays = {}
    for proto in model.graph.initializer:
        with suppress(DataError):
            arrays[proto.name] = read_tensor(proto, path)
            if proto.HasField("raw_data"):
                proto.raw_data = b""
            else:
                proto.ClearField(onnx.helper.tensor_dtype_to_field(proto.data_type))
    rest = onnx.ModelProto()
    rest.CopyFrom(model)  # protobuf frees no part of a message before the whole.
    return rest, arrays


def _text_fields(message: Message) -> list[tuple[str, Any]]:
    """Those that hold text or more messages."""
    if isinstance(message, onnx.TensorProto):  # Listing its fields would copy the weights.
        return [("name", message.name), ("external_data", message.external_data)]
    return [(f.name, x) for f, x in message.ListFields() if f.type in _HOLD_TEXT]


def messages_in(message: Message) -> Iterator[Message]:
    yield message
    for _, value in _text_fields(message):
        for item in [value] if isinstance(value, Message | str | bytes) else value:
            if isinstance(item, Message):
                yield from messages_in(item)


def _decode_names(message: Message) -> None:
    """protobuf gives bytes for a string that is not UTF-8, such as one in an older code page."""
    for name, value in _text_fields(message):
        if isinstance(value, bytes):
            setattr(message, name, value.decode(errors="backslashreplace"))
        elif not isinstance(value, Message | str):
            for index, item in enumerate(value):
                if isinstance(item, bytes):
                    value[index] = item.decode(errors="backslashreplace")


def dense_length(dims: Sequence[int], dtype: np.dtype[Any]) -> int:
    """The bytes of an array with that shape. Raises ValueError if no graph could hold it."""
    length = math.prod(dims) * dtype.itemsize
    # int64 may yet be narrowed to int32, and a 4-bit element takes a byte here.
    if min(dims, default=0) < 0 or length > 2 * MAX_TENSOR_BYTES:
        raise ValueError(f"its shape {list(dims[:9])} is negative or over the limit of 4 GiB")
    return length


def read_tensor(proto: onnx.TensorProto, path: Path | None) -> NDArray:
    """A tensor of the model at `path`, which is None for one held in memory."""
    try:
        if proto.data_type not in onnx.helper.get_all_tensor_dtypes():
            raise ValueError(f"{proto.data_type} is not one of ONNX's data types")
        dtype = onnx.helper.tensor_dtype_to_np_dtype(proto.data_type)
        length = dense_length(proto.dims, dtype)
        if proto.data_location != onnx.TensorProto.EXTERNAL:
            return onnx.numpy_helper.to_array(proto)
        raw = _external_bytes(proto, path, length)
        if len(raw) == length:
            return np.frombuffer(raw, dtype).reshape(proto.dims)
        packed = onnx.TensorProto(data_type=proto.data_type, dims=proto.dims, raw_data=raw)
        return onnx.numpy_helper.to_array(packed)
    except (ValueError, TypeError, LookupError, OverflowError, OSError) as error:
        raise DataError(
            f"{path or 'model'}: tensor {proto.name!r} cannot be read: {error}"
        ) from None


def _external_bytes(proto: onnx.TensorProto, path: Path | None, most: int) -> bytes:
    if path is None:
        raise ValueError("its data is external, and the model was not loaded from a file")
    entries = {entry.key: entry.value for entry in proto.external_data}
    location = entries.get("location", "")
    file = _beside(path, location)
    size, offset = file.stat().st_size, int(entries.get("offset", 0))
    length = int(entries.get("length", size - offset))
    if min(offset, length) < 0 or offset + length > size:
        raise ValueError(
            f"it lies at bytes {offset} to {offset + length} of {location!r}, which has {size}; "
            "that file may be truncated or a Git LFS pointer"
        )
    if length > most:
        raise ValueError(f"it needs {most} bytes, but takes {length} of {location!r}")
    with file.open("rb") as stream:
        stream.seek(offset)
        return stream.read(length)


def _beside(path: Path, location: str) -> Path:
    # Following the links of any other name could already reach another computer.
    is_beside = not Path(location).anchor and not os.path.normpath(location).startswith("..")
    file = Path(os.path.realpath(path.parent / location)) if is_beside else path
    # A download cache links both the model and its data into one folder of blobs.
    folders = Path(os.path.realpath(path.parent)), Path(os.path.realpath(path)).parent
    if not is_beside or not (file.is_relative_to(folders[0]) or file.parent == folders[1]):
        raise ValueError(f"its external data {location!r} lies outside the model's folder")
    if not file.is_file():
        raise ValueError(f"its external data {location!r} is missing")
    return file


def external_file(path: Path, location: str) -> Path:
    try:
        return _beside(path, location)
    except ValueError as error:
        raise DataError(f"{path}: {error}") from None
