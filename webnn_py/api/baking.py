"""Building an ONNX model for given inputs, with those that WebNN needs at build time baked in."""

from collections.abc import Mapping

import numpy as np
import onnx

from webnn_py.api.context import MLContext, build_on
from webnn_py.api.graph import MLGraph, source_of
from webnn_py.api.loading import target_of
from webnn_py.decompositions.narrowing import as_fed
from webnn_py.formats.onnx.model import OnnxFile
from webnn_py.graph.data_types import NDArray


class Baker:
    """The arrays' shapes overrule those that the model declares. It keeps the last graph."""

    def __init__(self, model: onnx.ModelProto, context: MLContext, name: str) -> None:
        self.file, self._context = OnnxFile(model, name), context
        self.file.inputs = {k: x._replace(shape=None) for k, x in self.file.inputs.items()}
        self._built: tuple[object, MLGraph] | None = None

    def build(self, arrays: Mapping[str, NDArray]) -> tuple[MLGraph, dict[str, NDArray]]:
        """The graph for these inputs of the model, and what is left to feed it."""
        shapes, built = {name: array.shape for name, array in arrays.items()}, self._built
        baked = source_of(built[1]).absent.items() if built else ()
        is_stale = any(x is not None and not np.array_equal(x, arrays[k]) for k, x in baked)
        if not built or built[0] != shapes or is_stale:
            graph = self.file.graph(target_of(self._context), {}, examples=arrays)
            built = self._built = shapes, build_on(self._context, graph)
        fed = built[1].inputs.items()
        return built[1], {name: as_fed(name, arrays[name], d.data_type) for name, d in fed}
