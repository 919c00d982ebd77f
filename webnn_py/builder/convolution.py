"""Builder methods: convolution and its transpose."""

from collections.abc import Sequence

from webnn_py.builder.core import BuilderCore, MLOperand
from webnn_py.operators import convolution as ops
from webnn_py.operators.layouts import InputLayout


class ConvolutionMethods(BuilderCore):
    def conv2d(
        self,
        input: MLOperand,
        filter: MLOperand,
        *,
        padding: Sequence[int] = (0, 0, 0, 0),
        strides: Sequence[int] = (1, 1),
        dilations: Sequence[int] = (1, 1),
        groups: int = 1,
        input_layout: InputLayout = "nchw",
        filter_layout: ops.FilterLayout = "oihw",
        bias: MLOperand | None = None,
        label: str = "",
    ) -> MLOperand:
        """A 2-D convolution. Padding is top, bottom, left, right."""
        return self._by_name(ops.Conv2d, locals())[0]

    def conv_transpose2d(
        self,
        input: MLOperand,
        filter: MLOperand,
        *,
        padding: Sequence[int] = (0, 0, 0, 0),
        strides: Sequence[int] = (1, 1),
        dilations: Sequence[int] = (1, 1),
        output_padding: Sequence[int] = (0, 0),
        output_sizes: Sequence[int] | None = None,
        groups: int = 1,
        input_layout: InputLayout = "nchw",
        filter_layout: ops.TransposedFilterLayout = "iohw",
        bias: MLOperand | None = None,
        label: str = "",
    ) -> MLOperand:
        """A transposed 2-D convolution. output_sizes overrides output_padding."""
        return self._by_name(ops.ConvTranspose2d, locals())[0]
