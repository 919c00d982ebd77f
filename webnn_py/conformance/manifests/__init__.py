"""Kernel case manifests: cases of one ONNX operator. Importing `model` needs onnx."""
