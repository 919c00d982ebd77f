"""ONNX: reductions."""

from webnn_py.importers.onnx.node import Handlers

HANDLERS = Handlers()
