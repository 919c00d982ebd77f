"""Building an ONNX model for given inputs, with those that WebNN needs at build time baked in."""

from collections.abc import Mapping

import onnx

from webnn_py.api.context import MLContext, build_on
from webnn_py.api.graph import MLGraph
from webnn_py.api.loading import target_of
from webnn_py.errors import NotSupportedError
from webnn_py.formats.building import LabellingBuilder, as_fed
from webnn_py.formats.onnx.model import translate
from webnn_py.formats.onnx.tensors import OnnxTensors
from webnn_py.formats.onnx.translation import Translator
from webnn_py.graph.data_types import NDArray


class Baker:
    """Bakes in only the inputs that a node asks for, and keeps the last graph."""

    def __init__(self, model: onnx.ModelProto, context: MLContext, name: str) -> None:
        self._model, self._context, self._name = model, context, name
        self._target = target_of(context)
        self._baked: set[str] = set()
        self._built: tuple[object, MLGraph] | None = None

    def build(self, arrays: Mapping[str, NDArray]) -> tuple[MLGraph, dict[str, NDArray]]:
        """The graph for these inputs of the model, and what is left to feed it."""
        graph = self._graph_for(arrays)
        feeds = {name: as_fed(name, arrays[name], d.data_type) for name, d in graph.inputs.items()}
        return graph, feeds

    def _graph_for(self, arrays: Mapping[str, NDArray]) -> MLGraph:
        shapes = {name: array.shape for name, array in arrays.items()}
        while True:
            baked = {name: arrays[name] for name in self._baked}
            key, built = (shapes, {name: x.tobytes() for name, x in baked.items()}), self._built
            if built and built[0] == key:
                return built[1]
            builder = LabellingBuilder(self._target.limits, self._target.extended)
            translator = Translator(self._model, OnnxTensors(builder, None, self._target.int64))
            try:
                outputs = translate(self._model, translator, shapes, baked, self._name)
            except NotSupportedError:
                if translator.needed_inputs <= self._baked:
                    raise
                self._baked |= translator.needed_inputs
            else:
                graph = build_on(self._context, builder.finish(outputs))
                self._built = key, graph
                return graph
