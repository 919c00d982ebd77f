"""MLGraphBuilder, with one mixin for each family of operators."""

from webnn_py.api.builder.activations import ActivationsMethods
from webnn_py.api.builder.conversion import ConversionMethods
from webnn_py.api.builder.convolution import ConvolutionMethods
from webnn_py.api.builder.elementwise import ElementwiseMethods
from webnn_py.api.builder.indexing import IndexingMethods
from webnn_py.api.builder.matrices import MatricesMethods
from webnn_py.api.builder.movement import MovementMethods
from webnn_py.api.builder.normalization import NormalizationMethods
from webnn_py.api.builder.pooling import PoolingMethods
from webnn_py.api.builder.recurrent import RecurrentMethods
from webnn_py.api.builder.reductions import ReductionsMethods


class MLGraphBuilder(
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
    """Builds one graph for a context. Each call is validated as it is made."""
