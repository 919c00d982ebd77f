"""Activation functions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

from webnn_py.errors import ValidationError
from webnn_py.graph.data_types import cast_number
from webnn_py.graph.descriptors import Descriptor
from webnn_py.operators.arguments import Number
from webnn_py.operators.base import FLOATS, NUMBERS, SIGNED, Operator, Slot
from webnn_py.operators.elementwise import FloatUnary, SignedUnary
from webnn_py.operators.rules import broadcast, check_axis


class Relu(SignedUnary):
    selects = True


class Gelu(FloatUnary):
    ulps = (18, 18)


class HardSwish(FloatUnary):
    ulps = (4, 4)


class Sigmoid(FloatUnary):
    result_range = (0, 1)
    ulps = (34, 10)


class Softplus(FloatUnary):
    ulps = (18, 18)


class Softsign(FloatUnary):
    result_range = (-1, 1)
    ulps = (3, 3)


class Tanh(FloatUnary):
    result_range = (-1, 1)
    ulps = (16, 16)
    absolute_tolerances = (2**-10, 2**-9)


class Elu(FloatUnary):
    ulps = (18, 18)
    alpha: float


class LeakyRelu(FloatUnary):
    degree = 1
    ulps = (1, 2)
    alpha: float


class Affine(FloatUnary):
    ulps = (2, 2)
    alpha: float
    beta: float


class HardSigmoid(Affine):
    result_range = (0, 1)


class Linear(Affine):
    degree = 1


class Clamp(Operator):
    is_element_wise = True
    selects = True
    operands = (Slot("input", NUMBERS),)
    min_value: Number | None
    max_value: Number | None

    def resolve(self, input: Descriptor) -> Self:
        low, high = (
            bound if bound is None or bound != bound else cast_number(bound, input.data_type)
            for bound in (self.min_value, self.max_value)
        )
        if low is not None and high is not None and low > high:
            raise ValidationError(f"min_value {low} must not be greater than max_value {high}")
        return replace(self, min_value=low, max_value=high)

    @property
    def bounds(self) -> tuple[float | None, float | None]:
        """A NaN bound is no bound."""
        low, high = self.min_value, self.max_value
        return low if low == low else None, high if high == high else None


class Prelu(Operator):
    is_element_wise = True
    _input = Slot("input", SIGNED)
    operands = (_input, _input.partner("slope"))
    ulps = (1, 1)

    def infer(self, input: Descriptor, slope: Descriptor) -> Descriptor:
        return input.with_shape(broadcast(input=input.shape, slope=slope.shape))


class Softmax(Operator):
    result_range = (0, 1)
    operands = (Slot("input", FLOATS, min_rank=1),)
    axis: int

    def infer(self, input: Descriptor) -> Descriptor:
        check_axis(self.axis, input)
        return input

    def ulp(self, data_type: str, inputs: Sequence[Descriptor]) -> int:
        return 3 * inputs[0].shape[self.axis] + 3
