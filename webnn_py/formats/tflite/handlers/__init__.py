"""One module a family. Importing a module registers its handlers."""

from webnn_py.formats.tflite.handlers import (
    elementwise,
    indexing,
    layers,
    movement,
    reductions,
    resizing,
)
from webnn_py.formats.tflite.node import HANDLERS

__all__ = ["HANDLERS", "elementwise", "indexing", "layers", "movement", "reductions", "resizing"]
