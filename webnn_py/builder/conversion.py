"""Builder methods: casts and quantization."""

from webnn_py.builder.core import BuilderCore, MLOperand
from webnn_py.operators import conversion as ops


class ConversionMethods(BuilderCore):
    def cast(
        self,
        input: MLOperand,
        data_type: str,
        *,
        convention: ops.CastConvention = "webnn",
        label: str = "",
    ) -> MLOperand:
        """Floats become integers by truncating and saturating, NaN as 0. Integers wrap."""
        return self._one(ops.Cast(data_type, convention), label, input)

    def quantize_linear(
        self,
        input: MLOperand,
        scale: MLOperand,
        zero_point: MLOperand,
        *,
        convention: ops.QuantizeConvention = "webnn",
        label: str = "",
    ) -> MLOperand:
        """round_even(input / scale) + zero_point, saturated. Parameters apply by block."""
        return self._one(ops.QuantizeLinear(convention), label, input, scale, zero_point)

    def dequantize_linear(
        self, input: MLOperand, scale: MLOperand, zero_point: MLOperand, *, label: str = ""
    ) -> MLOperand:
        """(input - zero_point) * scale. Parameters apply by block."""
        return self._one(ops.DequantizeLinear(), label, input, scale, zero_point)
