"""Element-wise arithmetic, comparison, logic and selection."""

from webnn_py.graph.descriptors import Descriptor
from webnn_py.operators.base import FLOATS, MASKS, NUMBERS, SIGNED, STORABLE, Operator, Slot
from webnn_py.operators.rules import broadcast

_COARSE = (2**-10, 2**-9)


class Binary(Operator):
    _a = Slot("a", NUMBERS)
    operands = (_a, _a.partner("b"))

    def infer(self, a: Descriptor, b: Descriptor) -> Descriptor:
        return a.with_shape(broadcast(a=a.shape, b=b.shape))


class Add(Binary):
    ulps = (1, 1)


class Sub(Binary):
    ulps = (1, 1)


class Mul(Binary):
    ulps = (1, 1)


class Div(Binary):
    ulps = (2, 2)


class Pow(Binary):
    ulps = (32, 2)


class Max(Binary): ...


class Min(Binary): ...


class Relation(Operator):
    operands = Binary.operands
    results = (Slot("output", MASKS),)

    def infer(self, a: Descriptor, b: Descriptor) -> Descriptor:
        return Descriptor("uint8", broadcast(a=a.shape, b=b.shape))


class Equal(Relation): ...


class NotEqual(Relation): ...


class Greater(Relation): ...


class GreaterOrEqual(Relation): ...


class Lesser(Relation): ...


class LesserOrEqual(Relation): ...


class Logical(Binary):
    _a = Slot("a", MASKS)
    operands = (_a, _a.partner("b"))


class LogicalAnd(Logical): ...


class LogicalOr(Logical): ...


class LogicalXor(Logical): ...


class LogicalNot(Operator):
    operands = (Slot("a", MASKS),)


class FloatTest(Operator):
    operands = (Slot("a", FLOATS),)
    results = (Slot("output", MASKS),)

    def infer(self, a: Descriptor) -> Descriptor:
        return Descriptor("uint8", a.shape)


class IsNaN(FloatTest): ...


class IsInfinite(FloatTest): ...


class SignedUnary(Operator):
    operands = (Slot("input", SIGNED),)


class Abs(SignedUnary): ...


class Neg(SignedUnary): ...


class Sign(SignedUnary): ...


class FloatUnary(Operator):
    operands = (Slot("input", FLOATS),)


class Ceil(FloatUnary): ...


class Floor(FloatUnary): ...


class RoundEven(FloatUnary): ...


class Cos(FloatUnary):
    absolute_tolerances = _COARSE


class Sin(FloatUnary):
    absolute_tolerances = _COARSE


class Tan(FloatUnary):
    absolute_tolerances = _COARSE


class Erf(FloatUnary):
    absolute_tolerances = _COARSE


class Log(FloatUnary):
    absolute_tolerances = (2**-10, 2**-10)


class Exp(FloatUnary):
    ulps = (32, 1)


class Reciprocal(FloatUnary):
    ulps = (2, 2)


class Sqrt(FloatUnary):
    ulps = (1, 1)


class Where(Operator):
    moves = True
    _true_value = Slot("true_value", STORABLE)
    operands = (
        Slot("condition", (*MASKS, "bool")),
        _true_value,
        _true_value.partner("false_value"),
    )
    results = (_true_value.partner("output"),)

    def infer(self, condition: Descriptor, if_true: Descriptor, if_false: Descriptor) -> Descriptor:
        return if_true.with_shape(
            broadcast(
                condition=condition.shape, true_value=if_true.shape, false_value=if_false.shape
            )
        )
