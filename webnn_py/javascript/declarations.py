"""What the binding must know of each operator to do WebIDL's conversions."""

from collections.abc import Sequence
from functools import cache
from types import NoneType
from typing import Any, Literal, get_args, get_origin

from webnn_py.builder.signatures import signature_of
from webnn_py.graph.names import snake_case
from webnn_py.operators import OPERATORS
from webnn_py.operators.arguments import DataTypeName, Long, Number, option_kinds

_IDL_TYPES: dict[object, str] = {
    bool: "boolean",
    int: "enforced",
    Long: "enforced",
    float: "double",
    Number: "MLNumber",
    DataTypeName: "string",
}
# Where the IDL lacks [EnforceRange], or has float for double.
_IRREGULAR: dict[tuple[str, str], Any] = {
    ("cumulativeSum", "axis"): "wrapped",
    ("resample2d", "scales"): ["sequence", "float"],
    ("tile", "repetitions"): ["sequence", "wrapped"],
}


def _idl_type(kind: Any) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if kind in _IDL_TYPES:
        return _IDL_TYPES[kind]
    if origin is Literal:
        return "string"
    if origin is Sequence:
        return ["sequence", _idl_type(arguments[0])]
    first = _idl_type(arguments[0])
    return first if arguments[1] is NoneType else ["oneOrSequence", first]


def _declaration(name: str) -> dict[str, Any]:
    operator: Any = OPERATORS[name]
    signature, kinds = signature_of(name), option_kinds(operator)

    def idl_type(key: str) -> Any:
        if key in signature.operands:
            return ["sequence", "MLOperand"] if operator.operands[0].variadic else "MLOperand"
        if key == "label":
            return "string"
        return _IRREGULAR.get((name, key)) or _idl_type(kinds[snake_case(key)])

    return {
        "parameters": {key: idl_type(key) for key in signature.arguments},
        "options": {key: idl_type(key) for key in sorted(signature.options) if key != "convention"},
        "returnsList": signature.returns_list,
    }


@cache
def declarations() -> dict[str, Any]:
    return {name: _declaration(name) for name in OPERATORS}
