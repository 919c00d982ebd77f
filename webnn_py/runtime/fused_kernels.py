"""Kernels of the operators that rewrites make, for any back end."""

from webnn_py.graph.nodes import Node
from webnn_py.kernels.base import KernelTable, Width
from webnn_py.kernels.conversion import in_blocks
from webnn_py.kernels.primitives import Array, Backend
from webnn_py.runtime import fused as ops

KERNELS = KernelTable()

# Weights are dequantized this many at a time, which stay in cache for the product.
BAND_ELEMENTS = 1 << 18


@KERNELS.define(ops.QuantizedProduct, Width.SINGLE)
def quantized_product(
    xp: Backend,
    node: Node[ops.QuantizedProduct],
    a: Array,
    steps: Array,
    scale: Array,
    zero_point: Array,
) -> Array:
    rows, depth = steps.shape
    a, rows_per_block = a.reshape(-1, depth), rows // len(scale)
    band = max(1, max(BAND_ELEMENTS, 256 * depth * (len(a) > 8)) // depth // rows_per_block)
    parts = []
    for start in range(0, len(scale), band):
        own = steps[start * rows_per_block : (start + band) * rows_per_block]
        q, factor, zero = in_blocks(
            own, scale[start : start + band], zero_point[start : start + band]
        )
        weights = xp.convert(q, "float32")
        weights -= xp.convert(zero, "float32")
        weights *= factor
        weights = xp.convert(xp.convert(weights, node.output.data_type), "float32")
        parts.append(xp.matmul(a, weights.reshape(-1, depth).T))
    return xp.concatenate(parts, 1).reshape(node.output.shape)
