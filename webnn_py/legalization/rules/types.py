"""Carrying a data type in another that holds the same values."""

from functools import partial
from typing import Any

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.graph.data_types import DATA_TYPES, DataType
from webnn_py.graph.nodes import Node, Value
from webnn_py.legalization.rewriting import Rewriter, Rules
from webnn_py.operators import activations, conversion, indexing, pooling, reductions
from webnn_py.operators.base import INDICES, Operator
from webnn_py.operators.movement import Pad
from webnn_py.operators.validation import data_operands, fill_slots

RULES = Rules("type")
_CARRIERS = ("int32", "float32", "int64", "int8", "uint8", "float16", "uint32", "uint64")


def _holds(b: Rewriter, carrier: DataType, value: Value) -> bool:
    source = value.descriptor.type
    if source.is_float or source.kind == "complex":
        return source.is_float and carrier.name == "float32"
    low, high = b.bounds(value)
    if carrier.is_float:
        return max(-low, high) <= 2 / carrier.epsilon
    return carrier.min <= low and high <= carrier.max


def _with_indices_in(
    data_type: str, b: Rewriter, node: Node[Any], x: MLOperand, indices: MLOperand, *rest: MLOperand
) -> list[MLOperand] | None:
    if indices.data_type == data_type:
        return None
    if not _holds(b, DATA_TYPES[data_type], b.value(indices)):
        if data_type == "uint32":
            return None
        # An index this far out is clamped in any case.
        reach, known = max(x.shape), b.data(indices)
        indices = (
            b.clamp(indices, min_value=-reach, max_value=reach)
            if known is None
            else b.constant(np.asarray(np.clip(known.astype(np.int64), -reach, reach)))
        )
    return b.apply(node.op, x, b.cast(indices, data_type), *rest)


def _carried_in(
    data_type: str, b: Rewriter, node: Node[Any], *operands: MLOperand | None
) -> list[MLOperand] | None:
    op, carrier = node.op, DATA_TYPES[data_type]
    values = data_operands(node)
    source = values[0].descriptor.type
    if source is carrier or isinstance(op, conversion.QuantizeLinear | conversion.DequantizeLinear):
        return None
    # Any type that holds the elements will do to compare them and to choose among them.
    only_compares = op.selects or op.degree == 0
    is_nearest = isinstance(op, pooling.Resample2d) and op.mode != "linear"
    if carrier.is_float and not (source.is_float or is_nearest or only_compares):
        return None
    # A carrier that is as wide wraps as the source would have, once it is cast back.
    wraps = carrier.is_integer and source.is_integer and carrier.bits >= source.bits
    if isinstance(op, Pad | activations.Clamp) or not (wraps or only_compares):
        values += node.outputs
    is_modular = wraps and op.is_modular and not getattr(op, "value", 0)
    if not is_modular and not all(_holds(b, carrier, value) for value in values):
        return None
    pairs = zip(operands, fill_slots(op.operands, len(operands)), strict=True)
    return b.apply(op, *(b.cast(x, data_type) if x and not slot.steers else x for x, slot in pairs))


def _cast_through(data_type: str, b: Rewriter, node: Node[Any], x: MLOperand) -> MLOperand | None:
    source, target, carrier = node.input.type, node.output.type, DATA_TYPES[data_type]
    if carrier in (source, target) or node.op.convention != "webnn":
        return None
    if source.is_float and target.is_integer and carrier.is_integer:
        if target.bits > 8 or carrier.min > target.min or carrier.max < target.max:
            return None
        return b.cast(b.clamp(x, min_value=target.min, max_value=target.max), data_type)
    if source.is_integer and target.is_integer:
        wraps = carrier.is_integer and carrier.bits >= target.bits
        if wraps or (carrier.is_float and not _holds(b, target, b.value(x))):
            return b.cast(x, data_type) if wraps else None  # From a float it would saturate.
    return b.cast(x, data_type) if _holds(b, carrier, b.value(x)) else None


for _type in INDICES:
    RULES.add(f"its indices became {_type}", indexing.Indexed)(partial(_with_indices_in, _type))
for _type in _CARRIERS:
    RULES.add(f"goes through {_type}", conversion.Cast)(partial(_cast_through, _type))
    RULES.add(
        f"computed in {_type}",
        *(kind for kind in Operator.__subclasses__() if kind is not conversion.Cast),
    )(partial(_carried_in, _type))


@RULES.add("gives the other type of index", reductions.ArgExtreme)
def _other_index_type(b: Rewriter, node: Node[Any], x: MLOperand) -> list[MLOperand]:
    other = "int32" if node.output.data_type == "int64" else "int64"
    return b.apply(node.op, x, output_data_type=other)
