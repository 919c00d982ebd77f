"""Builder methods: pooling and resampling."""

from collections.abc import Sequence

from webnn_py.builder.core import BuilderCore, MLOperand
from webnn_py.operators import pooling as ops
from webnn_py.operators.layouts import InputLayout


class PoolingMethods(BuilderCore):
    def average_pool2d(
        self,
        input: MLOperand,
        *,
        window_dimensions: Sequence[int] | None = None,
        padding: Sequence[int] = (0, 0, 0, 0),
        strides: Sequence[int] = (1, 1),
        dilations: Sequence[int] = (1, 1),
        layout: InputLayout = "nchw",
        output_shape_rounding: ops.Rounding = "floor",
        output_sizes: Sequence[int] | None = None,
        label: str = "",
    ) -> MLOperand:
        """The mean of each window's real elements. The default window is the whole plane."""
        return self._by_name(ops.AveragePool2d, locals())[0]

    def l2_pool2d(
        self,
        input: MLOperand,
        *,
        window_dimensions: Sequence[int] | None = None,
        padding: Sequence[int] = (0, 0, 0, 0),
        strides: Sequence[int] = (1, 1),
        dilations: Sequence[int] = (1, 1),
        layout: InputLayout = "nchw",
        output_shape_rounding: ops.Rounding = "floor",
        output_sizes: Sequence[int] | None = None,
        label: str = "",
    ) -> MLOperand:
        """The root of the sum of squares in each window."""
        return self._by_name(ops.L2Pool2d, locals())[0]

    def max_pool2d(
        self,
        input: MLOperand,
        *,
        window_dimensions: Sequence[int] | None = None,
        padding: Sequence[int] = (0, 0, 0, 0),
        strides: Sequence[int] = (1, 1),
        dilations: Sequence[int] = (1, 1),
        layout: InputLayout = "nchw",
        output_shape_rounding: ops.Rounding = "floor",
        output_sizes: Sequence[int] | None = None,
        label: str = "",
    ) -> MLOperand:
        """The largest real element of each window, or 0 if it holds only padding."""
        return self._by_name(ops.MaxPool2d, locals())[0]

    def resample2d(
        self,
        input: MLOperand,
        *,
        mode: ops.InterpolationMode = "nearest-neighbor",
        scales: Sequence[float] = (1.0, 1.0),
        sizes: Sequence[int] | None = None,
        axes: Sequence[int] = (2, 3),
        label: str = "",
    ) -> MLOperand:
        """Resize two axes, with half-pixel centres. sizes overrides scales."""
        return self._by_name(ops.Resample2d, locals())[0]
