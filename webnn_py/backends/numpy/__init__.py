"""The primitives on numpy, and the kernels that only numpy can run."""
