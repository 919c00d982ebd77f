"""Which type stands for another, where a target lacks it or it is too coarse."""

from webnn_py.builder import MLOperand
from webnn_py.errors import ValidationError
from webnn_py.graph.data_types import DATA_TYPES, NDArray, cast_number


def carrier_of(type_name: str, has_int64: bool) -> str:
    """Inside a graph bool is always uint8, and int64 is int32 on a target that lacks it."""
    return {"bool": "uint8", "int64": "int64" if has_int64 else "int32"}.get(type_name, type_name)


def as_fed(name: str, array: NDArray, data_type: str) -> NDArray:
    """Narrow an array of a model's own type to the type that stands for it, if the values fit."""
    narrowed = {"bool": "uint8", "int64": "int32", "int8": "int4", "uint8": "uint4"}
    if narrowed.get(array.dtype.name) != data_type:
        return array
    narrow = array.astype(DATA_TYPES[data_type].dtype)
    if (lost := narrow.astype(array.dtype) != array).any():
        raise ValidationError(f"{name} must fit {data_type} here, but holds {array[lost].flat[0]}")
    return narrow


def type_holding(x: MLOperand, *options: float, within: float = 0) -> str:
    """WebNN casts options to the input's type: x's own type, unless that would change them."""
    if x.data_type == "float16" and any(
        abs(cast_number(option, "float16") - option) > within * abs(option) for option in options
    ):
        return "float32"
    return x.data_type
