"""`Model` and `load`: a model or a saved graph, on a context."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from webnn_py.api.context import MLContext, build_on
from webnn_py.api.graph import MLGraph
from webnn_py.builder.calls import Call
from webnn_py.devices.cpu import CPU
from webnn_py.formats import open_model_file
from webnn_py.formats.files import ModelFile
from webnn_py.formats.target import Target
from webnn_py.graph.data_types import NDArray
from webnn_py.operators.arguments import refuse, to_integer

if TYPE_CHECKING:
    import onnx

ModelSource: TypeAlias = "str | os.PathLike[str] | bytes | bytearray | memoryview | onnx.ModelProto"


class Model:
    """An ONNX or TFLite model, or a saved graph, read once. Its graphs share their weights."""

    def __init__(self, source: ModelSource) -> None:
        with Call("Model"):
            self._file = _opened("source", source)

    @property
    def state(self) -> dict[str, NDArray]:
        """The first value of each piece of state, which is an input and an output of one name."""
        return {name: x.copy() for name, x in self._file.state.items()}

    def build(
        self,
        context: MLContext,
        dimensions: Mapping[str, int] | None = None,
        constants: Mapping[str, Any] | None = None,
    ) -> MLGraph:
        """`dimensions` fixes free dimensions by name. `constants` has values to bake in."""
        with Call("build"):
            return build_on(context, self._file.graph(*_checked(context, dimensions, constants)))


def load(
    path: ModelSource,
    context: MLContext,
    dimensions: Mapping[str, int] | None = None,
    constants: Mapping[str, Any] | None = None,
) -> MLGraph:
    """Read a model and build one graph of it, as `Model(path).build(context, ...)` does."""
    with Call("load"):
        arguments = _checked(context, dimensions, constants)
        return build_on(context, _opened("path", path).graph(*arguments))


def _opened(name: str, source: Any) -> ModelFile:
    if isinstance(source, str | os.PathLike):
        return open_model_file(Path(source))
    if isinstance(source, bytes | bytearray | memoryview):
        return open_model_file(bytes(source))
    if "onnx" in sys.modules and isinstance(source, sys.modules["onnx"].ModelProto):
        return open_model_file(source)
    raise refuse(name, "a path, bytes or an onnx.ModelProto", source)


def _checked(
    context: MLContext, dimensions: Any, constants: Any
) -> tuple[Target, dict[str, int], dict[str, NDArray]]:
    if not isinstance(context, MLContext):
        raise refuse("context", "an MLContext", context)
    if not isinstance(dimensions, Mapping | None):
        raise refuse("dimensions", "a mapping from names to sizes", dimensions)
    if not isinstance(constants, Mapping | None):
        raise refuse("constants", "a mapping from names to arrays", constants)
    sizes = {k: to_integer(f"the dimension {k!r}", v) for k, v in (dimensions or {}).items()}
    arrays = {}
    for name, value in (constants or {}).items():
        try:
            arrays[name] = np.asarray(value)
        except ValueError:
            raise refuse(f"the constant {name!r}", "an array or a number", value) from None
    with context._call("load"):
        return target_of(context), sizes, arrays


def file_of(model: Model) -> ModelFile:
    return model._file


def target_of(context: MLContext) -> Target:
    limits = context._device.limits
    return Target(CPU.compute, limits, context._extended, limits.has_int64)
