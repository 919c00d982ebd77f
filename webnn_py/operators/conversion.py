"""Casts and quantization."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from webnn_py.errors import ValidationError
from webnn_py.graph.data_types import DATA_TYPES
from webnn_py.graph.descriptors import Descriptor
from webnn_py.operators.arguments import DataTypeName
from webnn_py.operators.base import FLOATS, STORABLE, Operator, Slot
from webnn_py.operators.rules import check_shape

QUANTIZED = tuple(name for name, info in DATA_TYPES.items() if info.is_integer and info.bits <= 32)
CastConvention: TypeAlias = Literal["webnn", "tflite"]
QuantizeConvention: TypeAlias = Literal["webnn", "tflite", "shlo"]


class Cast(Operator):
    is_element_wise = True
    operands = (Slot("input", STORABLE),)
    results = (Slot("output", STORABLE),)
    ulps = (1, 1)
    data_type: DataTypeName
    convention: CastConvention = "webnn"

    @property
    def has_steps(self) -> bool:  # type: ignore[override]
        return DATA_TYPES[self.data_type].is_integer

    def infer(self, input: Descriptor) -> Descriptor:
        return Descriptor(self.data_type, input.shape)


class QuantizeLinear(Operator):
    has_steps = True
    degree = 0
    _input = Slot("input", FLOATS)
    _zero_point = Slot("zero_point", QUANTIZED)
    operands = (
        _input,
        _input.partner("scale"),
        _zero_point,
    )
    results = (_zero_point.partner("output"),)
    convention: QuantizeConvention = "webnn"

    def infer(self, input: Descriptor, scale: Descriptor, zero_point: Descriptor) -> Descriptor:
        _check_blocks(input, scale, zero_point)
        return zero_point.with_shape(input.shape)

    def ulp(self, data_type: str, inputs: Sequence[Descriptor]) -> int:
        return 1


class DequantizeLinear(Operator):
    degree = 1
    _input = Slot("input", QUANTIZED)
    _scale = Slot("scale", FLOATS)
    operands = (
        _input,
        _scale,
        _input.partner("zero_point"),
    )
    results = (_scale.partner("output"),)
    ulps = (1, 1)

    def infer(self, input: Descriptor, scale: Descriptor, zero_point: Descriptor) -> Descriptor:
        _check_blocks(input, scale, zero_point)
        return scale.with_shape(input.shape)


def blocks_as_axes(shape: Sequence[int], blocks: Sequence[int]) -> tuple[list[int], list[int]]:
    """Shapes for a tensor and its blockwise parameters, in which broadcasting pairs them."""
    sizes, counts = list[int](), list[int]()
    for size, count in zip(shape, blocks, strict=True):
        sizes += [size] if count in (1, size) else [count, size // count]
        counts += [count] if count in (1, size) else [count, 1]
    return sizes, counts


def _check_blocks(input: Descriptor, scale: Descriptor, zero_point: Descriptor) -> None:
    if scale.rank != input.rank:
        raise ValidationError(f"scale must have the input's rank {input.rank}, not {scale.rank}")
    check_shape("zero_point", zero_point, scale.shape)
    if any(
        size and (not blocks or size % blocks)
        for size, blocks in zip(input.shape, scale.shape, strict=True)
    ):
        raise ValidationError(
            f"each dimension of scale {list(scale.shape)} must divide "
            f"that of input {list(input.shape)}"
        )
