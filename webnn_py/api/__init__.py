"""The specification's interfaces."""

from webnn_py.api.builder import MLGraphBuilder
from webnn_py.api.context import ML, MLContext, ml
from webnn_py.api.graph import MLGraph
from webnn_py.api.tensor import MLTensor
from webnn_py.builder.core import MLOperand

__all__ = ["ML", "MLContext", "MLGraph", "MLGraphBuilder", "MLOperand", "MLTensor", "ml"]
