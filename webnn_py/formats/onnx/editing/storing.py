"""An edited model's files. Each tensor is stored as the user's file stored it."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import onnx
from google.protobuf.message import EncodeError

from webnn_py.errors import DataError
from webnn_py.files import atomic_write, check_companion, reserve
from webnn_py.formats.onnx.reading import MAX_PROTOBUF_BYTES, messages_in, read_tensor
from webnn_py.formats.onnx.tensors import element_type
from webnn_py.formats.onnx.writer import MIN_EXTERNAL_BYTES, append_external, data_path
from webnn_py.graph.data_types import NDArray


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
            for proto in model.graph.initializer:
                if proto.name in self.arrays and not _is_external(proto):
                    _fill(proto, self.arrays[proto.name])
            file.write(_serialized(model, path))
            file.flush()

    def _write_external(self, model: onnx.ModelProto, file: BinaryIO, location: str) -> None:
        held = {id(proto): proto for proto in model.graph.initializer if proto.name in self.arrays}
        for proto in _external_tensors(model):
            x = self.arrays[proto.name] if id(proto) in held else read_tensor(proto, self.source)
            del proto.external_data[:]
            append_external(proto, memoryview(_raw(x)), file, location)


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


def _serialized(model: onnx.ModelProto, path: Path) -> bytes:
    """Asking for its size first would serialize it twice."""
    with suppress(EncodeError):
        if len(content := model.SerializeToString()) < MAX_PROTOBUF_BYTES:
            return bytes(content)
    raise DataError(f"{path}: over 2 GiB; save the original with external data")


def _is_external(proto: onnx.TensorProto) -> bool:
    return bool(proto.data_location == onnx.TensorProto.EXTERNAL)


def _external_tensors(model: onnx.ModelProto) -> Iterator[onnx.TensorProto]:
    return (m for m in messages_in(model) if isinstance(m, onnx.TensorProto) and _is_external(m))


def _raw(x: NDArray) -> bytes:
    return bytes(onnx.numpy_helper.from_array(x).raw_data)


def _fill(proto: onnx.TensorProto, x: NDArray) -> None:
    if proto.HasField("raw_data"):
        proto.raw_data = _raw(x)
    else:
        name = onnx.helper.tensor_dtype_to_field(proto.data_type)
        listed = onnx.helper.make_tensor("", proto.data_type, x.shape, x.reshape(-1))
        getattr(proto, name).extend(getattr(listed, name))
