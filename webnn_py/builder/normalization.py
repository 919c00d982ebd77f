"""Builder methods: batch, instance and layer normalization."""

from collections.abc import Sequence

from webnn_py.builder.core import BuilderCore, MLOperand
from webnn_py.operators import normalization as ops
from webnn_py.operators.layouts import InputLayout


class NormalizationMethods(BuilderCore):
    def batch_normalization(
        self,
        input: MLOperand,
        mean: MLOperand,
        variance: MLOperand,
        *,
        scale: MLOperand | None = None,
        bias: MLOperand | None = None,
        axis: int = 1,
        epsilon: float = 1e-5,
        label: str = "",
    ) -> MLOperand:
        """Normalize with a given mean and variance for each index along the axis."""
        return self._by_name(ops.BatchNormalization, locals())[0]

    def instance_normalization(
        self,
        input: MLOperand,
        *,
        scale: MLOperand | None = None,
        bias: MLOperand | None = None,
        epsilon: float = 1e-5,
        layout: InputLayout = "nchw",
        label: str = "",
    ) -> MLOperand:
        """Normalize each channel of each sample over its height and width."""
        return self._by_name(ops.InstanceNormalization, locals())[0]

    def layer_normalization(
        self,
        input: MLOperand,
        *,
        scale: MLOperand | None = None,
        bias: MLOperand | None = None,
        axes: Sequence[int] | None = None,
        epsilon: float = 1e-5,
        label: str = "",
    ) -> MLOperand:
        """Normalize over the axes, by default all but the first."""
        return self._by_name(ops.LayerNormalization, locals())[0]
