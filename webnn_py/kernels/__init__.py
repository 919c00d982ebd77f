"""The meaning of each operator, written once over the back ends' primitives."""

from webnn_py.kernels import (
    activations,
    conversion,
    convolution,
    elementwise,
    indexing,
    matrices,
    movement,
    normalization,
    pooling,
    recurrent,
    reductions,
)
from webnn_py.kernels.base import KernelTable

SHARED_KERNELS = KernelTable(
    activations.KERNELS,
    conversion.KERNELS,
    convolution.KERNELS,
    elementwise.KERNELS,
    indexing.KERNELS,
    matrices.KERNELS,
    movement.KERNELS,
    normalization.KERNELS,
    pooling.KERNELS,
    recurrent.KERNELS,
    reductions.KERNELS,
)
