"""What a record holds, and the short forms that records are written in."""

import re
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import NamedTuple

FLOATS = ("float32", "float16")
SIGNED = (*FLOATS, "int64", "int32", "int8")
SUMMABLE = (*FLOATS, "int32", "uint32", "int64", "uint64")
ANY = (*SUMMABLE, "int8", "uint8")
FOUR_BIT = ("int4", "uint4")
INDICES = ("int32", "uint32", "int64")

MAX_DIMENSION = 2**31 - 1
MAX_RANK = 8
MAX_TENSOR_COUNT = 8192

# The rounding of one term of a sum: in float32, and in float64, which limits the judges as well.
SINGLE, DOUBLE = 2**-23, 2**-52


def snake_case(name):
    return re.sub(r"(?<=[a-z0-9])[A-Z]+", r"_\g<0>", name.replace("NaN", "Nan")).lower()


@dataclass(frozen=True)
class Operand:
    """Stands for a graph input or a result of this type and shape."""

    data_type: str
    shape: tuple

    def of_type(self, data_type):
        return replace(self, data_type=data_type)


def f32(*shape):
    return Operand("float32", shape)


def f16(*shape):
    return Operand("float16", shape)


def i32(*shape):
    return Operand("int32", shape)


def i8(*shape):
    return Operand("int8", shape)


def u8(*shape):
    return Operand("uint8", shape)


class Sweep(NamedTuple):
    """WPT's tolerances for an element-wise operator, and the options to sweep it with."""

    float32: float = 0
    float16: float = 0
    metric: str = "ULP"
    options: tuple = ({},)
    commutes: bool = False  # Then there is no need to try the operands in both orders.


@dataclass(frozen=True)
class Record:
    """A valid call that spells out every option, changes to it, and what judges its values.

    Operands that have one type in the valid call must always share their type, and results of
    that type follow them. `types` names one operand of each such group with the types that the
    specification allows it. Wrong types, and ranks outside the limits, are derived from that and
    need no entry in `wrong`. In a change, None leaves an option out.
    """

    name: str
    arguments: dict
    result: Operand | list
    types: dict
    options: dict = field(default_factory=dict)
    variants: list = field(default_factory=list)  # (change, its result)
    wrong: dict = field(default_factory=dict)  # the broken rule: the change that breaks it
    _: KW_ONLY
    judge: Callable  # See tests/judges.
    numbers: dict = field(default_factory=dict)  # options cast to the input's type: their defaults
    sweep: Sweep | None = None
    cancels: float = 0  # SINGLE or DOUBLE for a sum, whose error is relative to its terms
    in_idl: bool = True  # False for an operator that the specification and browsers lack

    @property
    def method(self):
        return snake_case(self.name)

    @property
    def values(self):
        return self.arguments | self.options
