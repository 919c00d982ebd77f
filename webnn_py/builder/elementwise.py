"""Builder methods: element-wise arithmetic, comparison, logic and selection."""

from webnn_py.builder.core import BuilderCore, MLOperand
from webnn_py.operators import elementwise as ops


class ElementwiseMethods(BuilderCore):
    def add(self, a: MLOperand, b: MLOperand, *, label: str = "") -> MLOperand:
        """a + b."""
        return self._one(ops.Add(), label, a, b)

    def sub(self, a: MLOperand, b: MLOperand, *, label: str = "") -> MLOperand:
        """a - b."""
        return self._one(ops.Sub(), label, a, b)

    def mul(self, a: MLOperand, b: MLOperand, *, label: str = "") -> MLOperand:
        """a * b."""
        return self._one(ops.Mul(), label, a, b)

    def div(self, a: MLOperand, b: MLOperand, *, label: str = "") -> MLOperand:
        """a / b. Integers truncate, and give 0 for a zero divisor."""
        return self._one(ops.Div(), label, a, b)

    def max(self, a: MLOperand, b: MLOperand, *, label: str = "") -> MLOperand:
        """The greater of a and b; NaN propagates."""
        return self._one(ops.Max(), label, a, b)

    def min(self, a: MLOperand, b: MLOperand, *, label: str = "") -> MLOperand:
        """The lesser of a and b; NaN propagates."""
        return self._one(ops.Min(), label, a, b)

    def pow(self, a: MLOperand, b: MLOperand, *, label: str = "") -> MLOperand:
        """a to the power b."""
        return self._one(ops.Pow(), label, a, b)

    def equal(self, a: MLOperand, b: MLOperand, *, label: str = "") -> MLOperand:
        """a == b, as uint8."""
        return self._one(ops.Equal(), label, a, b)

    def not_equal(self, a: MLOperand, b: MLOperand, *, label: str = "") -> MLOperand:
        """a != b, as uint8."""
        return self._one(ops.NotEqual(), label, a, b)

    def greater(self, a: MLOperand, b: MLOperand, *, label: str = "") -> MLOperand:
        """a > b, as uint8."""
        return self._one(ops.Greater(), label, a, b)

    def greater_or_equal(self, a: MLOperand, b: MLOperand, *, label: str = "") -> MLOperand:
        """a >= b, as uint8."""
        return self._one(ops.GreaterOrEqual(), label, a, b)

    def lesser(self, a: MLOperand, b: MLOperand, *, label: str = "") -> MLOperand:
        """a < b, as uint8."""
        return self._one(ops.Lesser(), label, a, b)

    def lesser_or_equal(self, a: MLOperand, b: MLOperand, *, label: str = "") -> MLOperand:
        """a <= b, as uint8."""
        return self._one(ops.LesserOrEqual(), label, a, b)

    def logical_and(self, a: MLOperand, b: MLOperand, *, label: str = "") -> MLOperand:
        """1 where both are not 0."""
        return self._one(ops.LogicalAnd(), label, a, b)

    def logical_or(self, a: MLOperand, b: MLOperand, *, label: str = "") -> MLOperand:
        """1 where either is not 0."""
        return self._one(ops.LogicalOr(), label, a, b)

    def logical_xor(self, a: MLOperand, b: MLOperand, *, label: str = "") -> MLOperand:
        """1 where just one is not 0."""
        return self._one(ops.LogicalXor(), label, a, b)

    def logical_not(self, a: MLOperand, *, label: str = "") -> MLOperand:
        """1 where a is 0."""
        return self._one(ops.LogicalNot(), label, a)

    def is_nan(self, a: MLOperand, *, label: str = "") -> MLOperand:
        """1 where a is NaN."""
        return self._one(ops.IsNaN(), label, a)

    def is_infinite(self, a: MLOperand, *, label: str = "") -> MLOperand:
        """1 where a is either infinity."""
        return self._one(ops.IsInfinite(), label, a)

    def abs(self, input: MLOperand, *, label: str = "") -> MLOperand:
        """The absolute value."""
        return self._one(ops.Abs(), label, input)

    def ceil(self, input: MLOperand, *, label: str = "") -> MLOperand:
        """Round up."""
        return self._one(ops.Ceil(), label, input)

    def cos(self, input: MLOperand, *, label: str = "") -> MLOperand:
        """The cosine."""
        return self._one(ops.Cos(), label, input)

    def erf(self, input: MLOperand, *, label: str = "") -> MLOperand:
        """The error function."""
        return self._one(ops.Erf(), label, input)

    def exp(self, input: MLOperand, *, label: str = "") -> MLOperand:
        """The exponential."""
        return self._one(ops.Exp(), label, input)

    def floor(self, input: MLOperand, *, label: str = "") -> MLOperand:
        """Round down."""
        return self._one(ops.Floor(), label, input)

    def log(self, input: MLOperand, *, label: str = "") -> MLOperand:
        """The natural logarithm."""
        return self._one(ops.Log(), label, input)

    def neg(self, input: MLOperand, *, label: str = "") -> MLOperand:
        """-input."""
        return self._one(ops.Neg(), label, input)

    def reciprocal(self, input: MLOperand, *, label: str = "") -> MLOperand:
        """1 / input."""
        return self._one(ops.Reciprocal(), label, input)

    def round_even(self, input: MLOperand, *, label: str = "") -> MLOperand:
        """Round to the nearest whole number, ties to even."""
        return self._one(ops.RoundEven(), label, input)

    def sign(self, input: MLOperand, *, label: str = "") -> MLOperand:
        """-1, 0 or 1; NaN gives 0."""
        return self._one(ops.Sign(), label, input)

    def sin(self, input: MLOperand, *, label: str = "") -> MLOperand:
        """The sine."""
        return self._one(ops.Sin(), label, input)

    def sqrt(self, input: MLOperand, *, label: str = "") -> MLOperand:
        """The square root."""
        return self._one(ops.Sqrt(), label, input)

    def tan(self, input: MLOperand, *, label: str = "") -> MLOperand:
        """The tangent."""
        return self._one(ops.Tan(), label, input)

    def where(
        self,
        condition: MLOperand,
        true_value: MLOperand,
        false_value: MLOperand,
        *,
        label: str = "",
    ) -> MLOperand:
        """true_value where the condition is not 0, and false_value elsewhere."""
        return self._one(ops.Where(), label, condition, true_value, false_value)
