"""ONNX files and the tensors in and beside them."""

import math
import os
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from webnn_py.errors import DataError
from webnn_py.graph.data_types import NDArray


def read_model(path: Path) -> onnx.ModelProto:
    """The model, without its external data."""
    try:
        model = onnx.load(path, "protobuf", load_external_data=False)
    except DecodeError:
        raise DataError(
            f"{path}: not a model, or an ONNX file that is truncated or corrupt"
        ) from None
    if not model.graph.output or not model.opset_import:
        raise DataError(f"{path}: holds no whole ONNX model; it may be empty or truncated")
    return model


def read_tensor(proto: onnx.TensorProto, path: Path | None) -> NDArray:
    """A tensor of the model at `path`, which is None for one held in memory."""
    try:
        if min(proto.dims, default=0) < 0:
            raise ValueError(f"its shape is {list(proto.dims)}")
        if proto.data_location != onnx.TensorProto.EXTERNAL:
            return onnx.numpy_helper.to_array(proto)
        raw = _external_bytes(proto, path)
        dtype = onnx.helper.tensor_dtype_to_np_dtype(proto.data_type)
        if len(raw) == math.prod(proto.dims) * dtype.itemsize:
            return np.frombuffer(raw, dtype).reshape(proto.dims)
        packed = onnx.TensorProto(data_type=proto.data_type, dims=proto.dims, raw_data=raw)
        return onnx.numpy_helper.to_array(packed)
    except (ValueError, TypeError, LookupError, OverflowError, OSError) as error:
        raise DataError(
            f"{path or 'model'}: tensor {proto.name!r} cannot be read: {error}"
        ) from None


def _external_bytes(proto: onnx.TensorProto, path: Path | None) -> bytes:
    if path is None:
        raise ValueError("its data is external, and the model was not loaded from a file")
    entries = {entry.key: entry.value for entry in proto.external_data}
    location = entries.get("location", "")
    file = Path(os.path.realpath(path.parent / location))
    # A download cache links both the model and its data into one folder of blobs.
    folders = Path(os.path.realpath(path.parent)), Path(os.path.realpath(path)).parent
    is_beside = not os.path.isabs(location) and not os.path.normpath(location).startswith("..")
    if not is_beside or not (file.is_relative_to(folders[0]) or file.parent == folders[1]):
        raise ValueError(f"its external data {location!r} lies outside the model's folder")
    if not file.is_file():
        raise ValueError(f"its external data {location!r} is missing")
    size, offset = file.stat().st_size, int(entries.get("offset", 0))
    length = int(entries.get("length", size - offset))
    if min(offset, length) < 0 or offset + length > size:
        raise ValueError(
            f"it lies at bytes {offset} to {offset + length} of {location!r}, which has {size}; "
            "that file may be truncated or a Git LFS pointer"
        )
    with file.open("rb") as stream:
        stream.seek(offset)
        return stream.read(length)
