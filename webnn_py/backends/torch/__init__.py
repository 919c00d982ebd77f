"""The primitives on torch, and its own kernels. Each module here imports torch."""
