"""Whether the specification, or else WPT, settles a node's result for the values that it gets."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from webnn_py.evaluation.hazards import hazards
from webnn_py.evaluation.unrounded import doubles, unrounded
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.descriptors import Descriptor
from webnn_py.graph.nodes import Node, Value
from webnn_py.operators import activations, conversion, elementwise, movement, pooling, reductions
from webnn_py.operators.rules import with_size

_ARITHMETIC = (elementwise.Add, elementwise.Sub, elementwise.Mul, elementwise.Div)
_CAN_OVERFLOW = (
    *(*_ARITHMETIC, elementwise.Pow, elementwise.Abs, elementwise.Neg, activations.Prelu),
    reductions.ReduceProduct,
)
_TAKE_NAN = (
    *(movement.Movement, elementwise.Where, elementwise.Relation, elementwise.FloatTest),
    *(elementwise.Abs, elementwise.Neg, conversion.Cast),
)
_TAKE_INFINITY = (
    *(*_ARITHMETIC, elementwise.Max, elementwise.Min, elementwise.Sign, elementwise.Exp),
    *(elementwise.Ceil, elementwise.Floor, elementwise.RoundEven, activations.Relu),
    *(activations.Clamp, activations.Sigmoid, activations.Tanh, activations.Softmax),
    *(reductions.ReduceMax, reductions.ReduceMin, reductions.ArgExtreme, pooling.MaxPool2d),
)


def is_settled(node: Node[Any], inputs: Sequence[Any], outputs: Sequence[NDArray]) -> bool:
    op, x = node.op, inputs[0]
    if isinstance(op, conversion.Cast):
        is_allowed = _cast_is_settled(node, x)
    elif any(hazards(node, inputs, outputs)):
        return False
    elif isinstance(op, reductions.ArgExtreme):
        extreme = np.take_along_axis(x, outputs[0].reshape(with_size(x.shape, op.axis, 1)), op.axis)
        is_allowed = (x == extreme).sum(op.axis).max() == 1
    elif isinstance(op, conversion.DequantizeLinear):
        is_allowed = (inputs[1] > 0).all()
    elif isinstance(op, pooling.Resample2d) and op.mode != "linear":
        is_allowed = all(_ties_are_exact(x.shape[a], node.output.shape[a]) for a in op.axes)
    elif isinstance(op, elementwise.Pow):
        is_open = (inputs[1] <= 0) & (x == 0) if node.output.type.is_float else inputs[1] < 0
        is_allowed = not is_open.any()
    elif isinstance(op, elementwise.Div):  # The sign of a zero would matter.
        is_allowed = inputs[1].all()
    else:
        is_allowed = True
    return (
        bool(is_allowed)
        and _floats_are_settled(node, inputs, outputs)
        and not _overflows(node, inputs, outputs[0])
    )


def _cast_is_settled(node: Node[Any], x: NDArray) -> Any:
    """Integers wrap, but the specification has no 4-bit ones."""
    target, x = node.output.type, x.astype(np.float64)
    if target.is_float or (node.input.type.is_integer and target.bits >= 8):
        return True
    return ((x >= target.min) & (x <= target.max) & (x < float(target.max + 1))).all()


def _ties_are_exact(size: int, count: int) -> bool:
    """A tie goes to the lower index, but a scale that is rounded may miss the tie."""
    has_tie = any((2 * i + 1) * size % (2 * count) == 0 for i in range(count))
    return not has_tie or math.frexp(size / count)[0] == 0.5


def _floats_are_settled(node: Node[Any], inputs: Sequence[Any], outputs: Sequence[NDArray]) -> bool:
    """Subnormals may be flushed, and few operators have a rule for NaN or infinity."""
    op = node.op
    read, made = (
        [x for x in arrays if x is not None and x.dtype.kind == "f"] for arrays in (inputs, outputs)
    )
    if any(((x != 0) & (np.abs(x) < np.finfo(x.dtype).smallest_normal)).any() for x in read + made):
        return False
    is_nearest = isinstance(op, pooling.Resample2d) and op.mode != "linear"
    if isinstance(op, _TAKE_NAN) or is_nearest or any(s.name == "indices" for s in op.operands):
        return True
    if isinstance(op, _TAKE_INFINITY):
        return not any(np.isnan(x).any() for x in read + made)
    return all(np.isfinite(x).all() for x in read + made)


def _overflows(node: Node[Any], inputs: Sequence[Any], y: NDArray) -> bool:
    """Whether an integer result, or a partial one in some order, is out of range."""
    op, info = node.op, node.output.type
    if info.is_float or not (op.sums or isinstance(op, _CAN_OVERFLOW)):
        return False
    if op.sums or isinstance(op, reductions.ReduceProduct):
        sizes = np.maximum(np.abs(doubles(inputs)[0]), 1)
        return bool(_over_reals(node, [sizes]).max() >= info.max)
    # What has wrapped is far from the real result. A quotient is within 1 of it.
    return not np.allclose(y.astype(np.float64), _over_reals(node, inputs), rtol=1e-3, atol=1)


def _over_reals(node: Node[Any], inputs: Sequence[NDArray | None]) -> NDArray:
    """The result of an arithmetic node if its integers were floats, which do not wrap."""

    def real(value: Value) -> Value:
        return Value(Descriptor("float32", value.descriptor.shape))

    operands = tuple(value and real(value) for value in node.inputs)
    twin = replace(node, inputs=operands, outputs=tuple(map(real, node.outputs)))
    return unrounded(twin, doubles(inputs))[0]
