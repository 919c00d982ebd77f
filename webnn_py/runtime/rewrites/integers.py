"""Finding the products of 8-bit integers, which WebNN can only write as products of floats."""

from dataclasses import replace
from typing import Any

from webnn_py.graph.nodes import Node, Value
from webnn_py.operators.conversion import Cast, DequantizeLinear
from webnn_py.operators.elementwise import Sub
from webnn_py.operators.matrices import Matmul
from webnn_py.operators.movement import Slice
from webnn_py.runtime.fused import ByteProduct
from webnn_py.runtime.rewrites.base import Sweep, rewritten

# A longer sum might not fit in int32.
MAX_DEPTH = 2**31 // 255**2


def _centred(
    sweep: Sweep, value: Value, summed: int
) -> tuple[list[Node[Any]], Value, Value] | None:
    """If the value is bytes less a zero point that is the same throughout each sum: any node that
    is needed to make those bytes, the bytes, and the zero point."""
    cut = sweep.producer(value, Slice)
    whole = cut.given_inputs[0] if cut else value
    if source := sweep.producer(whole, DequantizeLinear):
        steps, scale, zero = source.given_inputs
        if scale.data is None or (scale.data != 1).any():
            return None
    elif source := sweep.producer(whole, Sub):
        left, right = (sweep.producer(operand, Cast) for operand in source.given_inputs)
        if not left or not right:
            return None
        steps, zero = left.given_inputs[0], right.given_inputs[0]
    else:
        return None
    shape, own = steps.descriptor.shape, zero.descriptor.shape
    if shape != whole.descriptor.shape or not zero.descriptor.size:
        return None
    if {steps.descriptor.data_type, zero.descriptor.data_type} - {"int8", "uint8"}:
        return None
    for axis in range(-len(own), 0):
        is_whole = own[axis] == shape[axis] == value.descriptor.shape[axis]
        if own[axis] != 1 and (axis == summed or not is_whole):
            return None
    if not cut:
        return [], steps, zero
    part = Value(steps.descriptor.with_shape(value.descriptor.shape))
    return [replace(cut, inputs=(steps,), outputs=(part,))], part, zero


def multiply_integers(sweep: Sweep, node: Node[Any]) -> list[Node[Any]] | None:
    if not isinstance(node.op, Matmul) or node.output.data_type != "float32":
        return None
    a, b = node.given_inputs
    if sweep.is_constant(a) or not sweep.is_constant(b) or b.descriptor.rank != 2:
        return None
    if not node.output.size or not 0 < b.descriptor.shape[0] <= MAX_DEPTH:
        return None
    if not (left := _centred(sweep, a, -1)) or not (right := _centred(sweep, b, -2)):
        return None
    return [*left[0], *right[0], rewritten(node, ByteProduct(), *left[1:], *right[1:])]
