"""ONNX: matrices."""

from webnn_py.importers.onnx.node import Handlers

HANDLERS = Handlers()
