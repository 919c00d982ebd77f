"""The typed methods that make a graph, with one mixin for each family of operators."""

from collections.abc import Mapping

from webnn_py.builder.activations import ActivationsMethods
from webnn_py.builder.conversion import ConversionMethods
from webnn_py.builder.convolution import ConvolutionMethods
from webnn_py.builder.core import MLOperand
from webnn_py.builder.elementwise import ElementwiseMethods
from webnn_py.builder.indexing import IndexingMethods
from webnn_py.builder.matrices import MatricesMethods
from webnn_py.builder.movement import MovementMethods
from webnn_py.builder.normalization import NormalizationMethods
from webnn_py.builder.pooling import PoolingMethods
from webnn_py.builder.recurrent import RecurrentMethods
from webnn_py.builder.reductions import ReductionsMethods
from webnn_py.graph.nodes import Graph, InFile


class OperatorMethods(
    ActivationsMethods,
    ConversionMethods,
    ConvolutionMethods,
    ElementwiseMethods,
    IndexingMethods,
    MatricesMethods,
    MovementMethods,
    NormalizationMethods,
    PoolingMethods,
    RecurrentMethods,
    ReductionsMethods,
):
    """Each call is validated as it is made."""


class GraphBuilder(OperatorMethods):
    """Makes a graph within some limits, for no device in particular."""

    @property
    def extended(self) -> bool:
        return self._extended

    def is_source(self, x: MLOperand) -> bool:
        """Whether it is an input or a constant."""
        return self._is_source(x._value)

    def stand_for(self, x: MLOperand, tensor: InFile | None) -> MLOperand:
        """Give an origin to a value that this builder made, and so no graph has yet. Of several
        tensors it keeps the first in the outermost body."""
        own = x._value.origin
        if tensor and (not own or len(tensor.path) < len(own.path)):
            object.__setattr__(x._value, "origin", tensor)
        return x

    def finish(self, outputs: Mapping[str, MLOperand]) -> Graph:
        with self._call("build"):
            return self._graph_to(outputs)


__all__ = ["GraphBuilder", "MLOperand", "OperatorMethods"]
