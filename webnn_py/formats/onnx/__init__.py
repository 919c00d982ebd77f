"""The ONNX importer. Its modules import onnx."""
