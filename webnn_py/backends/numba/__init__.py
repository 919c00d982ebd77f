"""The extra `fast`: loops that numba compiles, and the kernels that call them."""
