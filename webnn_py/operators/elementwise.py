"""Element-wise arithmetic, comparison, logic and selection."""

from webnn_py.graph.descriptors import Descriptor
from webnn_py.operators.base import FLOATS, MASKS, NUMBERS, SIGNED, STORABLE, Operator, Slot
from webnn_py.operators.rules import broadcast

_COARSE = (2**-10, 2**-9)


class Binary(Operator):
    is_element_wise = True
    _a = Slot("a", NUMBERS)
    operands = (_a, _a.partner("b"))

    def infer(self, a: Descriptor, b: Descriptor) -> Descriptor:
        return a.with_shape(broadcast(a=a.shape, b=b.shape))


class Add(Binary):
    is_modular = True
    degree = 1
    ulps = (1, 1)


class Sub(Binary):
    is_modular = True
    degree = 1
    ulps = (1, 1)


class Mul(Binary):
    is_modular = True
    multiplies = True
    ulps = (1, 1)


class Div(Binary):
    ulps = (2, 2)


class Pow(Binary):
    ulps = (32, 2)


class Max(Binary):
    selects = True


class Min(Binary):
    selects = True


class Relation(Operator):
    is_element_wise = True
    has_steps = True
    degree = 0
    result_range = (0, 1)
    operands = Binary.operands
    results = (Slot("output", MASKS),)

    def infer(self, a: Descriptor, b: Descriptor) -> Descriptor:
        return Descriptor("uint8", broadcast(a=a.shape, b=b.shape))


class Equal(Relation):
    is_modular = True


class NotEqual(Relation):
    is_modular = True


class Greater(Relation): ...


class GreaterOrEqual(Relation): ...


class Lesser(Relation): ...


class LesserOrEqual(Relation): ...


class Logical(Binary):
    result_range = (0, 1)
    _a = Slot("a", MASKS)
    operands = (_a, _a.partner("b"))


class LogicalAnd(Logical): ...


class LogicalOr(Logical): ...


class LogicalXor(Logical): ...


class LogicalNot(Operator):
    is_element_wise = True
    result_range = (0, 1)
    operands = (Slot("a", MASKS),)


class FloatTest(Operator):
    is_element_wise = True
    degree = 0
    result_range = (0, 1)
    operands = (Slot("a", FLOATS),)
    results = (Slot("output", MASKS),)

    def infer(self, a: Descriptor) -> Descriptor:
        return Descriptor("uint8", a.shape)


class IsNaN(FloatTest): ...


class IsInfinite(FloatTest): ...


class SignedUnary(Operator):
    is_element_wise = True
    operands = (Slot("input", SIGNED),)


class Abs(SignedUnary):
    degree = 1


class Neg(SignedUnary):
    degree = 1


class Sign(SignedUnary):
    has_steps = True
    degree = 0
    result_range = (-1, 1)


class FloatUnary(Operator):
    is_element_wise = True
    operands = (Slot("input", FLOATS),)


class ToWhole(FloatUnary):
    has_steps = True


class Ceil(ToWhole): ...


class Floor(ToWhole): ...


class RoundEven(ToWhole): ...


class Cos(FloatUnary):
    result_range = (-1, 1)
    absolute_tolerances = _COARSE


class Sin(FloatUnary):
    result_range = (-1, 1)
    absolute_tolerances = _COARSE


class Tan(FloatUnary):
    absolute_tolerances = _COARSE


class Erf(FloatUnary):
    result_range = (-1, 1)
    absolute_tolerances = _COARSE


class Log(FloatUnary):
    is_logarithm = True
    absolute_tolerances = (2**-10, 2**-10)


class Exp(FloatUnary):
    ulps = (32, 1)


class Reciprocal(FloatUnary):
    degree = -1
    ulps = (2, 2)


class Sqrt(FloatUnary):
    degree = 0.5
    ulps = (1, 1)


class Where(Operator):
    is_element_wise = True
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
