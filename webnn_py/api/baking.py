"""Building an ONNX model for given inputs, with those that WebNN needs at build time baked in."""

from collections.abc import Mapping

import onnx

from webnn_py.api.context import MLContext, build_on
from webnn_py.api.graph import MLGraph
from webnn_py.api.loading import target_of
from webnn_py.errors import NotSupportedError
from webnn_py.formats.onnx.model import translate
from webnn_py.formats.onnx.tensors import OnnxBuilder
from webnn_py.graph.data_types import NDArray
from webnn_py.transforms.narrowing import as_fed


class Baker:
    """Bakes in only the inputs that a node asks for, and keeps the last graph."""

    def __init__(self, model: onnx.ModelProto, context: MLContext, name: str) -> None:
        self._model, self._context, self._name = model, context, name
        self._target = target_of(context)
        self._baked: set[str] = set()
        self._built: tuple[object, MLGraph] | None = None

    def build(self, arrays: Mapping[str, NDArray]) -> tuple[MLGraph, dict[str, NDArray]]:
        """The graph for these inputs of the model, and what is left to feed it."""
        shapes = {name: array.shape for name, array in arrays.items()}
        while True:
            baked = {name: arrays[name] for name in self._baked}
            key, built = (shapes, {name: x.tobytes() for name, x in baked.items()}), self._built
            if built and built[0] == key:
                fed = built[1].inputs.items()
                return built[1], {name: as_fed(name, arrays[name], d.data_type) for name, d in fed}
            builder = OnnxBuilder(self._target, None)
            try:
                graph = translate(self._model, builder, shapes, baked, self._name)
            except NotSupportedError:
                if builder.needed_inputs <= self._baked:
                    raise
                self._baked |= builder.needed_inputs
            else:
                self._built = key, build_on(self._context, graph)
