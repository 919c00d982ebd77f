"""The extra `fast`: kernels that are generated for their own shapes, and compiled by LLVM."""
