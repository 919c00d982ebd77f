"""One handler for each ONNX operator, in one module a family."""

from importlib import import_module
from pkgutil import iter_modules

from webnn_py.formats.onnx.node import Handlers

HANDLERS = Handlers(
    entry
    for module in iter_modules(__path__)
    for entry in getattr(import_module(f"{__name__}.{module.name}"), "HANDLERS", {}).items()
)
