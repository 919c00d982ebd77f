"""Checks of Python arguments against the kinds that the specification's IDL declares."""

import math
import reprlib
from collections.abc import Callable, Sequence
from functools import cache, partial
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeAlias, Union, get_args, get_origin, get_type_hints

import numpy as np

from webnn_py.errors import ValidationError
from webnn_py.graph.data_types import DATA_TYPES, WEBNN_TYPES

# In an options field, plain `int` is IDL's unsigned long and `float` its finite double.
Long: TypeAlias = Annotated[int, "long"]
Number: TypeAlias = Annotated[float, "MLNumber"]
DataTypeName: TypeAlias = Annotated[str, "MLOperandDataType"]

Converter: TypeAlias = Callable[[str, Any], Any]


def refuse(name: str, wanted: str, value: object) -> ValidationError:
    if isinstance(value, int) and value.bit_length() > 128:
        return ValidationError(f"{name} must be {wanted}, not a {value.bit_length()}-bit integer")
    return ValidationError(f"{name} must be {wanted}, not {reprlib.repr(value)}")


def to_integer(name: str, value: Any, low: int = 0, high: int = 2**32 - 1) -> int:
    is_integer = type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))
    if not is_integer or not low <= value <= high:
        raise refuse(name, f"an integer from {low} to {high}", value)
    return int(value)


def to_number(name: str, value: Any) -> float:
    """An MLNumber: an integer keeps every digit."""
    if isinstance(value, Integral):
        return int(value)
    if not isinstance(value, Real):
        raise refuse(name, "a number", value)
    return float(value)


def to_double(name: str, value: Any) -> float:
    number = to_number(name, value)
    if not abs(number) <= math.nextafter(math.inf, 0):
        raise refuse(name, "a finite number", value)
    return float(number)


def to_bool(name: str, value: Any) -> bool:
    if not isinstance(value, Integral | np.bool_) or value not in (0, 1):
        raise refuse(name, "True or False", value)
    return bool(value)


def to_string(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise refuse(name, "a string", value)
    return value


def to_choice(name: str, value: Any, choices: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise refuse(name, "one of " + ", ".join(map(repr, choices)), value)
    return str(value)


def to_data_type(name: str, value: Any) -> str:
    if isinstance(value, str) and value in DATA_TYPES:
        return str(value)
    return to_choice(name, value, WEBNN_TYPES)


def to_sequence(name: str, value: Any, item: Converter = to_integer) -> tuple[Any, ...]:
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if not isinstance(value, Sequence) or isinstance(value, str | bytes):
        raise refuse(name, "a sequence", value)
    return tuple([item(f"each of {name}", element) for element in value])


_CONVERTERS: dict[object, Converter] = {
    bool: to_bool,
    int: to_integer,
    float: to_double,
    Long: partial(to_integer, low=-(2**31), high=2**31 - 1),
    Number: to_number,
    DataTypeName: to_data_type,
}


def _converter(kind: Any) -> Converter:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Literal:
        return partial(to_choice, choices=arguments)
    if origin is Sequence:
        return partial(to_sequence, item=_converter(arguments[0]))
    if origin in (Union, UnionType):
        first = _converter(arguments[0])
        if arguments[1] is NoneType:
            return lambda name, value: None if value is None else first(name, value)
        many = _converter(arguments[1])
        return lambda name, value: (first if np.isscalar(value) else many)(name, value)
    return _CONVERTERS[kind]


@cache
def option_kinds(operator: type) -> dict[str, Any]:
    """The annotation of each option of an operator class."""
    hints = get_type_hints(operator, include_extras=True)
    return {name: hints[name] for name in operator.__match_args__}  # type: ignore[attr-defined]


@cache
def number_options(operator: type) -> list[str]:
    return [name for name, kind in option_kinds(operator).items() if kind in (float, Number)]


@cache
def option_converters(operator: type) -> dict[str, Converter]:
    return {name: _converter(kind) for name, kind in option_kinds(operator).items()}
