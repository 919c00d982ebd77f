"""torch's own kernels, which stand in for the shared ones under a stated condition."""

import torch

from webnn_py.backends.base import Array
from webnn_py.backends.torch_backend import TorchBackend
from webnn_py.graph.nodes import Node
from webnn_py.kernels.base import KernelTable, Width, relayout
from webnn_py.operators.convolution import Conv2d

KERNELS = KernelTable()

# cuDNN and oneDNN hold these options in 32-bit integers, and multiply them.
_LARGEST_OPTION = 1024


def _has_modest_options(node: Node[Conv2d]) -> bool:
    return max(*node.op.padding, *node.op.strides, *node.op.dilations) <= _LARGEST_OPTION


@KERNELS.define(Conv2d, Width.SINGLE, when=_has_modest_options)
def conv2d(xp: TorchBackend, node: Node[Conv2d], x: Array, filter: Array, bias: Array) -> Array:
    op = node.op
    x = relayout(xp, x, op.input_layout, "nchw")
    top, bottom, left, right = op.padding
    if (top, left) != (bottom, right):
        x = torch.nn.functional.pad(x, (left, right, top, bottom))
        top = left = 0

    def convolve(x: Array, filter: Array, bias: Array) -> Array:
        # Only this entry point takes allow_tf32 as an argument, not from process-wide state.
        return torch._convolution(
            x, filter, bias, op.strides, (top, left), op.dilations,
            transposed=False, output_padding=(0, 0), groups=op.groups,
            benchmark=False, deterministic=True, cudnn_enabled=True, allow_tf32=False,
        )  # fmt: skip

    y = xp.at_full_precision(convolve, x, relayout(xp, filter, op.filter_layout, "oihw"), bias)
    return relayout(xp, y, "nchw", op.input_layout)
