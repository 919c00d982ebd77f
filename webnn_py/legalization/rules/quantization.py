"""Quantizing and dequantizing, with other types or with arithmetic."""

from functools import partial
from typing import Any

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.decompositions.movement import gathered
from webnn_py.graph.data_types import DATA_TYPES
from webnn_py.graph.descriptors import Shape
from webnn_py.graph.nodes import Node
from webnn_py.legalization.rewriting import Rewriter, Rules
from webnn_py.operators.conversion import Cast, DequantizeLinear, QuantizeLinear, blocks_as_axes

TYPE_RULES = Rules("type")
LAYOUT_RULES = Rules("layout")
RULES = Rules("operator")


@LAYOUT_RULES.add("its blocks became an axis of their own", QuantizeLinear, DequantizeLinear)
def _blocks_as_axes(b: Rewriter, node: Node[Any], x: MLOperand, *parameters: Any) -> Any:
    """The parameters then only broadcast, so an engine need not expand them."""
    sizes, counts = blocks_as_axes(x.shape, parameters[0].shape)
    if len(sizes) == len(x.shape) or not node.input.size:
        return None
    return b.apply(node.op, b.reshaped(x, sizes), *(b.reshaped(p, counts) for p in parameters))


def _shifted_to(data_type: str, b: Rewriter, node: Node[Any], x: Any, scale: Any, zero: Any) -> Any:
    """The same offset on the values and on the zero points leaves their difference."""
    old, new = node.input.type, DATA_TYPES[data_type]
    values, zeros = b.data(x), b.data(zero)
    if old is new or old.bits != new.bits or values is None or zeros is None:
        return None
    moved = (np.asarray(a.astype(np.int16) + (new.min - old.min)) for a in (values, zeros))
    x, zero = (b.constant(a.astype(np.int8).astype(new.dtype)) for a in moved)
    return b.dequantize_linear(x, scale, zero)


def _widened_to(data_type: str, b: Rewriter, node: Node[Any], x: Any, scale: Any, zero: Any) -> Any:
    old, new = DATA_TYPES[zero.data_type], DATA_TYPES[data_type]
    if old is new or new.min > old.min or new.max < old.max:
        return None
    if isinstance(node.op, DequantizeLinear):
        return b.dequantize_linear(b.cast(x, data_type), scale, b.cast(zero, data_type))
    (y,) = b.apply(node.op, x, scale, b.cast(zero, data_type))
    return b.clamp(y, min_value=old.min, max_value=old.max) if _is_webnn(node) else None


def _is_webnn(node: Node[Any]) -> bool:
    return bool(getattr(node.op, "convention", "webnn") == "webnn")


for _type in ("int4", "uint4", "int8", "uint8"):
    TYPE_RULES.add(f"its weights became {_type}", DequantizeLinear)(partial(_shifted_to, _type))
for _type in ("int8", "uint8", "int32"):
    TYPE_RULES.add(f"its integers became {_type}", QuantizeLinear, DequantizeLinear)(
        partial(_widened_to, _type)
    )


@TYPE_RULES.add("computed in float32", QuantizeLinear, DequantizeLinear)
def _in_float32(b: Rewriter, node: Node[Any], x: Any, scale: Any, zero: Any) -> Any:
    if scale.data_type == "float32" or not _is_webnn(node):
        return None
    x = b.cast(x, "float32") if isinstance(node.op, QuantizeLinear) else x
    return b.apply(node.op, x, b.cast(scale, "float32"), zero)


@RULES.add("written with dequantizeLinear", Cast)
def _unpacked(b: Rewriter, node: Node[Any], x: MLOperand) -> MLOperand | None:
    if node.input.type.bits != 4:
        return None
    ones = [1] * len(x.shape)
    y = b.dequantize_linear(x, b.constant(1, ones, "float32"), b.constant(0, ones, x.data_type))
    return y if node.output.type.is_float else b.cast(y, "int32")


def _repeated(b: Rewriter, parameter: MLOperand, shape: Shape) -> MLOperand:
    """Each element repeated, up to the given sizes."""
    known = b.data(parameter)
    for axis, (blocks, size) in enumerate(zip(parameter.shape, shape, strict=True)):
        if known is None:
            parameter = gathered(b, parameter, axis, np.arange(size) // (size // blocks))
        else:
            known = known.repeat(size // blocks, axis)
    return parameter if known is None else b.constant(known)


@RULES.add("has blocks along one axis only", QuantizeLinear, DequantizeLinear)
def _one_axis_of_blocks(b: Rewriter, node: Node[Any], x: MLOperand, *parameters: Any) -> Any:
    blocks = parameters[0].shape
    coarse = [axis for axis, size in enumerate(x.shape) if blocks[axis] != size]
    if len(coarse) < 2:
        return None
    kept = max(coarse, key=lambda axis: x.shape[axis] // blocks[axis])
    shape = tuple(blocks[axis] if axis == kept else size for axis, size in enumerate(x.shape))
    return b.apply(node.op, x, *(_repeated(b, p, shape) for p in parameters))


def _spread(b: Rewriter, parameter: MLOperand, x: MLOperand) -> MLOperand:
    pairs = zip(parameter.shape, x.shape, strict=True)
    return _repeated(b, parameter, tuple(size if blocks > 1 else 1 for blocks, size in pairs))


@RULES.add("written with arithmetic", DequantizeLinear, rounds=True)
def _dequantize(b: Rewriter, node: Node[Any], x: Any, scale: Any, zero: Any) -> MLOperand:
    # A float would round 32-bit integers before they cancel.
    known = b.data(zero)
    is_centred = known is not None and not known.astype(np.int64).any()
    exact = "int64" if node.input.type.bits == 32 and not is_centred else scale.data_type
    steps = b.cast(x, exact)
    steps = steps if is_centred else b.sub(steps, _spread(b, b.cast(zero, exact), x))
    return b.mul(b.converted(steps, scale.data_type), _spread(b, scale, x))


@RULES.add("written with arithmetic", QuantizeLinear, rounds=True)
def _quantize(b: Rewriter, node: Node[Any], x: Any, scale: Any, zero: Any) -> MLOperand | None:
    if not _is_webnn(node):
        return None
    info, steps = node.output.type, b.round_even(b.div(x, _spread(b, scale, x)))
    if info.bits == 32:
        steps = b.clamp(b.converted(steps, "float32"), min_value=-(2**33), max_value=2**33)
        steps = b.cast(steps, "int64")
    total = b.add(steps, _spread(b, b.cast(zero, steps.data_type), x))
    return b.clamp(total, min_value=info.min, max_value=info.max)
