"""An ONNX backend, so that ONNX's own test suite and tools can run on webnn_py."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from webnn_py.api import MLContext, ml
from webnn_py.errors import NotSupportedError, ValidationError
from webnn_py.extras import require
from webnn_py.graph.data_types import NDArray

require("onnx", "onnx")

import onnx.backend.base  # noqa: E402

from webnn_py.api.baking import Baker  # noqa: E402
from webnn_py.formats.onnx.tensors import type_name  # noqa: E402

__all__ = ["prepare", "run_model", "supports_device"]


class _PreparedModel(onnx.backend.base.BackendRep):
    """Builds at the call, when shapes and build-time inputs are known."""

    def __init__(self, model: onnx.ModelProto, context: MLContext) -> None:
        self._model, self._context = model, context
        self._baker = Baker(model, context, "the model")
        self._inputs = {x.name: x for x in model.graph.input if x.name in self._baker.file.inputs}

    def run(self, inputs: Any, **options: Any) -> tuple[Any, ...]:
        results = self._context.compute(*self._baker.build(self._named(inputs)))
        outputs = self._model.graph.output
        named = onnx.backend.base.namedtupledict("Outputs", [info.name for info in outputs])
        return named(*(_as_declared(results[info.name], info) for info in outputs))

    def _named(self, inputs: Any) -> dict[str, NDArray]:
        if not isinstance(inputs, Mapping):
            given = inputs if isinstance(inputs, Sequence) else [inputs]
            if len(given) != len(self._inputs):
                raise ValidationError(
                    f"the model takes {list(self._inputs)}, not {len(given)} inputs"
                )
            inputs = dict(zip(self._inputs, given, strict=True))
        if inputs.keys() != self._inputs.keys():
            raise ValidationError(f"the model takes {list(self._inputs)}, not {list(inputs)}")
        arrays = {}
        for name, info in self._inputs.items():
            if not info.type.HasField("tensor_type"):
                raise NotSupportedError(f"input {name!r} is no tensor; WebNN has tensors only")
            given = inputs[name]
            is_proto = isinstance(given, onnx.TensorProto)
            arrays[name] = onnx.numpy_helper.to_array(given) if is_proto else np.asarray(given)
            declared = type_name(info.type.tensor_type.elem_type)
            if arrays[name].dtype.name != declared != "object":
                raise ValidationError(
                    f"input {name!r} must be {declared}, not {arrays[name].dtype}"
                )
        return arrays


def _as_declared(array: NDArray, info: onnx.ValueInfoProto) -> NDArray:
    element = info.type.tensor_type.elem_type
    is_carried = element in (onnx.TensorProto.BOOL, onnx.TensorProto.INT64)
    return array.astype(type_name(element), copy=False) if is_carried else array


def _open(device: str) -> MLContext:
    kind, _, index = device.partition(":")
    names = {"CPU": "cpu", "CUDA": f"gpu:cuda:{index or 0}"}
    return ml.create_context(device_type=names.get(kind, device))


def supports_device(device: str) -> bool:
    """A device is ONNX's "CPU" or "CUDA", or one of webnn_py's own names."""
    try:
        _open(device)
    except (NotSupportedError, ValidationError):
        return False
    return True


def prepare(
    model: onnx.ModelProto, device: str = "CPU", **options: Any
) -> onnx.backend.base.BackendRep:
    """Something whose `run(inputs)` takes a sequence or a mapping of arrays."""
    return _PreparedModel(model, _open(device))


def run_model(
    model: onnx.ModelProto, inputs: Any, device: str = "CPU", **options: Any
) -> tuple[Any, ...]:
    return prepare(model, device).run(inputs)
