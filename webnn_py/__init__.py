"""WebNN in Python. What `__all__` lists is public; everything else is free to change."""

from webnn_py.adaptation.adapting import adapt
from webnn_py.adaptation.checking import check
from webnn_py.api import ML, MLContext, MLGraph, MLGraphBuilder, MLOperand, MLTensor, ml
from webnn_py.api.loading import Model, load
from webnn_py.comparison.comparing import compare
from webnn_py.errors import (
    DataError,
    InvalidStateError,
    NotSupportedError,
    OperationError,
    ValidationError,
    WebNNError,
)

__all__ = [
    "ML",
    "DataError",
    "InvalidStateError",
    "MLContext",
    "MLGraph",
    "MLGraphBuilder",
    "MLOperand",
    "MLTensor",
    "Model",
    "NotSupportedError",
    "OperationError",
    "ValidationError",
    "WebNNError",
    "adapt",
    "check",
    "compare",
    "load",
    "ml",
]
