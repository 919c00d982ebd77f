"""Builder methods: activation functions."""

from webnn_py.builder.core import BuilderCore, MLOperand
from webnn_py.operators import activations as ops


class ActivationsMethods(BuilderCore):
    def clamp(
        self,
        input: MLOperand,
        *,
        min_value: float | None = None,
        max_value: float | None = None,
        label: str = "",
    ) -> MLOperand:
        """Limit to a range. A bound of None or NaN is no bound."""
        return self._by_name(ops.Clamp, locals())[0]

    def elu(self, input: MLOperand, *, alpha: float = 1.0, label: str = "") -> MLOperand:
        """alpha * (exp(x) - 1) below 0, and x above."""
        return self._one(ops.Elu(alpha), label, input)

    def gelu(self, input: MLOperand, *, label: str = "") -> MLOperand:
        """x * (1 + erf(x / sqrt(2))) / 2."""
        return self._one(ops.Gelu(), label, input)

    def hard_sigmoid(
        self, input: MLOperand, *, alpha: float = 0.2, beta: float = 0.5, label: str = ""
    ) -> MLOperand:
        """alpha * x + beta, limited to 0 to 1."""
        return self._by_name(ops.HardSigmoid, locals())[0]

    def hard_swish(self, input: MLOperand, *, label: str = "") -> MLOperand:
        """x * max(0, min(6, x + 3)) / 6."""
        return self._one(ops.HardSwish(), label, input)

    def leaky_relu(self, input: MLOperand, *, alpha: float = 0.01, label: str = "") -> MLOperand:
        """alpha * x below 0, and x above."""
        return self._one(ops.LeakyRelu(alpha), label, input)

    def linear(
        self, input: MLOperand, *, alpha: float = 1.0, beta: float = 0.0, label: str = ""
    ) -> MLOperand:
        """alpha * x + beta."""
        return self._by_name(ops.Linear, locals())[0]

    def prelu(self, input: MLOperand, slope: MLOperand, *, label: str = "") -> MLOperand:
        """slope * x below 0, and x above."""
        return self._one(ops.Prelu(), label, input, slope)

    def relu(self, input: MLOperand, *, label: str = "") -> MLOperand:
        """max(0, x); NaN propagates."""
        return self._one(ops.Relu(), label, input)

    def sigmoid(self, input: MLOperand, *, label: str = "") -> MLOperand:
        """1 / (1 + exp(-x))."""
        return self._one(ops.Sigmoid(), label, input)

    def softmax(self, input: MLOperand, axis: int, *, label: str = "") -> MLOperand:
        """exp(x), scaled to sum to 1 along the axis."""
        return self._one(ops.Softmax(axis), label, input)

    def softplus(self, input: MLOperand, *, label: str = "") -> MLOperand:
        """log(1 + exp(x))."""
        return self._one(ops.Softplus(), label, input)

    def softsign(self, input: MLOperand, *, label: str = "") -> MLOperand:
        """x / (1 + |x|)."""
        return self._one(ops.Softsign(), label, input)

    def tanh(self, input: MLOperand, *, label: str = "") -> MLOperand:
        """The hyperbolic tangent."""
        return self._one(ops.Tanh(), label, input)
